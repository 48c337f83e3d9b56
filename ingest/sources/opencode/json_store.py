"""Reads the store of OpenCode before 1.2, which has a JSON file for each session, message and part of a message."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from ingest.sources.decoding import RowReader, Unreadable
from ingest.sources.finding import side_file
from ingest.sources.opencode import reduce
from ingest.sources.opencode.reduce import SessionInfo
from ingest.sources.parts import Part, Skipped
from ingest.sources.streams import file_document
from ingest.sources.values import Id, fitting

T = TypeVar("T")

MAX_STEP_BYTES = 10_000  # A larger part is text or a tool's output, and is not opened.


def message_folders(data: Path) -> list[Path]:
    """One for each session."""
    return sorted(path for path in data.glob("storage/message/*") if path.is_dir())


def with_newest_message(folder: Path) -> tuple[Path, ...]:
    """A message's file is rewritten when its counts arrive, which does not change the folder's time."""
    return folder, *sorted(folder.glob("*.json"))[-1:]


def reduce_folder(agent: str, folder: Path, skipped: Skipped) -> Iterator[Part]:
    storage = folder.parent.parent
    info = _session(storage, folder.name)
    messages = []
    for path in sorted(folder.glob("*.json")):
        if message := _read(path, reduce.messages, skipped):
            files = sorted((storage / "part" / path.stem).glob("*.json")) if message.role == "assistant" else []
            small = (file for file in files if file.stat().st_size < MAX_STEP_BYTES)
            message.steps = reduce.steps_of(filter(None, (side_file(file, reduce.message_parts) for file in small)))
            messages.append(message)
    top = reduce.top_session(info.parent_id, lambda key: _session(storage, key).parent_id)
    return reduce.session_parts(agent, info, top, messages)


def _session(storage: Path, key: str) -> SessionInfo:
    files = (project / f"{key}.json" for project in storage.glob("session/*"))
    found = (side_file(file, reduce.sessions) for file in files)
    return next(filter(None, found), SessionInfo(fitting(key, Id)))


def _read(path: Path, reader: RowReader[T], skipped: Skipped) -> T | None:
    try:
        return reader.one(file_document(path))
    except Unreadable as reason:
        skipped.add(str(reason))
        return None
