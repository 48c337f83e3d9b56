"""Format drift: a sign that an agent now writes something that Spendweb cannot read, so usage may be missing."""

from enum import StrEnum

from msgspec import Struct

from ingest.sources.values import Word

MAX_DRIFT_NOTES = 20  # From one file, laptop or upload.


class DriftKind(StrEnum):
    NO_USAGE = "no_usage"
    TABLE = "table"
    VERSION = "version"
    COUNT_FIELD = "count_field"


_PROBLEMS = {
    DriftKind.NO_USAGE: "{agent}’s files have grown, but Spendweb finds no usage in the new data.",
    DriftKind.TABLE: "{agent}’s database has a table that Spendweb does not know: {name}.",
    DriftKind.VERSION: "{agent} writes a format version that Spendweb does not know: {name}.",
    DriftKind.COUNT_FIELD: "{agent} reports a count that Spendweb does not know: {name}.",
}
ADVICE = "Some of its usage may be missing. Upgrade Spendweb and spendweb-push, which then reads the files again."


class Drift(Struct, frozen=True, order=True):
    agent: Word
    kind: DriftKind
    name: Word = ""  # The table, version or field.

    def problem(self, agent_title: str) -> str:
        return _PROBLEMS[self.kind].format(agent=agent_title, name=self.name)
