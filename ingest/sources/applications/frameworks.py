"""Corrects the counts of frameworks that depart from the OpenTelemetry conventions, before the allow-list applies."""

from msgspec import Struct

from ingest.otlp.embedded import pick, present
from ingest.otlp.records import Record, whole_number
from ingest.sources.applications.spellings import (
    CACHE_READ,
    CACHE_WRITE,
    INPUT,
    MEDIA_COUNTS,
    MODEL,
    OPERATION,
    OUTPUT,
)
from ingest.sources.applications.vercel import METADATA

ADK, PYDANTIC_AI, STRANDS, VERCEL = "gcp.vertex.agent", "pydantic-ai", "strands.telemetry.tracer", "gen_ai"
ADK_REPLY = "gcp.vertex.agent.llm_response"
ADK_THOUGHTS = "gen_ai.usage.experimental.reasoning_tokens"  # Where ADK writes this, its output count leaves them out.
TOTAL = "gen_ai.usage.total_tokens"
VERCEL_UNCACHED = "ai.usage.inputTokenDetails.noCacheTokens"
CONSULTS = (TOTAL, VERCEL_UNCACHED, "gen_ai.agent.name", *MEDIA_COUNTS)


def adapt(record: Record) -> None:
    if not MEDIA_COUNTS.isdisjoint(record) and any(whole_number(record, name) for name in MEDIA_COUNTS):
        record["otel.media"] = "true"
    if record["otel.scope"] == PYDANTIC_AI:
        record.setdefault(CACHE_READ, "0")  # It leaves out a count of zero.
    elif record["otel.scope"] == ADK:
        _adk(record)
    elif f"{METADATA}.input_tokens" in record and VERCEL_UNCACHED not in record:
        _vercel_5(record)
    if TOTAL in record:
        _cache_outside_input(record)


def _cache_outside_input(record: Record) -> None:
    """Strands and others have passed on Anthropic's input count, which leaves out the cache. The total shows it."""
    given, output, read, writes = (whole_number(record, name) for name in (INPUT, OUTPUT, CACHE_READ, CACHE_WRITE))
    if read + writes and INPUT in record and whole_number(record, TOTAL) == given + read + writes + output:
        record[INPUT] = str(given + read + writes)


def _vercel_5(record: Record) -> None:
    """Before version 6, the SDK's input count for Anthropic leaves out the cache. Anthropic's own usage has it."""
    names = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    uncached, read, writes = (whole_number(record, f"{METADATA}.{name}") for name in names)
    record.update({INPUT: str(uncached + read + writes), CACHE_READ: str(read), CACHE_WRITE: str(writes)})


def _adk(record: Record) -> None:
    """Up to version 2.0, the cache count is only in the logged reply, and the output count leaves out thoughts."""
    if OPERATION not in record and (read := record.get(f"{ADK_REPLY}.cached")) is not None:
        record.setdefault(CACHE_READ, read)
        if record.get(OUTPUT) == record.get(f"{ADK_REPLY}.candidates"):
            record.setdefault(ADK_THOUGHTS, record[f"{ADK_REPLY}.thoughts"])
    if not record.get(MODEL, "").startswith("gemini"):
        record.pop(ADK_THOUGHTS, None)  # Other providers count thoughts as output.


class _Modality(Struct):
    modality: str | None = None


class _AdkUsage(Struct):
    cached_content_token_count: int | None = None
    candidates_token_count: int | None = None
    thoughts_token_count: int | None = None
    prompt_tokens_details: list[_Modality] | None = None
    candidates_tokens_details: list[_Modality] | None = None


class _AdkReply(Struct):
    usage_metadata: _AdkUsage | None = None


def from_adk_reply(reply: str) -> Record:
    if (usage := pick(reply, _AdkReply).usage_metadata) is None:
        return {}
    details = (*(usage.prompt_tokens_details or ()), *(usage.candidates_tokens_details or ()))
    return present(
        {
            f"{ADK_REPLY}.cached": usage.cached_content_token_count or 0,
            f"{ADK_REPLY}.candidates": usage.candidates_token_count,
            f"{ADK_REPLY}.thoughts": usage.thoughts_token_count or 0,
            "otel.media": any(detail.modality in ("AUDIO", "IMAGE", "VIDEO") for detail in details) or None,
        }
    )
