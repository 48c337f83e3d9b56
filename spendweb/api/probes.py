"""Lets load balancers and Prometheus ask by IP address or service name, and over plain HTTP."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from spendweb.api.system import healthz, metrics

PROBES = {"/healthz": healthz, "/metrics": metrics}


class ProbeMiddleware:
    """Comes before the host check and the redirect to HTTPS. Neither answer uses the Host header."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return PROBES.get(request.path, self.get_response)(request)
