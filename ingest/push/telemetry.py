"""Finds and turns off the agents' telemetry to Spendweb.

Telemetry does not say which folder a request was made in, so nobody can leave an excluded folder out of it.
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tomlkit

from ingest.push import agent_hooks, hook_status
from ingest.push.changes import Change, text_of
from ingest.push.problems import Problem

SHELL_PROFILES = (
    ".profile",
    ".bashrc",
    ".bash_profile",
    ".bash_aliases",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    ".config/fish/config.fish",
)
_ENDPOINT = re.compile(r"\w+_OTLP_(?:[A-Z]+_)?ENDPOINT")

Edit = Callable[[str, str], str]  # Takes a file's text and the server's URL. May raise ValueError.


def senders(url: str) -> list[str]:
    """Where telemetry to this server is set."""
    return [str(change.path) for change in changes(url)] + out_of_reach(url)


def changes(url: str) -> list[Change]:
    return [Change(*edit) for edit in _edits(url, _personal_files()) if edit[2] is not None]


def out_of_reach(url: str) -> list[str]:
    """The settings that the client cannot change."""
    managed: dict[Path, Edit] = dict.fromkeys(hook_status.claude_policy_files(), _edit_json)
    managed |= dict.fromkeys(hook_status.codex_policy_files(), _edit_toml)
    variables = [name for name, value in os.environ.items() if _ENDPOINT.fullmatch(name) and _is_at(value, url)]
    files = [path for path, _, _ in _edits(url, managed)]
    files += [path for path, _, edited in _edits(url, _personal_files()) if edited is None]
    return [*map(str, files), *(f"the variable {name}" for name in variables)]


def _personal_files() -> dict[Path, Edit]:
    home = Path.home()
    gemini_home = Path(os.environ.get("GEMINI_CLI_HOME") or home)
    agents: dict[Path, Edit] = {
        agent_hooks.settings_file("claude-code"): _edit_json,
        agent_hooks.settings_file("codex").with_name("config.toml"): _edit_toml,
        gemini_home / ".gemini" / "settings.json": _edit_json,
        home / ".qwen" / "settings.json": _edit_json,
    }
    return agents | {(home / name).resolve(): _edit_profile for name in SHELL_PROFILES}


def _edits(url: str, files: dict[Path, Edit]) -> Iterator[tuple[Path, str, str | None]]:
    """Each file's text before and after. The second is None if the file names the server and cannot be parsed."""
    for path, edit in files.items():
        try:
            text = text_of(path) or ""
        except Problem:  # Nor can the agent read it.
            continue
        plain_text = text.removeprefix("\ufeff")
        try:
            if url in text and (edited := edit(plain_text, url)) != plain_text:
                yield path, text, edited
        except ValueError:  # Gemini CLI allows comments in its JSON, for example.
            yield path, text, None


def _edit_json(text: str, url: str) -> str:
    settings = json.loads(text)
    match settings:
        case {"env": dict(env)} if any(_ENDPOINT.fullmatch(name) and _is_at(value, url) for name, value in env.items()):
            settings["env"] = {name: value for name, value in env.items() if not name.startswith("OTEL_")}
            settings["env"].pop("CLAUDE_CODE_ENABLE_TELEMETRY", None)
        case {"telemetry": {"enabled": True, "otlpEndpoint": endpoint}} if _is_at(endpoint, url):
            settings["telemetry"]["enabled"] = False
        case _:
            return text
    return json.dumps(settings, indent=2, ensure_ascii=False) + "\n"


def _edit_toml(text: str, url: str) -> str:
    try:
        settings: Any = tomlkit.parse(text)
        exporters = [name for name, value in settings["otel"].unwrap().items() if f"{url}/" in str(value)]
    except (KeyError, AttributeError):
        return text
    for name in exporters:
        del settings["otel"][name]
        settings["otel"][name] = "none"
    return tomlkit.dumps(settings) if exporters else text


def _edit_profile(text: str, url: str) -> str:
    """Comments out the aliases that Connect offers."""
    alias = rf"^[ \t]*alias .*{_ENDPOINT.pattern}=\W*{re.escape(url)}(?![\w.:-]).*(?<!\\)$"
    return re.sub(alias, r"# Turned off by `spendweb-push exclude`: \g<0>", text, flags=re.MULTILINE)


def _is_at(address: object, url: str) -> bool:
    return isinstance(address, str) and f"{address}/".startswith(f"{url}/")
