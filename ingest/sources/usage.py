"""Usage records that a program reports itself, as JSON."""

import codecs
import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Raw, Struct

from ingest.records import TOKEN_CLASSES, Billing, Channel, Counted, Normalised, Observation
from ingest.sources import keys
from ingest.sources.base import Source
from ingest.sources.parts import Part, Refused
from ingest.sources.remotes import host_and_path
from ingest.sources.values import EARLIEST, LATEST_AHEAD, MAX_TOKENS, Searches, Total
from ingest.tags import InvalidTags, check_tags

NAME, VERSION = "usage", 1
MAX_USD = 1_000_000
RECORDS_PER_PART = 2000

Name = Annotated[str, Meta(min_length=1, max_length=256, pattern=r"\A[^\x00-\x1f]*\Z")]
OptionalName = Annotated[str, Meta(max_length=256, pattern=r"\A[^\x00-\x1f]*\Z")] | None


# Unknown fields are refused: a misspelt class or tier would otherwise be priced as if it were absent.
class Tokens(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    input: Total = 0
    cache_read: Total = 0
    cache_write: Total = 0
    cache_write_long: Total = 0
    output: Total = 0


class Record(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    id: Name
    at: Annotated[datetime, Meta(tz=True)]
    provider: Name
    model: Name
    counted_by: Literal["provider", "client"]
    tokens: Tokens
    web_searches: Searches | None = None
    tier: OptionalName = None
    speed: OptionalName = None
    geo: OptionalName = None
    billing: Literal["metered", "subscription"] | None = None
    project: OptionalName = None
    branch: OptionalName = None
    session: OptionalName = None
    agent: OptionalName = None
    duration_ms: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    cost_usd: Decimal | None = None
    cost_kind: Literal["exact", "estimate"] | None = None
    revision: Annotated[int, Meta(ge=0, le=2**53)] | None = None
    requests: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    tags: dict[str, str] | None = None
    user: OptionalName = None


class Body(Struct):
    records: list[Record]


_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+")
_decode_body = msgspec.json.Decoder(Body, strict=False).decode  # Not strict, so that 1200.0 is a count.
_decode_records = msgspec.json.Decoder(list[Record]).decode


def reduce_records(body: bytes, now: datetime, *, may_name_people: bool = False) -> list[Part]:
    """All of the records or none: a refusal names the first bad record and field."""
    try:
        records = _decode_body(body.removeprefix(codecs.BOM_UTF8)).records
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        problem = re.sub(r"matching regex .*", "without control characters", problem)
        raise Refused(f"{place.rstrip('`') or 'The body'}: {problem[:200]}.") from None
    except (ValueError, RecursionError) as error:
        raise Refused(f"The body is not valid JSON: {error}.") from None
    latest = now + LATEST_AHEAD
    by_person: dict[str, list[Record]] = {}
    for index, record in enumerate(records):
        if fault := _fault(record, latest) or _user_fault(record.user, may_name_people):
            raise Refused(f"records[{index}].{fault}.")
        if record.project and ":" in record.project and "/" in record.project:  # A remote, which may hold a password.
            record.project = host_and_path(record.project) or record.project.rpartition("@")[2]
        by_person.setdefault((record.user or "").strip().lower(), []).append(record)
        record.user = None  # The upload's owner says whose it is, so the address is not stored.
    return [
        Part(NAME, VERSION, Raw(msgspec.json.encode(own[at : at + RECORDS_PER_PART])), email=email)
        for email, own in by_person.items()
        for at in range(0, len(own), RECORDS_PER_PART)
    ]


def normalise(part: Part) -> Normalised:
    return Normalised([_observation(record) for record in _decode_records(part.rows)])


def _fault(record: Record, latest: datetime) -> str:
    if not EARLIEST <= record.at <= latest:
        return f"at: Expected a time from {EARLIEST.year} to one day ahead"
    try:
        if record.tags:
            record.tags = dict(check_tags(record.tags))
    except InvalidTags as error:
        return f"tags: {str(error).removesuffix('.')}"
    if not record.requests or record.requests == 1:
        for name in TOKEN_CLASSES:
            if getattr(record.tokens, name) > MAX_TOKENS:
                return f"tokens.{name}: Expected `int` <= {MAX_TOKENS}, unless `requests` says that this is a sum"
    if record.cost_usd is None:
        return "cost_usd: Expected an amount, as cost_kind is given" if record.cost_kind == "exact" else ""
    if not (record.cost_usd.is_finite() and 0 <= record.cost_usd <= MAX_USD):
        return f"cost_usd: Expected an amount from 0 to {MAX_USD}"
    return "" if record.cost_kind else "cost_kind: Expected exact or estimate, as cost_usd is given"


def _user_fault(user: str | None, may_name_people: bool) -> str:
    if user and not may_name_people:
        return "user: Only a collector token may name a person. Leave it out, or ask an admin for a collector token"
    return "user: Expected an email address" if user and not _ADDRESS.fullmatch(user.strip()) else ""


def _observation(record: Record) -> Observation:
    tokens = record.tokens
    return Observation(
        (keys.personal(NAME, record.id),),
        Channel.API,
        record.agent or "api",
        record.at.astimezone(UTC),
        record.provider,
        record.model,
        tokens.input,
        tokens.cache_read,
        tokens.cache_write,
        tokens.cache_write_long,
        tokens.output,
        Counted.PROVIDER if record.counted_by == "provider" else Counted.CLIENT,
        record.session or "",
        declared=Billing(record.billing) if record.billing else Billing.UNKNOWN,
        branch=record.branch or "",
        tier=record.tier or "",
        speed=record.speed or "",
        geo=record.geo or "",
        web_searches=record.web_searches or 0,
        duration_ms=record.duration_ms,
        client_usd=None if record.cost_usd is None else round(record.cost_usd, 20),
        client_usd_is_exact=record.cost_kind == "exact",
        project=(record.project or "").strip(),
        tags=tuple(sorted(record.tags.items())) if record.tags else (),
        requests=record.requests or 1,
        revision=record.revision or 0,
    )


SOURCE = Source(name=NAME, title="Usage records", version=VERSION, row=Record, normalise=normalise)
