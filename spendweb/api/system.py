"""What probes and monitoring read."""

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from spendweb.accounts import tokens
from spendweb.accounts.models import Role
from spendweb.api.metrics import Installation
from spendweb.database.health import accepts_writes


@login_not_required
@require_safe
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    """An upload is accepted once Postgres has committed it, so nothing else is asked."""
    if accepts_writes():
        return JsonResponse({"status": "ok"})
    return _unavailable("Postgres cannot store uploads. Check that it is running, writable and has free disk space.")


@login_not_required
@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    """For SPENDWEB_METRICS_TOKEN, which opens nothing else and works while Postgres is away, or an admin's token."""
    now = timezone.now()
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret:
        return _unknown_token()
    if not constant_time_compare(secret, settings.METRICS_TOKEN):
        try:
            token = tokens.authenticate(secret, now)
        except Error:
            return _unavailable("Postgres is not answering.")
        if token is None:
            return _unknown_token()
        if token.effective_role != Role.ADMIN:
            return JsonResponse({"detail": "Metrics are for admins."}, status=403)
    return HttpResponse(generate_latest(Installation(now)), content_type=CONTENT_TYPE_PLAIN_0_0_4)


def _unknown_token() -> JsonResponse:
    detail = "Send SPENDWEB_METRICS_TOKEN or an admin's token as a bearer token."
    return JsonResponse({"detail": detail}, status=401, headers={"WWW-Authenticate": "Bearer"})


def _unavailable(detail: str) -> JsonResponse:
    return JsonResponse({"detail": detail}, status=503, headers={"Retry-After": "5"})


urlpatterns = [path("healthz", healthz, name="healthz"), path("metrics", metrics, name="metrics")]
