"""The allow-list of Tade's journal. Its other events hold what people typed, and are dropped."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Raw

from ingest.sources.batching import PartHeader, in_parts
from ingest.sources.decoding import RowReader, Unreadable
from ingest.sources.format_checks import CountFields
from ingest.sources.parts import Part, Skipped
from ingest.sources.tade.session_ids import session_id
from ingest.sources.values import Allowed, Folder, Model, Time, Total, Word, fitting

AGENT = "tade"
VERSION = 1
ORCHESTRATOR = "tade/orchestrator"  # The task name of Tade's own chat.
FIRST_HARNESS = "pi"  # The only one when journals did not name it.
EVENTS = ("run_started", "turn_started", "turn_done", "usage")


class Usage(Allowed, rename="camel"):
    model: Model = ""
    model_id: Model = ""
    provider: Word = ""
    input: Total | None = None
    cache_read: Total = 0
    cache_write: Total = 0
    output: Total | None = None
    tokens: Total = 0


class Row(Allowed):
    """An event of one task. Each part opens with a row that names the task's harness and project."""

    type: Word = ""
    seq: Total = 0
    ts: Time | None = None
    usage: Usage | None = None
    harness: Word = ""
    project: Word = ""


class Detail(Usage):
    harness: Word = ""
    adapter: Word = ""
    cwd: str = ""


class Line(Allowed):
    type: str = ""
    seq: Total = 0
    ts: Time | None = None
    task: str | None = None
    detail: Raw = Raw()


@dataclass
class _Run:
    folder: str = ""
    rows: list[Row] = field(default_factory=list)


_lines, _details = RowReader(Line), RowReader(Detail)
_count_fields = CountFields(AGENT, "detail", Usage, "usd")


def reduce_lines(lines: Iterable[bytes], skipped: Skipped, tade_home: Path | None = None) -> Iterator[Part]:
    """Tasks run side by side, so their events are sorted into one part for each task and harness."""
    runs: dict[tuple[str, str], _Run] = {}
    harnesses: dict[str, str] = {}
    for number, line in _lines.rows(lines, skipped):
        if line.type not in EVENTS:
            continue
        try:
            detail = _details.one(bytes(line.detail) or b"{}") if line.type in ("run_started", "usage") else Detail()
        except Unreadable as reason:
            skipped.add(str(reason), number)
            continue
        task = line.task or ORCHESTRATOR
        harness = harnesses[task] = detail.harness or detail.adapter or harnesses.get(task, FIRST_HARNESS)
        run = runs.setdefault((task, harness), _Run())
        run.folder = run.folder or fitting(detail.cwd, Folder)
        row = Row(line.type, line.seq, line.ts)
        if line.type == "usage":
            _count_fields.check(b'{"detail":%s}' % bytes(line.detail), skipped)
            row.usage = Usage(*(getattr(detail, name) for name in Usage.__struct_fields__))
        run.rows.append(row)
    for (task, harness), run in runs.items():
        header = PartHeader(AGENT, VERSION, run.folder, session=session_id(harness, task, tade_home))
        first = Row("task", harness=harness, project=fitting(task.partition("/")[0], Word))
        yield from in_parts(
            [first, *run.rows], header, lambda row: row.type if row.type in ("task", "turn_started") else None
        )
