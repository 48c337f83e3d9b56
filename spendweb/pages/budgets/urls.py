from django.urls import path

from spendweb.pages.budgets import alerts, channels, views

urlpatterns = [
    path("budgets", views.budget_list, name="budgets"),
    path("budgets/new", views.budget_edit, name="budget_new"),
    path("budgets/<int:pk>", views.budget_detail, name="budget"),
    path("budgets/<int:pk>/edit", views.budget_edit, name="budget_edit"),
    path("budgets/<int:pk>/override", views.add_override, name="budget_override"),
    path("budgets/overrides/<int:pk>/end", views.end_override, name="budget_override_end"),
    path("alerts", alerts.alert_list, name="alerts"),
    path("alerts/deliveries/<int:pk>/retry", alerts.delivery_retry, name="delivery_retry"),
    path("settings/channels", channels.channel_list, name="channels"),
    path("settings/channels/new/<slug:kind>", channels.channel_new, name="channel_new"),
    path("settings/channels/<int:pk>", channels.channel_edit, name="channel_edit"),
    path("settings/channels/<int:pk>/test", channels.channel_test, name="channel_test"),
]
