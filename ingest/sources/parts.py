"""The reduced form in which usage is sent and stored, and the notes that reading a file leaves."""

from msgspec import Raw, Struct, field

from ingest.records import Billing
from ingest.sources.drift import MAX_DRIFT_NOTES, Drift
from ingest.sources.values import Time

MAX_EXAMPLE_LINES = 5


class Refused(Exception):
    """The whole input is unusable. The message names the cause and never quotes content."""


class TooLarge(Refused):
    """The input passed a stated limit."""


class Part(Struct, omit_defaults=True):
    """The allowed rows of one file or export. A long file gives several parts, and each can be normalised alone."""

    source: str
    version: int  # The source's `version` when the rows were reduced.
    rows: Raw  # A JSON array of the source's own rows, with only the allowed fields.
    folder: str = ""  # The session's first working folder.
    remote: str = ""
    session: str = ""  # Set when only the file's path names the session.
    declared: Billing = Billing.UNKNOWN
    email: str = ""  # The person whom the rows name. It is used only with a collector token.
    tags: dict[str, str] = {}
    tags_from: Time | None = None  # Usage before this time gets no tags.


class Skip(Struct):
    count: int = 0
    lines: list[int] = field(default_factory=list)


class Skipped(dict[str, Skip]):
    """Lines that could not be read, by reason, with the first few line numbers."""

    def __init__(self) -> None:
        super().__init__()
        self.drift: set[Drift] = set()  # Signs that an agent has changed its format.

    def add(self, reason: str, line: int | None = None, count: int = 1) -> None:
        skip = self.setdefault(reason, Skip())
        skip.count += count
        if line is not None and len(skip.lines) < MAX_EXAMPLE_LINES:
            skip.lines.append(line)

    def add_drift(self, drift: Drift) -> None:
        if len(self.drift) < MAX_DRIFT_NOTES:
            self.drift.add(drift)
