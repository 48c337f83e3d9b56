import json
from decimal import Decimal

import msgspec
import pytest

from ingest.records import Billing, Counted
from ingest.sources.cursor.normalise import model_and_speed
from ingest.sources.cursor.reduce import read_page, reduce_pages
from ingest.sources.parts import Refused
from tests.support.cursor import HEADER, event, export, line
from tests.support.exports import counts, observations_in, uploaded

SECRET = "sk-planted-secret"


def read(*lines):
    return observations_in(uploaded(export(*lines)))


@pytest.mark.parametrize(
    ("kind", "cost", "billing", "charge", "tier"),
    [
        ("On-Demand", "0.25", Billing.METERED, Decimal("0.25"), ""),
        ("Included", "0.25", Billing.SUBSCRIPTION, None, ""),
        ("Included in Pro", "Included", Billing.SUBSCRIPTION, None, ""),
        ('"Errored, No Charge"', "0.01", Billing.METERED, 0, ""),
        ('"Aborted, Not Charged"', "-", Billing.METERED, 0, ""),
        ("Free", "Free", Billing.METERED, 0, ""),
        ("On-Demand", "-", Billing.METERED, None, "on-demand"),
        ("User API Key", "0.25", Billing.METERED, None, "user-api-key"),
        ("Launch Credit", "0.25", Billing.METERED, None, "launch-credit"),
    ],
)
def test_the_kind_decides_what_is_owed_and_the_tokens_are_always_kept(kind, cost, billing, charge, tier):
    [seen] = read(line(kind=kind, cost=cost))
    assert (counts(seen), seen.summed, seen.evidence, seen.tier) == ((20_000, 100_000, 50, 0, 800), True, billing, tier)
    assert (seen.client_usd if seen.client_usd_is_exact else None) == charge
    assert not (tier and seen.client_usd)


def test_equal_rows_all_count_even_if_they_are_two_peoples():
    found = read(line(), line(), line(user="bob@example.com"), line(user="bob@example.com"))
    assert len({seen.keys for seen in found}) == 4


def test_a_later_export_has_the_same_keys_whatever_it_restates():
    [earlier], [later] = read(line()), read(line(kind="Included", cost="Included"))
    assert (later.keys, later.restates) == (earlier.keys, True)


def test_the_admin_api_and_the_export_name_an_event_alike():
    page = read_page(json.dumps({"usageEvents": [event()], "pagination": {"hasNextPage": False}}).encode())
    [fetched], [exported] = observations_in(reduce_pages([page])), read(line())
    assert (fetched.keys, fetched.client_usd, fetched.model) == (exported.keys, Decimal("0.2536232"), "gpt-5.5")


def test_an_event_without_counts_keeps_its_charge():
    page = read_page(
        json.dumps({"usageEvents": [event(tokenUsage=None)], "pagination": {"hasNextPage": False}}).encode()
    )
    [seen] = observations_in(reduce_pages([page]))
    assert (seen.counted, seen.client_usd_is_exact) == (Counted.MISSING, True)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffCursor usage\n\n" + export(line()).lower() + "\n,,,\n",
        export(line()).replace(",", ";").replace("0.25", "0,25"),
        export(line(cost="$0.25")).replace("Output Tokens", "Output").replace("Cost", "Cost ($)"),
        export(line(at="12 Jun 2026 12:00")),
        export(line()).replace("20000", '"20,000"'),
    ],
)
def test_a_file_that_a_spreadsheet_saved_gives_the_same_request(saved):
    [seen], [clean] = observations_in(uploaded(saved)), read(line())
    assert (seen.keys, seen.client_usd, counts(seen)) == (clean.keys, clean.client_usd, counts(clean))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (export(line(), line(cost="0.2.5")), "Line 3, column Cost"),
        (export(line(cost="-1")), "not between 0"),
        (export(line(cost="０.２５")), "is not a number"),
        (export(line(at="06/07/2026")), "day-first or month-first"),
        (export(line()).replace("20000", "20000.5"), "not a whole number"),
        (export(line()).replace("Cache Read", "Other"), "lacks the column Cache Read"),
    ],
)
def test_a_cell_that_cannot_be_read_refuses_the_file_with_its_place(content, cause):
    with pytest.raises(Refused, match=cause):
        uploaded(content)


def test_other_columns_are_kept_nowhere():
    parts = uploaded(f"{HEADER},Cloud Agent ID,Prompt\n{line()},{SECRET},{SECRET}")
    page = {"usageEvents": [event(prompt=SECRET, conversationId=SECRET)], "pagination": {"hasNextPage": False}}
    parts += reduce_pages([read_page(json.dumps(page).encode())])
    assert [part.email for part in parts] == ["ann@example.com"] * 2
    assert SECRET.encode() not in msgspec.json.encode(parts)


@pytest.mark.parametrize(
    ("name", "model", "speed"),
    [
        ("claude-4.5-opus-high-thinking", "claude-opus-4-5", ""),
        ("claude-4-sonnet", "claude-sonnet-4", ""),
        ("claude-3.7-sonnet-thinking", "claude-3-7-sonnet", ""),
        ("claude-opus-4-7-thinking-max", "claude-opus-4-7", ""),
        ("claude-4.6-opus-max-thinking-fast", "claude-opus-4-6", "fast"),
        ("gpt-5.1-codex-max-xhigh", "gpt-5.1-codex-max", ""),
        ("gpt-5.5-medium", "gpt-5.5", ""),
        ("grok-code-fast-1", "grok-code-fast-1", ""),
        ("composer-2-fast", "composer-2-fast", ""),
        ("auto", "auto", ""),
    ],
)
def test_cursors_model_names_become_their_makers(name, model, speed):
    assert model_and_speed(name) == (model, speed)
