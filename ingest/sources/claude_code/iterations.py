"""The calls in a reply's `usage.iterations` that its own counts leave out. The other entries repeat those counts."""

from collections.abc import Iterator

from ingest.sources.claude_code.rows import Iteration

_PURPOSES = {"advisor_message": "advisor", "compaction": "compaction"}
_FALLBACK = "fallback_message"


def billed_separately(steps: tuple[Iteration, ...]) -> tuple[Iteration, ...]:
    """The entries that `other_calls` needs."""
    return steps if answering_model(steps) is not None else tuple(step for step in steps if step.type in _PURPOSES)


def answering_model(steps: tuple[Iteration, ...]) -> str | None:
    """The model that answered after another declined. None if none declined."""
    return next((step.model or "" for step in reversed(steps) if step.type == _FALLBACK), None)


def other_calls(steps: tuple[Iteration, ...]) -> Iterator[tuple[str, str, Iteration]]:
    """Each call with a name that is unique within its reply, and its purpose."""
    for index, step in enumerate(step for step in steps if step.type in _PURPOSES):
        yield f"iteration:{index}", _PURPOSES[step.type], step
    answered_at = max((index for index, step in enumerate(steps) if step.type == _FALLBACK), default=0)
    for index, step in enumerate(steps[:answered_at]):
        # An attempt that was declined before any output is usually not billed.
        if step.type in ("message", _FALLBACK) and step.model != steps[answered_at].model and step.output_tokens:
            yield f"attempt:{index}", "declined", step
