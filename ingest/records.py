"""What every source is normalised to. No Django.

The ledger stores these structs by position. Add a field only at the end, with a default, and never reorder them.
"""

from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from enum import StrEnum

from msgspec import Struct, field

from ingest.tags import Tags

TOKEN_CLASSES = ("input", "cache_read", "cache_write", "cache_write_long", "output")


class Billing(StrEnum):
    METERED = "metered"
    SUBSCRIPTION = "subscription"
    UNKNOWN = "unknown"

    @classmethod
    def agreed(cls, claims: Iterable["Billing"]) -> "Billing":
        """What the claims say. Claims that conflict cancel out."""
        made = set(claims) - {cls.UNKNOWN}
        return made.pop() if len(made) == 1 else cls.UNKNOWN


class Channel(StrEnum):
    TRANSCRIPT = "transcript"
    OTLP_LOG = "otlp_log"
    OTLP_SPAN = "otlp_span"
    OTLP_METRIC = "otlp_metric"
    API = "api"


class Counted(StrEnum):
    """Who counted the tokens. Only the provider's final counts can be measured."""

    PROVIDER = "provider"
    PARTIAL = "partial"  # The output count is a lower bound.
    INCOMPLETE = "incomplete"  # The source is known to leave some tokens out, or one count is absent.
    NO_CACHE_SPLIT = "no_cache_split"  # Cached input is inside `input`.
    CLIENT = "client"
    REMAINDER = "remainder"  # The part of a session's running total that no request explains.
    MISSING = "missing"  # The call happened and its counts are unknown, not zero.


_REMAINDER = Counted.REMAINDER  # Reading an enum's member is slow.


class Observation(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False, cache_hash=True):
    """One channel's view of one request. Text that the channel does not give is empty."""

    keys: tuple[str, ...]  # Observations that share a key are one request. See ingest.sources.keys.
    channel: Channel
    agent: str
    occurred_at: datetime
    provider: str  # Who bills, in the price book's spelling.
    model: str  # As the client reported it; the price book resolves aliases.
    input: int = 0  # The five counts are disjoint: this is input without cache.
    cache_read: int = 0
    cache_write: int = 0
    cache_write_long: int = 0
    output: int = 0  # With reasoning.
    counted: Counted = Counted.PROVIDER
    session: str = ""  # The agent's id of the top session that made the call.
    joins: tuple[str, ...] = ()  # Pairs it with another channel's view where the two share no key.
    declared: Billing = Billing.UNKNOWN  # What the sender or its token says.
    evidence: Billing = Billing.UNKNOWN  # What this very request shows of the sign-in.
    file_evidence: Billing = Billing.UNKNOWN  # What its file shows; weaker than `evidence`.
    branch: str = ""
    subagent: str = ""
    purpose: str = ""  # Empty for an ordinary turn; else compaction, title, web_search, advisor, router or warm_up.
    tier: str = ""  # Empty is standard, as for speed and geo.
    speed: str = ""
    geo: str = ""
    web_searches: int = 0
    duration_ms: int | None = None
    client_usd: Decimal | None = None
    client_usd_is_exact: bool = False  # The biller returned the charge; otherwise it is the client's own estimate.
    project: str = ""  # A project that the sender named outright.
    remote: str = ""  # Only where the request has no session to take its project from.
    no_plan_sign_in: bool = False  # The source is an application SDK, which is metered unless something says otherwise.
    copied: bool = False  # A fork's copy of an earlier call: the original's session and time are preferred.
    instrument: str = ""  # Which instrumentation wrote a span, as two of them can each report one call.
    trust: int = 0  # Among views that are counted alike, the highest trust gives the counts.
    tags: Tags = ()
    requests: int = 1  # How many calls it sums.
    summed: bool = False  # A sum of an unknown number of calls, such as a whole turn. It counts as one request.
    revision: int = 0  # Among observations with the same keys and view, the highest replaces the others whole.
    restates: bool = False  # A vendor's export: it replaces what an earlier upload said under the same keys.
    media: bool = False  # Audio or image tokens are among the counts.
    cut: bool = False  # The stream was cut, so an earlier observation of this view only looked final.
    former_keys: tuple[str, ...] = ()  # The keys that an earlier reader gave it, whose observations it replaces.

    @property
    def tokens(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_long + self.output

    @property
    def is_charged(self) -> bool:
        """Whether the biller returned what it charged for this request."""
        return self.client_usd_is_exact and self.client_usd is not None

    @property
    def is_sum(self) -> bool:
        """A sum's size says nothing of any one prompt, so it takes no long-prompt price and is never held."""
        return self.summed or self.requests != 1 or self.counted == _REMAINDER


class SessionFacts(Struct, frozen=True, array_like=True, omit_defaults=True):
    """What one file or export shows of an agent session."""

    agent: str
    key: str
    first_at: datetime | None = None
    last_at: datetime | None = None
    folder: str = ""
    folder_at: datetime | None = None  # When the folder was seen: the earliest gives the session its project.
    remote: str = ""
    project: str = ""
    client_version: str = ""
    forked_from: str = ""
    parent: str = ""  # Where a sub-agent has a session of its own.
    sign_ins: tuple[Billing, ...] = ()  # Sorted. A single one covers the session's requests that have no evidence.
    sign_in_times: tuple[tuple[Billing, datetime], ...] = ()  # Each one's first request. The ledger fills this in.


class SessionTotal(Struct, frozen=True, array_like=True, omit_defaults=True):
    """A running total, dated no earlier than the last call that it covers.

    Totals with one key are readings of one counter. Of several counters the largest counts, unless they are increments.
    """

    agent: str
    session: str
    key: str
    channel: Channel
    occurred_at: datetime
    provider: str
    by_model: tuple[tuple[str, tuple[int, ...]], ...]  # Each model's five counts, then its web searches.
    declared: Billing = Billing.UNKNOWN
    evidence: Billing = Billing.UNKNOWN
    tags: Tags = ()
    is_increment: bool = False  # It adds to the session's other increments. An OTLP metric always does.
    main_agent_only: bool = False  # It leaves out sub-agents, so their requests do not explain it.

    @property
    def tokens(self) -> int:
        return sum(sum(counts[:5]) for _, counts in self.by_model)


class MarkKind(StrEnum):
    TURN = "turn"
    COMPACTION = "compaction"


class Mark(Struct, frozen=True):
    """A turn or a compaction. It is known by its session, kind and start; the latest end is kept."""

    agent: str
    session: str
    kind: MarkKind
    started_at: datetime
    ended_at: datetime | None = None


class WindowReading(Struct, frozen=True):
    """How much of a plan's window the agent said was used."""

    agent: str
    window_minutes: int
    used_percent: float
    resets_at: datetime | None
    read_at: datetime


class Normalised(Struct):
    """Everything that one reduced part says."""

    observations: list[Observation] = field(default_factory=list)
    sessions: list[SessionFacts] = field(default_factory=list)
    totals: list[SessionTotal] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    windows: list[WindowReading] = field(default_factory=list)
    skipped: dict[str, int] = field(default_factory=dict)  # Rows that gave nothing, by reason.
