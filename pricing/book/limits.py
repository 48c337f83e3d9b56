"""The longest prompt that each built-in model accepts."""

import json
from functools import cache
from importlib.resources import files


def max_prompt_tokens(model: str) -> int | None:
    """By the price book's name for the model. None where it is not known."""
    return _limits().get(model)


@cache
def _limits() -> dict[str, int]:
    limits: dict[str, int] = json.loads(files("pricing.book").joinpath("prompt_limits.json").read_bytes())
    return limits
