import msgspec

from ingest.otlp.reduce import JSON
from ingest.records import Counted
from tests.support.exports import chat, counts, event, logs, reduced, requests_in, traces

SECRET = "sk-planted-secret"


def response(**changes):
    attributes = {
        "event.name": "qwen-code.api_response",
        "session.id": "session-1",
        "response_id": "chatcmpl-0EQmri7PBZV2",
        "model": "qwen3-coder-plus",
        "auth_type": "openai",
        "input_token_count": 20_000,
        "cached_content_token_count": 17_000,
        "output_token_count": 260,
        "thoughts_token_count": 60,
        "total_token_count": 20_260,
        "response_text": SECRET,
    }
    return logs(event(attributes | changes))


def test_the_event_counts_and_its_span_does_not():
    [request] = requests_in(response(), traces(chat(), scope="qwen-code"))
    assert (request.agent, request.provider, counts(request)) == ("qwen-code", "alibaba", (3000, 17_000, 0, 0, 260))
    assert SECRET.encode() not in msgspec.json.encode(reduced(response(), JSON))


def test_claude_is_estimated_because_its_cache_writes_are_not_shown():
    assert requests_in(response(model="claude-opus-5", auth_type="anthropic"))[0].counted is Counted.NO_CACHE_SPLIT
