"""What every telemetry reader does with absent counts and with tags."""

import pytest

from ingest.otlp.reduce import JSON
from ingest.records import Counted
from ingest.tags import MAX_TAGS
from tests.support.exports import api_request, chat, event, logs, observations_in, read, reduced, span, traces

EVENT_COUNTS = ("input_token_count", "output_token_count")
SPAN_COUNTS = ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")
SENDERS = {
    "app": (lambda counts: traces(chat(counts)), SPAN_COUNTS),
    "copilot": (lambda counts: traces(chat(counts), scope="github.copilot"), SPAN_COUNTS),
    "litellm": (lambda counts: traces(chat(counts | {"litellm.provider.model": "o3"}), scope="litellm"), SPAN_COUNTS),
    "claude event": (lambda counts: logs(api_request(counts)), ("input_tokens", "output_tokens")),
    "claude span": (
        lambda counts: traces(
            span({"model": "claude-opus-5", "success": True} | counts, name="claude_code.llm_request"),
            scope="com.anthropic.claude_code",
        ),
        ("input_tokens", "output_tokens"),
    ),
    "gemini": (
        lambda counts: logs(event({"event.name": "gemini_cli.api_response", "model": "gemini-3"} | counts)),
        EVENT_COUNTS,
    ),
    "opencode": (
        lambda counts: traces(
            span({"gen_ai.request.model": "gpt-5.4"} | counts, name="ai.streamText.doStream"), scope="opencode"
        ),
        ("ai.usage.inputTokens", "ai.usage.outputTokens"),
    ),
    "codex": (lambda counts: logs(event({"event.name": "codex.sse_event"} | counts)), EVENT_COUNTS),
}


def counted(sender, *values):
    export, names = SENDERS[sender]
    [seen] = read(export(dict(zip(names, values, strict=True)))).observations
    return seen.counted, seen.tokens


@pytest.mark.parametrize("sender", SENDERS)
@pytest.mark.parametrize("unknown", [None, "null"])
def test_one_absent_count_is_unknown_and_the_other_is_kept(sender, unknown):
    assert counted(sender, 900, 40) == (Counted.PROVIDER, 940)
    assert counted(sender, 900, unknown) == (Counted.INCOMPLETE, 900)
    assert counted(sender, unknown, 40) == (Counted.INCOMPLETE, 40)


# Codex sends a second event without counts for every call.
@pytest.mark.parametrize("sender", sorted(SENDERS.keys() - {"codex"}))
def test_a_call_without_any_count_is_a_request_of_unknown_size(sender):
    assert counted(sender, None, None) == (Counted.MISSING, 0)


def test_a_json_null_is_an_absent_count():
    call = chat({"gen_ai.usage.output_tokens": None})
    call["attributes"].append({"key": "gen_ai.usage.output_tokens", "value": {"intValue": None}})
    assert observations_in(reduced(traces(call), JSON))[0].counted is Counted.INCOMPLETE


def test_tags_come_from_the_record_and_its_resource():
    resource = {"spendweb.tag.env": "ci", "spendweb.tag.customer": "south"}
    own = {"spendweb.tag.customer": "north", "spendweb.tag.Ticket": 42}
    for export in (traces(chat(own), resource=resource), logs(api_request(own), resource=resource)):
        assert read(export).observations[0].tags == (("customer", "north"), ("env", "ci"), ("ticket", "42"))


def test_tags_beyond_the_limits_are_left_out_and_the_spend_is_kept():
    many = {f"spendweb.tag.key{number:03}": "x" for number in range(500)}
    odd = {"spendweb.tag.a": "x" * 121, "spendweb.tag.b c": "x", "spendweb.tag.*": "x"}
    [seen] = read(traces(chat(odd), resource=many)).observations
    assert (seen.input, seen.tags) == (100_000, tuple((f"key{number:03}", "x") for number in range(MAX_TAGS)))


def test_a_large_span_keeps_its_tags():
    [seen] = read(traces(chat({"input.value": "x" * 2**20, "spendweb.tag.env": "ci"}))).observations
    assert seen.tags == (("env", "ci"),)
