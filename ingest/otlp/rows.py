"""The base of every telemetry reader. A row type is an allow-list: only the attributes that it declares are stored."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta

from ingest.otlp.records import TAG, Record, Signal
from ingest.records import Observation, SessionTotal
from ingest.sources.values import MAX_DURATION_MS, Allowed, Branch, DurationMs, Time, fitting
from ingest.tags import Tags

UNKNOWN_MODEL = "unknown"
EMAIL = "user.email"
TAGS = f"{TAG}*"

Name = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f\x7f\ud800-\udfff]{0,200}\Z")]
Remote = Annotated[str, Meta(max_length=600)]  # Only ever the result of `host_and_path`.
Hex = Annotated[str, Meta(pattern=r"\A[\w+/=]{0,32}\Z")]
Email = Annotated[str, Meta(pattern=r"\A[\w.+'=%-]{1,64}@[\w.-]{1,189}\Z")]
Nanoseconds = Annotated[int, Meta(ge=0, le=2**63 - 1)]


def email_address(text: str) -> str:
    """Empty if the text is something else, such as a user id."""
    return fitting(text.strip().lower(), Email)


def attribute(name: str, default: Any = "") -> Any:
    return msgspec.field(name=name, default=default)


class Row(Allowed, tag_field="kind"):
    """One record that holds usage."""

    signal: ClassVar[Signal]
    # The attributes with the input and output counts. One that is absent is unknown, and not zero.
    required_counts: ClassVar[tuple[str, ...]] = ()

    time_ns: Nanoseconds = attribute("otel.time", 0)
    given_project: Name = attribute("spendweb.project")
    remote: Remote = attribute("vcs.repository.url.full")
    repository: Name = attribute("vcs.repository.name")
    branch: Branch = attribute("vcs.ref.head.name")
    tags: Tags = attribute(TAGS, ())
    count_is_absent: bool = attribute("otel.count_is_absent", False)

    @staticmethod
    def holds_usage(record: Record) -> bool:
        raise NotImplementedError

    def client_version(self) -> str:
        return ""

    def usage(self) -> Observation | SessionTotal | None:
        raise NotImplementedError

    @property
    def lacks_a_count(self) -> bool:
        return self.count_is_absent

    @property
    def at(self) -> datetime:
        return datetime.fromtimestamp(self.time_ns / 1e9, UTC)

    @property
    def project(self) -> str:
        return (self.given_project or ("" if self.remote else self.repository)).strip()

    @property
    def began_at(self) -> datetime:
        """The earliest time that its usage can be from."""
        return self.at


class LogRow(Row):
    signal = Signal.LOGS

    timestamp: Time | None = attribute("event.timestamp", None)
    duration: DurationMs | None = attribute("duration_ms", None)

    @property
    def at(self) -> datetime:
        return self.timestamp or super().at

    @property
    def duration_ms(self) -> int | None:
        return None if self.duration is None else round(self.duration)


class SpanRow(Row):
    signal = Signal.TRACES

    trace: Hex = attribute("otel.trace")
    span: Hex = attribute("otel.span")
    start_ns: Nanoseconds = attribute("otel.start", 0)
    failed: bool = attribute("otel.failed", False)

    @property
    def duration_ms(self) -> int | None:
        elapsed = (self.time_ns - self.start_ns) // 10**6
        return elapsed if 0 <= elapsed <= MAX_DURATION_MS else None

    @property
    def own_id(self) -> str:
        """The time keeps spans apart where a sender leaves the ids out."""
        return f"{self.trace}:{self.span or self.time_ns}"


@dataclass(frozen=True, kw_only=True, eq=False)
class Reader:
    agent: str
    rows: tuple[type[Row], ...]
    # Whether spans of this scope and service belong to this reader alone. Events and metrics are known by their names.
    owns_spans: Callable[[str, str], bool]
    # An attribute that makes a span this reader's, whatever its scope.
    marker: str = ""
    # Attributes that `holds_usage` or `adapt` reads and that are not stored.
    consults: tuple[str, ...] = ()
    # Attributes that are not stored, each with a function that picks the allowed values out of it.
    embedded: Mapping[str, Callable[[str], Record]] = field(default_factory=dict)
    # For an attribute that is absent, the others that stand in for it, the best first.
    spellings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Any other change that a span needs before the allow-list applies.
    adapt: Callable[[Record], None] | None = None

    def prepare(self, record: Record) -> None:
        for name in self.embedded.keys() & record.keys():
            for picked, value in self.embedded[name](record.pop(name)).items():
                record.setdefault(picked, value)
        if others := self._stand_ins.keys() & record.keys():
            for _, name, other in sorted(map(self._stand_ins.__getitem__, others)):
                record.setdefault(name, record[other])
        if self.adapt:
            self.adapt(record)

    def attributes(self) -> set[str]:
        """The names of the attributes whose values can be stored."""
        names = {each.encode_name for row in self.rows for each in msgspec.structs.fields(row)}
        return names.union(*(self.spellings.get(name, ()) for name in names))

    @cached_property
    def _stand_ins(self) -> dict[str, tuple[int, str, str]]:
        spellings = self.spellings.items()
        return {other: (rank, name, other) for name, others in spellings for rank, other in enumerate(others)}
