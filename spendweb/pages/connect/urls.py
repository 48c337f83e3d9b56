from django.urls import path

from spendweb.pages.connect import downloads, fleet, views

urlpatterns = [
    path("connect", views.connect, name="connect"),
    path("connect/arrival", views.arrival, name="connect-arrival"),
    path("connect/fleet", fleet.fleet, name="connect-fleet"),
    path("connect/fleet/keys/<int:pk>", fleet.revoke_key, name="enrolment-key-revoke"),
    path("connect/client.txt", downloads.requirement, name="client-requirement"),
    path("connect/client/<str:filename>", downloads.wheel, name="client-wheel"),
    path("connect/install.sh", downloads.installer, {"shell": "sh"}, name="client-installer-sh"),
    path("connect/install.ps1", downloads.installer, {"shell": "ps1"}, name="client-installer-ps1"),
]
