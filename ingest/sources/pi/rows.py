"""The allow-list of pi's session files."""

from msgspec import field

from ingest.sources.values import Allowed, Count, DurationMs, EpochMs, Id, Model, Time, Usd, Word

VERSION = 2


class Cost(Allowed, rename="camel"):
    total: Usd = 0.0
    total_from_provider: bool = False


class Usage(Allowed, rename="camel"):
    input: Count | None = None
    cache_read: Count = 0
    cache_write: Count = 0
    cache_write_long: Count = field(default=0, name="cacheWrite1h")
    output: Count | None = None
    cost: Cost | None = None


class Message(Allowed, rename="camel"):
    role: Word = ""
    timestamp: EpochMs | None = None
    provider: Word = ""
    model: Model = ""
    response_model: Model = ""
    response_id: Id = ""
    stop_reason: Word = ""
    duration_ms: DurationMs | None = None
    usage: Usage | None = None


class Fields(Allowed, rename="camel"):
    type: Word = ""
    id: Id = ""
    timestamp: Time | None = None
    kind: Word = ""
    provider: Word = ""
    model: Model = ""
    model_id: Model = ""
    from_hook: bool = False
    usage: Usage | None = None


class Row(Fields):
    message: Message | None = None
    parent_session: Id = ""  # The id in the parent's path, without the path.
    agent: Word = ""  # The sub-agent, where the message was nested in a tool's result.
    repeats: bool = False  # Its usage is the sum of sub-agents that have session files of their own.
