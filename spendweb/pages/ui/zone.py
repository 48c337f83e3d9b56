"""Pages show and read times in the organisation's zone."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from spendweb.accounts.models import Organisation

# These show no local times, and must answer without a query or while Postgres is away.
NOT_PAGES = ("/api/v1/", "/v1/", "/scim/", "/static/")


class OrganisationZoneMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if request.path.startswith(NOT_PAGES):
            return self.get_response(request)
        with timezone.override(organisation_of(request).zone):
            return self.get_response(request)


def organisation_of(request: HttpRequest) -> Organisation:
    """Read once for each request."""
    if "spendweb.organisation" not in request.META:
        request.META["spendweb.organisation"] = Organisation.current()
    return request.META["spendweb.organisation"]
