"""Asks how usage of unknown billing is paid for. People answer for themselves, and an admin for anyone."""

from functools import cached_property
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from ingest.ledger.reprice import pending_repricings
from pricing.plans import changes
from pricing.plans.billing import METERED, SUBSCRIPTION
from pricing.plans.defaults import is_usage_billed
from spendweb.accounts import people
from spendweb.jobs.wake import wake
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.plans.repricing import RepricingChange
from spendweb.pages.ui.changes import change_page, saves_changes
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.unknown_billing import BillingQuestion, others_questions, own_questions

PAGE_SIZE = 100


class AnswerOwn(RepricingChange):
    preview_template = ""  # The page shows the figures beside the buttons, and the answer can be changed there.
    rows = forms.Field(
        label="Usage", widget=forms.MultipleHiddenInput, error_messages={"required": "Tick at least one line."}
    )
    billing = forms.ChoiceField(
        label="It is paid for as",
        choices=[(METERED, "Pay per use"), (SUBSCRIPTION, "Subscription")],
        widget=forms.RadioSelect,
        error_messages=dict.fromkeys(("required", "invalid_choice"), "Choose one."),
    )

    @cached_property
    def offered(self) -> list[BillingQuestion]:
        return own_questions(self.actor, viewer_of(self.request))

    def clean_rows(self) -> list[BillingQuestion]:
        by_key = {each.key: each for each in self.offered}
        if not by_key.keys() >= set(self.cleaned_data["rows"]):
            raise ValidationError("Someone has just answered for some of it. Check the list again.")
        return [by_key[key] for key in self.cleaned_data["rows"]]

    def user_ids(self) -> list[int]:
        ticked = self.cleaned_data["rows"]
        return [each.user.pk for each in ticked] if all(each.user for each in ticked) else []

    def make(self) -> None:
        for each in self.cleaned_data["rows"]:
            changes.answer(each.user and each.user.pk, each.agent, self.cleaned_data["billing"], self.actor)

    def apply(self) -> HttpResponse:
        self.make()
        wake("prices.reprice")
        return redirect("billing-saved")


class AnswerForOthers(AnswerOwn):
    preview_template = RepricingChange.preview_template

    @cached_property
    def offered(self) -> list[BillingQuestion]:
        by_agent, by_person = others_questions(viewer_of(self.request))
        return [*by_agent, *by_person]


@saves_changes
def unknown_billing(request: HttpRequest) -> HttpResponse:
    user, viewer = signed_in(request), viewer_of(request)
    by_agent, by_person = others_questions(viewer) if user.reads_everything else ([], [])
    context: dict[str, Any] = {
        "own": [(each, is_usage_billed(each.agent)) for each in own_questions(user, viewer)],
        "by_agent": by_agent,
        "page": Paginator(by_person, PAGE_SIZE).get_page(request.GET.get("page")),
        "page_url": settings.PUBLIC_URL + request.path,
        "admins": people.admins().order_by("email"),
    }
    offered = {"own": AnswerOwn} | ({"others": AnswerForOthers} if user.is_admin else {})
    return change_page(request, "plans/unknown_billing.html", context, **offered)


@require_safe
def answer_saved(request: HttpRequest) -> HttpResponse:
    """Waits for the repricing, so that the next page shows the new figures."""
    if pending_repricings():
        response = render(request, "plans/answer_saved.html")
        response["Refresh"] = "1"
        return response
    user, viewer = signed_in(request), viewer_of(request)
    has_more = any(not each.answer for each in own_questions(user, viewer))
    messages.success(request, "Your answer is saved, and the figures are up to date.")
    return redirect("unknown-billing" if has_more or (user.is_admin and others_questions(viewer)[0]) else "me")
