"""The running totals in Copilot CLI's shutdown events. Early releases have no other input counts."""

from collections.abc import Iterable, Iterator
from operator import add

from msgspec.structs import replace

from ingest.records import Billing, Channel, Observation, SessionTotal
from ingest.sources import providers
from ingest.sources.copilot_cli.identity import AGENT
from ingest.sources.copilot_cli.reduce import Row, Totals
from ingest.sources.counts import split_prompt

ByModel = tuple[tuple[str, tuple[int, ...]], ...]

GITHUB = "github-copilot"


def drew_on_plan(row: Row) -> bool:
    """Whether a shutdown counts any premium requests."""
    return any(entry.requests and entry.requests.cost for entry in (row.model_metrics or {}).values())


def running_totals(rows: list[Row], session: str, compactions: list[Observation] | None) -> list[SessionTotal]:
    """Takes the compactions' calls for a release without usage records, whose totals leave those calls out."""
    totals = []
    for row in rows:
        if row.type == "session.shutdown" and row.timestamp and row.model_metrics:
            by_model = _sum((model, _counts(entry.usage)) for model, entry in row.model_metrics.items() if entry.usage)
            provider, evidence = (
                (GITHUB, Billing.SUBSCRIPTION) if drew_on_plan(row) else (providers.UNKNOWN, Billing.UNKNOWN)
            )
            total = SessionTotal(AGENT, session, "shutdown", Channel.TRANSCRIPT, row.timestamp, provider, by_model)
            totals.append(replace(total, evidence=evidence))
    return totals if compactions is None else list(_with_calls(_across_restarts(totals), compactions))


def _counts(usage: Totals) -> tuple[int, ...]:
    return (
        *split_prompt(usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens),
        0,
        usage.output_tokens,
        0,
    )


def _sum(entries: Iterable[tuple[str, tuple[int, ...]]]) -> ByModel:
    sums: dict[str, tuple[int, ...]] = {}
    for model, counts in entries:
        sums[model] = tuple(map(add, counts, sums[model])) if model in sums else counts
    return tuple(sorted(sums.items()))


def _across_restarts(totals: list[SessionTotal]) -> Iterator[SessionTotal]:
    """Some early releases count from zero after a resume. That shows only when the total falls."""
    finished: ByModel = ()
    so_far: ByModel = ()
    previous_tokens = 0
    for total in (total for total in totals if total.tokens):
        if total.tokens < previous_tokens:
            finished = so_far
        so_far, previous_tokens = _sum(finished + total.by_model), total.tokens
        yield replace(total, by_model=so_far)


def _with_calls(totals: Iterable[SessionTotal], calls: list[Observation]) -> Iterator[SessionTotal]:
    waiting = sorted(calls, key=lambda call: call.occurred_at, reverse=True)
    so_far: ByModel = ()
    for total in totals:
        while waiting and waiting[-1].occurred_at <= total.occurred_at:
            call = waiting.pop()
            so_far = _sum([*so_far, (call.model, (call.input, call.cache_read, call.cache_write, 0, call.output, 0))])
        yield replace(total, by_model=_sum(total.by_model + so_far))
