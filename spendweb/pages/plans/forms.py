"""The forms for plans, seats and billing rules."""

from copy import copy
from datetime import date
from decimal import Decimal
from typing import Any, cast

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import transaction
from django.utils import timezone

from ingest.ledger.models import DayRollup
from ingest.sources.agents import AGENTS
from ingest.sources.registry import agents_with_plans, title_of
from pricing.plans import changes, days
from pricing.plans.defaults import is_usage_billed
from pricing.plans.models import BillingRule, Plan, Seat
from spendweb.accounts import organisation, people
from spendweb.pages.plans.repricing import RepricingChange
from spendweb.pages.ui.forms import DayField
from spendweb.reports.fees import charges
from spendweb.reports.figures import ZERO
from spendweb.reports.unknown_billing import ALL_TIME
from spendweb.visibility import Viewer


def _day_field(label: str, help_text: str, *, required: bool = False) -> DayField:
    within = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2099, 12, 31))]
    return DayField(label=label, help_text=help_text, required=required, validators=within)


def _agent_field(blank: str, *, required: bool, **usage: Any) -> forms.ChoiceField:
    """A choice, because a misspelt agent would silently cover nothing."""
    tables = (DayRollup.objects.filter(**usage), Plan.objects.all(), BillingRule.objects.filter(**usage))
    seen = {agent for table in tables for agent in table.order_by().values_list("agent", flat=True).distinct()}
    choices = [("", blank), *((agent, title_of(agent)) for agent in sorted({*AGENTS, *seen} - {""}))]
    return forms.ChoiceField(choices=choices, required=required)


class PlanForm(RepricingChange, forms.ModelForm):
    next_page = "plans"
    # Not the model's field, whose constraint would refuse a second default before the first is cleared.
    default = forms.BooleanField(
        label="This is the agent’s default plan",
        required=False,
        help_text="It is assumed for people who sign in with a plan and have no seat. It replaces the current default.",
    )

    class Meta:
        model = Plan
        fields = ("name", "agent", "monthly_fee_usd", "notes", "usage_billed")
        labels = {"usage_billed": "It charges for usage on top of the seat price"}
        help_texts = {"monthly_fee_usd": "USD per seat and month. Leave blank if it is negotiated."}

    def prepare(self) -> None:
        self.fields["agent"] = _agent_field("Choose an agent", required=True)
        self.initial = {**self.initial, "default": self.instance.is_default}

    def make(self) -> None:
        plan = copy(self.instance)
        plan.is_default = self.cleaned_data["default"]
        changes.save(plan, self.actor)


class PlanQuestion(RepricingChange):
    next_page = "plans"
    usage_billed = forms.MultipleChoiceField(
        label="Tick each agent whose plan charges for usage",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        choices=lambda: list(agents_with_plans().items()),
        help_text="This applies to people who have no seat here. Tick none if your plans have a flat price.",
    )

    def current(self) -> dict[str, Any]:
        return {"usage_billed": [agent for agent in agents_with_plans() if is_usage_billed(agent)]}

    def make(self) -> None:
        answers = {agent: agent in self.cleaned_data["usage_billed"] for agent in agents_with_plans()}
        organisation.answer_plan_question(answers, actor=self.actor)


class _DatedForm(RepricingChange, forms.ModelForm):
    """People give a first and a last day in the organisation's zone. The row holds the instants around them."""

    first_day = _day_field("First day", "Leave blank to cover all the past.")
    last_day = _day_field("Last day", "Leave blank for no end date.")

    def prepare(self) -> None:
        row, zone = self.instance, timezone.get_current_timezone()
        if row.pk:
            self.initial = {
                **self.initial,
                "first_day": row.valid_from and days.first_day(row.valid_from, zone),
                "last_day": row.valid_to and days.last_day(row.valid_to, zone),
            }
        if person := cast("forms.ModelChoiceField[Any] | None", self.fields.get("user")):
            person.disabled = bool(row.pk)
            if not row.pk:
                person.queryset = people.everyone().order_by("email")

    def clean(self) -> None:
        super().clean()
        first, last = self.cleaned_data.get("first_day"), self.cleaned_data.get("last_day")
        if first and last and last < first:
            raise ValidationError({"last_day": "The last day is before the first."})
        zone = timezone.get_current_timezone()
        self.instance.valid_from = first and days.start_of(first, zone)
        self.instance.valid_to = last and days.start_of(last + days.ONE_DAY, zone)

    def user_ids(self) -> list[int]:
        return [self.instance.user_id] if self.instance.user_id else []

    def make(self) -> None:
        changes.save(copy(self.instance), self.actor)


class SeatPreview(RepricingChange):
    """Adds the person's seats and fees after the change to the preview."""

    def preview(self) -> dict[str, Any]:
        (user_id,) = self.user_ids()
        before_usd = _fees_so_far_usd(user_id)
        with transaction.atomic():
            self.make()
            seats = list(Seat.objects.filter(user=user_id).select_related("plan").order_by("valid_from"))
            fees = {"seats": seats, "fees_before_usd": before_usd, "fees_after_usd": _fees_so_far_usd(user_id)}
            transaction.set_rollback(True)
        return fees | super().preview()


def _fees_so_far_usd(user_id: int) -> Decimal:
    """Admins set seats and fees, so they see them even while people's usage is hidden."""
    found = charges(ALL_TIME, {"user": [user_id]}, Viewer.system(), timezone.localdate())
    return sum((each.fee_usd for each in found), ZERO)


class SeatForm(SeatPreview, _DatedForm):
    next_page = "seat-list"
    first_day = _day_field("First day", "It may be in the past.", required=True)
    keep_others = forms.BooleanField(
        label="Pay for their other seat for this agent on the same days",
        required=False,
        help_text="Otherwise the other seat stops while this one runs, and resumes after its last day.",
    )

    class Meta:
        model = Seat
        fields = ("user", "plan", "monthly_fee_usd")
        help_texts = {"monthly_fee_usd": "USD per month. Leave blank for the plan’s fee."}

    def prepare(self) -> None:
        super().prepare()
        self.fields["monthly_fee_usd"].required = False
        if (seat := self.instance).pk:
            others = Seat.objects.filter(user=seat.user, plan__agent=seat.plan.agent).exclude(pk=seat.pk)
            others = others.exclude(valid_to__lte=seat.valid_from)
            overlaps = others.filter(valid_from__lt=seat.valid_to) if seat.valid_to else others
            self.initial = {**self.initial, "keep_others": overlaps.exists()}
        else:
            linked = {name: self.request.GET.get(name) for name in ("user", "plan")}
            self.initial = {**linked, "first_day": timezone.localdate().replace(day=1)}

    def clean_monthly_fee_usd(self) -> object:
        fee, plan = self.cleaned_data["monthly_fee_usd"], self.cleaned_data.get("plan")
        if fee is None and plan and (fee := plan.monthly_fee_usd) is None:
            raise ValidationError(f"Give the fee, as {plan} has no standard one.")
        return fee

    def make(self) -> None:
        save = changes.save if self.cleaned_data["keep_others"] else changes.switch_seat
        save(copy(self.instance), self.actor)


class RuleForm(_DatedForm):
    next_page = "billing-rules"

    class Meta:
        model = BillingRule
        fields = ("user", "agent", "billing", "only_unknown")
        labels = {"only_unknown": "Only where billing is unknown", "billing": "Paid for as"}
        help_texts = {"only_unknown": "Otherwise it overrides sign-ins, declarations and seats."}

    def prepare(self) -> None:
        super().prepare()
        self.fields["agent"] = _agent_field("Every agent", required=False)
        cast("forms.ModelChoiceField[Any]", self.fields["user"]).empty_label = "Everyone"


class CorrectionForm(_DatedForm):
    """A person's own correction of what their client or access token declared."""

    next_page = "billing-rules"

    class Meta:
        model = BillingRule
        fields = ("agent", "billing")
        labels = {"billing": "Paid for as"}

    def prepare(self) -> None:
        super().prepare()
        if not self.instance.pk:
            self.instance.user, self.instance.is_declaration = self.actor, True
        self.fields["agent"] = _agent_field("Every agent", required=False, user=self.instance.user)


class Remove(RepricingChange):
    button, preview_button, style = "Remove", "Preview the removal", "danger"
    message = "Removed. Past usage is being repriced."

    def prepare(self) -> None:
        self.next_page = {Plan: "plans", Seat: "seat-list", BillingRule: "billing-rules"}[type(self.subject)]

    def user_ids(self) -> list[int]:
        return list(filter(None, [getattr(self.subject, "user_id", None)]))

    def make(self) -> None:
        changes.delete(self.subject, self.actor)


class RemoveSeat(SeatPreview, Remove):
    pass
