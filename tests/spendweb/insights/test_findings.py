"""Rates a million tokens, as input, cache read, write, long write and output.

Sonnet 4.6: 3, 0.30, 3.75, 6, 15. Opus 4.8: 5, 0.50, 6.25, 10, 25, and twice that when fast.
Gemini 3.1 Pro: 2 in and 12 out, or 4 and 18 over 200,000 tokens.
"""

from decimal import Decimal

import pytest
from django.core.exceptions import PermissionDenied

from ingest.records import Billing, Counted
from pricing.book import changes
from pricing.book.models import Alias, Discount
from spendweb.insights.findings import Comparisons, savings
from spendweb.insights.other_rates import FlatRate
from spendweb.reports.spec import POOLED
from tests.factories import JUNE, observation, person, record
from tests.support.pricing import at, load_book
from tests.support.studied import change_organisation, findings, lead, looking_at, people, session

OPUS = "claude-opus-4-8"
GEMINI = {"provider": "google", "model": "gemini-3.1-pro-preview"}
WRITE = {"cache_write": 20_000}
READ = {"cache_read": 20_000, "cache_write": 1_000}
REWRITE = {"cache_write": 21_000, "pause": 10}
FAST = {"model": OPUS, "speed": "fast", "input": 20_000, "output": 1_000}


@pytest.fixture(autouse=True)
def prices(db):
    load_book("anthropic", "google")


def usd(key, user=None):
    return findings(user)[key].amount.measured_usd


def test_a_tidy_session_has_nothing_to_save():
    session(WRITE, READ, {"cache_read": 21_000, "cache_write": 1_000})
    assert savings(*looking_at()) == []


def test_caching_saved_its_reads_less_the_surcharge_on_its_writes():
    session(WRITE, READ)
    found = findings()["cache_saving"]
    assert found.amount.measured_usd == Decimal("0.054") - Decimal("0.01575")  # 20K × 2.70, less 21K × 0.75.
    assert found.words.title.startswith("49%")  # 20K of 41K.


def test_the_cache_share_leaves_out_sources_that_do_not_split_it():
    session(WRITE, READ)
    record(person(), observation(counted=Counted.NO_CACHE_SPLIT))
    assert findings()["cache_saving"].words.title.startswith("49%")


def test_usage_without_a_cache_has_no_saving_and_no_flat_error():
    record(person(), observation())
    assert findings() == {}


def test_context_resent_without_a_cache_is_priced_against_caching_it():
    session({"input": 20_000}, {"input": 21_000})
    assert usd("uncached") == Decimal("0.063") - Decimal("0.006") - Decimal("0.00375")


@pytest.mark.parametrize("second", [{"pause": 10}, {"counted": Counted.NO_CACHE_SPLIT}, {"subagent": "other"}])
def test_a_prompt_that_no_cache_could_have_held_is_not_called_uncached(second):
    session({"input": 20_000}, {"input": 21_000} | second)
    assert "uncached" not in findings()


def test_a_rewrite_after_a_pause_costs_the_write_rate_less_the_read_rate():
    session(WRITE, REWRITE)
    assert usd("idle") == Decimal("0.069")  # 20K × 3.45.
    assert "switch" not in findings()


@pytest.mark.parametrize(
    "turns",
    [
        (WRITE, READ | {"pause": 10}),
        (WRITE, REWRITE | {"pause": 4}),
        (WRITE, REWRITE | {"cache_write": 8_000}),  # Compacted.
        (WRITE, REWRITE | {"subagent": "explore"}),
        ({"cache_write_long": 20_000}, {"cache_write_long": 21_000, "pause": 30}),
    ],
)
def test_a_write_that_no_pause_caused_is_not_blamed_on_one(turns):
    session(*turns)
    assert "idle" not in findings()


def test_a_change_of_model_rewrites_at_the_new_models_rates():
    session(WRITE, {"model": OPUS, "cache_write": 21_000})
    assert usd("switch") == Decimal("0.115")  # 20K × 5.75.


def test_a_side_call_to_another_model_is_no_switch():
    session(WRITE, {"model": OPUS, "input": 21_000, "purpose": "title"}, READ)
    assert "switch" not in findings()


def test_the_longer_lifetime_saves_the_rewrites_less_its_more_expensive_writes():
    session(WRITE, REWRITE)
    assert usd("longer_cache") == Decimal("0.15375") - Decimal("0.132")  # 41K × 3.75, or 21K × 6 and 20K × 0.30.
    assert findings()["idle"].words.evidence.endswith("would have been cheaper.")


def test_the_longer_lifetime_is_no_help_after_a_longer_pause():
    session(WRITE, REWRITE | {"pause": 90})
    assert "longer_cache" not in findings()
    assert findings()["idle"].words.evidence.endswith("even more expensive.")


def test_no_lifetime_is_advised_for_unpriced_usage():
    unknown = {"declared": Billing.UNKNOWN, "cache_write": 190_000}
    session(unknown, *[unknown | {"pause": 10}] * 3)
    assert "idle" in findings() and "longer_cache" not in findings()


def test_lifetimes_are_not_compared_where_the_source_counts_no_writes():
    session({"input": 20_000}, {"cache_read": 20_000, "input": 500}, {"input": 21_000, "pause": 10})
    assert "longer_cache" not in findings()


def test_the_shorter_lifetime_is_cheaper_without_pauses():
    session({"cache_write_long": 20_000}, {"cache_read": 20_000, "cache_write_long": 1_000})
    assert usd("shorter_cache") == Decimal("0.04725")  # 21K × 2.25.


def test_the_shorter_lifetime_is_not_advised_where_the_long_one_paid():
    session({"cache_write_long": 20_000}, {"cache_read": 20_000, "cache_write_long": 1_000, "pause": 10})
    assert "shorter_cache" not in findings()


def test_a_long_session_is_charged_for_its_old_context():
    session(WRITE, *[{"cache_read": 150_000}] * 40)
    assert usd("long_session") == Decimal("0.585")  # 39 turns resend 50K beyond the first 100K, at 0.30.


@pytest.mark.parametrize(("turns", "context"), [(10, 150_000), (45, 90_000)])
def test_a_short_or_small_session_is_not_long(turns, context):
    session(WRITE, *[{"cache_read": context}] * turns)
    assert "long_session" not in findings()


def test_a_large_prefix_is_written_once_and_read_on_every_later_turn():
    session({"cache_write": 50_000}, {"cache_read": 50_000, "input": 9}, {"cache_read": 50_000, "input": 99})
    assert usd("prefix") == Decimal("0.075") + Decimal("0.012")  # 20K × 3.75, and twice 20K × 0.30.


def test_a_context_that_grew_large_is_no_prefix():
    session(WRITE, {"cache_read": 20_000, "cache_write": 40_000}, {"cache_read": 60_000})
    assert "prefix" not in findings()


def test_a_long_prompt_costs_its_surcharge_on_the_whole_request():
    record(person(), observation(**GEMINI, input=250_000, output=1_000))
    assert usd("band") == Decimal("0.506")  # 250K × 2 and 1K × 6.


def test_a_prompt_at_the_threshold_crosses_no_band():
    record(person(), observation(**GEMINI, input=200_000))
    assert "band" not in findings()


def test_fast_mode_costs_its_premium_after_the_discount():
    changes.save(Discount(provider="anthropic", percent=Decimal(10), valid_from=at("2026-01-01")), None)
    session(FAST)
    assert usd("fast") == Decimal("0.1125")  # 20K × 5 and 1K × 25, less a tenth.


def test_standard_speed_has_no_premium():
    session(FAST | {"speed": "standard"})
    assert "fast" not in findings()


def test_the_same_tokens_are_priced_on_a_cheaper_model_in_use():
    record(person(), observation(model=OPUS, input=1_000_000, output=10_000), observation())
    assert usd("other_model") == Decimal("2.1")  # 1M × 2 and 10K × 10.
    assert "same tokens at other rates" in findings()["other_model"].words.evidence


def test_the_model_that_saves_most_is_suggested_and_not_the_most_used():
    haiku = observation(model="claude-haiku-4-5", input=1_000)
    record(person(), observation(model=OPUS, input=10_000), observation(), observation(), haiku)
    assert findings()["other_model"].words.title == "The same tokens would cost 68% less on claude-haiku-4-5"


def test_no_other_model_is_suggested_where_none_in_use_is_cheaper():
    record(person(), observation(model=OPUS))
    assert "other_model" not in findings()


def test_another_model_prices_each_request_in_its_own_band_and_writes_as_input():
    small = {"input": 50_000, "cache_write": 100_000}
    record(person(), observation(**small), observation(**small), observation(input=250_000))
    other = Comparisons(*looking_at(), JUNE, GEMINI["model"]).other_models[0]
    assert other.figures.measured_usd == Decimal("0.6") + Decimal(1)


def test_a_model_used_through_a_gateways_alias_is_compared_at_its_makers_rates():
    alias = Alias(provider="gateway", name="big", model=OPUS, priced_as="anthropic", valid_from=at("2026-01-01"))
    changes.save(alias, lead())
    record(person(), observation(provider="gateway", model="big"))
    (other,) = Comparisons(*looking_at(), JUNE).other_models
    assert (other.model, other.figures.measured_usd) == (OPUS, Decimal("0.5"))


def test_a_model_without_a_price_has_a_reason_and_no_amount():
    record(person(), observation())
    other = Comparisons(*looking_at(), JUNE, "acme-1").other_models[0]
    assert (other.figures, other.reason) == (None, "The model has no price")


def test_a_flat_rates_error_is_split_between_the_cache_and_the_model():
    record(person(), observation(model=OPUS, input=0, cache_read=1_000_000), observation(input=0, cache_read=1_000_000))
    error = Comparisons(*looking_at(), JUNE).flat  # Really 0.50 + 0.30; uncached 5 + 3; all at Opus' rate 10.
    assert (error.cache_usd, error.model_usd, error.factor) == (Decimal("7.2"), 2, Decimal("12.5"))
    assert usd("flat_rate") == Decimal("9.2")
    assert Comparisons(*looking_at(), JUNE, rate=FlatRate(Decimal(1), Decimal(1))).flat.model_usd == -6


def test_each_column_keeps_its_own_unit():
    session(WRITE, REWRITE, key="plan", declared=Billing.SUBSCRIPTION)
    session(WRITE, REWRITE, key="unknown", declared=Billing.UNKNOWN)
    session(WRITE, REWRITE, key="no-rate", model="acme-1")
    session(WRITE, REWRITE, key="partial", counted=Counted.PARTIAL)
    amount = findings()["idle"].amount
    assert (amount.measured_usd, amount.estimated_usd) == (0, Decimal("0.069"))
    assert (amount.subscription_tokens, amount.unpriced_tokens) == (20_000, 40_000)


def test_savings_are_ranked_by_dollars_and_then_by_tokens():
    session(WRITE, REWRITE)
    session(FAST, key="fast")
    record(person(), observation(**GEMINI, input=250_000, declared=Billing.SUBSCRIPTION))
    assert list(findings())[:4] == ["fast", "idle", "longer_cache", "band"]


def test_a_member_sees_findings_of_their_own_usage_only():
    ann, bob = people(2)
    session(FAST, user=ann)
    session(FAST, FAST, user=bob)
    assert usd("fast", ann) == Decimal("0.125")
    assert usd("fast", lead()) == Decimal("0.375")
    with pytest.raises(PermissionDenied):
        findings(ann, user=[bob.pk])


def test_a_finding_about_hidden_people_needs_five_of_them():
    change_organisation(people_visible=False)
    *four, fifth = people(5)
    session(WRITE, user=fifth)
    for user in four:
        session(FAST, user=user)
    assert "fast" not in findings(lead())
    assert usd("fast", four[0]) == Decimal("0.125")
    session(FAST | {"model": "claude-opus-4-7"}, user=fifth, key="s2")
    assert [row.group["model"] for row in findings(lead())["fast"].by_model] == [POOLED]
