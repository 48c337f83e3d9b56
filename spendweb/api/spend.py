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
from spendweb.api.access import token_of, viewer_of
from spendweb.api.errors import Problem
from spendweb.reports.anonymity import TooFewPeople
from spendweb.reports.export import report_csv
from spendweb.reports.filters import parse_filters
from spendweb.reports.pending import pending_jobs
from spendweb.reports.periods import EARLIEST_DAY, BadQuery, Period
from spendweb.reports.query import ReportQuery, run_report
from spendweb.visibility import Viewer

FILTERS = ("user", "team", "project", "model", "provider", "agent", "priced_by")
GROUPS = ("day", "week", "month", *FILTERS, "branch")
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
            "group_by": _texts(f"Any of {', '.join(GROUPS)}, repeated or with commas between."),
            **{name: _texts(f"Only usage whose {name} is one of these.") for name in FILTERS},
            "format": serializers.ChoiceField(["json", "csv"], required=False),
        }


def _money_and_tokens(name: str) -> serializers.Serializer:
    return inline_serializer(name, {"usd": serializers.CharField(), "tokens": serializers.IntegerField()})


class Figures(serializers.Serializer):
    """A row also has a text field for each dimension that it is grouped by."""

    requests = serializers.IntegerField()
    tokens = inline_serializer("Tokens", {name: serializers.IntegerField() for name in TOKEN_CLASSES})
    measured = _money_and_tokens("Measured")
    estimated = _money_and_tokens("Estimated")
    subscription = inline_serializer(
        "Subscription", {"tokens": serializers.IntegerField(), "list_value_usd": serializers.CharField(allow_null=True)}
    )
    unpriced = inline_serializer("Unpriced", {"tokens": serializers.IntegerField()})
    requests_without_counts = serializers.IntegerField()


class SpendReport(serializers.Serializer):
    pending_jobs = serializers.IntegerField(help_text="Uploads and repricings that are not in the figures yet.")
    totals = Figures(allow_null=True)
    rows = Figures(many=True)
    withheld = serializers.CharField(required=False, help_text="Why there are no totals, while people are hidden.")


class ByFormatParameter(BaseContentNegotiation):
    """`format` decides, so a client that asks for text/csv is not turned away."""

    def select_parser(self, request: Request, parsers: Any) -> Any:
        return parsers[0]

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class Spend(APIView):
    content_negotiation_class = ByFormatParameter

    @extend_schema(
        summary="Spend in the four columns",
        tags=["reports"],
        parameters=[SpendQuery],
        responses={200: SpendReport, (200, "text/csv"): str, 400: Problem, 403: Problem},
    )
    def get(self, request: Request) -> HttpResponseBase:
        form = SpendQuery(data=request.query_params)
        # A misspelt filter would otherwise give everyone's total as if it were one person's.
        if unknown := sorted(request.query_params.keys() - form.fields.keys()):
            raise BadQuery(f"{unknown[0][:50]} is not a parameter. Use {', '.join(form.fields)}.")
        form.is_valid(raise_exception=True)
        viewer = viewer_of(request)
        query = _query(form.validated_data, viewer)
        pending = pending_jobs()
        as_csv = form.validated_data.get("format") == "csv"
        try:
            report = run_report(query, viewer)
        except TooFewPeople as refusal:
            if query.filters or as_csv:
                raise
            # Nobody was singled out, and the pending jobs may yet bring enough people.
            return Response({"pending_jobs": pending, "totals": None, "rows": [], "withheld": str(refusal)})
        if as_csv:
            return report_csv(report, query, token_of(request).user)
        rows = [row.labels | row.figures.as_json() for row in report.rows]
        return Response({"pending_jobs": pending, "totals": report.totals.as_json(), "rows": rows})


def _query(given: dict[str, Any], viewer: Viewer) -> ReportQuery:
    zone = viewer.zone
    if name := given.get("tz"):
        if name not in ZONES:
            raise BadQuery("tz: Not a known time zone. Use a name such as Europe/Berlin.")
        zone = ZoneInfo(name)
    last = given.get("to") or timezone.now().astimezone(zone).date()
    first = given.get("from") or max(last, EARLIEST_DAY) - timedelta(days=DEFAULT_DAYS - 1)
    groups = dict.fromkeys(name.strip() for names in given.get("group_by", ()) for name in names.split(","))
    if groups.keys() - set(GROUPS):
        raise BadQuery(f"group_by: Use any of {', '.join(GROUPS)}.")
    filters = parse_filters({name: given[name] for name in FILTERS if given.get(name)}, viewer)
    return ReportQuery.over(Period(first, last), zone, *groups, **filters)


urlpatterns = [path("api/v1/spend", Spend.as_view(), name="api-spend")]
