"""Finds and recognises Qwen Code's chat files."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ingest.sources.base import Agent, Fields, JsonLines
from ingest.sources.decoding import top_level
from ingest.sources.finding import LINES, configured, distinct, files_under
from ingest.sources.qwen_code.identity import AGENT
from ingest.sources.qwen_code.normalise import normalise
from ingest.sources.qwen_code.reduce import VERSION, Row, reduce_lines
from ingest.sources.recipes import SHELL_PROFILE, Recipe, as_alias, gemini_variables
from ingest.sources.streams import file_lines

VARIABLES = ("QWEN_HOME", "QWEN_RUNTIME_DIR")


def find(home: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    """The `subagents` folder beside `chats` only repeats usage."""
    for folder in distinct([home / ".qwen", *(configured(environ, name, home) for name in VARIABLES)]):
        for chats in sorted(folder.glob("projects/*/chats")):
            yield from files_under(chats, LINES)


def recognises(fields: Fields) -> bool:
    """Its lines look like Claude Code's, but a message has `parts` in place of `content`."""
    if "sessionId" not in fields:
        return False
    return "systemPayload" in fields or "parts" in top_level(bytes(fields.get("message", b"{}")))


def recipe(url: str, token: str) -> Recipe:
    return Recipe(
        "Qwen Code",
        "tool arguments",
        "Qwen Code sends tool arguments even with prompt logging off. Its chat files already have every call.",
        ((SHELL_PROFILE, as_alias("qwen", gemini_variables("QWEN", url, token))),),
    )


SOURCE = Agent(
    name=AGENT,
    title="Qwen Code",
    version=VERSION,
    row=Row,
    normalise=normalise,
    find=find,
    variables=VARIABLES,
    reduce_file=lambda path, skipped: reduce_lines(file_lines(path, skipped), skipped),
    formats=(JsonLines(recognises, reduce_lines),),
    location="~/.qwen/projects",
    has_telemetry=True,
    recipe=recipe,
)
