"""The pages that add, edit and remove a plan, a seat or a billing rule."""

from dataclasses import dataclass

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse

from pricing.plans.models import BillingRule, Plan, Seat
from spendweb.pages.accounts.guards import admin_required, signed_in
from spendweb.pages.plans import forms
from spendweb.pages.plans.repricing import RepricingChange
from spendweb.pages.ui.changes import change_page, saves_changes


@dataclass(frozen=True)
class Kind:
    model: type[Plan | Seat | BillingRule]
    name: str
    form: type[RepricingChange]
    lede: str
    remove: type[RepricingChange] = forms.Remove


PLANS = Kind(Plan, "plan", forms.PlanForm, "Each seat keeps its own fee, so a new fee here applies only to new seats.")
SEATS = Kind(
    Seat,
    "seat",
    forms.SeatForm,
    "A seat adds its fee for each day. It also says how usage on those days is paid for, where the agent does not.",
    forms.RemoveSeat,
)
RULES = Kind(
    BillingRule, "billing rule", forms.RuleForm, "A rule says how a person’s use of an agent is paid for on its days."
)
CORRECTIONS = Kind(
    BillingRule,
    "billing correction",
    forms.CorrectionForm,
    "Use this if you gave the wrong answer when you connected. It replaces your answer on the days that you choose. "
    "A sign-in that the agent recorded, and an admin’s rule, still come first.",
)


@admin_required
@saves_changes
def edit(request: HttpRequest, kind: Kind, pk: int | None = None) -> HttpResponse:
    row = get_object_or_404(kind.model, pk=pk) if pk is not None else None
    return _page(request, CORRECTIONS if getattr(row, "is_declaration", False) else kind, row)


@saves_changes
def correct_own_billing(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    own = BillingRule.objects.filter(user=signed_in(request), is_declaration=True)
    return _page(request, CORRECTIONS, get_object_or_404(own, pk=pk) if pk is not None else None)


@admin_required
@saves_changes
def plan_question(request: HttpRequest) -> HttpResponse:
    context = {
        "title": "Does your plan charge for usage on top of the seat price?",
        "lede": "Many enterprise plans do. Their usage then counts as spend, and not as subscription usage.",
        "back": reverse("plans"),
    }
    return change_page(request, "components/change_page.html", context, save=forms.PlanQuestion)


def _page(request: HttpRequest, kind: Kind, row: object) -> HttpResponse:
    context = {"title": f"{'Edit the' if row else 'Add a'} {kind.name}", "kind": kind, "row": row}
    changes = {"save": kind.form} | ({"remove": kind.remove} if row else {})
    return change_page(request, "plans/edit.html", context, row, **changes)
