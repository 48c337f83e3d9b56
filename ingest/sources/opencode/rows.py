"""The allow-list of OpenCode's sessions and messages."""

from typing import Annotated

from msgspec import Meta, field

from ingest.sources.values import Allowed, Count, EpochMs, Id, Model, Usd, Word

VERSION = 2
MAX_STEPS = 2000


class Cache(Allowed):
    read: Count = 0
    write: Count = 0


class Tokens(Allowed):
    input: Count | None = None
    output: Count | None = None
    reasoning: Count = 0
    total: Count = 0
    cache: Cache = field(default_factory=Cache)

    @property
    def prompt(self) -> tuple[int, int, int]:
        return self.input or 0, self.cache.read, self.cache.write


class Times(Allowed):
    created: EpochMs | None = None
    completed: EpochMs | None = None


class Session(Allowed):
    id: Id = ""
    parent_id: Id | None = field(default=None, name="parentID")
    version: Word = ""
    time: Times = field(default_factory=Times)


class Step(Allowed):
    """One call to the model."""

    cost: Usd = 0.0
    tokens: Tokens | None = None


class Message(Step):
    role: Word = ""
    time: Times = field(default_factory=Times)
    provider_id: Word = field(default="", name="providerID")
    model_id: Model = field(default="", name="modelID")
    mode: Word = ""
    # From its `step-finish` parts. The message's own tokens are only those of the last step.
    steps: Annotated[tuple[Step, ...], Meta(max_length=MAX_STEPS)] = ()
    v2: bool = False  # It is in OpenCode 2's format.


class Row(Allowed):
    session: Session | None = None
    message: Message | None = None
