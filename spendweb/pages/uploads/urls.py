from django.urls import path

from spendweb.pages.uploads import history, sending

urlpatterns = [
    path("upload", sending.upload_page, name="upload"),
    path("upload/file", sending.take_file, name="upload-file"),
    path("upload/outcome", sending.own_outcome, name="upload-outcome"),
    path("uploads", history.history, name="uploads"),
    path("uploads/retry", history.retry_all, name="uploads-retry-all"),
    path("uploads/<uuid:pk>/receipt", sending.own_receipt, name="upload-receipt"),
    path("uploads/<uuid:pk>/retry", history.retry_upload, name="upload-retry"),
]
