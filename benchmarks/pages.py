"""How long pages and the budget check take, over HTTP, one request at a time."""

from datetime import UTC, datetime, timedelta
from itertools import cycle, islice

import httpx

from benchmarks.measure import cpu_seconds, expect, p95_ms, say, seconds_of, settle
from benchmarks.organisation import PEOPLE, TEAMS, Organisation, email, session_key, transcript
from tests.support.live import ADMIN, Live

LOADS, FEW_LOADS, CHECKS, WARMING, BUDGETS = 40, 10, 300, 5, 50
CROWD, LONG_SESSION = 500, 100_000
DAYS = {"week": 7, "month": 31, "quarter": 91, "year": 365}
SIGN_IN = f"""
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
client = Client(SERVER_NAME="127.0.0.1")
client.force_login(User.objects.get(email={ADMIN!r}))
"""
COOKIE = SIGN_IN + 'print(*(f"{name}={cookie.value}" for name, cookie in client.cookies.items()))'
BUDGET_QUERIES = f"""{SIGN_IN}
with CaptureQueriesContext(connection) as queries:
    assert client.get("/budgets").status_code == 200
print(len(queries))
"""


def run_pages(organisation: Organisation) -> None:
    live = organisation.live
    settle(live, findings=True)
    with live.connect() as connection:
        place = "SELECT user_id, project_id FROM ledger_place JOIN accounts_user u ON u.id = user_id WHERE email = %s"
        user_id, project_id = connection.execute(place, [email(1)]).fetchone()
    with _browser(live) as browser:
        for name, path in {"Review": "/", "Project": f"/projects/{project_id}", "Person": f"/people/{user_id}"}.items():
            say(f"{name} page, p95", _by_range(browser, path, LOADS))
        for name, path in {"Findings card": "/findings/top", "Session time card": "/session-time"}.items():
            say(f"{name}, p95", _by_range(browser, path, FEW_LOADS))
        say("Review grouped by a tag, p95", _by_range(browser, "/", FEW_LOADS, stack="tag:customer"))
        live.call("PATCH", "/api/v1/organisation", json={"people_visible": False})
        first = seconds_of(lambda: browser.get("/", params=_last(DAYS["year"])).raise_for_status())
        say("Review with people hidden, p95", f"{_by_range(browser, '/', FEW_LOADS)}; the first load {first:.1f} s")
        live.call("PATCH", "/api/v1/organisation", json={"people_visible": True})


def run_budget_check(organisation: Organisation) -> None:
    live = organisation.live
    if not live.call("GET", "/api/v1/budgets/check")["budgets"]:
        # A fifth of the budgets cover the organisation, a fifth a team each, and the rest a person each.
        periods = cycle(("month", "week", "day", "last_24h", "last_hour"))
        for number, period in zip(range(BUDGETS), periods, strict=False):
            team, person = {"team": f"Team {number % TEAMS}"}, {"user": email(number)}
            _add_budget(live, number, period, {} if number < 10 else team if number < 20 else person)
    checks = [
        {
            "url": "/api/v1/budgets/check",
            "params": {"session": session_key(number)},
            "headers": {"Authorization": f"Bearer {token}"},
        }
        for number, token in enumerate(organisation.tokens[:PEOPLE])
    ]
    say(f"Budget check with {BUDGETS} budgets, p95", f"{_p95(live.http, checks, CHECKS):.1f} ms")


def run_crowd(live: Live) -> None:
    """It needs a server of its own."""
    Organisation(live, CROWD).grow_to(500_000)
    with _browser(live) as browser:
        say(f"Review with {CROWD} people, p95", _by_range(browser, "/", LOADS))
        for number in range(CROWD):
            _add_budget(live, number, "month", {"user": email(number)})
        queries = live.manage("shell", "--command", BUDGET_QUERIES).split()[-1]
        time = _p95(browser, [{"url": "/budgets"}], FEW_LOADS)
        say(f"Budgets page with {CROWD} personal budgets, p95", f"{time:.0f} ms, {queries} queries")


def run_long_session(live: Live) -> None:
    number, token = 10**6, live.push_token("long-session@example.com")
    start = datetime.now(UTC) - timedelta(seconds=32 * LONG_SESSION + 3600)
    live.call("POST", "/api/v1/uploads", token, content=transcript(number, start, LONG_SESSION))
    settle(live, findings=True)
    with live.connect() as connection, _browser(live) as browser:
        pk = connection.execute("SELECT id FROM ledger_agentsession WHERE key = %s", [session_key(number)]).fetchone()[
            0
        ]
        time = _p95(browser, [{"url": f"/sessions/{pk}"}], FEW_LOADS)
    say(f"The page of a session with {LONG_SESSION:,} requests, p95", f"{time:.0f} ms")

    before = cpu_seconds(live, "jobs-worker", "postgres")
    more = transcript(number, datetime.now(UTC) - timedelta(minutes=20), 10, LONG_SESSION)
    seconds = seconds_of(
        lambda: (live.call("POST", "/api/v1/uploads", token, content=more), settle(live, findings=True))
    )
    used = cpu_seconds(live, "jobs-worker", "postgres") - before
    say("Its findings after 10 more requests", f"{used:.2f} CPU-s of the jobs worker and Postgres, in {seconds:.0f} s")


def _add_budget(live: Live, number: int, period: str, scope: dict[str, str]) -> None:
    budget = {"name": f"Budget {number}", "meter": ("usd", "tokens")[number % 2], "period": period}
    live.call("POST", "/api/v1/budgets", json=budget | scope | {"limit": str(10**11), "enforce": True})


def _browser(live: Live) -> httpx.Client:
    headers = {"Cookie": live.manage("shell", "--command", COOKIE).split()[-1]}
    return httpx.Client(base_url=live.url, headers=headers, trust_env=False, timeout=120)


def _last(days: int) -> dict[str, str]:
    today = datetime.now(UTC).date()
    return {"from": str(today - timedelta(days=days - 1)), "to": str(today)}


def _by_range(browser: httpx.Client, path: str, loads: int, **query: str) -> str:
    times = {unit: _p95(browser, [{"url": path, "params": _last(days) | query}], loads) for unit, days in DAYS.items()}
    return ", ".join(f"{unit} {time:.0f} ms" for unit, time in times.items())


def _p95(client: httpx.Client, requests: list[dict], count: int) -> float:
    """After a few loads that are not counted, which warm each web process."""

    def load(request: dict) -> float:
        return seconds_of(lambda: expect(request["url"], client.get(**request).status_code, 200))

    return p95_ms([load(request) for request in islice(cycle(requests), count + WARMING)][WARMING:])
