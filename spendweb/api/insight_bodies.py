"""What the routes for estimates and outcomes take and give."""

from datetime import date, timedelta
from typing import Any

from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request

from spendweb.api.spend import Figures
from spendweb.insights.estimate import CACHES, LIMITS
from spendweb.insights.models import LONGEST_TASK_KEY
from spendweb.insights.task_costs import DEFAULT_DAYS, GROUPINGS
from spendweb.reports.periods import BadQuery, Period
from spendweb.visibility import Viewer

MOST_SESSIONS = 200


class StrictQuery(serializers.Serializer):
    @classmethod
    def read(cls, request: Request) -> dict[str, Any]:
        form = cls(data=request.query_params)
        # A misspelt parameter would otherwise be filled in from the history.
        if unknown := sorted(request.query_params.keys() - form.fields.keys()):
            raise BadQuery(f"{unknown[0][:50]} is not a parameter. Use {', '.join(form.fields)}.")
        form.is_valid(raise_exception=True)
        return form.validated_data


def day_field(help_text: str) -> serializers.DateField:
    def in_calendar(day: date) -> None:
        Period(day, day)

    return serializers.DateField(required=False, validators=[in_calendar], help_text=help_text)


def _count(name: str, help_text: str, **options: Any) -> serializers.IntegerField:
    least, most = LIMITS[name]
    return serializers.IntegerField(min_value=least, max_value=most, required=False, help_text=help_text, **options)


class EstimateQuery(StrictQuery):
    model = serializers.CharField(max_length=300)
    provider = serializers.CharField(max_length=200, required=False, help_text="By default the model's maker.")
    prefix = _count("prefix", "Tokens that every turn starts with. By default the median of the history.")
    growth = _count("growth", "Tokens that each turn adds. By default the median of the history.")
    turns = _count("turns", "By default the 80th percentile of the history.")
    output = _count("output", "Tokens put out in each turn. By default the median of the history.")
    cache = serializers.ChoiceField(list(CACHES), default="5m")
    attempts = _count("attempts", "Or tasks.", default=1)
    project = serializers.CharField(
        max_length=1000, required=False, help_text="A name or git remote, whose history is used instead of your own."
    )
    on = day_field("The day whose prices apply; by default today.")


class EstimateReply(serializers.Serializer):
    usd = serializers.CharField(allow_null=True, help_text="Of all attempts, after any discount.")
    list_usd = serializers.CharField(allow_null=True)
    reason = serializers.CharField(allow_null=True, help_text="Why there is no price.")
    provider = serializers.CharField()
    model = serializers.CharField()
    on = serializers.DateField()
    cache = serializers.CharField()
    attempts = serializers.IntegerField()
    prefix = serializers.IntegerField()
    growth = serializers.IntegerField()
    turns = serializers.IntegerField()
    output = serializers.IntegerField()
    prompt_tokens = serializers.IntegerField(help_text="Of all attempts, as are the output tokens.")
    output_tokens = serializers.IntegerField()
    dearer_from_turn = serializers.IntegerField(allow_null=True, help_text="The first at a long-prompt price.")
    warning = serializers.CharField(allow_null=True, help_text="Set where a prompt is larger than the model accepts.")
    based_on_sessions = serializers.IntegerField(allow_null=True, help_text="Null where nothing was filled in.")


class OutcomeBody(serializers.Serializer):
    task = serializers.CharField(max_length=LONGEST_TASK_KEY, help_text="An issue, a pull request or an eval case.")
    solved = serializers.BooleanField()
    sessions = serializers.ListField(
        child=serializers.CharField(max_length=500),
        min_length=1,
        max_length=MOST_SESSIONS,
        help_text="The agent's own ids of the sessions that ended this way.",
    )


class OutcomeReply(OutcomeBody):
    awaiting_usage = serializers.ListField(
        child=serializers.CharField(),
        help_text="Sessions not known yet, accepted as your usage is still being processed.",
    )


class RangeQuery(StrictQuery):
    def get_fields(self) -> dict[str, serializers.Field]:
        return {
            "from": day_field(f"By default {DEFAULT_DAYS} days are covered."),
            "to": day_field("Inclusive; by default today."),
        }


def period_of(given: dict[str, Any], viewer: Viewer) -> Period:
    last = given.get("to") or timezone.localdate(timezone=viewer.zone)
    return Period(given.get("from") or last - timedelta(days=DEFAULT_DAYS - 1), last)


class ScoresQuery(RangeQuery):
    def get_fields(self) -> dict[str, serializers.Field]:
        return super().get_fields() | {"group_by": serializers.ChoiceField(GROUPINGS, default="model")}


class Score(serializers.Serializer):
    name = serializers.CharField()
    unit = serializers.CharField(help_text="usd for pay-per-use attempts, and tokens for the others.")
    tasks = serializers.IntegerField()
    solved = serializers.IntegerField()
    attempts = serializers.IntegerField()
    solve_rate = serializers.FloatField()
    solve_rate_interval = serializers.ListField(child=serializers.FloatField(), help_text="Wilson's, at 95%.")
    per_solved = serializers.CharField(allow_null=True, help_text="In the unit. Null where none was solved.")
    at_least = serializers.BooleanField(help_text="Some usage has no price or no counts, so the row is not ranked.")
    on_frontier = serializers.BooleanField(help_text="No other row is both cheaper and more successful.")
    usage = Figures()


class ScoresReply(serializers.Serializer):
    rows = Score(many=True)
    withheld = serializers.CharField(allow_null=True, help_text="Why rows are missing, while people are hidden.")
