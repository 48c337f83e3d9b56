"""OpenCode's entry in the registry."""

from functools import partial

from ingest.sources.base import Agent, Fields, JsonDocument
from ingest.sources.opencode.identity import AGENT
from ingest.sources.opencode.normalise import normalise
from ingest.sources.opencode.reduce import reduce_export
from ingest.sources.opencode.rows import VERSION, Row
from ingest.sources.opencode.stores import Stores
from ingest.sources.recipes import SHELL_PROFILE, Recipe, as_alias, as_json, otlp_variables

_STORES = Stores(AGENT, "OPENCODE_DB", newest_major_version=2)


def recognises(fields: Fields) -> bool:
    return "info" in fields and "messages" in fields


def recipe(url: str, token: str) -> Recipe:
    return Recipe(
        "OpenCode",
        "full prompts, replies and tool results",
        "OpenCode sends whole conversations. Its run command often exits before it has sent everything, "
        "so keep spendweb-push too. Telemetry adds the title calls that its database lacks.",
        (
            ("Add to opencode.json", as_json({"experimental": {"openTelemetry": True}})),
            (SHELL_PROFILE, as_alias("opencode", otlp_variables(url, token))),
        ),
    )


SOURCE = Agent(
    name=AGENT,
    title="OpenCode",
    version=VERSION,
    reader_version=2,
    row=Row,
    normalise=normalise,
    find=_STORES.find,
    variables=("OPENCODE_DB", "XDG_DATA_HOME"),
    reduce_file=_STORES.reduce_file,
    watched=_STORES.watched,
    formats=(JsonDocument(recognises, partial(reduce_export, AGENT)),),
    location="~/.local/share/opencode (to upload, use: opencode export SESSION)",
    has_telemetry=True,
    recipe=recipe,
)
