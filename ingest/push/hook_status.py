"""Whether the hooks that are installed will really run. Agents skip them silently in several cases."""

import hashlib
import json
import os
import sys
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from ingest.push import agent_hooks, disk
from ingest.push.agent_hooks import BLOCKING_EVENTS, HOOKED_AGENTS, SYNC_EVENTS

CODEX_TRUST = "Codex skips the hooks until you trust them. Start codex, type /hooks and approve them."
ONLY_MANAGED = "{agent} runs only the hooks that your organisation manages ({setting}). Ask an admin to add Spendweb’s."
TURNED_OFF = "Hooks are turned off in {agent} ({setting}). Turn them on, or ask an admin to."
MOVED = "{agent}’s hooks call a copy of spendweb-push that is gone. Run `spendweb-push install` again."


class HookStatus(NamedTuple):
    agent: str
    installed: frozenset[str]  # The events that call the client, in the person's settings or the organisation's.
    managed: frozenset[str]  # Those in the organisation's.
    running: frozenset[str]
    obstacle: str  # Why some do not run, and the next step.

    @property
    def syncs(self) -> bool:
        return not self.running.isdisjoint(SYNC_EVENTS)

    @property
    def should_block(self) -> bool:
        return not self.installed.isdisjoint(BLOCKING_EVENTS)

    @property
    def blocks(self) -> bool:
        return not self.running.isdisjoint(BLOCKING_EVENTS)


def of_all() -> list[HookStatus]:
    return [of(agent) for agent in HOOKED_AGENTS]


def of(agent: str) -> HookStatus:
    own = _json(agent_hooks.settings_file(agent))
    policies = _claude_policies() if agent == "claude-code" else _codex_policies()
    all_off, own_off = _claude_obstacles(own, policies) if agent == "claude-code" else _codex_obstacles(own, policies)
    handlers = agent_hooks.our_handlers(own)
    if not own_off and any(not agent_hooks.program_exists(found.handler["command"]) for found in handlers):
        own_off = MOVED.format(agent=HOOKED_AGENTS[agent])
    personal = frozenset(found.event for found in handlers)
    managed = frozenset(found.event for policy in policies for found in agent_hooks.our_handlers(policy))
    running = frozenset() if all_off else managed if own_off else managed | personal
    installed = personal | managed
    return HookStatus(agent, installed, managed, running, "" if running == installed else all_off or own_off)


def managed_folder(agent: str) -> Path:
    if sys.platform == "win32":
        if agent == "codex":
            return Path(os.environ.get("PROGRAMDATA", "C:/ProgramData"), "OpenAI", "Codex")
        return Path(os.environ.get("PROGRAMFILES", "C:/Program Files"), "ClaudeCode")
    if agent == "codex":
        return Path("/etc/codex")
    return Path("/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code")


def claude_policy_files() -> list[Path]:
    """The last is Claude Code's copy of the settings from the organisation's admin console."""
    folder = managed_folder("claude-code")
    from_console = agent_hooks.settings_file("claude-code").with_name("remote-settings.json")
    return [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json")), from_console]


def codex_policy_files() -> list[Path]:
    return [managed_folder("codex") / name for name in ("config.toml", "managed_config.toml", "requirements.toml")]


def _claude_policies() -> list[dict[str, Any]]:
    return list(map(_json, claude_policy_files()))


def _codex_policies() -> list[dict[str, Any]]:
    return [_json(managed_folder("codex") / "hooks.json"), *map(_toml, codex_policy_files())]


def _claude_obstacles(own: dict[str, Any], policies: list[dict[str, Any]]) -> tuple[str, str]:
    """What stops all hooks, and what stops the person's own."""
    policy = {name: value for each in policies for name, value in each.items()}
    turned_off = TURNED_OFF.format(agent="Claude Code", setting="disableAllHooks")
    if policy.get("disableAllHooks"):
        return turned_off, ""
    if policy.get("allowManagedHooksOnly"):
        return "", ONLY_MANAGED.format(agent="Claude Code", setting="allowManagedHooksOnly")
    return "", turned_off if own.get("disableAllHooks") else ""


def _codex_obstacles(own: dict[str, Any], policies: list[dict[str, Any]]) -> tuple[str, str]:
    config = _toml(agent_hooks.settings_file("codex").with_name("config.toml"))
    *defaults, managed, requirements = policies
    features: dict[str, Any] = {}
    for layer in (*defaults, config, managed, requirements):  # A later one wins.
        features |= _table(layer, "features")
    if features.get("hooks", features.get("codex_hooks")) is False:
        return TURNED_OFF.format(agent="Codex", setting="features.hooks"), ""
    if requirements.get("allow_managed_hooks_only"):
        return "", ONLY_MANAGED.format(agent="Codex", setting="allow_managed_hooks_only")
    approvals = [entry for entry in _table(_table(config, "hooks"), "state").values() if isinstance(entry, dict)]
    trusted = {entry.get("trusted_hash") for entry in approvals if entry.get("enabled", True)}
    return "", "" if all(codex_hash(found) in trusted for found in agent_hooks.our_handlers(own)) else CODEX_TRUST


def codex_hash(found: agent_hooks.OurHandler) -> str:
    """What Codex saves when a person trusts a hook. A changed hook must be trusted again."""
    event = "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in found.event).lstrip("_")
    hook = {"event_name": event, "hooks": [{"async": False, **found.handler}]}
    text = json.dumps(hook, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"


def _table(settings: dict[str, Any], name: str) -> dict[str, Any]:
    return table if isinstance(table := settings.get(name), dict) else {}


def _json(path: Path) -> dict[str, Any]:
    try:
        return disk.parse_object(path.read_bytes())
    except OSError:
        return {}


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}
