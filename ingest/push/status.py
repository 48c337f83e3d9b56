"""`status` and `doctor`: whether this machine is signed in, up to date and set up to stay so."""

from collections import Counter
from datetime import UTC, datetime

from ingest.push import agent_hooks, agents, blocking, exclusions, health, scheduler, version
from ingest.push import settings as saved
from ingest.push import state as local
from ingest.push.files import AgentFile
from ingest.push.pending import Pending
from ingest.push.problems import Problem, Rejected
from ingest.push.replies import BudgetCheck, DeviceInfo
from ingest.push.server import Server
from ingest.push.settings import Login
from ingest.push.state import State
from ingest.push.sync_command import describe
from ingest.push.tables import print_table
from ingest.push.wording import counted, plain

BILLING_LABELS = {"metered": "Pay per use", "subscription": "Subscription"}


def show_status() -> None:
    """What is known locally is shown even where the server cannot be asked, which then is the error."""
    settings = saved.load()
    login, info, problem = Login(""), None, None
    try:
        login = saved.current_login(settings)
        _fact("Server", login.url)
        with Server(login, attempts=1, timeout_seconds=5) as server:
            info = server.get("device", DeviceInfo)
            _fact("Signed in as", info.email)
            if info.confirm_url:
                _fact("Not confirmed", f"This machine can only send usage. Confirm it at {info.confirm_url}")
            if upload_id := State(login.destination).last_sync().upload_id:
                _fact("Last upload", _receipt(server, upload_id))
    except Problem as error:
        problem = error
    last, files, pending = State(login.destination).last_sync(), agents.all_files(), _pending(settings, login)
    report = health.report(settings, files, pending)
    _fact("Last sync", f"{datetime.fromtimestamp(last.at, UTC).astimezone():%Y-%m-%d %H:%M}" if last.at else "never")
    if last.failure:
        _fact("Then failed", last.failure)
    _fact("Machine", f"{report.name}, {report.system}, spendweb-push {version.describe()}")
    _show_setup(report)
    for rule in settings.exclude:
        _fact("Excluded", rule)
    if settings.exclude:
        _fact("", exclusions.effect(settings))
    for text in report.problems + (health.advice(settings, login, info) if login.url else []):
        _fact("Problem", text)
    _show_agents(files, pending, info.billing if info else "")
    if problem:
        raise problem


def run_doctor() -> bool:
    """Tries each thing that syncing and blocking need, and sends no usage. Returns whether all is well."""
    settings, files = saved.load(), agents.all_files()
    login, info, problems = Login(""), None, []
    try:
        login = saved.current_login(settings)
        with Server(login, attempts=1, timeout_seconds=blocking.CHECK_SECONDS) as server:
            info = server.get("device", DeviceInfo)
            _result(True, f"{login.url} accepts the access token of {info.email}.")
            check = server.get("budgets/check", BudgetCheck)
            _result(True, f"The budget check answers. {'' if check.allowed else blocking.reason_of(check)}".strip())
    except Problem as problem:
        problems.append(str(problem))
    pending = _pending(settings, login)
    for file in pending.changed(files):
        for _ in pending.items(file):
            pass
    report = health.report(settings, files, pending)
    _result(True, f"Found {counted(len(files), 'file')}{' of ' * bool(files)}{_titles(report.agents)}.")
    if report.scheduler:
        _result(True, f"{report.scheduler} syncs every {scheduler.EVERY_MINUTES} minutes.")
    if report.hooks:
        _result(True, f"Hooks sync after each turn of {_titles(report.hooks)}.")
    if report.blocking:
        _result(True, f"Blocking is active in {_titles(report.blocking)}.")
    problems += report.problems + (health.advice(settings, login, info) if login.url else [])
    if failure := State(login.destination).last_sync().failure:
        problems.append(f"The last sync failed. {failure} Run `spendweb-push sync` to try again.")
    for text in problems:
        _result(False, text)
    print(f"Found {counted(len(problems), 'problem')}." if problems else "Everything works.")
    return not problems


def _pending(settings: saved.Settings, login: Login) -> Pending:
    state = State(login.destination)
    return Pending(settings, state.files(), state.server_sources(), local.saved_tags())


def _show_setup(report: health.Report) -> None:
    if not report.is_job:
        _fact(
            "Scheduler", f"{report.scheduler}, every {scheduler.EVERY_MINUTES} minutes" if report.scheduler else "off"
        )
        _fact("Hooks", _titles(report.hooks) or "off")
        _fact("Blocking", _titles(report.blocking) or "off")
        _fact("Status line", "on" if agent_hooks.installed_options().statusline else "off")


def _show_agents(files: list[AgentFile], pending: Pending, token_billing: str) -> None:
    changed = Counter(file.agent.name for file in pending.changed(files))
    rows = []
    for name, count in sorted(Counter(file.agent.name for file in files).items()):
        paid = BILLING_LABELS.get(pending.settings.billing.get(name, token_billing), "Not stated")
        rows.append([agents.title(name), f"{count:,}", f"{changed[name]:,}", paid])
    if rows:
        print()
        print_table(["Agent", "Files", "To sync", "Paid for by"], rows)
    else:
        _fact("Agents", "none found")


def _receipt(server: Server, upload_id: str) -> str:
    try:
        return describe([server.receipt(upload_id)])
    except Rejected:
        return "The server no longer has its receipt."


def _titles(names: list[str]) -> str:
    return ", ".join(map(agents.title, names))


def _fact(name: str, value: str) -> None:
    print(f"{name:<15}{plain(value)}")


def _result(is_fine: bool, text: str) -> None:
    print(f"{'ok' if is_fine else 'PROBLEM':<9}{plain(text)}")
