"""How a request's observations are stored with it. No Django.

Most requests have one observation, which their own columns nearly repeat. The compact form leaves those fields out.
"""

import threading
from collections.abc import Sequence
from decimal import Decimal
from itertools import repeat, starmap
from operator import attrgetter
from typing import Any

import zstandard
from msgspec import Struct, field, json, msgpack
from msgspec.structs import astuple

from ingest.records import TOKEN_CLASSES, Billing, Channel, Counted, Observation
from ingest.tags import Tags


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


class _Remaining(Struct, omit_defaults=True, gc=False):
    """What a request's columns do not say of its only observation."""

    keys: tuple[str, ...] = field(name="k")
    joins: tuple[str, ...] = field(name="j")
    provider: str = field(name="p")  # The column has the price book's spelling.
    channel: Channel = field(default=Channel.TRANSCRIPT, name="c")
    evidence: Billing = field(default=Billing.UNKNOWN, name="e")
    file_evidence: Billing = field(default=Billing.UNKNOWN, name="f")
    client_usd: Decimal | None = field(default=None, name="u")  # The column is rounded.
    instrument: str = field(default="", name="i")
    declared: Billing = Billing.UNKNOWN
    project: str = ""
    remote: str = ""
    copied: bool = False
    trust: int = 0
    tags: Tags = ()
    revision: int = 0
    restates: bool = False
    cut: bool = False
    former_keys: tuple[str, ...] = ()


NOT_IN_COLUMNS = _Remaining.__struct_fields__
IN_COLUMNS = (
    *("agent", "session", "counted", "occurred_at", "model", *TOKEN_CLASSES, "branch", "subagent", "purpose", "tier"),
    *("speed", "geo", "web_searches", "duration_ms", "client_usd_is_exact", "no_plan_sign_in", "requests", "summed"),
    "media",
)
# Control bytes, which JSON never holds, stand for these and for the session. Stored rows need them: never edit them.
_RESPONSE, _REQUEST, _PROVIDER = b'[{"k":["response:msg_01', b'"],"j":["request:req_01', b'"],"p":"anthropic"'
_remaining_of, _encode_lines = attrgetter(*NOT_IN_COLUMNS), json.Encoder().encode_lines
_decode_compact = json.Decoder(tuple[_Remaining, Origin]).decode


def pack(seen: list[Seen]) -> bytes:
    return _codec.compress(_encode(seen if len(seen) == 1 else sorted(seen, key=_encode)))


def pack_compact(observations: Sequence[Observation], origin: Origin) -> list[bytes]:
    """Pack one session's observations without the fields in IN_COLUMNS, which each request's row must hold."""
    text = _encode_lines(zip(starmap(_Remaining, map(_remaining_of, observations)), repeat(origin)))
    text = text.replace(_RESPONSE, b"\1").replace(_REQUEST, b"\2").replace(_PROVIDER, b"\3")
    return text.replace(f'"{observations[0].agent}:{observations[0].session}:'.encode(), b"\4").splitlines()


def is_compact(observed: bytes) -> bool:
    return observed.startswith((b"\1", b"["))


def unpack_compact(observed: bytes, columns: Sequence[Any]) -> Seen:
    """`columns` are the row's values for IN_COLUMNS."""
    text = observed.replace(b"\4", f'"{columns[0]}:{columns[1]}:'.encode())
    text = text.replace(b"\3", _PROVIDER).replace(b"\2", _REQUEST).replace(b"\1", _RESPONSE)
    remaining, origin = _decode_compact(text)
    values = dict(zip(IN_COLUMNS + NOT_IN_COLUMNS, (*columns, *astuple(remaining)), strict=True))
    return Observation(**values | {"counted": Counted(values["counted"])}), origin


def unpack(observed: bytes) -> list[Seen]:
    """Format version 1 stored them uncompressed. A sum that retention left has none."""
    if not observed:
        return []
    return _decode(_codec.decompress(observed) if observed[:4] == zstandard.FRAME_HEADER else observed)
