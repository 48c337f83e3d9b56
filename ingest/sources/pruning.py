"""Drops the fields of a decoded JSON value that do not fit an allow-list's type. A bad count is never dropped."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec
from msgspec import Struct


class WrongType(Exception):
    """The value does not fit its field."""


class BadCount(Exception):
    """A count does not fit. Without it the row would understate the usage, so the whole row is skipped."""


def as_json(value: Any) -> bytes:
    """Half an emoji becomes a question mark."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def pruned(value: Any, kind: Any) -> Any:
    """Raises WrongType if the value itself does not fit, and BadCount."""
    for member in _members(kind):
        if isinstance(value, dict) and _is_struct(member):
            fields = _fields(member)
            value = dict(_fitting((name, inner, fields[name]) for name, inner in value.items() if name in fields))
        elif isinstance(value, dict) and get_origin(member) is dict:
            key_kind, item_kind = get_args(member)
            value = dict(_fitting((key, inner, item_kind) for key, inner in value.items() if _fits(key, key_kind)))
        elif isinstance(value, list) and get_origin(member) in (list, tuple):
            value = [item for _, item in _fitting(("", item, get_args(member)[0]) for item in value)]
    if not _fits(value, kind):
        raise BadCount if value is not None and any(map(_holds_counts, _members(kind))) else WrongType
    return value


def _fitting(entries: Iterable[tuple[str, Any, Any]]) -> Iterator[tuple[str, Any]]:
    for name, value, kind in entries:
        with suppress(WrongType):
            yield name, pruned(value, kind)


def _holds_counts(kind: Any) -> bool:
    return kind is int or (_is_struct(kind) and any(name.startswith("output") for name in _fields(kind)))


def _fits(value: Any, kind: Any) -> bool:
    try:
        _decoder(kind).decode(as_json(value))
    except msgspec.DecodeError:
        return False
    return True


def _is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)


@cache
def _members(kind: Any) -> tuple[Any, ...]:
    """The plain types in a union or an annotated type."""
    if get_origin(kind) is Annotated:
        return _members(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return tuple(member for option in get_args(kind) for member in _members(option))
    return (kind,)


@cache
def _fields(struct: type[Struct]) -> dict[str, Any]:
    return {field.encode_name: field.type for field in msgspec.structs.fields(struct)}


@cache
def _decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, strict=False)
