"""Reading, adding and removing prices."""

from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.permissions import BasePermission, IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from ingest.ledger.preview import preview
from pricing.book import changes
from pricing.book.models import MAX_RATE, Card
from pricing.book.validation import question_low_rates
from pricing.engine.spellings import model_name, provider_name
from spendweb.api.access import IsAdmin, viewer_of
from spendweb.api.accounts import Strict
from spendweb.api.errors import Problem
from spendweb.jobs.wake import wake
from spendweb.reports.figures import plain
from spendweb.visibility import NO_PREVIEW


class Usd(serializers.DecimalField):
    def to_representation(self, value: Any) -> str:
        return plain(value)


def _rate(unit: str = "million tokens") -> Usd:
    help_text = f"USD per {unit}. Absent or null means that no rate is known. For free, send 0."
    return Usd(16, 10, min_value=0, max_value=MAX_RATE, required=False, allow_null=True, help_text=help_text)


class RatesSerializer(Strict):
    input = _rate()
    cache_read = _rate()
    cache_write = _rate()
    cache_write_long = _rate()
    output = _rate()
    web_search = _rate("thousand searches")


class CardSerializer(Strict, serializers.ModelSerializer):
    rates = RatesSerializer(source="*")
    low_rates_meant = serializers.BooleanField(
        default=False, write_only=True, help_text="Confirms a rate that is so low that it looks like one per token."
    )

    class Meta:
        model = Card
        fields = (
            "id",
            *Card.KEY,
            "valid_from",
            "valid_to",
            "source",
            "checked_on",
            "rates",
            "shipped",
            "low_rates_meant",
        )
        extra_kwargs = {"valid_from": {"help_text": "Without an offset, it is in the organisation's time zone."}}

    def get_validators(self) -> list[Any]:
        return []  # `changes.save` checks a card against the others, and says what is wrong.


class CardQuery(serializers.Serializer):
    provider = serializers.CharField(required=False)
    model = serializers.CharField(required=False)


class ShareSerializer(serializers.Serializer):
    requests = serializers.IntegerField()
    tokens = serializers.IntegerField()
    usd = Usd(None, None, allow_null=True, help_text="For subscription usage it is the list value, not spend.")


class PreviewSerializer(serializers.Serializer):
    requests = serializers.IntegerField(help_text="The requests whose figures would change.")
    first_day = serializers.DateField(allow_null=True)
    last_day = serializers.DateField(allow_null=True)
    before = serializers.DictField(child=ShareSerializer(), help_text="By cost type.")
    after = serializers.DictField(child=ShareSerializer(), help_text="By cost type.")
    unexamined = serializers.IntegerField(help_text="Older requests in range that a very large preview leaves out.")


class Prices(APIView):
    def get_permissions(self) -> list[BasePermission]:
        return [IsAdmin() if self.request.method == "POST" else IsAuthenticated()]

    @extend_schema(summary="List prices", parameters=[CardQuery], responses=CardSerializer(many=True))
    def get(self, request: Request) -> Response:
        query = CardQuery(data=request.query_params)
        query.is_valid(raise_exception=True)
        respelt = {"provider": provider_name, "model": model_name}
        cards = Card.objects.filter(withdrawn=False, **{k: respelt[k](v) for k, v in query.validated_data.items()})
        return Response(CardSerializer(cards.order_by(*Card.KEY, "valid_from"), many=True).data)

    @extend_schema(
        summary="Add a price, and reprice what it covers",
        request=CardSerializer,
        responses={201: CardSerializer, 400: Problem},
    )
    def post(self, request: Request) -> Response:
        card = changes.save(_card_in(request), request.user)
        wake("prices.reprice")
        return Response(CardSerializer(card).data, status=201)


class PricePreview(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(
        summary="What adding a price would do",
        request=CardSerializer,
        responses={200: PreviewSerializer, 400: Problem, 403: Problem},
    )
    def post(self, request: Request) -> Response:
        card, viewer = _card_in(request), viewer_of(request)
        if not viewer.sees_in_full({}):
            raise PermissionDenied(NO_PREVIEW)
        result = preview(lambda: changes.save(card, request.user), viewer.zone)
        return Response(PreviewSerializer(result).data)


class Price(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="Remove a price, and reprice what it covered", responses={204: None, 404: Problem})
    def delete(self, request: Request, pk: int) -> Response:
        changes.withdraw(get_object_or_404(Card, pk=pk, withdrawn=False), request.user)
        wake("prices.reprice")
        return Response(status=204)


def _card_in(request: Request) -> Card:
    body = CardSerializer(data=request.data)
    with timezone.override(viewer_of(request).zone):
        body.is_valid(raise_exception=True)
    fields = dict(body.validated_data)
    low_rates_meant, card = fields.pop("low_rates_meant"), Card(**fields)
    if not low_rates_meant:
        try:
            question_low_rates(card)
        except ValidationError as error:
            raise ValidationError({**error.message_dict, "low_rates_meant": "Send true if it is right."}) from None
    return card


urlpatterns = [
    path("api/v1/prices", Prices.as_view(), name="api-prices"),
    path("api/v1/prices/preview", PricePreview.as_view(), name="api-price-preview"),
    path("api/v1/prices/<int:pk>", Price.as_view(), name="api-price"),
]
