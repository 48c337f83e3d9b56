"""SCIM 2.0, through which the company's directory creates, moves and deactivates people."""

import json
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.views import APIView

from spendweb.accounts.models import TokenScope
from spendweb.api.access import token_of
from spendweb.bodies import read_body

MAX_BYTES = 2 * 2**20  # Enough for a group of 10,000 people.
MEDIA_TYPE = "application/scim+json"


class AcceptAnything(BaseContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], MEDIA_TYPE


@extend_schema(exclude=True)  # It describes itself at /scim/v2/Schemas.
class Scim(APIView):
    token_scopes = (TokenScope.SCIM,)
    content_negotiation_class = AcceptAnything

    def get(self, request: Request, route: str) -> HttpResponse:
        # Imported here, as the library is slow to load and most processes never need it.
        from scim2_models import SCIMException
        from scim2_server.handler import ScimHandler
        from scim2_server.requests import ScimRequest

        from spendweb.accounts.scim_storage import Storage, service

        asked = ScimRequest(
            method=str(request.method),
            base_url=f"{settings.PUBLIC_URL}/scim/v2",
            path=f"/{route}",
            query=request.query_params.dict(),
            headers={"Content-Type": request.content_type},
            body=read_body(request, MAX_BYTES),
        )
        try:
            reply = ScimHandler(service(), Storage(token_of(request).user)).handle(asked)
        except SCIMException as error:
            reply = service().error_response(error)
        return HttpResponse(
            "" if reply.body is None else json.dumps(reply.body), status=reply.status, headers=reply.headers
        )

    post = put = patch = delete = get

    def handle_exception(self, exc: Exception) -> Any:
        """Refusals of the token and of the size, in SCIM's form."""
        response = super().handle_exception(exc)
        response.data |= {
            "schemas": ["urn:ietf:params:scim:api:messages:2.0:Error"],
            "status": str(response.status_code),
        }
        response.content_type = MEDIA_TYPE
        return response


urlpatterns = [path("scim/v2/<path:route>", Scim.as_view(), name="scim")]
