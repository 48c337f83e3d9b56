"""How a request's observations are stored with it, and the hashes by which it is found."""

import threading
from collections.abc import Iterable

import zstandard
from msgspec import Struct, msgpack
from xxhash import xxh3_64_intdigest

from ingest.records import Observation
from ingest.sources.keys import PERSONAL


class Origin(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Where an observation came from. It is stored by position, like the observation."""

    chunk_id: int  # The upload chunk whose recount replaces it.
    day: int  # The ordinal of the day on which that chunk arrived.
    version: int = 1  # Of the allow-list that it passed through.
    earlier_chunk_id: int = 0  # The chunk that first brought it, where that is another one.

    @property
    def first_chunk_id(self) -> int:
        return self.earlier_chunk_id or self.chunk_id


NO_ORIGIN = Origin(0, 0)
Seen = tuple[Observation, Origin]

# Text that most observations repeat, which halves their size. Stored rows need exactly these bytes: never edit them.
_DICTIONARY = zstandard.ZstdCompressionDict(
    b"\xa9gemini-cli\xa6google\xa8opencode\xabcopilot-cli\xa3api~usage:\xa6clientcollected:\xa7partial\xacsubscription"
    b"\xa5codex\xa6openai\xa5gpt-5.response:resp_0response:chatcmpl-\xa9otlp_span\xa8otlp_log\xa7metered\xa4main"
    b"\xa9anthropic\xb9claude-haiku-4-5-2025\xa9anthropic\xafclaude-opus-4-\xa9anthropic\xb1claude-sonnet-4-"
    b"\xa8provider\xd9\x24\x92\xd9\x24request:req_011C\x91\xd9\x25response:msg_01\xaatranscript\xabclaude-code\xd7\xff"
    b"\xa7unknown\xa7unknown\xa7unknown\xa0\xa0\xa0\xa0\xa0\xa0\x00\xc0\xc0\xc2\xa0\xa0\xc2\xc2\xa0\x00\x90\x01\xc2\x00"
    b"\xc2\xc2\xc2\x90",
    zstandard.DICT_TYPE_RAWCONTENT,
)
_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(list[Seen]).decode


class _Codec(threading.local):
    """Each thread has its own, as zstandard requires."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, dict_data=_DICTIONARY).compress
        self.decompress = zstandard.ZstdDecompressor(dict_data=_DICTIONARY).decompress


_codec = _Codec()


def pack(seen: list[Seen]) -> bytes:
    return _codec.compress(_encode(seen if len(seen) == 1 else sorted(seen, key=_encode)))


def unpack(observed: bytes | memoryview) -> list[Seen]:
    """Format version 1 stored them uncompressed. A sum that retention left has none."""
    if not observed:
        return []
    return _decode(_codec.decompress(observed) if observed[:4] == zstandard.FRAME_HEADER else observed)


def observations_of(observed: bytes | memoryview) -> list[Observation]:
    """What each channel saw, from `Request.observed`."""
    return [observation for observation, _ in unpack(observed)]


def names_of(observation: Observation) -> tuple[str, ...]:
    return observation.keys + observation.joins + observation.former_keys


def hashes_of(names: Iterable[str], user_id: int) -> set[int]:
    """They fit a bigint, and need only be quick, as a merge compares the names. A personal name's is the person's."""
    return {xxh3_64_intdigest(name.encode(), user_id if name[0] == PERSONAL else 0) >> 1 for name in names}
