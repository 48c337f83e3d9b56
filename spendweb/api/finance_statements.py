"""Cost centre rules and monthly statements."""

from typing import Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import path, re_path
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from spendweb.api.access import IsAdmin
from spendweb.api.accounts import Strict
from spendweb.api.errors import Problem
from spendweb.api.finance_bills import TAGS, MonthEndView, checked
from spendweb.api.spend import ByFormatParameter
from spendweb.cost_centres import rules
from spendweb.cost_centres.models import SUBJECTS, Allocation
from spendweb.finance import months, subjects
from spendweb.finance.cents import rounded
from spendweb.finance.statements import closing
from spendweb.finance.statements.files import FORMATS
from spendweb.finance.statements.reading import MonthStatement
from spendweb.finance.statements.table import figures


class NewAllocation(Strict):
    def get_fields(self) -> dict[str, serializers.Field]:
        return {
            "cost_centre": serializers.CharField(help_text="It is created if it is new."),
            **{name: serializers.CharField(required=False, help_text="Give one of these three.") for name in SUBJECTS},
            "from": serializers.DateField(default=None, allow_null=True, help_text="By default, all the past."),
        }


class StoredAllocation(NewAllocation):
    def get_fields(self) -> dict[str, serializers.Field]:
        return {"id": serializers.IntegerField(), **super().get_fields(), "to": serializers.DateField(allow_null=True)}

    def to_representation(self, rule: Allocation) -> dict[str, Any]:
        names = {"cost_centre": rule.cost_centre.name, rule.subject_kind: str(rule.subject)}
        return {"id": rule.pk, **names, "from": rule.first_day, "to": rule.last_day}


class Month(Strict):
    month = serializers.CharField(help_text="Such as 2026-06.")


class StatementQuery(Strict):
    format = serializers.ChoiceField(["json", *FORMATS], default="json")
    version = serializers.IntegerField(default=None, min_value=1, max_value=10**6, help_text="One that was reopened.")


class StatementReply(serializers.Serializer):
    month = serializers.CharField()
    closed = serializers.BooleanField()
    version = serializers.IntegerField(allow_null=True)
    total_usd = serializers.CharField(allow_null=True, help_text="Null if some money is withheld.")
    withheld = serializers.ListField(child=serializers.CharField(), help_text="Only while people are hidden.")
    rows = serializers.ListField(child=serializers.DictField(), help_text="By cost centre, as in the CSV file.")
    adjustments = serializers.ListField(child=serializers.DictField())
    bills = serializers.ListField(child=serializers.DictField())


class Allocations(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="The cost centre rules", tags=TAGS, responses=StoredAllocation(many=True))
    def get(self, request: Request) -> Response:
        return Response(StoredAllocation(subjects.listed_rules(), many=True).data)

    @extend_schema(summary="Add a rule", tags=TAGS, request=NewAllocation, responses={201: StoredAllocation})
    def post(self, request: Request) -> Response:
        given = checked(NewAllocation, request.data)
        kinds = [name for name in SUBJECTS if name in given]
        if len(kinds) != 1:
            raise serializers.ValidationError("Give exactly one of project, user and team.")
        subject = subjects.find(kinds[0], given[kinds[0]])
        rule = rules.allocate(subject, given["cost_centre"], given["from"], actor=request.user)
        return Response(StoredAllocation(rule).data, status=201)


class OneAllocation(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="Remove a rule", tags=TAGS, responses={204: None, 404: Problem})
    def delete(self, request: Request, id: str) -> Response:
        rules.remove(get_object_or_404(Allocation, pk=id), actor=request.user)
        return Response(status=204)


class Statements(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="Close a month", tags=TAGS, request=Month, responses={201: StatementReply, 400: Problem})
    def post(self, request: Request) -> Response:
        month, now = months.parse(checked(Month, request.data)["month"]), timezone.now()
        closing.close(month, now=now, actor=request.user)
        return Response(_as_json(MonthStatement.find(month, now)), status=201)


class OneStatement(MonthEndView):
    content_negotiation_class = ByFormatParameter

    @extend_schema(
        summary="A month's cost by cost centre",
        tags=TAGS,
        parameters=[StatementQuery],
        responses={200: StatementReply, (200, "text/csv"): str, 400: Problem},
    )
    def get(self, request: Request, month: str) -> HttpResponseBase:
        query = checked(StatementQuery, request.query_params)
        statement = MonthStatement.find(months.parse(month), timezone.now(), query["version"])
        if query["format"] in FORMATS:
            return statement.download(query["format"], request.user)
        return Response(_as_json(statement))


def _as_json(statement: MonthStatement) -> dict[str, Any]:
    table = statement.table()
    return {
        "month": months.slug(statement.month),
        "closed": statement.closed is not None,
        "version": statement.closed.version if statement.closed else None,
        "total_usd": figures(table.totals, table)["total_usd"],
        "withheld": table.content.withheld,
        "rows": [figures(row, table) for row in table.rows],
        "adjustments": [
            {
                "month": f"{line.entry.month:%Y-%m}",
                **{name: getattr(line.entry, name) for name in ("cost_centre", "kind", "provider", "detail")},
                "usd": str(line.usd),
            }
            for line in table.adjustments
        ],
        "bills": [
            {"provider": bill.provider, "billed_usd": str(rounded(bill.billed_usd)), "is_partial": bill.is_partial}
            for bill in table.content.bills
        ],
    }


urlpatterns = [
    path("api/v1/allocations", Allocations.as_view(), name="api-allocations"),
    re_path(r"^api/v1/allocations/(?P<id>[0-9]{1,18})$", OneAllocation.as_view(), name="api-allocation"),
    path("api/v1/statements", Statements.as_view(), name="api-statements"),
    path("api/v1/statements/<str:month>", OneStatement.as_view(), name="api-statement"),
]
