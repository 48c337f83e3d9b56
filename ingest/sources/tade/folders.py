from collections.abc import Mapping
from pathlib import Path

from ingest.sources.finding import configured


def tade_home(home: Path, environ: Mapping[str, str]) -> Path:
    return configured(environ, "TADE_HOME", home) or home / ".tade"
