from django.urls import path

from spendweb.pages.insights import estimating, findings, forecast, pull_requests, tasks

urlpatterns = [
    path("estimate", estimating.estimate_page, name="estimate"),
    path("findings", findings.findings_page, name="findings"),
    path("findings/top", findings.top_findings, name="findings-top"),
    path("session-time", findings.session_time_card, name="session-time"),
    path("forecast", forecast.forecast_page, name="forecast"),
    path("settings/pull-requests", pull_requests.pull_request_settings, name="pull-request-settings"),
    path("tasks", tasks.tasks_page, name="tasks"),
    path("tasks/branches", tasks.branches_page, name="branches"),
    path("sessions/<int:pk>/outcome", tasks.record, name="session-outcome"),
]
