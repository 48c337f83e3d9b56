"""Kilo's entry in the registry. OpenCode's code reads it."""

from functools import partial

from ingest.sources.base import Agent, Fields, JsonDocument
from ingest.sources.decoding import text_of, top_level
from ingest.sources.opencode import source as opencode
from ingest.sources.opencode.normalise import normalise
from ingest.sources.opencode.reduce import reduce_export
from ingest.sources.opencode.rows import VERSION, Row
from ingest.sources.opencode.stores import Stores

AGENT = "kilo"
_STORES = Stores(AGENT, "KILO_DB", newest_major_version=7)


def recognises(fields: Fields) -> bool:
    """Only the version tells its export from OpenCode's."""
    return opencode.recognises(fields) and text_of(top_level(bytes(fields["info"])), "version").startswith("7.")


SOURCE = Agent(
    name=AGENT,
    title="Kilo",
    version=VERSION,
    reader_version=opencode.SOURCE.reader_version,
    row=Row,
    normalise=normalise,
    find=_STORES.find,
    variables=("KILO_DB", "XDG_DATA_HOME"),
    reduce_file=_STORES.reduce_file,
    watched=_STORES.watched,
    formats=(JsonDocument(recognises, partial(reduce_export, AGENT)),),
    location="~/.local/share/kilo (to upload, use: kilo export SESSION)",
)
