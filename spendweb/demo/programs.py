"""What arrives without the laptop client: Claude Code's telemetry, and an application's usage records."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from random import Random

from msgspec import json

from ingest.otlp.records import Signal
from ingest.otlp.reduce import JSON, reduce_export
from ingest.sources.parts import Part, Skipped
from ingest.sources.usage import Record, Tokens, reduce_records
from spendweb.demo import company
from spendweb.demo.company import Calendar
from spendweb.demo.sessions import Call, Session
from spendweb.demo.transcripts import UNCACHED_TOKENS, client_usd

NEW_MODEL_DAY = company.LAST_MONDAY + 2
QUESTIONS_BY_HOUR = {2: 4, 6: 5, 10: 20, 14: 22, 18: 22, 22: 14}  # It drafts answers in batches, every day of the week.


def telemetry(sessions: list[Session], now: datetime) -> list[Part]:
    """The same calls as in the transcripts, which the ledger counts once."""
    events = [_event(session, call) for session in sessions for call in session.calls]
    export = {"resourceLogs": [{"scopeLogs": [{"logRecords": events}]}]}
    return reduce_export(Signal.LOGS, json.encode(export), JSON, Skipped(), now)


def _event(session: Session, call: Call) -> dict[str, object]:
    attributes = {
        "event.name": "api_request",
        "session.id": session.id,
        "request_id": f"req_{call.id}",
        "model": call.model,
        "input_tokens": UNCACHED_TOKENS,
        "cache_read_tokens": call.cached,
        "cache_creation_tokens": call.fresh,
        "output_tokens": call.output,
        "cost_usd": client_usd(call),
    }
    pairs = [{"key": key, "value": {"stringValue": str(value)}} for key, value in attributes.items()]
    return {"timeUnixNano": str(int(call.at.timestamp() * 1e9)), "attributes": pairs}


def assistant_usage(after: datetime, until: datetime, calendar: Calendar) -> list[Part]:
    days = range(calendar.day_of(after), calendar.day_of(until) + 1)
    records = [record for day in days for record in _answers_on(day, calendar) if after < record.at <= until]
    return reduce_records(json.encode({"records": records}), until)


def _answers_on(day: int, calendar: Calendar) -> Iterator[Record]:
    """The gateway has begun to send hard questions to a model that has no price yet."""
    dice = Random(f"{company.ASSISTANT.email} {day}")
    midnight = calendar.midnight(day).astimezone(UTC)
    for hour, questions in QUESTIONS_BY_HOUR.items():
        for number in range(questions):
            is_hard = day >= NEW_MODEL_DAY and dice.random() < 0.4
            yield Record(
                id=f"answer {day} {hour} {number}",
                at=midnight + timedelta(hours=hour, seconds=20 * number),
                provider=company.GATEWAY,
                model=company.NEW_GATEWAY_MODEL if is_hard else company.GATEWAY_MODEL,
                counted_by="client" if dice.random() < 0.3 else "provider",  # A streamed answer comes without counts.
                tokens=Tokens(input=dice.randint(2_000, 8_000), cache_read=42_000, output=dice.randint(200, 1_200)),
                billing="metered",
                project=f"{company.REMOTE}/help-centre",
                agent=company.ASSISTANT.agent,
            )
