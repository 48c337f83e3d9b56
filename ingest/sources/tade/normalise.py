"""A task's journal as additions to the running total of its agent's session.

The agent's own files may show the same work. The ledger counts only the part of the total that they do not explain.
"""

from datetime import datetime

import msgspec

from ingest.records import Billing, Channel, Counted, Mark, MarkKind, Normalised, SessionTotal
from ingest.sources import providers
from ingest.sources.counts import how_counted
from ingest.sources.parts import Part
from ingest.sources.pi.normalise import billing_of
from ingest.sources.sessions import NO_TIME, count_skip, session_facts
from ingest.sources.tade.reduce import AGENT, Row, Usage

UNKNOWN_COUNT = "a usage event without an input or output count"
_READ_AGENTS = ("claude-code", "codex", "pi")  # Tade's names for them are the same as ours.
_rows = msgspec.json.Decoder(list[Row]).decode


def normalise(part: Part) -> Normalised:
    found, rows = Normalised(), _rows(part.rows)
    task = next((row for row in rows if row.type == "task"), Row())
    agent = task.harness if task.harness in _READ_AGENTS else AGENT
    if not part.session:
        return found
    turn_started_at = None
    for row in rows:
        if row.ts is None:
            if row.usage:
                count_skip(found.skipped, NO_TIME)
        elif row.type == "turn_started":
            turn_started_at = row.ts
        elif row.type == "turn_done" and turn_started_at:  # Old journals do not say when a turn started.
            found.marks.append(Mark(agent, part.session, MarkKind.TURN, turn_started_at, max(row.ts, turn_started_at)))
            turn_started_at = None
        elif row.usage:
            total = _increment(agent, part.session, row.seq, row.ts, row.usage)
            if how_counted(row.usage.input, row.usage.output, total.tokens) in (Counted.INCOMPLETE, Counted.MISSING):
                count_skip(found.skipped, UNKNOWN_COUNT)
            if total.tokens:  # Claude Code's dollars come in an event of their own, with no tokens.
                found.totals.append(total)
    if found.totals or found.marks:
        # A folder leads to the repository, which is the project of the agent's own files too.
        project = "" if part.folder else task.project
        found.sessions.append(session_facts(agent, part.session, part, [], *(row.ts for row in rows), project=project))
    return found


def _increment(agent: str, session: str, seq: int, at: datetime, usage: Usage) -> SessionTotal:
    uncached, output = usage.input or 0, usage.output or 0
    if usage.tokens == uncached + usage.cache_read + output:  # Codex's cache writes are also in its input.
        uncached = max(uncached - usage.cache_write, 0)
    route, model = _route_and_model(usage)
    return SessionTotal(
        agent, session, f"tade:{seq}:{at.timestamp()}", Channel.TRANSCRIPT, at,
        provider=providers.provider(route) if route and agent == "pi" else providers.provider_of_endpoint(route, model),
        by_model=((model or providers.UNKNOWN, (uncached, usage.cache_read, usage.cache_write, 0, output, 0)),),
        evidence=billing_of(route) if agent == "pi" else Billing.UNKNOWN,
        is_increment=True,
        main_agent_only=True,
    )  # fmt: skip


def _route_and_model(usage: Usage) -> tuple[str, str]:
    """`modelId` is the provider, a slash and the model. Old events have that in `model`."""
    named = usage.model_id or usage.model
    if usage.provider:
        return usage.provider, named.removeprefix(f"{usage.provider}/")
    route, slash, model = named.partition("/")
    return (route, model) if slash and not route.startswith("arn:") else ("", named)
