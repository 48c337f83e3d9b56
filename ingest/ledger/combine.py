"""Makes one request, field by field, out of the views of it. No Django."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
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
_COUNTS = (*TOKEN_CLASSES, "counted")
_counts_of = attrgetter(*_COUNTS)
_TEXTS = ("session", "branch", "subagent", "purpose", "tier", "speed", "geo", "project", "remote")


def preference(seen: Observation) -> tuple[Any, ...]:
    """A total order, best informed first: an original before a copy, and a transcript before telemetry."""
    return seen.copied, _CHANNELS.index(seen.channel), -seen.trust, seen.occurred_at, msgspec.json.encode(seen)


def combine(views: Sequence[Observation]) -> Observation:
    """Takes the views in order of preference."""
    first = views[0]
    of_all = dict(zip(Observation.__struct_fields__, zip(*map(astuple, views), strict=True), strict=True))
    biller = min(views, key=_doubt_about_provider)
    charged = min(views, key=lambda seen: (seen.client_usd is None, not seen.client_usd_is_exact, -seen.tokens))
    originals = [seen for seen in views if seen.copied == first.copied]
    texts: dict[str, Any] = {name: max(of_all[name], key=bool) for name in _TEXTS}  # The first that is given.
    if first.channel is Channel.TRANSCRIPT:  # A side question's file replays a reply that was the main agent's.
        texts["subagent"] = first.subagent
    models = [model for model in (biller.model, *of_all["model"]) if model and model != providers.UNKNOWN]
    return Observation(
        keys=_union(of_all["keys"]),
        joins=_union(of_all["joins"]),
        channel=first.channel,
        agent=min(views, key=attrgetter("no_plan_sign_in")).agent,
        occurred_at=first.occurred_at,
        provider=biller.provider,
        model=models[0] if models else first.model,
        evidence=Billing.agreed([seen.evidence for seen in originals]),
        file_evidence=Billing.agreed([seen.file_evidence for seen in originals]),
        web_searches=max(of_all["web_searches"]),
        duration_ms=max([ms for ms in of_all["duration_ms"] if ms is not None], default=None),
        client_usd=charged.client_usd,
        client_usd_is_exact=charged.client_usd_is_exact,
        no_plan_sign_in=all(of_all["no_plan_sign_in"]),
        copied=first.copied,
        requests=max(of_all["requests"]),
        summed=any(of_all["summed"]),
        revision=max(of_all["revision"]),
        media=any(of_all["media"]),
        former_keys=_union(of_all["former_keys"]),
        **texts,
        **_counts(views),
    )


def _doubt_about_provider(seen: Observation) -> tuple[bool, ...]:
    """Only a gateway knows the provider and model behind an alias."""
    is_unknown = seen.provider in ("", providers.UNKNOWN)
    return is_unknown, seen.instrument != GATEWAY, seen.provider in providers.ASSUMED


def _counts(views: Sequence[Observation]) -> dict[str, Any]:
    if len(counts := set(map(_counts_of, views))) == 1 and not any(seen.cut for seen in views):  # Copies, mostly.
        return dict(zip(_COUNTS, counts.pop(), strict=True))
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


def _union(names: Iterable[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(sorted(set().union(*names)))
