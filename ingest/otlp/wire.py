"""Splits protobuf messages without parsing them.

The stock parser needs 345 MB for 4 MiB of empty spans, and exports may be 32 MiB. So it only gets one record at a time.
"""

from collections.abc import Collection, Iterator

from google.protobuf.message import DecodeError

from ingest.otlp.records import MAX_VALUE_BYTES, Wanted, check_elements, size_limit

Extent = tuple[int, int]  # Where a message starts and ends in the body.

VARINT, LENGTH_DELIMITED = 0, 2
FIXED_SIZES = {1: 8, 5: 4}
ATTRIBUTE_VALUE, ARRAY_VALUE, MAP_VALUE = 2, 5, 6


class Wire:
    def __init__(self, body: bytes) -> None:
        self.body = body
        self.elements = 0

    def spend(self, elements: int) -> None:
        self.elements += elements
        check_elements(self.elements)

    def fields(self, message: Extent) -> Iterator[tuple[int, int, int, int]]:
        """Each field's tag, and where the field starts, its value starts, and both end."""
        position, end = message
        while position < end:
            self.spend(1)
            start = position
            tag, value = self.varint(position)
            kind = tag & 7
            if kind == LENGTH_DELIMITED:
                length, value = self.varint(value)
                position = value + length
            elif kind == VARINT:
                position = self.varint(value)[1]
            elif kind in FIXED_SIZES:
                position = value + FIXED_SIZES[kind]
            else:
                raise DecodeError
            if position > end or tag < 8:
                raise DecodeError
            yield tag, start, value, position

    def varint(self, position: int) -> tuple[int, int]:
        number = shift = 0
        for byte in self.body[position : position + 10]:
            position += 1
            number |= (byte & 127) << shift
            if byte < 128:
                return number, position
            shift += 7
        raise DecodeError

    def children(self, message: Extent, number: int) -> Iterator[Extent]:
        wanted = number << 3 | LENGTH_DELIMITED
        return ((value, end) for tag, _, value, end in self.fields(message) if tag == wanted)

    def child(self, message: Extent, number: int) -> Extent:
        return next(self.children(message, number), (0, 0))

    def text(self, message: Extent, number: int) -> str:
        start, end = self.child(message, number)
        return self.body[start : min(end, start + MAX_VALUE_BYTES)].decode(errors="replace")

    def integer(self, message: Extent, number: int) -> int:
        return next((self.varint(value)[0] for tag, _, value, _ in self.fields(message) if tag == number << 3), 0)

    def slimmed(self, record: Extent, fields: Collection[int], attributes_field: int, wanted: Wanted) -> bytes:
        """The record with only these short fields and these plain attributes, each of them once."""
        kept: dict[int | str, bytes] = {}
        for tag, start, value, end in self.fields(record):
            if tag == attributes_field << 3 | LENGTH_DELIMITED:
                name = self.text((value, end), 1)
                if end - value <= size_limit(name, wanted) and self._is_plain((value, end)):
                    kept[name] = self.body[start:end]
            elif tag >> 3 in fields and end - value <= MAX_VALUE_BYTES:
                kept[tag] = self.body[start:end]
        return b"".join(kept.values())

    def _is_plain(self, attribute: Extent) -> bool:
        values = self.children(attribute, ATTRIBUTE_VALUE)
        return all(tag >> 3 not in (ARRAY_VALUE, MAP_VALUE) for value in values for tag, *_ in self.fields(value))
