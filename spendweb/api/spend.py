"""The report query as JSON or CSV."""

from datetime import timedelta
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django.http import HttpResponseBase
from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from ingest.records import TOKEN_CLASSES
from ingest.uploads.pending import pending_jobs
from spendweb.api.access import token_of, viewer_of
from spendweb.api.errors import Problem
from spendweb.reports.coverage import held_count
from spendweb.reports.dimensions import TAG, dimension, public_filters, public_names
from spendweb.reports.export import report_csv
from spendweb.reports.filters import NONE, parse_filters
from spendweb.reports.periods import EARLIEST_DAY, BadQuery, Period
from spendweb.reports.query import ReportQuery, run_report
from spendweb.visibility import Filters, TooFewPeople, Viewer

MOST_GROUPS = 20
DEFAULT_DAYS = 30
ZONES = frozenset(available_timezones())


def _texts(help_text: str) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.CharField(trim_whitespace=False), required=False, help_text=help_text
    )


class SpendQuery(serializers.Serializer):
    def get_fields(self) -> dict[str, serializers.Field]:
        return {
            "from": serializers.DateField(required=False, help_text=f"By default {DEFAULT_DAYS} days are covered."),
            "to": serializers.DateField(required=False, help_text="Inclusive; by default today."),
            "tz": serializers.CharField(required=False, help_text="An IANA zone; by default the organisation's."),
            "group_by": _texts(f"Any of {public_names()}. Repeat it, or put commas between."),
            **{
                each.name: _texts(f"Only usage whose {each.label.lower()} is one of these.")
                for each in public_filters()
            },
            f"{TAG}KEY": _texts(f"Only usage whose tag KEY has one of these values. {NONE} is usage without that tag."),
            "format": serializers.ChoiceField(["json", "csv"], required=False),
        }


def _tokens() -> serializers.IntegerField:
    return serializers.IntegerField(allow_null=True, help_text="Null where this cost type is withheld.")


def _money_and_tokens(name: str) -> serializers.Serializer:
    return inline_serializer(name, {"usd": serializers.CharField(allow_null=True), "tokens": _tokens()})


class Figures(serializers.Serializer):
    """A row also has a text field for each dimension that it is grouped by."""

    requests = serializers.IntegerField()
    tokens = inline_serializer("Tokens", {name: serializers.IntegerField() for name in TOKEN_CLASSES})
    measured = _money_and_tokens("Measured")
    estimated = _money_and_tokens("Estimated")
    subscription = inline_serializer(
        "Subscription", {"tokens": _tokens(), "list_value_usd": serializers.CharField(allow_null=True)}
    )
    unpriced = inline_serializer("Unpriced", {"tokens": _tokens()})
    requests_without_counts = serializers.IntegerField()


class SpendReport(serializers.Serializer):
    pending_jobs = serializers.IntegerField(help_text="Background work that will still change the figures.")
    held_requests = serializers.IntegerField(help_text="Calls too large to be real, which are in no figure.")
    totals = Figures(allow_null=True)
    rows = Figures(many=True)
    withheld = serializers.CharField(required=False, help_text="What is left out because people are hidden.")


class ByFormatParameter(BaseContentNegotiation):
    """`format` decides, so a client that asks for text/csv is not turned away."""

    def select_parser(self, request: Request, parsers: Any) -> Any:
        return parsers[0]

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class Spend(APIView):
    content_negotiation_class = ByFormatParameter

    @extend_schema(
        summary="Spend by cost type",
        tags=["reports"],
        parameters=[SpendQuery],
        responses={200: SpendReport, (200, "text/csv"): str, 400: Problem, 403: Problem},
    )
    def get(self, request: Request) -> HttpResponseBase:
        form = SpendQuery(data=request.query_params)
        tags = {name for name in request.query_params if name.startswith(TAG)}
        # A misspelt filter would otherwise give everyone's total as if it were one person's.
        if unknown := sorted(request.query_params.keys() - form.fields.keys() - tags):
            raise BadQuery(f"{unknown[0][:50]} is not a parameter. Use {', '.join(form.fields)}.")
        form.is_valid(raise_exception=True)
        viewer, names = viewer_of(request), [*(each.name for each in public_filters()), *sorted(tags)]
        filters = {name: request.query_params.getlist(name) for name in names if name in request.query_params}
        query = _query(form.validated_data, parse_filters(filters, viewer), viewer)
        reply: dict[str, Any] = {"pending_jobs": pending_jobs(), "held_requests": held_count(query, viewer)}
        as_csv = form.validated_data.get("format") == "csv"
        try:
            report = run_report(query, viewer)
        except TooFewPeople as refusal:
            if query.filters or as_csv:
                raise
            # Nobody was singled out, and the pending jobs may yet bring enough people.
            return Response(reply | {"totals": None, "rows": [], "withheld": str(refusal)})
        if as_csv:
            return report_csv(report, query, token_of(request).user)
        reply["totals"] = report.totals.as_json(report.withheld)
        reply["rows"] = [row.labels | row.figures.as_json(report.withheld) for row in report.rows]
        return Response(reply | {"withheld": report.omissions} if report.omissions else reply)


def _query(given: dict[str, Any], filters: Filters, viewer: Viewer) -> ReportQuery:
    zone = viewer.zone
    if name := given.get("tz"):
        if name not in ZONES:
            raise BadQuery("tz: Not a known time zone. Use a name such as Europe/Berlin.")
        zone = ZoneInfo(name)
    last = given.get("to") or timezone.now().astimezone(zone).date()
    first = given.get("from") or max(last, EARLIEST_DAY) - timedelta(days=DEFAULT_DAYS - 1)
    groups = [dimension(name.strip()) for names in given.get("group_by", ()) for name in names.split(",")]
    if len(groups) > MOST_GROUPS or not all(each.is_public for each in groups):
        raise BadQuery(f"group_by: Use at most {MOST_GROUPS} of {public_names()}.")
    return ReportQuery.over(Period(first, last), zone, *dict.fromkeys(each.name for each in groups), **filters)


urlpatterns = [path("api/v1/spend", Spend.as_view(), name="api-spend")]
