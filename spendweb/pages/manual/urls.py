from django.urls import path

from spendweb.pages.manual import views

urlpatterns = [
    path("manual", views.contents, name="manual"),
    path("manual/<slug:name>", views.page, name="manual-page"),
    path("manual/images/<slug:name>.png", views.image, name="manual-image"),
]
