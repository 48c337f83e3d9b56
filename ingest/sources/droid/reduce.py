"""The allow-list of Droid's sessions. `<id>.settings.json` has the total, and `<id>.jsonl` the folder and the times."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from ingest.sources.batching import PartHeader
from ingest.sources.decoding import RowReader, read_document
from ingest.sources.format_checks import CountFields, check_version
from ingest.sources.parts import Part, Skipped
from ingest.sources.streams import file_document, file_lines
from ingest.sources.values import Allowed, Folder, Id, Model, Time, Total, fitting

AGENT = "droid"
VERSION = 1
NEWEST_FORMAT = 2
SETTINGS = ".settings.json"


class TokenUsage(Allowed, rename="camel"):
    """The session's own. Its `inclusiveTokenUsage` repeats sub-agents, which have their own files."""

    input_tokens: Total = 0
    cache_read_tokens: Total = 0
    cache_creation_tokens: Total = 0
    output_tokens: Total = 0  # With thinking.


class Row(Allowed, rename="camel"):
    model: Model = ""
    token_usage: TokenUsage | None = None
    calling_session_id: Id = ""
    first_at: Time | None = None
    last_at: Time | None = None


class Settings(Allowed, rename="camel"):
    model: Model = ""
    token_usage: TokenUsage | None = None
    provider_lock_timestamp: Time | None = None


class Line(Allowed, rename="camel"):
    type: str = ""
    timestamp: Time | None = None
    cwd: str = ""
    version: float | None = None
    calling_session_id: Id = ""


_settings, _lines = RowReader(Settings), RowReader(Line)
_count_fields = CountFields(AGENT, "tokenUsage", TokenUsage, "thinkingTokens factoryCredits")


def transcript_of(path: Path) -> Path:
    return path.with_name(f"{path.name.removesuffix(SETTINGS)}.jsonl")


def reduce_file(path: Path, skipped: Skipped) -> Iterator[Part]:
    text = file_document(path)
    settings = read_document(text, _settings)
    _count_fields.check(text, skipped)
    if settings.token_usage in (None, TokenUsage()):
        return
    header = PartHeader(AGENT, VERSION, session=fitting(path.name.removesuffix(SETTINGS), Id))
    row, transcript = Row(settings.model, settings.token_usage), transcript_of(path)
    for _, line in _lines.rows(file_lines(transcript, skipped) if transcript.exists() else (), skipped):
        if line.type == "session_start":
            check_version(AGENT, line.version, NEWEST_FORMAT, skipped)
            header.folder, row.calling_session_id = fitting(line.cwd, Folder), line.calling_session_id
        row.first_at, row.last_at = row.first_at or line.timestamp, line.timestamp or row.last_at
    row.last_at = row.last_at or settings.provider_lock_timestamp or datetime.fromtimestamp(path.stat().st_mtime, UTC)
    yield header.part([row])
