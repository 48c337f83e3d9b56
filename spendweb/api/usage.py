"""Usage that a program reports itself."""

from collections.abc import Iterator

from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from ingest.sources.parts import Part, Skipped
from ingest.sources.usage import Body, reduce_records
from ingest.uploads.models import Route
from spendweb.api.access import SENDERS, token_of
from spendweb.api.errors import Problem
from spendweb.api.schema import schema_of
from spendweb.api.uploads import Accepted
from spendweb.bodies import read_body
from spendweb.jobs.uploads import receive_and_wake


class Usage(APIView):
    token_scopes = SENDERS

    @extend_schema(
        summary="Report requests as JSON records",
        description="All of the records are accepted or none. Sending an id again never counts it twice.",
        tags=["usage"],
        request={"application/json": schema_of(Body)},
        responses={202: Accepted, 400: Problem, 413: Problem},
    )
    def post(self, request: Request) -> Response:
        def parts() -> Iterator[Part]:
            yield from reduce_records(read_body(request), timezone.now(), may_name_people=token.is_collector)

        token = token_of(request)
        return Response(
            {"id": receive_and_wake(token.user, parts(), Skipped(), route=Route.USAGE, token=token).pk}, 202
        )


urlpatterns = [path("api/v1/usage", Usage.as_view(), name="api-usage")]
