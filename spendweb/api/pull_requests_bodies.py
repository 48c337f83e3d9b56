"""What the routes for pull requests take and give."""

from datetime import UTC
from typing import Any

from rest_framework import serializers

from spendweb.api.budget_bodies import Strict
from spendweb.api.insight_bodies import StrictQuery
from spendweb.api.spend import Figures
from spendweb.insights.models import PullRequestState
from spendweb.insights.pull_requests import costs

AT_LEAST = "Some usage has no price or no counts, so the true cost may be higher."
PENDING = "Usage is still being processed, so figures may change."


def _name(**options: Any) -> serializers.CharField:
    return serializers.CharField(max_length=500, **options)


def _time(help_text: str) -> serializers.DateTimeField:
    return serializers.DateTimeField(required=False, allow_null=True, default_timezone=UTC, help_text=help_text)


class PullRequestEvent(Strict):
    project = _name(help_text="A git remote or a project's name.")
    number = serializers.IntegerField(min_value=1)
    branch = _name()
    state = serializers.ChoiceField(PullRequestState.choices)
    ended_at = _time("Required unless it is open.")
    updated_at = _time("When this was true. Needed only to reopen a closed pull request.")
    fork = _name(required=False, help_text="The git remote that holds the branch, if that is another one.")
    default_branch = _name(required=False, help_text="Needed only if it is neither main nor master.")


class PullRequestCost(Figures):
    project = serializers.CharField()
    number = serializers.IntegerField()
    branch = serializers.CharField()
    state = serializers.ChoiceField(PullRequestState.choices)
    ended_at = serializers.DateTimeField()
    at_least = serializers.BooleanField(help_text=AT_LEAST)


class PullRequestSummary(serializers.Serializer):
    merged = serializers.IntegerField(allow_null=True, help_text="Those that have usage, as for `closed`.")
    closed = serializers.IntegerField(allow_null=True)
    per_merged = Figures(allow_null=True, help_text="The usage of merged and closed ones, divided by `merged`.")
    abandoned = Figures(allow_null=True, help_text="The usage of the closed ones.")
    at_least = serializers.BooleanField(help_text=AT_LEAST)


class PullRequestMonth(PullRequestSummary):
    month = serializers.CharField()


class PullRequestCosts(PullRequestSummary):
    rows = PullRequestCost(many=True)
    months = PullRequestMonth(many=True, required=False, help_text="Takes the summary's place while people are hidden.")
    withheld = serializers.CharField(allow_null=True, help_text="Why rows hold only your own and bots' usage.")
    pending = serializers.BooleanField(help_text=PENDING)


class BranchQuery(StrictQuery):
    project = serializers.CharField(max_length=2000, help_text="A git remote or a project's name.")
    branch = _name()


class ModelCost(Figures):
    model = serializers.CharField()


class BranchCost(Figures):
    project = serializers.CharField()
    branch = serializers.CharField()
    scope = serializers.CharField(help_text="Whose usage it holds: everyone or own.")
    number = serializers.IntegerField(allow_null=True, help_text="Null until its pull request is known.")
    state = serializers.CharField(allow_null=True)
    since = serializers.DateTimeField(allow_null=True, help_text="When the branch's previous pull request ended.")
    at_least = serializers.BooleanField(help_text=AT_LEAST)
    models = ModelCost(many=True)
    pending = serializers.BooleanField(help_text=PENDING)


def cost_row(cost: costs.PullRequestCost) -> dict[str, Any]:
    return {
        "project": cost.project_name,
        **{name: getattr(cost.pull_request, name) for name in ("number", "branch", "state", "ended_at")},
        **cost.figures.as_json(),
        "at_least": costs.is_lower_bound(cost.figures),
    }


def summary_fields(summary: costs.Summary | None) -> dict[str, Any]:
    if summary is None:
        return dict.fromkeys(("merged", "closed", "per_merged", "abandoned")) | {"at_least": False}
    return {
        "merged": summary.merged,
        "closed": summary.closed,
        "per_merged": summary.per_merged and summary.per_merged.as_json(),
        "abandoned": summary.abandoned and summary.abandoned.as_json(),
        "at_least": costs.is_lower_bound(summary.figures),
    }
