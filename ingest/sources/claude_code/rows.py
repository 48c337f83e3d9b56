"""The allow-list of Claude Code's transcripts."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import UNSET, Meta, Raw, UnsetType, field, json

from ingest.sources.values import (
    Allowed,
    Branch,
    Count,
    DurationMs,
    EpochMs,
    Id,
    Model,
    Searches,
    Time,
    Total,
    Usd,
    Word,
    all_fit,
)

VERSION = 2


class CacheWrites(Allowed):
    ephemeral_5m_input_tokens: Count = 0
    ephemeral_1h_input_tokens: Count = 0


class ServerTools(Allowed):
    web_search_requests: Searches = 0


class Counts(Allowed):
    input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = 0
    cache_creation_input_tokens: Count | None = None
    cache_creation: CacheWrites | None = None
    output_tokens: Count | None = None


class Iteration(Counts):
    type: Word = ""
    model: Model | None = None


class Usage(Counts):
    server_tool_use: ServerTools | None = None
    service_tier: Word | None = None
    speed: Word | None = None
    inference_geo: Word | None = None
    iterations: Annotated[tuple[Iteration, ...], Meta(max_length=64)] | None = ()


class Presence(Allowed):
    """Records that the field is there, and nothing of its value."""


class Message(Allowed):
    id: Id | None = None
    model: Model = ""
    stop_reason: Word | None = None
    stop_details: Presence | UnsetType | None = UNSET
    usage: Usage | None = None


class ToolResult(Allowed, rename="camel"):
    search_count: Searches = 0


class ModelTotal(Allowed, rename="camel"):
    input_tokens: Total = 0
    cache_read_input_tokens: Total = 0
    cache_creation_input_tokens: Total = 0
    cache_creation_ephemeral1h_input_tokens: Total = field(default=0, name="cacheCreationEphemeral1hInputTokens")
    output_tokens: Total = 0
    web_search_requests: Searches = 0


class Context(Allowed, rename="camel"):
    """The fields that Claude Code repeats on every row. They are sent when they change, and cover the later rows."""

    session_id: Id = ""
    request_session_id: Id = ""
    version: Word = ""
    git_branch: Branch = ""
    is_sidechain: bool = False
    agent_id: Id = ""
    attribution_agent: Word = ""


def _native(name: str) -> str:
    first, *rest = name.split("_")
    return "costUSD" if name == "cost_usd" else first + "".join(word.title() for word in rest)


class Fields(Allowed, rename=_native):
    timestamp: Time | None = None
    request_id: Id | None = None
    requested_model: Model | None = None
    message: Message | None = None
    cost_usd: Usd | None = None
    duration_ms: DurationMs | None = None
    own_note: bool = False
    provider: Word = ""
    credential: Word = ""
    start_time: EpochMs | None = None
    model_usage: Annotated[dict[Model, ModelTotal], Meta(max_length=100)] | None = None


class Row(Fields):
    type: Word = "assistant"
    subtype: Word = ""
    context: Context | None = None
    session_id: Id = ""
    tool_use_result: ToolResult | None = None
    cut: bool = False  # The reply's stream broke off, so its output count is the opening one.


# Checking a reply's text takes as long as decoding it. These types take any short text, for where it is checked
# elsewhere: the reducer checks each reply once and not each of its rows, and stored rows have passed the allow-list.
Unchecked = Annotated[str, Meta(max_length=600)]


class UncheckedUsage(Usage):
    service_tier: Unchecked | None = None
    speed: Unchecked | None = None
    inference_geo: Unchecked | None = None


class UncheckedMessage(Message):
    id: Unchecked | None = None
    model: Unchecked = ""
    stop_reason: Unchecked | None = None
    usage: UncheckedUsage | None = None


class StoredRow(Row):
    request_id: Unchecked | None = None
    message: UncheckedMessage | None = None


decode_stored = json.Decoder(list[StoredRow]).decode


def decode_allowed(text: Raw) -> Sequence[Row]:
    """The same as decoding into `Row`, but faster: it checks each word once, and several ids as one text."""
    rows = decode_stored(text)
    messages = [row.message for row in rows if row.message]
    usages = [message.usage for message in messages if message.usage]
    ids = [row.request_id or "" for row in rows] + [message.id or "" for message in messages]
    words = {message.stop_reason for message in messages}
    words.update(*{(usage.service_tier, usage.speed, usage.inference_geo) for usage in usages})
    is_allowed = (
        all_fit(["".join(ids[start : start + 8]) for start in range(0, len(ids), 8)], Id)
        and all_fit({message.model for message in messages}, Model)
        and all_fit(filter(None, words), Word)
    )
    return rows if is_allowed else json.decode(text, type=list[Row])
