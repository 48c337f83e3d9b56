"""Rules for token counts that several agents share."""

from ingest.records import Counted
from ingest.sources.parts import Part

_PROVIDER = Counted.PROVIDER  # Reading an enum's member is slow.


def zeros_omitted(part: Part) -> bool:
    """Version 1 of the first six agents left out counts of 0, so an absent count in such a part is not unknown."""
    return part.version == 1


def how_counted(prompt: int | None, output: int | None, tokens: int, zeros_omitted: bool = False) -> Counted | None:
    """Takes the input and output counts as written, and the sum of all counts. None means that it is no request.

    A null or absent count is unknown. Agents write zeros for a call that failed before it used anything.
    """
    if zeros_omitted or (prompt is not None and output is not None):
        return _PROVIDER if tokens else None
    return Counted.INCOMPLETE if tokens else Counted.MISSING


def split_prompt(prompt: int | None, cache_read: int | None, cache_write: int | None) -> tuple[int, int, int]:
    """Uncached input, cache reads and cache writes, for an agent whose input count includes the cache."""
    read, write = cache_read or 0, cache_write or 0
    return max((prompt or 0) - read - write, 0), read, write
