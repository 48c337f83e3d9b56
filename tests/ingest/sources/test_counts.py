"""A null or absent input or output count is unknown, for every agent."""

import pytest

from ingest.records import Counted
from tests.support.transcripts import SAMPLES, digest, jsonl, parts_of, read

ABSENT = object()


def with_counts(value, changes):
    """The sample with its counts of 1,000 and 100 replaced."""
    if isinstance(value, list):
        return [with_counts(inner, changes) for inner in value]
    if isinstance(value, dict):
        changed = {name: with_counts(inner, changes) for name, inner in value.items()}
        return {name: inner for name, inner in changed.items() if inner is not ABSENT}
    return changes.get(value, value)


@pytest.mark.parametrize("unknown", [None, ABSENT], ids=["null", "absent"])
@pytest.mark.parametrize("agent", SAMPLES)
@pytest.mark.parametrize(
    ("counts", "counted", "tokens"),
    [((1000,), Counted.INCOMPLETE, 100), ((100,), Counted.INCOMPLETE, 1000), ((1000, 100), Counted.MISSING, 0)],
)
def test_a_request_with_an_unknown_count_is_kept_and_not_measured(agent, unknown, counts, counted, tokens):
    result = read(jsonl(*with_counts(SAMPLES[agent], dict.fromkeys(counts, unknown))))
    assert [(request.counted, request.tokens) for request in result.requests] == [(counted, tokens)] * 2


@pytest.mark.parametrize("agent", sorted(SAMPLES.keys() - {"cline"}))
def test_a_count_of_zero_is_known(agent):
    result = read(jsonl(*with_counts(SAMPLES[agent], {100: 0})))
    assert [request.counted for request in result.requests] == [Counted.PROVIDER] * 2


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini-cli", "opencode", "copilot-cli", "pi"])
def test_the_released_client_leaves_zeros_out_and_they_stay_known(agent):
    (part,) = parts_of(jsonl(*with_counts(SAMPLES[agent], {100: ABSENT})))
    part.version = 1
    assert [request.counted for request in digest([part]).requests] == [Counted.PROVIDER] * 2
