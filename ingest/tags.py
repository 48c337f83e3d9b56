"""Tags are labels that a sender puts on usage, such as a customer or a CI job. No Django."""

import re
from collections.abc import Mapping

MAX_TAGS = 10  # On one request.
MAX_KEY_LENGTH = 40
MAX_VALUE_LENGTH = 120

Tags = tuple[tuple[str, str], ...]  # Keys and values, sorted by key.

_KEY = re.compile(rf"[a-z0-9][a-z0-9_.-]{{0,{MAX_KEY_LENGTH - 1}}}")


class InvalidTags(ValueError):
    """The message names the limit and never quotes a value."""


def is_tag_key(key: str) -> bool:
    return _KEY.fullmatch(key) is not None


def check_tags(given: Mapping[str, str]) -> Tags:
    """For senders that can be told of a mistake. Keys become lower case, and a tag with an empty value is left out."""
    tags = _trimmed(given)
    if len(tags) > MAX_TAGS:
        raise InvalidTags(f"Use at most {MAX_TAGS} tags.")
    if not all(map(is_tag_key, tags)):
        raise InvalidTags(
            f"A tag's key must be 1 to {MAX_KEY_LENGTH} letters, digits, dots, dashes or underscores, "
            "and start with a letter or a digit."
        )
    if not all(map(_is_value, tags.values())):
        raise InvalidTags(f"A tag's value must be at most {MAX_VALUE_LENGTH} printable characters.")
    return tuple(sorted(tags.items()))


def usable_tags(given: Mapping[str, str]) -> Tags:
    """For senders that cannot be told, such as exporters: the tags within the limits, without the others."""
    usable = [(key, value) for key, value in _trimmed(given).items() if is_tag_key(key) and _is_value(value)]
    return tuple(sorted(usable)[:MAX_TAGS])


def _trimmed(given: Mapping[str, str]) -> dict[str, str]:
    return {key.strip().lower(): value.strip() for key, value in given.items() if value.strip()}


def _is_value(value: str) -> bool:
    return len(value) <= MAX_VALUE_LENGTH and value.isprintable()
