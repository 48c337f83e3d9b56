"""Taking wrong usage out of the figures, putting it back, and accepting held requests."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from ingest.ledger.models import Void
from ingest.uploads import voids
from ingest.uploads.models import Upload
from spendweb import corrections
from spendweb.accounts import addresses
from spendweb.accounts.models import Token
from spendweb.api.access import IsAdmin, token_of, viewer_of
from spendweb.api.errors import Problem
from spendweb.jobs.wake import wake
from spendweb.visibility import NO_PREVIEW

MAX_LISTED = 1000


class VoidFilters(serializers.Serializer):
    upload = serializers.UUIDField(source="upload_id", required=False, help_text="What this upload added or changed.")
    user = serializers.EmailField(required=False)
    token = serializers.IntegerField(
        source="token_id", required=False, min_value=1, max_value=2**31 - 1, help_text="The id of an access token."
    )
    session = serializers.CharField(required=False, max_length=512, help_text="The agent's own id of a session.")
    agent = serializers.CharField(required=False, max_length=256)
    model = serializers.CharField(required=False, max_length=256)
    held = serializers.BooleanField(source="only_held", required=False, help_text="Only requests that are held.")

    def get_fields(self) -> dict[str, Any]:
        days = {"from": "first_day", "to": "last_day"}
        return super().get_fields() | {name: serializers.DateField(source=days[name], required=False) for name in days}

    def validate_upload(self, pk: Any) -> Any:
        if not Upload.objects.filter(pk=pk).exists():
            raise serializers.ValidationError("There is no such upload, or it is no longer kept. Void by dates.")
        return pk

    def validate_user(self, email: str) -> Any:
        if owner := addresses.owner_of(email):
            return owner
        raise serializers.ValidationError("Nobody has this email address.")

    def validate_token(self, pk: int) -> int:
        if not Token.objects.filter(pk=pk).exists():
            raise serializers.ValidationError("No access token has this id. GET /api/v1/tokens lists them.")
        return pk

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        # A misspelt filter would otherwise widen the void.
        if unknown := sorted(set(self.initial_data) - {*self.fields, "reason"}):
            raise serializers.ValidationError(f"There is no filter called {unknown[0][:50]}.")
        return values

    def void(self) -> Void:
        self.is_valid(raise_exception=True)
        return Void(**self.validated_data)


class NewVoid(VoidFilters):
    reason = serializers.CharField(max_length=voids.MAX_REASON)


class VoidId(serializers.Serializer):
    id = serializers.IntegerField()


class ListedVoid(NewVoid):
    id = serializers.IntegerField()
    created_at = serializers.DateTimeField()
    undone_at = serializers.DateTimeField(allow_null=True)


class VoidList(serializers.Serializer):
    voids = ListedVoid(many=True)


class Voids(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="List the latest voids", tags=["corrections"], responses=VoidList)
    def get(self, request: Request) -> Response:
        return Response(VoidList({"voids": Void.objects.select_related("user").order_by("-pk")[:MAX_LISTED]}).data)

    @extend_schema(
        summary="Take the requests that match now out of every figure",
        tags=["corrections"],
        request=NewVoid,
        responses={201: VoidId, 400: Problem},
    )
    def post(self, request: Request) -> Response:
        void = NewVoid(data=request.data).void()
        corrections.create(void, viewer_of(request), now=timezone.now(), actor=token_of(request).user)
        wake("ledger.jobs")
        return Response({"id": void.pk}, 201)


class VoidPreview(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(
        summary="What a void would take out, as a row of a report",
        tags=["corrections"],
        request=VoidFilters,
        responses={200: OpenApiTypes.OBJECT, 400: Problem, 403: Problem},
    )
    def post(self, request: Request) -> Response:
        void, viewer = VoidFilters(data=request.data).void(), viewer_of(request)
        if not corrections.may_preview(void, viewer):
            raise PermissionDenied(NO_PREVIEW)
        counted, held = corrections.preview(void, viewer)
        return Response(counted.as_json() | {"held_requests": held.requests})


class OneVoid(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="Undo a void", tags=["corrections"], responses={204: None, 404: Problem})
    def delete(self, request: Request, id: int) -> Response:
        voids.undo(get_object_or_404(Void, pk=id), now=timezone.now(), actor=token_of(request).user)
        wake("ledger.jobs")
        return Response(status=204)


class AcceptHeld(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(
        summary="Count the held requests that match; with no filter, all of them",
        tags=["corrections"],
        request=VoidFilters,
        responses={204: None, 400: Problem},
    )
    def post(self, request: Request) -> Response:
        voids.accept(VoidFilters(data=request.data).void(), viewer_of(request).zone, actor=token_of(request).user)
        wake("ledger.jobs")
        return Response(status=204)


urlpatterns = [
    path("api/v1/voids", Voids.as_view(), name="api-voids"),
    path("api/v1/voids/preview", VoidPreview.as_view(), name="api-voids-preview"),
    path("api/v1/voids/<int:id>", OneVoid.as_view(), name="api-void"),
    path("api/v1/held/accept", AcceptHeld.as_view(), name="api-accept-held"),
]
