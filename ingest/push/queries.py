"""The budget check, estimates and outcomes."""

from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

import msgspec

from ingest.push import agents, blocking
from ingest.push import settings as saved
from ingest.push.full_sync import sync_all
from ingest.push.problems import Problem, Unreachable, warn
from ingest.push.replies import Budget, BudgetCheck, Estimate
from ingest.push.server import Server
from ingest.push.tables import print_json, print_table
from ingest.push.wording import NOTHING, counted, plain, tokens, usd

CACHES = {"none": "No cache", "5m": "5-minute cache", "1h": "1-hour cache"}
RECEIPT_WAIT_SECONDS = 30


def show_check(project: str, session: str, agent: str, *, fail_closed: bool, as_json: bool) -> bool:
    """Whether work may go on. A wrong token or address is an error, as it would switch the check off for good."""
    settings, here = saved.load(), str(Path.cwd())
    given = {"project": project, "session": session, "agent": agent}
    query = blocking.check_query(settings, here) | {name: value for name, value in given.items() if value}
    try:
        with Server(saved.current_login(settings), timeout_seconds=10) as server:
            reply = server.get("budgets/check", dict, query)
    except Unreachable as problem:
        warn(f"The budget was not checked. {problem}")
        if as_json:
            print_json({"allowed": not fail_closed, "reason": str(problem)})
        return not fail_closed
    check = msgspec.convert(reply, BudgetCheck)
    if as_json:
        print_json(reply)
        return check.allowed
    if check.budgets:
        print_table(["Budget", "Used", "Limit", "Status", "Unpriced"], [_budget_row(b) for b in check.budgets])
    print(plain(f"Allowed. {check.notice or ''}".strip() if check.allowed else f"Blocked. {blocking.reason_of(check)}"))
    return check.allowed


def _budget_row(budget: Budget) -> list[str]:
    def amount(number: Decimal | None) -> str:
        if number is None:
            return NOTHING
        return usd(number) if budget.meter == "usd" else f"{tokens(int(number))} tokens"

    used = amount(budget.used)
    if budget.meter == "usd" and budget.estimated:
        used += f" (~{usd(budget.estimated)} estimated)"
    left_out = f"{tokens(budget.uncovered_tokens)} tokens" if budget.uncovered_tokens else NOTHING
    return [budget.name, used, amount(budget.limit), budget.state, left_out]


def show_estimates(
    models: list[str], caches: list[str], query: Mapping[str, str | int | None], *, as_json: bool
) -> None:
    with Server(saved.current_login(saved.load())) as server:
        replies = {
            (model, cache): server.get("estimate", dict, {**query, "model": model, "cache": cache})
            for model in models
            for cache in caches
        }
    if as_json:
        print_json([{"model": model, "cache": cache} | reply for (model, cache), reply in replies.items()])
        return
    estimates = {key: msgspec.convert(reply, Estimate) for key, reply in replies.items()}
    shape = estimates[models[0], caches[0]]
    print(
        f"{query['attempts']} × {counted(shape.turns, 'turn')}, with a starting prompt of {shape.prefix:,} tokens, "
        f"{shape.growth:,} tokens added per turn and {shape.output:,} of output per turn."
    )
    if shape.based_on_sessions:
        print(f"The values that you did not give come from {counted(shape.based_on_sessions, 'agent session')}.")
    rows = [[model, *(_price(estimates[model, cache]) for cache in caches)] for model in models]
    print_table(["Model", *(CACHES[cache] for cache in caches)], rows)
    for line in dict.fromkeys(f"{model}: {e.reason}" for (model, _), e in estimates.items() if e.usd is None):
        print(plain(line))


def _price(estimate: Estimate) -> str:
    return NOTHING if estimate.usd is None else f"~{usd(estimate.usd)}"


def record_outcome(task: str, *, solved: bool, sessions: list[str]) -> None:
    settings = saved.load()
    login = saved.current_login(settings)
    if not sessions:
        if not (latest := agents.latest_session_in(Path.cwd(), settings)):
            raise Problem("Found no recent agent session in this folder. Name one with --session.")
        sessions = [latest]
    with Server(login) as server:
        for upload_id in sync_all(settings, login, server).upload_ids:  # The server must know the sessions.
            server.receipt(upload_id, RECEIPT_WAIT_SECONDS)
        server.post("outcomes", dict, {"task": task, "solved": solved, "sessions": sessions})
    print(plain(f"Recorded {task} as {'solved' if solved else 'not solved'}, with {', '.join(sessions)}."))
