import csv
import io
import json

import msgspec
import pytest

from ingest.ledger.merge import merge
from ingest.records import Counted
from ingest.sources.parts import Refused, Skipped
from tests.support.exports import NOON, counts, observations_in, uploaded

SECRET = "sk-planted-secret"


def row(usage, **changes):
    names = ("input", "output", "cacheRead", "cacheWrite", "totalTokens", "costUsd")
    return {
        "id": "row-1",
        "session_id": "session-1",
        "turn_seq": 4,
        "step": 0,
        "model": "gpt-5.4",
        "scope_label": "personal:ana@example.com",
        "created_at": int(NOON.timestamp() * 1000),
        "usage_json": usage and json.dumps(dict(zip(names, usage, strict=True))),
        "transport_model": None,
    } | changes


def as_csv(*rows, separator=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_lines(*rows):
    return "\n".join(map(json.dumps, rows))


def read(*rows):
    found = observations_in(uploaded(as_csv(*rows)))
    assert observations_in(uploaded(as_lines(*rows))) == found
    assert observations_in(uploaded(as_csv(*rows, separator=";"))) == found
    return found


CLAUDE = {"model": "claude-sonnet-4-6"}
HARNESSES = {
    "pi": (row((200, 40, 1700, 600, 2540, 0.04), step=1, **CLAUDE), (200, 1700, 600, 0, 40), Counted.PROVIDER, False),
    "claude": (row((600, 6, 3000, 900, 4506, 0.08), **CLAUDE), (600, 3000, 900, 0, 6), Counted.PARTIAL, True),
    "codex": (row((8700, 220, 8400, 0, 8920, 0)), (300, 8400, 0, 0, 220), Counted.PROVIDER, True),
    "opencode": (
        row((290, 22, 3200, 0, 3588, 0.03), transport_model="openai/gpt-5.4"),
        (290, 3200, 0, 0, 98),
        Counted.PROVIDER,
        False,
    ),
    "no usage": (row(None, step=-1, turn_seq=None), (0, 0, 0, 0, 0), Counted.MISSING, False),
}


@pytest.mark.parametrize(("given", "tokens", "counted", "summed"), HARNESSES.values(), ids=HARNESSES)
def test_each_harness_gives_disjoint_counts(given, tokens, counted, summed):
    [seen] = read(given)
    assert (counts(seen), seen.counted, seen.summed, seen.occurred_at) == (tokens, counted, summed, NOON)


def test_a_turn_with_a_second_step_is_not_claudes():
    usage = (200, 40, 1700, 600, 2540, 0.04)
    found = read(row(usage, **CLAUDE), row(usage, id="row-2", step=1, **CLAUDE))
    assert [seen.counted for seen in found] == [Counted.PROVIDER] * 2


def test_overlapping_exports_count_once():
    assert len(merge(read(row(None), row(None, id="row-2")) + read(row(None, id="row-2")))) == 2


@pytest.mark.parametrize(
    ("scope", "email"),
    [("personal:Ana@example.com", "ana@example.com"), ("personal:U012", ""), ("team:a@example.com", "")],
)
def test_only_a_personal_scope_with_an_address_names_somebody(scope, email):
    assert [part.email for part in uploaded(as_csv(row(None, scope_label=scope)))] == [email]


@pytest.mark.parametrize("write", [as_csv, as_lines])
def test_an_export_of_the_whole_table_keeps_no_content(write):
    usage = json.dumps({"input": 5, "output": 1, "note": SECRET})
    whole = row(None, usage_json=usage, request=SECRET, transport_json=SECRET, scope_label=f"channel:{SECRET}")
    parts = uploaded(write(whole))
    assert observations_in(parts)[0].tokens == 6
    assert SECRET.encode() not in msgspec.json.encode(parts)


def test_a_bad_count_is_on_the_receipt_with_its_line():
    skipped = Skipped()
    parts = uploaded(as_csv(row((-1, 0, 0, 0, 0, 0)), row(None, id="row-2")), skipped)
    assert (len(observations_in(parts)), [skip.lines for skip in skipped.values()]) == (1, [[2]])


def test_a_time_that_a_spreadsheet_rounded_is_refused():
    with pytest.raises(Refused, match=r"Line 2, column created_at.*rounded by a spreadsheet"):
        uploaded(as_csv(row(None, created_at="1.78127E+12")))
