from collections import Counter
from datetime import UTC, date
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.ledger import preview as previews
from ingest.ledger import reprice, rollups
from ingest.ledger.models import Request
from ingest.ledger.preview import preview
from ingest.ledger.valuation import KEPT, Valuer
from ingest.records import Billing, Counted
from pricing.book import changes
from pricing.book.models import Alias, Card, Discount, Repricing
from pricing.plans import changes as plans
from pricing.plans.models import BillingRule
from spendweb.audit.models import Entry
from tests.factories import overwrite, person, record
from tests.support.pricing import acme, add_card, at, costs

pytestmark = pytest.mark.django_db


@pytest.fixture
def job(monkeypatch):
    """Five requests of one instant, to be repriced two at a time."""
    monkeypatch.setattr(reprice, "CHUNK_REQUESTS", 2)
    record(person(), *(acme("2026-04-10") for _ in range(5)))
    reprice.reprice_waiting()
    add_card()
    return Repricing.objects.get()


def test_progress_shows_after_each_chunk(job):
    reprice.reprice_chunk(job)
    assert (Repricing.objects.get().percent_done, Request.objects.filter(cost_usd=2).count()) == (40, 2)
    assert (reprice.pending_repricings(), costs(), reprice.pending_repricings()) == (1, [2] * 5, 0)
    assert not any(rollups.verify().values())


def test_a_crash_in_a_chunk_loses_only_that_chunk(job, monkeypatch):
    reprice.reprice_chunk(job)
    write = reprice.reprice_requests

    def crash(requests):
        write(requests)
        raise OSError

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(reprice, "reprice_requests", crash)
        reprice.reprice_waiting()
    assert (Repricing.objects.get().done, Request.objects.filter(cost_usd=2).count()) == (2, 2)
    assert costs() == [2] * 5


def test_uploads_and_changes_that_arrive_meanwhile_end_at_the_latest_price(job):
    reprice.reprice_chunk(job)
    record(person(), acme("2026-02-10"))
    add_card("2026-04-01", input="3")
    record(person(), acme("2026-05-10"))
    assert costs() == [2] + [3] * 6


def test_a_chunk_that_another_worker_did_is_not_counted_twice(job):
    reprice.reprice_chunk(job)
    assert (reprice.reprice_chunk(job), Repricing.objects.get().done) == (0, 2)


def test_an_erased_persons_billing_is_kept_while_the_price_moves():
    record(person(), acme("2026-04-10", declared=Billing.SUBSCRIPTION))
    overwrite(Request.objects.all(), billing_basis=KEPT)
    plans.save(BillingRule(user=person(), billing="metered"), None)
    add_card()
    assert (costs(), Request.objects.get().column) == ([2], "subscription")


def test_a_preview_gives_days_and_columns_and_leaves_nothing_behind():
    record(person(), acme("2026-03-10"), acme("2026-04-10"), acme("2026-04-12", declared=Billing.SUBSCRIPTION))
    reprice.reprice_waiting()
    entries = Entry.objects.count()
    effect = preview(lambda: add_card("2026-04-01"), ZoneInfo("Pacific/Auckland"))
    assert (effect.requests, effect.days) == (2, {date(2026, 4, 11), date(2026, 4, 13)})
    assert (effect.before["unpriced"].tokens, effect.after["unpriced"].tokens) == (1_000_000, 0)
    assert (effect.before["subscription"].usd, effect.after["subscription"].usd) == (None, 2)
    assert effect.after["measured"].usd == 2
    assert (reprice.pending_repricings(), Entry.objects.count()) == (0, entries)
    assert Valuer.current().value(1, acme("2026-04-10")).cost_usd is None


def test_a_very_large_preview_says_what_it_left_out(monkeypatch):
    monkeypatch.setattr(previews, "MAX_REQUESTS", 1)
    record(person(), acme("2026-03-10"), acme("2026-04-10"))
    effect = preview(add_card, UTC)
    assert (effect.days, effect.unexamined) == ({date(2026, 4, 10)}, 1)


def totals():
    sums = Counter()
    for row in Request.objects.all():
        usd = {"unpriced": None, "subscription": row.list_value_usd}.get(row.column, row.cost_usd)
        sums.update({(row.column, "tokens"): row.tokens, (row.column, "usd"): usd or 0})
    return sums


def apply(step, number):
    """Each step starts on a day of its own, so that none is refused."""
    kind, month, amount = step
    start = f"2026-{month:02}-{number + 1:02}"
    own = list(Card.objects.filter(provider="acme", withdrawn=False).order_by("pk"))
    if kind == "discount" and own:
        changes.save(Discount(provider="acme", percent=Decimal("3.333") * amount, valid_from=at(start)), None)
    elif kind == "rule":
        billing = "metered" if amount % 2 else "subscription"
        plans.save(BillingRule(user=person(), billing=billing, valid_from=at(start), only_unknown=amount > 2), None)
    elif kind == "alias" and own:
        changes.save(Alias(provider="acme", name="prod", model=own[-1].model, valid_from=at(start)), None)
    elif kind == "withdraw" and own:
        changes.withdraw(own[amount % len(own)], None)
    else:
        add_card(start, model=f"acme-{amount % 2}", input=f"{amount}.0000000007", above_tokens=500 * (kind == "band"))


KINDS = st.sampled_from(["card", "card", "band", "alias", "discount", "rule", "withdraw"])


@settings(max_examples=15)
@given(st.lists(st.tuples(KINDS, st.integers(2, 6), st.integers(0, 5)), min_size=2, max_size=6))
def test_the_preview_equals_the_result_and_no_request_is_missed(steps):
    with transaction.atomic():
        ways = [{}, {"input": 301}, {"counted": Counted.CLIENT}, *({"declared": billing} for billing in Billing)]
        models = ("acme-0", "acme-1", "Prod")
        record(person(), *(acme(f"2026-0{m}-15", model=name, **way) for m in (3, 5) for name in models for way in ways))
        for number, step in enumerate(steps):
            expected = totals()
            effect = preview(lambda step=step, number=number: apply(step, number), UTC)
            for column, after in effect.after.items():
                before = effect.before[column]
                expected[column, "tokens"] += after.tokens - before.tokens
                expected[column, "usd"] += (after.usd or 0) - (before.usd or 0)
            apply(step, number)
            reprice.reprice_waiting()
            assert totals() == expected
            assert not list(reprice.revalue(Request.objects.all(), Valuer.current()))
        transaction.set_rollback(True)


def test_a_new_price_does_not_wait_behind_many_peoples_repricings(monkeypatch):
    record(person(), acme("2026-04-10"))
    Repricing.objects.bulk_create(Repricing(cause="A seat", user_id=person().pk) for _ in range(5))
    add_card()
    order, work = [], reprice.reprice_chunk
    monkeypatch.setattr(reprice, "reprice_chunk", lambda job: order.append(job.user_id) or work(job))
    assert (costs(), order) == ([2], [None, *[person().pk] * 5])
