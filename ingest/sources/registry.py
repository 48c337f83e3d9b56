"""Every source that the server knows: the agents, and those that only the server reads."""

from datetime import UTC, datetime
from typing import TypeVar

from msgspec.structs import replace

from ingest.otlp import source as otlp
from ingest.records import Normalised, Observation, SessionTotal
from ingest.sources import drift_watch, usage
from ingest.sources.agents import AGENTS
from ingest.sources.base import Source
from ingest.sources.claude_code import statusline
from ingest.sources.cursor import source as cursor
from ingest.sources.dates import without_impossible_dates
from ingest.sources.litellm import source as litellm
from ingest.sources.parts import Part
from ingest.sources.qm import source as qm
from ingest.sources.recipes import Recipe
from ingest.tags import Tags, usable_tags

Usage = TypeVar("Usage", Observation, SessionTotal)

SOURCES: dict[str, Source] = {
    source.name: source
    for source in (
        *AGENTS.values(),
        *(module.SOURCE for module in (litellm, qm, cursor, otlp, usage, statusline, drift_watch)),
    )
}


def normalise(part: Part, now: datetime | None = None) -> Normalised:
    """The usage in a part, without anything dated before 2020 or more than a day after `now`."""
    found = without_impossible_dates(SOURCES[part.source].normalise(part), now or datetime.now(UTC))
    if tags := usable_tags(part.tags):
        found.observations = _tagged(found.observations, tags, part.tags_from)
        found.totals = _tagged(found.totals, tags, part.tags_from)
    return found


def _tagged(usage: list[Usage], tags: Tags, since: datetime | None) -> list[Usage]:
    return [replace(each, tags=tags) if since is None or each.occurred_at >= since else each for each in usage]


def title_of(name: str) -> str:
    """The label of a source or an agent. A name that a usage record made up is shown as it is."""
    return SOURCES[name].title if name in SOURCES else name


def reader_versions() -> dict[str, int]:
    return {name: source.reader_version for name, source in SOURCES.items()}


def agents_with_plans() -> dict[str, str]:
    """The labels, by name, of the agents that set-up asks the billing question for."""
    return {name: source.title for name, source in SOURCES.items() if source.has_plans}


def recipes(url: str, token: str) -> list[Recipe]:
    return [source.recipe(url, token) for source in SOURCES.values() if source.recipe]


def allowed_fields() -> dict[str, list[str]]:
    return {name: list(source.fields) for name, source in SOURCES.items()}
