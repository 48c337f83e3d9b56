"""Makes one request, field by field, out of the views of it. No Django."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from operator import attrgetter, ne
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from ingest.records import TOKEN_CLASSES, Billing, Channel, Counted, Observation
from ingest.sources import providers

_COUNTED = (
    Counted.PROVIDER,
    Counted.PARTIAL,
    Counted.INCOMPLETE,
    Counted.NO_CACHE_SPLIT,
    Counted.CLIENT,
    Counted.REMAINDER,
    Counted.MISSING,
)
_CHANNELS = (Channel.TRANSCRIPT, Channel.API, Channel.OTLP_LOG, Channel.OTLP_SPAN, Channel.OTLP_METRIC)
GATEWAY = "litellm"
_COUNTS = {*TOKEN_CLASSES, "counted"}
_TEXTS = ("session", "branch", "subagent", "purpose", "tier", "speed", "geo", "project", "remote")
# These fields describe a single view, so the combined request gets their defaults.
_RESET = {"declared": Billing.UNKNOWN, "instrument": "", "trust": 0, "tags": (), "restates": False, "cut": False}


def _union(names: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(sorted(set().union(*names)))


# How to combine the different values of a field, for each field that does not depend on another.
_RULES: dict[str, Callable[[list[Any]], Any]] = {
    **dict.fromkeys(("keys", "joins", "former_keys"), _union),
    **dict.fromkeys(_TEXTS, lambda texts: next(filter(None, texts))),
    **dict.fromkeys(("web_searches", "requests", "revision"), max),
    **dict.fromkeys(("summed", "media"), any),
    "no_plan_sign_in": all,
    "duration_ms": lambda durations: max(ms for ms in durations if ms is not None),
}


def preference(seen: Observation) -> tuple[Any, ...]:
    """A total order, best informed first: an original before a copy, and a transcript before telemetry."""
    return seen.copied, _CHANNELS.index(seen.channel), -seen.trust, seen.occurred_at, msgspec.json.encode(seen)


def combine(views: Sequence[Observation]) -> Observation:
    """Takes the views in order of preference. They agree on most fields, so only the others are worked out."""
    first, differing = views[0], _differing_fields(views)
    fields = {name: _RULES[name]([getattr(seen, name) for seen in views]) for name in _RULES.keys() & differing}
    if first.channel is Channel.TRANSCRIPT:  # A side question's file replays a reply that was the main agent's.
        fields.pop("subagent", None)
    if "agent" in differing:
        fields["agent"] = min(views, key=attrgetter("no_plan_sign_in")).agent
    if differing & {"provider", "model"}:
        biller = min(views, key=_doubt_about_provider)
        models = [seen.model for seen in (biller, *views) if seen.model and seen.model != providers.UNKNOWN]
        fields |= {"provider": biller.provider, "model": models[0] if models else first.model}
    for name in differing & {"evidence", "file_evidence"}:
        fields[name] = Billing.agreed([getattr(seen, name) for seen in views if seen.copied == first.copied])
    if differing & {"client_usd", "client_usd_is_exact"}:
        charged = min(views, key=lambda seen: (seen.client_usd is None, not seen.client_usd_is_exact, -seen.tokens))
        fields |= {"client_usd": charged.client_usd, "client_usd_is_exact": charged.client_usd_is_exact}
    if differing & _COUNTS or first.cut or "cut" in differing:
        fields |= _counts(views)
    return replace(first, **fields, **_RESET)


def _differing_fields(views: Sequence[Observation]) -> set[str]:
    first, names = astuple(views[0]), set[str]()
    for other in views[1:]:
        names.update(compress(Observation.__struct_fields__, map(ne, first, astuple(other))))
    return names


def _doubt_about_provider(seen: Observation) -> tuple[bool, ...]:
    """Only a gateway knows the provider and model behind an alias."""
    is_unknown = seen.provider in ("", providers.UNKNOWN)
    return is_unknown, seen.instrument != GATEWAY, seen.provider in providers.ASSUMED


def _counts(views: Sequence[Observation]) -> dict[str, Any]:
    if cut := {seen.channel for seen in views if seen.cut}:
        views = [replace(seen, counted=Counted.PARTIAL) if seen.channel in cut else seen for seen in views]
    rank = min((_COUNTED.index(seen.counted), -seen.trust) for seen in views)
    best = [seen for seen in views if (_COUNTED.index(seen.counted), -seen.trust) == rank]
    # The prompt's classes come from one view, as views may divide the same prompt differently. Within a view the
    # counts only grow from row to row.
    fullest = max(best, key=lambda seen: (seen.cache_read + seen.cache_write + seen.cache_write_long, seen.input))
    same = [seen for seen in best if (seen.channel, seen.instrument) == (fullest.channel, fullest.instrument)]
    writes = max(seen.cache_write + seen.cache_write_long for seen in same)
    long_writes = min(writes, max(seen.cache_write_long for seen in views))  # Most views cannot tell the two apart.
    output, counted = max(seen.output for seen in best), fullest.counted
    at_least = max((seen.output for seen in views if seen.counted is Counted.PARTIAL), default=0)
    if counted is Counted.PROVIDER and at_least > output:  # The count only looked final.
        output, counted = at_least, Counted.PARTIAL
    return {
        "input": max(seen.input for seen in same),
        "cache_read": max(seen.cache_read for seen in same),
        "cache_write": writes - long_writes,
        "cache_write_long": long_writes,
        "output": output,
        "counted": counted,
    }
