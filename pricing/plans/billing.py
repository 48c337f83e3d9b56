"""Decides whether a request is metered or on a subscription."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from django.db import models

from pricing.plans.models import BillingRule, Plan, Seat

METERED, SUBSCRIPTION, UNKNOWN = "metered", "subscription", "unknown"
CHARGED = "charged"  # Evidence: the biller returned a charge.


class Basis(models.TextChoices):
    """The steps of the decision, in order."""

    RULE = "rule", "A billing rule"
    EVIDENCE = "evidence", "The sign-in that the agent recorded"
    CHARGE = "charge", "The provider returned a charge for it"
    DECLARED = "declared", "What the sender or its token declared"
    USAGE_BILLED_PLAN = "usage_billed_plan", "A sign-in to a plan whose tokens are charged"
    SEAT = "seat", "The person's seat"
    APPLICATION = "application", "An application's SDK, which has no plan sign-in"
    SETTLED = "settled", "An answer given afterwards, because nothing else showed it"
    NONE = "none", "Nothing shows how it was paid for"


# Plain strings: reading an enum's value would take longer than the rest of the decision.
_RULE, _EVIDENCE, _CHARGE, _DECLARED, _USAGE_BILLED_PLAN, _SEAT, _APPLICATION, _SETTLED, _NONE = Basis.values


class _Span(NamedTuple):
    agent: str
    start: datetime | None
    end: datetime | None
    billing: str
    pk: int


class Merge(NamedTuple):
    """A person who was merged into another, and the newest rule and seat at that time."""

    former_id: int
    into_id: int
    last_rule_id: int
    last_seat_id: int


def _first(spans: Iterable[_Span], agent: str, at: datetime) -> str | None:
    for covered, start, end, billing, _ in spans:
        if covered in (agent, "") and (start is None or start <= at) and (end is None or at < end):
            return billing
    return None


def _inherit_later_spans(spans: dict[int | None, list[_Span]], merges: dict[int, tuple[int, int]]) -> None:
    """A merge reclassifies nothing. What is added for the remaining person afterwards covers both people's usage."""
    own = dict(spans)

    def with_later(user_id: int) -> list[_Span]:
        into_id, last_id = merges.get(user_id, (None, 0))
        later = [span for span in with_later(into_id) if span.pk > last_id] if into_id else []
        return later + own.get(user_id, [])

    spans.update({user_id: with_later(user_id) for user_id in merges})


class BillingPolicy:
    """The rules, seats and default plans as they were when it was made."""

    def __init__(self, merges: Sequence[Merge] = ()) -> None:
        self._rules: dict[int | None, list[_Span]] = defaultdict(list)
        self._answers: dict[int | None, list[_Span]] = defaultdict(list)
        self._declared: dict[int | None, list[_Span]] = defaultdict(list)
        self._seats: dict[int | None, list[_Span]] = defaultdict(list)
        for rule in BillingRule.objects.order_by("-pk"):
            spans = self._answers if rule.only_unknown else self._declared if rule.is_declaration else self._rules
            spans[rule.user_id].append(_Span(rule.agent, rule.valid_from, rule.valid_to, rule.billing, rule.pk))
        for seat in Seat.objects.select_related("plan").order_by("-valid_from", "-pk"):
            billing = METERED if seat.plan.usage_billed else SUBSCRIPTION
            self._seats[seat.user_id].append(_Span(seat.plan.agent, seat.valid_from, seat.valid_to, billing, seat.pk))
        self._usage_billed = set(
            Plan.objects.filter(is_default=True, usage_billed=True).values_list("agent", flat=True)
        )
        for rules in (self._rules, self._declared, self._answers):
            _inherit_later_spans(rules, {merge.former_id: (merge.into_id, merge.last_rule_id) for merge in merges})
        _inherit_later_spans(self._seats, {merge.former_id: (merge.into_id, merge.last_seat_id) for merge in merges})

    def changes(self) -> set[datetime]:
        """The times at which any rule or seat starts or ends."""
        by_person = (self._rules, self._answers, self._declared, self._seats)
        spans = (span for each in by_person for own in each.values() for span in own)
        return {at for span in spans for at in (span.start, span.end) if at}

    def decide(
        self, user_id: int, agent: str, at: datetime, evidence: str, declared: str, no_plan_sign_in: bool
    ) -> tuple[str, str]:
        """The billing, and the `Basis` of it."""
        if user_id in self._rules and (ruled := _first(self._rules[user_id], agent, at)):
            return ruled, _RULE
        if evidence == CHARGED:
            return METERED, _CHARGE
        if user_id in self._declared:
            declared = _first(self._declared[user_id], agent, at) or declared
        told, basis = (declared, _DECLARED) if evidence == UNKNOWN else (evidence, _EVIDENCE)
        if told == METERED:
            return METERED, basis
        seat = _first(self._seats.get(user_id, ()), agent, at)
        if told == SUBSCRIPTION:
            charged = seat == METERED if seat else agent in self._usage_billed
            return (METERED, _USAGE_BILLED_PLAN) if charged else (SUBSCRIPTION, basis)
        if seat:
            return seat, _SEAT
        if no_plan_sign_in:
            return METERED, _APPLICATION
        answer = _first(self._answers.get(user_id, ()), agent, at) or _first(self._answers.get(None, ()), agent, at)
        if answer == SUBSCRIPTION and agent in self._usage_billed:
            return METERED, _USAGE_BILLED_PLAN
        return (answer, _SETTLED) if answer else (UNKNOWN, _NONE)
