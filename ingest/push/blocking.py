"""The slow work of hooks: sending a running session's usage, and asking whether it may go on."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TypeVar

from ingest.push import background, decisions, disk, git, tagging
from ingest.push import settings as saved
from ingest.push.decisions import Decision, Session
from ingest.push.problems import Problem, Unreachable
from ingest.push.replies import BudgetCheck, Headroom
from ingest.push.server import Server
from ingest.push.settings import Login, Settings
from ingest.push.state import State

Result = TypeVar("Result")

# A send and two checks stay under the 10 s that `install` gives a hook, after which the agent carries on.
SEND_SECONDS = 4.0
RECEIPT_SECONDS = 2.5
CHECK_SECONDS = 2.5
TOO_SLOW = Unreachable("The server took too long to answer.")
# What is left at least while the server says that no budget is close to its limit.
AMPLE_USD, AMPLE_TOKENS = 10, 5_000_000
FAILURE_NOTE = "check-failure.json"


def decide(session: Session, earlier: Decision | None, *, send_first: bool = False) -> Decision:
    """Asks the server. The session's new usage is sent only when it could change the answer, as that takes longer."""
    try:
        settings = saved.load()
        login = saved.current_login(settings)
        counted_bytes = _counted_bytes(login, session, earlier)
        with Server(login, attempts=1, timeout_seconds=SEND_SECONDS) as server:

            def ask() -> Decision:
                query = check_query(settings, session.folder, agent=session.agent, session=session.id)
                check = _within(CHECK_SECONDS, lambda: server.get("budgets/check", BudgetCheck, query))
                return _decision(check, counted_bytes)

            decision = None if send_first else ask()
            if decision is None or (decision.answer == "allowed" and decision.share_used(session) >= 1):
                sizes = session.sizes()
                try:
                    if _within(SEND_SECONDS, lambda: _send(settings, login, server, session, RECEIPT_SECONDS)):
                        counted_bytes = sizes
                except (Problem, OSError):  # The usage that the server already has still decides.
                    background.start_sync()
                decision = ask()
    except (Problem, OSError) as problem:
        decision = Decision("unknown", time.time(), f"The budget could not be checked. {problem}")
        disk.write_note(FAILURE_NOTE, {"at": decision.at, "reason": str(problem)})
        if not earlier or earlier.answer != "unknown":
            background.start_sync()  # It reports the failure, if it gets through.
    decisions.save(session.id, decision)
    return decision


def deliver(session: Session) -> None:
    """Send the session's usage now. A failure is left to the next sync, which reports it."""
    with suppress(Problem, OSError):
        settings = saved.load()
        login = saved.current_login(settings)
        with Server(login, attempts=2, timeout_seconds=SEND_SECONDS) as server:
            _within(SEND_SECONDS, lambda: _send(settings, login, server, session, 0))


def check_query(settings: Settings, folder: str, **known: str) -> dict[str, str]:
    """In an excluded folder the person's other budgets still apply, and nothing about the folder is sent."""
    if settings.excludes(folder):
        hidden = ("branch",) if settings.managed else ("branch", "session")
        return {name: value for name, value in known.items() if name not in hidden}
    tags = {f"tag:{key}": value for key, value in tagging.usable_from_environment().items()}
    return {"project": git.project_of(folder), **tags, **known}


def reason_of(check: BudgetCheck) -> str:
    return check.reason or "A budget is used up."


def _counted_bytes(login: Login, session: Session, earlier: Decision | None) -> dict[str, int]:
    """How much of each of the session's files an earlier check or an ordinary sync has delivered."""
    counted = dict(earlier.counted_bytes) if earlier else {}
    with suppress(Problem, OSError):  # A damaged state file must not switch blocking off.
        for path, sent in State(login.destination).files(session.sizes()).items():
            counted[path] = max(counted.get(path, 0), sent.size_bytes)
    return counted


def _send(settings: Settings, login: Login, server: Server, session: Session, wait_seconds: float) -> bool:
    """Whether the server has counted all of it."""
    from ingest.push import sync  # A plain check is quicker without it.
    from ingest.push.files import stamped

    source = import_module(f"ingest.sources.{session.agent.replace('-', '_')}.source").SOURCE  # And without the others.
    files = stamped(source, session.files())
    tagging.tag_session(files)
    upload_ids = sync.send_running(settings, login, server, files)
    return not (wait_seconds and upload_ids) or server.receipt(upload_ids[-1], wait_seconds).state == "done"


def _decision(check: BudgetCheck, counted_bytes: dict[str, int]) -> Decision:
    if not check.allowed:
        return Decision("blocked", time.time(), reason_of(check), counted_bytes=counted_bytes)
    left, is_ample = check.headroom or Headroom(), check.valid_for_seconds > 0
    # Beside a known headroom, a missing one means that there is no budget of that kind.
    assume_ample = is_ample or left != Headroom()
    usd = float(left.usd) if left.usd is not None else AMPLE_USD * assume_ample
    tokens = left.tokens if left.tokens is not None else AMPLE_TOKENS * assume_ample
    return Decision("allowed", time.time(), check.notice or "", _closest_budget(check), usd, tokens, counted_bytes)


def _closest_budget(check: BudgetCheck) -> str:
    shares = [(budget.used / budget.limit, budget) for budget in check.budgets if budget.used and budget.limit]
    if not shares:
        return ""
    share, budget = max(shares, key=lambda pair: pair[0])
    return f"{budget.name} {'≥' * bool(budget.uncovered_tokens)}{int(share * 100)}%"


def _within(seconds: float, work: Callable[[], Result]) -> Result:
    """A socket's timeout bounds neither a name lookup nor a huge file, so the work runs in a thread we can abandon."""
    outcomes: list[Result | Exception] = [TOO_SLOW]

    def run() -> None:
        try:
            outcomes.append(work())
        except Exception as error:
            outcomes.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    thread.join(seconds)
    if isinstance(outcome := outcomes[-1], Exception):
        raise outcome
    return outcome
