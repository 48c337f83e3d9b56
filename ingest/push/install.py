"""Sets up, verifies and removes what keeps a machine syncing."""

import sys

import typer

from ingest.push import agent_hooks, agents, background, exclusions, health, hook_status, scheduler, shell
from ingest.push import settings as saved
from ingest.push.agent_hooks import HOOKED_AGENTS, HookOptions
from ingest.push.changes import Step
from ingest.push.problems import Problem, warn
from ingest.push.sync import has_synced

NO_SCHEDULER = (
    "This machine has no running scheduler (systemd or cron). In WSL, turn on systemd. "
    "Otherwise run `spendweb-push sync --quiet` regularly in another way."
)


def install(
    *,
    hooks: bool = True,
    use_scheduler: bool | None = None,
    blocking: bool | None = None,
    fail_closed: bool | None = None,
    statusline: bool | None = None,
    dry_run: bool = False,
    yes: bool = False,
    block_by_default: bool = False,
) -> None:
    """An option that is None stays as an earlier install left it."""
    settings = saved.load()
    if not settings.token:
        raise Problem("Run `spendweb-push login` first, because hooks and schedulers use the saved sign-in.")
    program, earlier = background.program(), agent_hooks.installed_options()
    found = agents.found()
    hooked = [agent for agent in HOOKED_AGENTS if agent in found or agent_hooks.settings_file(agent).parent.is_dir()]
    if blocking is None:
        blocking = bool(fail_closed or earlier.blocking or (block_by_default and hooked))
    wanted = HookOptions(
        program=shell.command_line(program),
        sync=hooks,
        blocking=blocking,
        fail_closed=earlier.fail_closed if fail_closed is None else fail_closed,
        statusline=earlier.statusline if statusline is None else statusline,
    )
    if wanted.blocking and not hooked:
        raise Problem("Blocking needs Claude Code or Codex. Start one of them once, or use `spendweb-push run`.")
    if wanted.statusline and "claude-code" not in hooked:
        raise Problem("The status line needs Claude Code. Start it once first.")
    # Hooks can be turned off later, and most agents have none, so a scheduler is used wherever there is one.
    kind = "" if use_scheduler is False else scheduler.available()
    if not kind and (use_scheduler or not (hooked and (wanted.sync or wanted.blocking or wanted.statusline))):
        raise Problem("That leaves nothing to install." if use_scheduler is False else NO_SCHEDULER)

    if sys.stdin.isatty() and not (yes or dry_run or has_synced(saved.Login(settings.url, settings.token))):
        exclusions.ask_before_first_sync(settings)
    steps: list[Step] = [
        change for agent in hooked for change in agent_hooks.plan(agent, wanted, hook_status.of(agent).managed)
    ]
    _apply(steps + scheduler.plan(kind, program), dry_run=dry_run, yes=yes)
    if not dry_run:
        _verify(wanted, kind, found, lacks_scheduler=not kind and use_scheduler is None)


def uninstall(*, dry_run: bool, yes: bool) -> None:
    steps: list[Step] = [change for agent in HOOKED_AGENTS for change in agent_hooks.plan(agent, HookOptions())]
    _apply(steps + scheduler.plan("", []), dry_run=dry_run, yes=yes)
    if not dry_run:
        print("Uninstalled. You are still signed in; `spendweb-push logout` signs you out.")


def _verify(wanted: HookOptions, kind: str, found: list[str], *, lacks_scheduler: bool) -> None:
    """Agents delete old transcripts, so an install that never syncs loses usage. It must not look like a success."""
    statuses, scheduled = hook_status.of_all(), scheduler.active()
    syncing = [status.agent for status in statuses if status.syncs]
    problems = [each for each in health.setup_problems(statuses, scheduled) if each != health.NOTHING_SYNCS]
    if kind and not scheduled:
        problems.append(f"The job was added, but {kind} is not running it.")
    if not scheduled and (wanted.sync or kind) and not syncing:
        raise Problem(" ".join(["Nothing syncs this machine yet.", *problems, *[NO_SCHEDULER] * lacks_scheduler]))
    if wanted.blocking and not any(status.blocks for status in statuses):
        raise Problem(" ".join(["Usage is synced, but blocking is not active yet.", *problems]))

    ways = [f"after each turn of {' and '.join(map(agents.title, syncing))}"] * bool(syncing)
    ways += [f"every {scheduler.EVERY_MINUTES} minutes ({scheduled})"] * bool(scheduled)
    print(f"Installed. It syncs {', and '.join(ways) or 'only when you run it'}. `spendweb-push uninstall` undoes it.")
    if blocked := [agents.title(status.agent) for status in statuses if status.blocks]:
        print(f"Blocking is active in {' and '.join(blocked)}.")
    if syncing and not scheduled and (others := [agents.title(name) for name in found if name not in syncing]):
        problems.append(f"Without a scheduler, the usage of {', '.join(others)} is sent only at those times.")
    for problem in problems:
        warn(problem)


def _apply(steps: list[Step], *, dry_run: bool, yes: bool) -> None:
    if not steps:
        print("Nothing to change.")
        return
    for step in steps:
        for line in step.describe().splitlines():
            typer.secho(line, fg={"+": "green", "-": "red"}.get(line[:1]))
        print()
    if dry_run:
        return
    if not yes:
        if not sys.stdin.isatty():
            raise Problem("Nothing was changed. There is no terminal to ask, so add --yes.")
        typer.confirm("Make these changes?", default=True, abort=True)
    for step in steps:
        step.apply()
