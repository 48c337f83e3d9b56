"""Finds and opens the stores of OpenCode or of a fork of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ingest.sources.databases import with_log
from ingest.sources.finding import configured, data_home, distinct
from ingest.sources.opencode import json_store
from ingest.sources.opencode.database import reduce_database
from ingest.sources.parts import Part, Skipped


@dataclass(frozen=True)
class Stores:
    agent: str  # Also the name of its data folder and database.
    database_variable: str
    newest_major_version: int

    def find(self, home: Path, environ: Mapping[str, str]) -> Iterator[Path]:
        """Each release channel has its own database. The move to a database left some sessions in the old store."""
        data = data_home(home, environ) / self.agent
        chosen = configured(environ, self.database_variable, home)  # A relative path is within the data folder.
        databases = distinct([*sorted(data.glob(f"{self.agent}*.db")), chosen and data / chosen])
        yield from (path for path in databases if path.is_file())
        yield from json_store.message_folders(data)

    def reduce_file(self, path: Path, skipped: Skipped) -> Iterator[Part]:
        if path.is_dir():
            return json_store.reduce_folder(self.agent, path, skipped)
        return reduce_database(self.agent, self.newest_major_version, path, skipped)

    def watched(self, path: Path) -> tuple[Path, ...]:
        return json_store.with_newest_message(path) if path.is_dir() else with_log(path)
