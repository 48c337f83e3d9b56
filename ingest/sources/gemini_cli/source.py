"""Finds and recognises Gemini CLI's chat files."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ingest.sources.base import Agent, Fields, JsonDocument, JsonLines
from ingest.sources.decoding import RowReader, text_of
from ingest.sources.finding import LINES, configured, files_under, side_file
from ingest.sources.gemini_cli.identity import AGENT
from ingest.sources.gemini_cli.normalise import normalise
from ingest.sources.gemini_cli.reduce import VERSION, Row, reduce_document, reduce_lines
from ingest.sources.parts import Part, Skipped
from ingest.sources.recipes import SHELL_PROFILE, Recipe, as_alias, gemini_variables
from ingest.sources.streams import file_document, file_lines


class Projects(Struct):
    projects: dict[str, str]  # Each folder's short name.


def find(home: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    base = configured(environ, "GEMINI_CLI_HOME", home) or home
    for folder in (base / ".gemini", base / ".cache" / ".gemini"):  # The second is used in the macOS sandbox.
        for chats in sorted(folder.glob("tmp/*/chats")):
            yield from files_under(chats, (*LINES, ".json"))


def reduce_file(path: Path, skipped: Skipped) -> Iterator[Part]:
    chats = next((folder for folder in path.parents if folder.name == "chats"), path.parent)
    folder, parent = _project_folder(chats.parent), "" if path.parent == chats else path.relative_to(chats).parts[0]
    if path.suffix != ".json":
        return reduce_lines(file_lines(path, skipped), skipped, folder, parent)
    return reduce_document(file_document(path), skipped, folder, parent)


def _project_folder(store: Path) -> str:
    with suppress(OSError, UnicodeDecodeError):
        return (store / ".project_root").read_text(encoding="utf-8").strip()
    known = side_file(store.parent.parent / "projects.json", RowReader(Projects)) or Projects({})
    return next((folder for folder, name in known.projects.items() if name == store.name), "")


def recognises(fields: Fields) -> bool:
    """Recognises the header, or a reply if the header is damaged."""
    return fields.keys() >= {"sessionId", "projectHash"} or (text_of(fields, "type") == "gemini" and "tokens" in fields)


def recognises_document(fields: Fields) -> bool:
    return "messages" in fields and recognises(fields)


def recipe(url: str, token: str) -> Recipe:
    return Recipe(
        "Gemini CLI",
        "system instructions and -p prompts",
        "Gemini CLI sends its system instructions, and a prompt given with -p, even with prompt logging off. "
        "Telemetry adds the router and search calls that chat files lack, and shows how you signed in.",
        ((SHELL_PROFILE, as_alias("gemini", gemini_variables("GEMINI", url, token))),),
    )


SOURCE = Agent(
    name=AGENT,
    title="Gemini CLI",
    version=VERSION,
    row=Row,
    normalise=normalise,
    find=find,
    variables=("GEMINI_CLI_HOME",),
    formats=(
        JsonDocument(recognises_document, reduce_document),
        JsonLines(recognises, reduce_lines),
    ),
    location="~/.gemini/tmp",
    has_telemetry=True,
    recipe=recipe,
    has_plans=True,
    reduce_file=reduce_file,
)
