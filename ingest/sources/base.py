"""What a source of usage declares about itself. The rest of Spendweb learns it from the registry."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Raw, Struct, inspect

from ingest.records import Normalised
from ingest.sources.parts import Part, Skipped
from ingest.sources.recipes import Recipe

if TYPE_CHECKING:
    from ingest.otlp.rows import Reader

Fields = Mapping[str, Raw]  # The top-level fields of a JSON object, not yet decoded.


@dataclass(frozen=True)
class JsonLines:
    """A file with one JSON object on each line. A JSON array of such objects, or a single one, is read the same way."""

    recognises: Callable[[Fields], bool]
    reduce: Callable[[Iterable[bytes], Skipped], Iterator[Part]]


@dataclass(frozen=True)
class JsonDocument:
    """A file that is one JSON object."""

    recognises: Callable[[Fields], bool]
    reduce: Callable[[bytes, Skipped], Iterator[Part]]


@dataclass(frozen=True)
class Csv:
    """A table whose header has at least these columns, in any letter case. `reduce` gets the whole file."""

    columns: tuple[str, ...]
    reduce: Callable[[bytes, Skipped], Iterator[Part]]


@dataclass(frozen=True, kw_only=True)
class Source:
    """Anything that sends usage: an agent, a gateway, an export or an API."""

    name: str  # As in `Part.source`.
    title: str
    row: type[Struct] = Struct  # The allow-list: a field that this type does not declare cannot be stored.
    other_fields: tuple[str, ...] = ()  # What is read beside `row`, in words.
    normalise: Callable[[Part], Normalised]
    # Raise `version` when the allow-list or the reducer changes: clients then send their files again.
    version: int
    # Raise `reader_version` when `normalise` gives other results: the server then recounts the uploads that it kept.
    reader_version: int = 1
    formats: tuple[JsonLines | JsonDocument | Csv, ...] = ()  # The files that can be uploaded.
    location: str = ""  # Where people find those files: a path, or the name of an export.
    recipe: Callable[[str, str], Recipe] | None = None  # Set-up steps, given the server's URL and an access token.
    has_plans: bool = False  # Its maker sells seats, so set-up asks whether they include usage.

    @property
    def fields(self) -> tuple[str, ...]:
        """The allow-list as text, for the Privacy page."""
        return self.other_fields + field_paths(self.row)


@dataclass(frozen=True, kw_only=True)
class LaptopSource(Source):
    """A source that spendweb-push reduces. The server passes its rows through `row` again."""

    decode_rows: Callable[[Raw], Sequence[Any]] | None = None  # A faster way than decoding into a list of `row`.


@dataclass(frozen=True, kw_only=True)
class Agent(LaptopSource):
    """An agent whose files spendweb-push finds. Its name is the `agent` of its requests."""

    find: Callable[[Path, Mapping[str, str]], Iterable[Path]]  # Takes the home folder and the environment.
    variables: tuple[str, ...] = ()  # The environment variables that `find` reads.
    reduce_file: Callable[[Path, Skipped], Iterator[Part]]  # Raises Refused or OSError.
    # The files whose size and time show that a found file has changed. Some may not exist.
    watched: Callable[[Path], tuple[Path, ...]] = lambda path: (path,)
    has_telemetry: bool = False  # Its package has a telemetry.py with a READER.

    @property
    def telemetry(self) -> "Reader | None":
        """Imported on demand, because only the server has the OTLP code."""
        package = f"ingest.sources.{self.name.replace('-', '_')}"
        return import_module(f"{package}.telemetry").READER if self.has_telemetry else None


def field_paths(row: Any) -> tuple[str, ...]:
    """Every field that a type lets through, as dotted paths."""
    return tuple(dict.fromkeys(_paths(inspect.type_info(row), "")))


def _paths(kind: inspect.Type, path: str) -> Iterator[str]:
    match kind:
        case inspect.StructType():
            for field in kind.fields:
                yield from _paths(field.type, f"{path}.{field.encode_name}".lstrip("."))
        case inspect.UnionType():
            for member in kind.types:
                yield from _paths(member, path)
        case inspect.CollectionType():
            yield from _paths(kind.item_type, f"{path}[]")
        case inspect.DictType():
            yield from _paths(kind.value_type, f"{path}.*")
        case inspect.NoneType():
            pass
        case _:
            yield path
