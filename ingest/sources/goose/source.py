"""Finds Goose's database."""

from collections.abc import Mapping
from pathlib import Path

from ingest.sources.base import Agent
from ingest.sources.databases import with_log
from ingest.sources.finding import configured, data_home, distinct
from ingest.sources.goose.normalise import normalise
from ingest.sources.goose.reduce import AGENT, VERSION, Row, reduce_database


def find(home: Path, environ: Mapping[str, str]) -> list[Path]:
    root = configured(environ, "GOOSE_PATH_ROOT", home)
    on_windows = (configured(environ, "APPDATA", home) or home / "AppData" / "Roaming") / "Block" / "goose" / "data"
    folders = distinct([data_home(home, environ) / "goose", on_windows, root and root / "data"])
    return [path for folder in folders for path in folder.glob("sessions/sessions.db")]


SOURCE = Agent(
    name=AGENT,
    title="Goose",
    version=VERSION,
    row=Row,
    normalise=normalise,
    find=find,
    variables=("APPDATA", "GOOSE_PATH_ROOT", "XDG_DATA_HOME"),
    reduce_file=reduce_database,
    watched=with_log,
    location="~/.local/share/goose/sessions",
)
