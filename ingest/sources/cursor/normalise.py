"""Cursor's events as requests. An event's kind decides what is owed, whatever its cost says."""

import re
from decimal import Decimal
from functools import lru_cache

import msgspec
from msgspec.structs import replace

from ingest.records import Billing, Channel, Counted, Normalised, Observation
from ingest.sources import keys, providers
from ingest.sources.cursor.reduce import NAME, Event
from ingest.sources.parts import Part

CHARGED = ("on-demand", "usage-based")
_NOT_CHARGED = re.compile(r"free(?:-credit)?|.*(?:no-charge|not-charged)")
# Cursor appends the reasoning effort to a model's name. It changes the number of tokens, and not their price.
_OPTIONS = re.compile(r"(?:-(?:thinking|none|minimal|low|medium|high|xhigh|extra-high|fast|(?<!codex-)max))+\Z")
_CLAUDE = re.compile(r"claude-(?:([\d.-]+)-([a-z]+)|([a-z]+)-([\d.-]+))")

_decode_rows = msgspec.json.Decoder(list[Event]).decode


def normalise(part: Part) -> Normalised:
    return Normalised([_request(event) for event in _decode_rows(part.rows)])


def _request(event: Event) -> Observation:
    model, speed = model_and_speed(event.model)
    request = Observation(
        keys=(keys.personal(NAME, event.identity, event.copy),),
        channel=Channel.API,
        instrument=NAME,
        agent=NAME,
        occurred_at=event.at,
        provider=NAME,
        model=model,
        input=event.input or 0,
        cache_read=event.cache_read or 0,
        cache_write=event.cache_write or 0,
        output=event.output or 0,
        speed=speed,
        summed=True,
        restates=True,
    )
    if event.input is None or event.output is None:
        request = replace(request, counted=Counted.INCOMPLETE if request.tokens else Counted.MISSING)
    if event.kind.startswith("included"):
        return replace(request, evidence=Billing.SUBSCRIPTION, client_usd=event.usd or None)
    if _NOT_CHARGED.fullmatch(event.kind):
        return replace(request, evidence=Billing.METERED, client_usd=Decimal(0), client_usd_is_exact=True)
    if event.kind in CHARGED and event.usd is not None:
        return replace(request, evidence=Billing.METERED, client_usd=event.usd, client_usd_is_exact=True)
    # The charge is unknown, as with a user's own API key. As a tier, the kind is unpriced and shown to admins.
    return replace(request, evidence=Billing.METERED, tier=event.kind or providers.UNKNOWN)


@lru_cache(maxsize=1024)
def model_and_speed(name: str) -> tuple[str, str]:
    """Cursor's claude-4.5-opus-high-thinking is Anthropic's claude-opus-4-5."""
    if not name.startswith(("claude", "gpt", "gemini", "o3", "o4")):
        return name or providers.UNKNOWN, ""
    model = _OPTIONS.sub("", name)
    speed = "fast" if "-fast" in name[len(model) :] else ""
    if claude := _CLAUDE.fullmatch(model):
        family, version = claude[2] or claude[3], (claude[1] or claude[4]).replace(".", "-")
        model = f"claude-{version}-{family}" if version.startswith("3") else f"claude-{family}-{version}"
    return model, speed
