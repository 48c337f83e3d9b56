"""Reduces OpenCode's messages, whichever store they come from, and reads `opencode export`.

Kilo is a fork with the same formats, so these functions take the agent's name.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from msgspec import Raw, field

from ingest.sources.batching import PartHeader, in_parts
from ingest.sources.decoding import RowReader, document_fields, items, read_document
from ingest.sources.opencode.rows import MAX_STEPS, VERSION, Message, Row, Session, Step, Times
from ingest.sources.parts import Part, Skipped
from ingest.sources.values import Allowed, Folder, Id, Model, Word, fitting


class SessionInfo(Session):
    directory: str = ""


class MessagePart(Step):
    type: str = ""


class ModelName(Allowed):
    id: Model = ""
    provider_id: Word = field(default="", name="providerID")


class MessageV2(Step):
    """A message of OpenCode 2, which is always a single step."""

    type: str = ""
    time: Times = field(default_factory=Times)
    model: ModelName = field(default_factory=ModelName)
    agent: Word = ""

    def as_message(self) -> Message:
        is_compaction = self.type == "compaction"
        role, mode = ("assistant", "compaction") if is_compaction else (fitting(self.type, Word), self.agent)
        return Message(self.cost, self.tokens, role, self.time, self.model.provider_id, self.model.id, mode, v2=True)


class Exported(MessageV2):
    info: Message | None = None
    parts: Raw = Raw()


sessions, messages, message_parts = RowReader(SessionInfo), RowReader(Message), RowReader(MessagePart)
_exported = RowReader(Exported)


def steps_of(parts: Iterable[MessagePart]) -> tuple[Step, ...]:
    return tuple(Step(part.cost, part.tokens) for part in parts if part.type == "step-finish" and part.tokens)[
        :MAX_STEPS
    ]


def session_parts(agent: str, info: SessionInfo, top: str, unsorted: Iterable[Message]) -> Iterator[Part]:
    """`top` is the session at the root of a sub-agent's tree, if that is known."""
    header = PartHeader(agent, VERSION, fitting(info.directory, Folder), session=fitting(top, Id))
    session = Session(info.id, info.parent_id, info.version, Times(info.time.created))
    in_order = sorted(unsorted, key=lambda message: (message.time.created or 0, message.role != "user"))
    rows = chain([Row(session)], (Row(message=kept) for message in in_order if (kept := _kept(message))))
    return in_parts(rows, header, _slot)


def top_session(parent: str | None, parent_of: Callable[[str], str | None]) -> str:
    for _ in range(100):  # Damaged data could form a loop.
        if not parent or not (grandparent := parent_of(parent)):
            break
        parent = grandparent
    return parent or ""


def _kept(message: Message) -> Message | None:
    if message.role == "user":
        return Message(role=message.role, time=message.time)
    if len(message.steps) == 1 and message.steps[0].tokens == message.tokens:
        # The step's cost is the call's own. Kilo adds a sub-agent's cost to the message's.
        message.cost, message.steps = message.steps[0].cost, ()
    return message if message.role == "assistant" and (message.tokens or message.steps) else None


def _slot(row: Row) -> str | None:
    return "session" if row.session else "user" if row.message and row.message.role == "user" else None


def reduce_export(agent: str, text: bytes, skipped: Skipped) -> Iterator[Part]:
    fields = document_fields(text)
    info = read_document(bytes(fields["info"]), sessions)
    found = []
    for entry in items(fields["messages"], _exported, skipped):
        if entry.info:
            entry.info.steps = steps_of(items(entry.parts, message_parts, skipped))
        found.append(entry.info or entry.as_message())
    return session_parts(agent, info, info.parent_id or "", found)
