from django.urls import path

from spendweb.pages.connectors import views

urlpatterns = [
    path("settings/connectors", views.connectors, name="connectors"),
    path("settings/connectors/<int:pk>", views.connector, name="connector"),
]
