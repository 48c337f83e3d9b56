"""The client's entries in the agents' own settings. Everything else in those files is kept."""

import copy
import json
import os
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ingest.push import shell
from ingest.push.changes import Change, text_of
from ingest.push.problems import Problem

HOOKED_AGENTS = {"claude-code": "Claude Code", "codex": "Codex"}
SYNC_EVENTS = ("Stop", "SessionEnd")
BLOCKING_EVENTS = ("UserPromptSubmit", "PreToolUse")
TIMEOUT_SECONDS = 10
CODEX_SYNC_TIMEOUT_SECONDS = 3  # Codex allows no more at a session's end.

# Also matches the entries of a client that has since been moved or reinstalled elsewhere.
OURS = re.compile(r"(?:spendweb-push(?:\.exe)?['\"]?|-m ingest\.push) (hook|statusline)\b")


@dataclass(frozen=True)
class HookOptions:
    """The defaults remove every entry."""

    program: str = ""  # Quoted for a shell.
    sync: bool = False
    blocking: bool = False
    fail_closed: bool = False
    statusline: bool = False


class OurHandler(NamedTuple):
    event: str
    handler: dict[str, Any]


def settings_file(agent: str) -> Path:
    if agent == "codex":
        return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").expanduser() / "hooks.json"
    folder = os.environ.get("CLAUDE_CONFIG_DIR", "").strip()
    return Path(folder or Path.home() / ".claude").expanduser() / "settings.json"


def plan(agent: str, wanted: HookOptions, managed_events: Collection[str] = ()) -> list[Change]:
    """The events that the organisation's settings already cover are left out, or they would run twice."""
    path = settings_file(agent)
    text = text_of(path)
    before = _parse(path, text)
    after = copy.deepcopy(before)
    _set_hooks(after, {event: one for event, one in handlers(agent, wanted).items() if event not in managed_events})
    if agent == "claude-code":
        _set_statusline(after, wanted)
    if after == before:
        return []
    if not after and not path.is_symlink():
        return [Change(path, text, None)]
    indent = re.search(r'^[ \t]+(?=")', text or "", re.MULTILINE)
    return [Change(path, text, json.dumps(after, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n")]


def installed_options() -> HookOptions:
    """What an earlier install chose."""
    files = [_parse(path, text_of(path)) for path in map(settings_file, HOOKED_AGENTS)]
    found = [one for settings in files for one in our_handlers(settings)]
    return HookOptions(
        sync=any(one.event in SYNC_EVENTS for one in found),
        blocking=any(one.event in BLOCKING_EVENTS for one in found),
        fail_closed=any("--fail-closed" in one.handler["command"] for one in found),
        statusline=any(_is_ours(settings.get("statusLine")) for settings in files),
    )


def our_handlers(settings: dict[str, Any]) -> list[OurHandler]:
    hooks = settings.get("hooks")
    events = [each for each in hooks.items() if _is_group_list(each[1])] if isinstance(hooks, dict) else []
    return [
        OurHandler(event, handler)
        for event, groups in events
        for group in groups
        for handler in group.get("hooks", [])
        if _is_ours(handler)
    ]


def program_exists(command: str) -> bool:
    """Only an absolute path can be found missing."""
    program = re.match(r"(?:& )?(?:'([^']*)'|([^\s']+)) ", command)
    path = Path(program[1] or program[2]) if program else Path()
    return not path.is_absolute() or path.exists()


def handlers(agent: str, wanted: HookOptions) -> dict[str, dict[str, Any]]:
    """By event."""
    command = f"{wanted.program} hook"
    common: dict[str, Any] = {"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}
    if agent == "claude-code" and shell.needs_powershell(command):
        common["shell"] = "powershell"  # It would prefer Git Bash.
    sync = common | {"timeout": CODEX_SYNC_TIMEOUT_SECONDS} if agent == "codex" else common
    blocking = common | {"command": command + " --fail-closed" * wanted.fail_closed}
    return dict.fromkeys(SYNC_EVENTS * wanted.sync, sync) | dict.fromkeys(BLOCKING_EVENTS * wanted.blocking, blocking)


def _parse(path: Path, text: str | None) -> dict[str, Any]:
    try:
        settings = json.loads((text or "").removeprefix("\ufeff").strip() or "{}")
    except ValueError as error:
        raise Problem(f"{path} is not valid JSON ({error}). Nothing was changed. Correct it first.") from error
    match settings:
        case {"hooks": dict(hooks)} if all(map(_is_group_list, hooks.values())):
            return dict(settings)
        case dict() if "hooks" not in settings:
            return settings
    raise Problem(f"{path} does not list hooks as the agent expects them. Nothing was changed. Correct it first.")


def _is_group_list(groups: object) -> bool:
    return isinstance(groups, list) and all(
        isinstance(group, dict) and isinstance(group.get("hooks", []), list) for group in groups
    )


def _is_ours(handler: object) -> bool:
    return (
        isinstance(handler, dict) and isinstance(command := handler.get("command"), str) and bool(OURS.search(command))
    )


def _set_hooks(settings: dict[str, Any], by_event: dict[str, dict[str, Any]]) -> None:
    hooks = settings.get("hooks", {})
    had_hooks = bool(hooks)
    for event in dict.fromkeys([*hooks, *by_event]):
        groups = hooks.get(event, [])
        ours = [handler for group in groups for handler in group.get("hooks", []) if _is_ours(handler)]
        wanted = [by_event[event]] if event in by_event else []
        if ours == wanted:
            continue
        hooks[event] = [rest for group in groups if (rest := _without_ours(group)) is not None]
        if wanted:
            hooks[event].append({"hooks": wanted})
        if not hooks[event]:
            del hooks[event]
    if hooks:
        settings["hooks"] = hooks
    elif had_hooks:
        del settings["hooks"]


def _without_ours(group: dict[str, Any]) -> dict[str, Any] | None:
    theirs = [handler for handler in group.get("hooks", []) if not _is_ours(handler)]
    if theirs == group.get("hooks", []):
        return group
    return group | {"hooks": theirs} if theirs else None


def _set_statusline(settings: dict[str, Any], wanted: HookOptions) -> None:
    """There is room for one command only, so a person's own is wrapped, and unwrapped again."""
    current = settings.get("statusLine")
    line = current if isinstance(current, dict) else {"type": "command"}
    theirs = str(line.get("command", ""))
    if _is_ours(line):
        argument = theirs.partition(" statusline --wrap ")[2]
        wrapped = shlex.split(argument.rstrip('"') if argument.startswith(shell.ENCODED) else argument)
        theirs = shell.unwrap(wrapped[0]) if wrapped else ""
    elif not wanted.statusline:
        return
    if wanted.statusline:
        wrap = f" --wrap {shlex.quote(shell.wrap(theirs))}" if theirs else ""
        settings["statusLine"] = line | {"command": shell.for_any_shell(f"{wanted.program} statusline{wrap}")}
    elif theirs:
        settings["statusLine"] = line | {"command": theirs}
    else:
        del settings["statusLine"]
