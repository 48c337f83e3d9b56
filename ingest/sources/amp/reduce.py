"""The allow-list of Amp's threads. A thread's `~debug` block repeats the last call, and is not read."""

import re
from collections.abc import Iterator
from itertools import chain
from urllib.parse import unquote

from msgspec import Raw, field

from ingest.sources.batching import PartHeader, in_parts
from ingest.sources.decoding import RowReader, items, read_document
from ingest.sources.format_checks import CountFields
from ingest.sources.parts import Part, Skipped
from ingest.sources.remotes import host_and_path
from ingest.sources.values import (
    Allowed,
    Branch,
    Count,
    EpochMs,
    Folder,
    Id,
    Model,
    Time,
    Word,
    fitting,
    from_epoch_ms,
)  # fmt: skip

AGENT = "amp"
VERSION = 1


class Usage(Allowed, rename="camel"):
    model: Model = ""
    timestamp: Time | None = None
    input_tokens: Count | None = None
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    output_tokens: Count | None = None


class Row(Allowed, rename="camel"):
    """The thread, a prompt or a reply."""

    thread_id: Id = ""
    branch: Branch = ""
    client_version: Word = ""
    timestamp: Time | None = None
    message_id: Count = 0
    usage: Usage | None = None


class Meta(Allowed, rename="camel"):
    sent_at: EpochMs | None = None


class Message(Allowed, rename="camel"):
    message_id: Count | None = None
    meta: Meta | None = None
    usage: Usage | None = None


class LedgerEvent(Allowed, rename="camel"):
    to_message_id: float | None = None
    model: Model = ""
    timestamp: Time | None = None


class UsageLedger(Allowed):
    events: list[LedgerEvent] = []


class Repository(Allowed):
    url: str = ""
    ref: str = ""


class Tree(Allowed):
    uri: str = ""
    repository: Repository = field(default_factory=Repository)


class Platform(Allowed, rename="camel"):
    client_version: Word = ""


class Initial(Allowed):
    trees: list[Tree] = []
    platform: Platform = field(default_factory=Platform)


class Environment(Allowed):
    initial: Initial = field(default_factory=Initial)


class Thread(Allowed, rename="camel"):
    id: Id = ""
    created: EpochMs | None = None
    env: Environment = field(default_factory=Environment)
    usage_ledger: UsageLedger = field(default_factory=UsageLedger)
    messages: Raw = Raw()


_threads, _messages = RowReader(Thread), RowReader(Message)
_count_fields = CountFields(AGENT, "messages.*.usage", Usage, "maxInputTokens totalInputTokens thinkingBudget credits")


def reduce_document(text: bytes, skipped: Skipped) -> Iterator[Part]:
    thread = read_document(text, _threads)
    _count_fields.check(text, skipped)
    tree = next(iter(thread.env.initial.trees), Tree())
    header = PartHeader(AGENT, VERSION, _folder(tree.uri), host_and_path(tree.repository.url))
    branch = fitting(tree.repository.ref.removeprefix("refs/heads/"), Branch)
    created_at = from_epoch_ms(thread.created) if thread.created else None
    first = Row(thread.id, branch, thread.env.initial.platform.client_version, created_at)
    return in_parts(chain([first], _kept(thread, skipped)), header, lambda row: "thread" if row.thread_id else None)


def _kept(thread: Thread, skipped: Skipped) -> Iterator[Row]:
    # Older threads have a call's model and time only in the ledger, whose counts repeat the messages'.
    in_ledger = {event.to_message_id: event for event in thread.usage_ledger.events}
    for index, message in enumerate(items(thread.messages, _messages, skipped)):
        message_id = index if message.message_id is None else message.message_id
        if usage := message.usage:
            event = in_ledger.get(message_id, LedgerEvent())
            usage.model, usage.timestamp = usage.model or event.model, usage.timestamp or event.timestamp
            yield Row(message_id=message_id, usage=usage)
        elif message.meta and message.meta.sent_at:
            yield Row(timestamp=from_epoch_ms(message.meta.sent_at))


def _folder(uri: str) -> str:
    path = unquote(uri.removeprefix("file://")) if uri.startswith("file://") else ""
    return fitting(re.sub(r"\A/(?=[A-Za-z]:)", "", path), Folder)
