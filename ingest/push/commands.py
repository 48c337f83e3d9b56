"""The commands and their options. The work is done elsewhere."""

import sys
from datetime import UTC, datetime
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from ingest.push import blocking, branch_report, decisions, exclusions, queries, sync_command, version
from ingest.push import hook as hooks
from ingest.push import install as installing
from ingest.push import login as signing_in
from ingest.push import report as reporting
from ingest.push import settings as saved
from ingest.push import update as updating
from ingest.push.run import run_command
from ingest.push.status import run_doctor, show_status
from ingest.push.statusline import run_statusline
from ingest.push.sync import has_synced

app = typer.Typer(
    help="Sends your AI agents' usage to Spendweb: ids, times, models and counts, never prompts or code.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They can show local variables, such as the token.
)

Json = Annotated[bool, Option("--json", help="Print the server's reply as JSON.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
DryRun = Annotated[bool, Option("--dry-run", help="Only show what would change.")]
FailClosed = Annotated[bool, Option("--fail-closed", help="Stop when the budget cannot be checked.")]
FromHistory = Annotated[int | None, Option(min=0, help="Tokens.", show_default="from your history")]
Address = Annotated[str, Argument(metavar="URL", help="The server.", show_default=False)]
BillingOptions = Annotated[
    list[str] | None,
    Option(help="metered (pay per use), subscription or unknown. codex=metered is for one agent. May be repeated."),
]
Tags = Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Tag the usage. Adds to SPENDWEB_TAGS.")]
BLOCKING_HELP = "Block Claude Code and Codex when an enforced budget is used up."
Gate = Annotated[bool | None, Option(help=BLOCKING_HELP, show_default="on")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"spendweb-push {version.describe()}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def setup(address: Address = "", gate: Gate = None) -> None:
    """Sign in through the browser, sync and install, all in one go."""
    signing_in.sign_in(address, "", [], use_browser=True)
    sync_command.run_sync(quiet=False)
    _install_and_report(gate, yes=not sys.stdin.isatty())


@app.command()
def enrol(
    address: Address = "",
    email: Annotated[str, Option(help="The user’s.", show_default="SPENDWEB_EMAIL, Windows’s or git’s")] = "",
    billing: BillingOptions = None,
    gate: Gate = None,
) -> None:
    """Like setup, for device management: it uses SPENDWEB_ENROLMENT_KEY and asks nothing."""
    signing_in.enrol(address, email, billing or [])
    _install_and_report(gate, yes=True)


def _install_and_report(gate: bool | None, *, yes: bool) -> None:
    try:
        installing.install(blocking=gate, yes=yes, block_by_default=True)
    finally:
        sync_command.run_sync(quiet=True)  # It also tells the Devices page how the install went.


@app.command()
def login(
    address: Address = "",
    url: Annotated[str, Option(hidden=True)] = "",
    token: Annotated[str, Option(help="An access token, in place of the browser.", show_default="SPENDWEB_TOKEN")] = "",
    billing: BillingOptions = None,
    browser: Annotated[bool, Option("--browser", help="Use the browser even though there is no terminal.")] = False,
) -> None:
    """Sign in, and say how each agent is paid for."""
    declared_before = saved.load().billing.keys()
    signing_in.sign_in(address or url, token, billing or [], use_browser=browser or sys.stdin.isatty())
    settings = saved.load()
    if not has_synced(saved.Login(settings.url, settings.token)):
        print("Next, run `spendweb-push sync` and `spendweb-push install`.")
    elif settings.billing.keys() - declared_before:
        sync_command.run_sync(quiet=False, wait=True)  # So that past usage is classified, and a block ends, at once.


@app.command()
def logout() -> None:
    """Forget the saved access token."""
    signing_in.sign_out()


@app.command()
def exclude(
    folders: Annotated[list[str] | None, Argument(help="Folders or quoted glob patterns. None lists them.")] = None,
    remove: Annotated[bool, Option("--remove", help="Send these folders again.")] = False,
) -> None:
    """Never send usage from these folders. On a managed machine, hide their names and send only the counts."""
    exclusions.change(folders or [], remove=remove)


@app.command()
def sync(
    dry_run: Annotated[bool, Option("--dry-run", help="Print the usage that would be sent, and send nothing.")] = False,
    everything: Annotated[bool, Option("--all", help="Send again what was sent before.")] = False,
    exclude: Annotated[list[str] | None, Option(help="Leave out one more folder this time. May be repeated.")] = None,
    tag: Tags = None,
    wait: Annotated[bool, Option("--wait", help="Wait until it is counted, and print the receipt.")] = False,
    quiet: Annotated[bool, Option("--quiet", help="Print only problems, and ask nothing.")] = False,
) -> None:
    """Send what is new."""
    if dry_run:
        sync_command.run_dry(everything=everything, exclude=exclude or [], tag=tag or [])
    else:
        sync_command.run_sync(everything=everything, exclude=exclude or [], tag=tag or [], wait=wait, quiet=quiet)


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    command: Annotated[list[str], Argument(metavar="-- COMMAND...", help="The agent, with its arguments.")],
    tag: Tags = None,
    fail_closed: FailClosed = False,
) -> None:
    """Run an agent, stop it when a budget is used up, and send its usage before exiting."""
    raise typer.Exit(run_command(command, tag or [], fail_closed=fail_closed))


@app.command()
def status() -> None:
    """Show the sign-in, the agents found, what waits to be sent and what is installed."""
    show_status()


@app.command()
def doctor() -> None:
    """Check that syncing and blocking work. Exit with 1 if not."""
    if not run_doctor():
        raise typer.Exit(1)


@app.command()
def update() -> None:
    """Install the version of this client that the server offers."""
    updating.update()


@app.command()
def report(
    name: Annotated[str, Argument(metavar="[BRANCH]", help="With --branch.", show_default="the current one")] = "",
    branch: Annotated[bool, Option("--branch", help="Show what a branch has cost, by model.")] = False,
    project: Annotated[str, Option(help="With --branch: a name or git remote.", show_default="this folder’s")] = "",
    days: Annotated[int, Option(min=1, max=3660, help="Ending today.")] = 7,
    by: Annotated[Literal["day", "project", "model", "agent"], Option(help="One row for each.")] = "day",
    as_json: Json = False,
    markdown: Annotated[bool, Option("--markdown", help="With --branch: print a pull request comment.")] = False,
) -> None:
    """Show your own usage, or a branch’s. The four cost types are never added up."""
    if branch:
        branch_report.show_branch(name, project, "json" if as_json else "markdown" if markdown else "text")
    elif name or project or markdown:
        raise typer.BadParameter("A branch’s name, --project and --markdown need --branch.")
    else:
        reporting.show_report(days, by, as_json=as_json, now=datetime.now(UTC))


@app.command()
def install(
    hooks: Annotated[bool, Option(help="Sync after each turn of Claude Code and Codex.")] = True,
    scheduler: Annotated[bool | None, Option(help="Sync every five minutes.", show_default="if there is one")] = None,
    gate: Annotated[bool | None, Option(help=BLOCKING_HELP, show_default="as before")] = None,
    fail_closed: Annotated[
        bool | None,
        Option("--fail-closed/--fail-open", help="Block when the budget cannot be checked.", show_default="as before"),
    ] = None,
    statusline: Annotated[
        bool | None, Option(help="Show and report Claude Code’s plan limits.", show_default="as before")
    ] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Make this machine sync by itself, and check that it will."""
    installing.install(
        hooks=hooks,
        use_scheduler=scheduler,
        blocking=gate,
        fail_closed=fail_closed,
        statusline=statusline,
        dry_run=dry_run,
        yes=yes,
    )


@app.command()
def uninstall(dry_run: DryRun = False, yes: Yes = False) -> None:
    """Undo `install`."""
    installing.uninstall(dry_run=dry_run, yes=yes)


@app.command()
def check(
    project: Annotated[str, Option(help="A name or git remote.", show_default="this folder's")] = "",
    session: Annotated[str, Option(help="The agent's own session id.")] = "",
    agent: Annotated[str, Option(help="Such as claude-code. A dollar budget does not block a plan.")] = "",
    fail_closed: FailClosed = False,
    as_json: Json = False,
) -> None:
    """Exit with 1 when an enforced budget is used up, for CI."""
    if not queries.show_check(project, session, agent, fail_closed=fail_closed, as_json=as_json):
        raise typer.Exit(1)


@app.command()
def estimate(
    model: Annotated[list[str], Option(help="May be repeated, to compare.")],
    turns: Annotated[int | None, Option(min=1, show_default="from your history")] = None,
    prefix: FromHistory = None,
    growth: FromHistory = None,
    output: FromHistory = None,
    cache: Annotated[Literal["none", "5m", "1h"] | None, Option(show_default="all three")] = None,
    attempts: Annotated[int, Option(min=1, help="Or tasks.")] = 1,
    provider: str = "",
    project: Annotated[str, Option(help="Take the history of this project.")] = "",
    on: Annotated[str, Option(metavar="YYYY-MM-DD", help="Use the prices of this day.")] = "",
    as_json: Json = False,
) -> None:
    """Price a task before running it. Growth and output are per turn."""
    shape = {"turns": turns, "prefix": prefix, "growth": growth, "output": output, "attempts": attempts}
    query = {**shape, "provider": provider, "project": project, "on": on}
    queries.show_estimates(model, [cache] if cache else list(queries.CACHES), query, as_json=as_json)


@app.command()
def outcome(
    task: Annotated[str, Argument(help="An issue, a pull request or an eval case.")],
    solved: Annotated[bool | None, Option("--solved/--failed", help="How it ended.")] = None,
    session: Annotated[
        list[str] | None, Option(help="An attempt's session id. May be repeated.", show_default="this folder's latest")
    ] = None,
) -> None:
    """Record whether a task was solved, for the cost per solved task."""
    if solved is None:
        raise typer.BadParameter("Say how it ended: --solved or --failed.")
    queries.record_outcome(task, solved=solved, sessions=session or [])


@app.command()
def hook(fail_closed: FailClosed = False) -> None:
    """Answer a Claude Code or Codex hook on standard input."""
    hooks.run_hook(fail_closed=fail_closed)


@app.command()
def statusline(wrap: Annotated[str, Option(help="Your own status line command, shown first.")] = "") -> None:
    """Print Claude Code's status line, and report its plan limits."""
    run_statusline(wrap)


@app.command(hidden=True)
def renew(agent: str, session: str, transcript: str, folder: str) -> None:
    """Renew a session's budget decision. A hook starts this in the background."""
    blocking.decide(decisions.Session(agent, session, transcript, folder), None, send_first=True)
