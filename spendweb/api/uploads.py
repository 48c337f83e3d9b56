"""Files in, receipts out."""

from uuid import UUID

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from ingest.records import Billing
from ingest.sources.parts import Skipped
from ingest.sources.reading import reduce_upload
from ingest.uploads.models import Route, State, Upload
from ingest.uploads.receipts import receipt, with_receipts
from spendweb.accounts.models import User
from spendweb.api.access import SENDERS, token_of, viewer_of
from spendweb.api.errors import Problem
from spendweb.bodies import open_file
from spendweb.jobs.uploads import receive_and_wake


class UploadOptions(serializers.Serializer):
    billing = serializers.ChoiceField(
        ["metered", "subscription"],
        required=False,
        help_text="How the agent is paid for, where the file does not show it.",
    )
    name = serializers.CharField(required=False, allow_blank=True, help_text="A label for the Uploads page.")


class SkippedLines(serializers.Serializer):
    reason = serializers.CharField()
    count = serializers.IntegerField()
    lines = serializers.ListField(child=serializers.IntegerField(), help_text="The first few line numbers.")


class Accepted(serializers.Serializer):
    id = serializers.UUIDField(help_text="The receipt is at /api/v1/uploads/{id}.")


class Receipt(serializers.Serializer):
    id = serializers.UUIDField()
    state = serializers.ChoiceField(State.values)
    new = serializers.IntegerField()
    updated = serializers.IntegerField()
    duplicate = serializers.IntegerField()
    someone_elses = serializers.IntegerField(
        help_text="Requests that another person sent first. They stay that person's."
    )
    conflicts = serializers.IntegerField(
        help_text="Records whose id and revision were used for a call with another time or model. The first one stays."
    )
    held = serializers.IntegerField(help_text="Requests that are too large to be real, and wait for an admin.")
    unknown_counts = serializers.IntegerField(help_text="Requests whose token counts are missing or incomplete.")
    skipped = SkippedLines(many=True)
    error = serializers.CharField(allow_null=True)
    interrupted = serializers.BooleanField(help_text="It was refused only because the connection broke.")


class Uploads(APIView):
    token_scopes = SENDERS

    @extend_schema(
        summary="Upload one transcript or export file: plain, gzip or zstd",
        tags=["usage"],
        parameters=[UploadOptions],
        request={"application/octet-stream": OpenApiTypes.BINARY},
        responses={202: Accepted, 400: Problem, 413: Problem},
    )
    def post(self, request: Request) -> Response:
        options = UploadOptions(data=request.query_params)
        options.is_valid(raise_exception=True)
        token, skipped = token_of(request), Skipped()
        upload = receive_and_wake(
            token.user,
            reduce_upload(open_file(request), skipped),
            skipped,
            route=Route.FILE,
            token=token,
            declared=Billing(options.validated_data.get("billing") or Billing.UNKNOWN),
            name=options.validated_data.get("name", ""),
        )
        User.objects.filter(pk=token.user_id).update(last_sync_at=upload.received_at)
        return Response({"id": upload.pk}, 202, headers={"Location": f"/api/v1/uploads/{upload.pk}"})


class UploadReceipt(APIView):
    token_scopes = SENDERS

    @extend_schema(summary="What became of an upload", tags=["usage"], responses={200: Receipt, 404: Problem})
    def get(self, request: Request, id: UUID) -> Response:
        uploads = Upload.objects.filter(viewer_of(request).owners())
        return Response(receipt(get_object_or_404(with_receipts(uploads), pk=id)))


urlpatterns = [
    path("api/v1/uploads", Uploads.as_view(), name="api-uploads"),
    path("api/v1/uploads/<uuid:id>", UploadReceipt.as_view(), name="api-receipt"),
]
