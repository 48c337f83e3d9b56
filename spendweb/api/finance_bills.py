"""Importing the providers' bills, and reconciling them with the ledger."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path, re_path
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from ingest.sources.parts import Refused, TooLarge
from pricing.engine.spellings import provider_name
from spendweb.api.access import IsAdmin, IsFinance, viewer_of
from spendweb.api.accounts import Strict
from spendweb.api.errors import Problem
from spendweb.bodies import open_file
from spendweb.finance import bills, months
from spendweb.finance.models import BillImport
from spendweb.finance.monthly_bill import monthly_bill
from spendweb.finance.readers import MAX_BYTES, BillError
from spendweb.finance.reconciliation.causes import causes
from spendweb.finance.reconciliation.waterfall import reconcile
from spendweb.jobs.wake import wake
from spendweb.reports.figures import plain
from spendweb.visibility import Viewer

TAGS = ["month-end"]
MOST_LISTED = 500


class MonthEndView(APIView):
    """The finance role reads, and only admins change."""

    def get_permissions(self) -> list[BasePermission]:
        return [IsFinance() if self.request.method in SAFE_METHODS else IsAdmin()]


def checked(serializer: type[serializers.Serializer], data: Any) -> dict[str, Any]:
    given = serializer(data=data)
    given.is_valid(raise_exception=True)
    return dict(given.validated_data)


class BillQuery(Strict):
    account = serializers.CharField(default="", allow_blank=True, help_text="Only to keep several accounts apart.")
    part_of = serializers.PrimaryKeyRelatedField(
        queryset=BillImport.objects.all(), default=None, help_text="For a FOCUS export's later files: the first's id."
    )


class StoredBill(serializers.ModelSerializer):
    class Meta:
        model = BillImport
        fields = ["id", "provider", "account", "kind", "imported_at", "first_day", "last_day", "has_more"]


class NewBill(StoredBill):
    days = serializers.DictField(child=serializers.CharField(), help_text="This file's dollars, by day.")
    replaced = serializers.DictField(child=serializers.CharField(), help_text="The earlier dollars of those days.")

    class Meta(StoredBill.Meta):
        fields = [*StoredBill.Meta.fields, "days", "replaced"]


class ReconciliationQuery(Strict):
    month = serializers.CharField(help_text="Such as 2026-06.")
    provider = serializers.CharField(help_text="Such as anthropic.")


class SuggestedCause(serializers.Serializer):
    title = serializers.CharField()
    explanation = serializers.CharField()


class ReconciliationReply(serializers.Serializer):
    billed_usd = serializers.CharField(help_text="Measured plus estimated plus the differences.")
    measured_usd = serializers.CharField()
    estimated_usd = serializers.CharField()
    differences = serializers.DictField(child=serializers.CharField())
    causes = SuggestedCause(many=True)


class Bills(MonthEndView):
    @extend_schema(summary="The latest imports", tags=TAGS, responses=StoredBill(many=True))
    def get(self, request: Request) -> Response:
        return Response(StoredBill(BillImport.objects.order_by("-pk")[:MOST_LISTED], many=True).data)

    @extend_schema(
        summary="Import a provider's export",
        tags=TAGS,
        parameters=[BillQuery],
        request={"application/octet-stream": bytes},
        responses={201: NewBill, 400: Problem, 413: Problem},
    )
    def post(self, request: Request) -> Response:
        query, data = checked(BillQuery, request.query_params), open_file(request).read(MAX_BYTES + 1)
        try:
            ((stored, bill),) = bills.import_files([data], now=timezone.now(), actor=request.user, **query)
        except BillError as error:
            raise (TooLarge if len(data) > MAX_BYTES else Refused)(str(error)) from None
        wake("finance.check")
        days = {str(day): plain(usd) for day, usd in bill.usd_by_day.items()}
        changes = [each for each in bills.changes(stored) if each.is_money and each.day in bill.money]
        replaced = {str(each.day): plain(each.before) for each in changes if each.before is not None}
        return Response({**StoredBill(stored).data, "days": days, "replaced": replaced}, status=201)


class OneBill(MonthEndView):
    @extend_schema(summary="Remove an import", tags=TAGS, responses={204: None, 404: Problem})
    def delete(self, request: Request, id: str) -> Response:
        bills.remove(get_object_or_404(BillImport, pk=id), actor=request.user)
        return Response(status=204)


class Reconciliation(MonthEndView):
    @extend_schema(
        summary="From our figure to the provider's",
        tags=TAGS,
        parameters=[ReconciliationQuery],
        responses={200: ReconciliationReply, 400: Problem, 403: Problem, 404: Problem},
    )
    def get(self, request: Request) -> Response:
        query = checked(ReconciliationQuery, request.query_params)
        bill = monthly_bill(months.parse(query["month"]), provider_name(query["provider"]))
        if not bill.has_money:
            raise NotFound(f"There is no bill from {bill.name[:50]} for {months.label(bill.month)}. Import one first.")
        found = reconcile(bill, Viewer.lead())
        reply = {
            "billed_usd": plain(bill.billed_usd),
            "measured_usd": plain(found.ours.measured_usd),
            "estimated_usd": plain(found.ours.estimated_usd),
            "differences": {name: plain(usd + 0) for name, usd in found.differences.items()},
            "causes": causes(found, viewer_of(request)),
        }
        return Response(ReconciliationReply(reply).data)


urlpatterns = [
    path("api/v1/bills", Bills.as_view(), name="api-bills"),
    re_path(r"^api/v1/bills/(?P<id>[0-9]{1,18})$", OneBill.as_view(), name="api-bill"),
    path("api/v1/reconciliation", Reconciliation.as_view(), name="api-reconciliation"),
]
