"""What the budget routes take and give."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from ingest.ledger import projects
from ingest.ledger.models import Project
from spendweb.accounts import teams
from spendweb.accounts.addresses import owner_of
from spendweb.accounts.models import Team, User
from spendweb.budgets.check import Answer
from spendweb.budgets.editing import HIGHEST_THRESHOLD, MOST_THRESHOLDS, read_filters, write_filters
from spendweb.budgets.models import CHANNEL_SECRETS, Channel, Meter, Period, Scope
from spendweb.budgets.status import BudgetStatus
from spendweb.budgets.usage import State
from spendweb.reports.figures import plain
from spendweb.visibility import Viewer

BLOCKED = "A budget is used up. Open Budgets in Spendweb to see which one, or ask an admin for an override."


class Amount(serializers.DecimalField):
    def __init__(self, **options: Any) -> None:
        super().__init__(**{"max_digits": None, "decimal_places": None} | options)

    def to_representation(self, value: Any) -> str:
        return plain(Decimal(value))


@extend_schema_field(OpenApiTypes.STR)
class Named(serializers.Field):
    """A row, by the name that people know it by."""

    noun: str

    def find(self, name: str) -> object:
        raise NotImplementedError

    def to_internal_value(self, data: Any) -> object:
        if found := self.find(serializers.CharField(max_length=500).run_validation(data)):
            return found
        raise ValidationError(f"There is no such {self.noun}.")

    def to_representation(self, value: Any) -> str:
        return str(value)


class UserAddress(Named):
    noun = "person or bot"

    def find(self, name: str) -> User | None:
        return owner_of(name)


class TeamName(Named):
    noun = "team"

    def find(self, name: str) -> Team | None:
        return teams.named(name)


class ProjectName(Named):
    noun = "project. One appears with its first usage"

    def find(self, name: str) -> Project | None:
        return projects.find(name)


class ChannelName(Named):
    noun = "channel"

    def find(self, name: str) -> Channel | None:
        return Channel.objects.filter(name=name).defer(*CHANNEL_SECRETS).first()


class Filters(serializers.DictField):
    child = serializers.ListField(child=serializers.CharField(max_length=500))

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            data = {name: [values] if isinstance(values, str) else values for name, values in data.items()}
        return read_filters(super().to_internal_value(data), Viewer.lead())

    def to_representation(self, value: Any) -> Any:
        return write_filters(value)


class Strict(serializers.Serializer):
    """A misspelt `user` must not become a limit, or an override, for everyone."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := sorted(data.keys() - self.fields.keys())):
            raise serializers.ValidationError({unknown[0][:100]: "There is no such field."})
        return super().to_internal_value(data)


class BudgetBody(Strict):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(max_length=200)
    meter = serializers.ChoiceField(Meter.choices)
    limit = Amount(max_digits=20, decimal_places=4)
    period = serializers.ChoiceField(Period.choices)
    enforce = serializers.BooleanField(required=False, help_text="Whether it blocks agents. By default it does not.")
    scope = serializers.ChoiceField(
        Scope.choices, required=False, help_text="Needed only for each_person; the others follow from the next three."
    )
    user = UserAddress(required=False, allow_null=True, help_text="The email address of a person or bot.")
    team = TeamName(required=False, allow_null=True)
    project = ProjectName(required=False, allow_null=True, help_text="A name or a git remote.")
    filters = Filters(required=False, help_text='Narrows the scope, as in {"tag:customer": ["north"]}.')
    measured_only = serializers.BooleanField(required=False)
    without_cache_reads = serializers.BooleanField(required=False)
    thresholds = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=HIGHEST_THRESHOLD),
        max_length=MOST_THRESHOLDS,
        required=False,
        help_text="Percentages of the limit at which to alert. By default 80 and 100.",
    )
    forecast_alert = serializers.BooleanField(required=False)
    channels = serializers.ListField(
        child=ChannelName(), source="channels.all", max_length=100, required=False, help_text="Empty means all."
    )


class OverrideBody(Strict):
    until = serializers.DateTimeField()
    user = UserAddress(required=False, allow_null=True, help_text="Without it, the override is for everyone.")


class CheckQuery(serializers.Serializer):
    project = serializers.CharField(required=False, allow_blank=True, max_length=2000, help_text="A name or a remote.")
    session = serializers.CharField(required=False, allow_blank=True, max_length=2000, help_text="The agent's own id.")
    agent = serializers.CharField(required=False, allow_blank=True, max_length=2000, help_text="Such as claude-code.")
    branch = serializers.CharField(required=False, allow_blank=True, max_length=2000)
    user = serializers.CharField(required=False, max_length=254, help_text="With a collector token: whom to ask about.")


class CheckedBudget(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    meter = serializers.ChoiceField(Meter.choices)
    period = serializers.ChoiceField(Period.choices)
    enforce = serializers.BooleanField()
    limit = Amount()
    used = Amount(allow_null=True, help_text="Dollars or tokens, as the meter says. Null where it is withheld.")
    measured = Amount(allow_null=True, help_text="Dollars.")
    estimated = Amount(allow_null=True, help_text="Dollars.")
    uncovered_tokens = serializers.IntegerField(allow_null=True, help_text="Unpriced, and so not in `used`.")
    state = serializers.ChoiceField([state.value for state in State])
    withheld = serializers.CharField(allow_null=True, help_text="Why the figures are null.")
    lifted_until = serializers.DateTimeField(
        allow_null=True, help_text="Near the limit: the end of a running override."
    )


class Headroom(serializers.Serializer):
    usd = Amount(allow_null=True)
    tokens = serializers.IntegerField(allow_null=True)


class Check(serializers.Serializer):
    allowed = serializers.BooleanField()
    reason = serializers.CharField(allow_null=True)
    frees_at = serializers.DateTimeField(allow_null=True, help_text="At the latest, if nothing more is used.")
    valid_for_seconds = serializers.IntegerField(help_text="How long a yes may be trusted. It is 0 near a limit.")
    headroom = Headroom(help_text="The least that is left. Null if no budget can block, or its figure is withheld.")
    billing = serializers.CharField(allow_null=True, help_text="How the caller pays. Given only near a dollar limit.")
    notice = serializers.CharField(allow_null=True, help_text="A message to show to the user.")
    budgets = CheckedBudget(many=True)


def check_reply(answer: Answer) -> dict[str, object]:
    """In the shape of Check, which is too slow to write it."""
    usd, tokens = answer.headroom[Meter.USD], answer.headroom[Meter.TOKENS]
    return {
        "allowed": answer.allowed,
        "reason": answer.reason,
        "frees_at": answer.frees_at,
        "valid_for_seconds": answer.valid_for_seconds,
        "headroom": {"usd": None if usd is None else plain(usd), "tokens": None if tokens is None else int(tokens)},
        "billing": answer.billing,
        "notice": answer.notice,
        "budgets": [_checked(status) for status in answer.statuses],
    }


def reply_without_figures(answer: Answer) -> dict[str, object]:
    """For a collector, or a device that can only send usage. Neither has proved that it is the person."""
    reason = None if answer.allowed else BLOCKED
    return check_reply(Answer([], answer.valid_for_seconds, dict.fromkeys(Meter.values), reason=reason))


def _checked(status: BudgetStatus) -> dict[str, object]:
    budget, usage = status.budget, status.usage
    return {
        **{name: getattr(budget, name) for name in ("id", "name", "meter", "period", "enforce")},
        "limit": plain(budget.limit),
        "used": usage and plain(usage.used),
        "measured": usage and plain(usage.figures.measured_usd),
        "estimated": usage and plain(usage.figures.estimated_usd),
        "uncovered_tokens": usage and usage.uncovered_tokens,
        "state": status.state,
        "withheld": status.withheld or None,
        "lifted_until": status.override_until,
    }
