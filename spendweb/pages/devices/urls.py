from django.urls import path

from spendweb.pages.devices import sign_in, views

urlpatterns = [
    path("devices", views.devices, name="devices"),
    path("devices/<int:pk>/revoke", views.revoke, name="device-revoke"),
    path("devices/<int:pk>/confirm", sign_in.confirm, name="device-confirm"),
    path("activate", sign_in.activate, name="device-activate"),
]
