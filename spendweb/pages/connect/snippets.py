"""The scripts and settings that connect a machine, filled in for this server."""

import json
import re
import shlex
from collections.abc import Callable
from pathlib import Path

import tomlkit
from django.conf import settings
from django.urls import reverse

from ingest.push import agent_hooks
from ingest.push.agent_hooks import HookOptions
from ingest.push.shell import powershell_quote
from spendweb.devices.client_package import ClientPackage

SCRIPTS = Path(__file__).parent / "scripts"
QUOTING: dict[str, Callable[[str], str]] = {".sh": shlex.quote, ".ps1": powershell_quote, ".yml": json.dumps}
CLIENT = "~/.local/bin/spendweb-push"  # sh, Git Bash and PowerShell all expand the tilde.


def installer(shell: str, package: ClientPackage) -> str:
    """`shell` is sh or ps1."""
    requirement = f"spendweb-push @ {package.url}"
    return _script(f"install.{shell}", url=settings.PUBLIC_URL, version=package.version, requirement=requirement)


def install_line(shell: str) -> str:
    url = _installer_url(shell)
    return f"curl -fsS {shlex.quote(url)} | sh" if shell == "sh" else f"irm {powershell_quote(url)} | iex"


def enrolment_script(shell: str, key: str) -> str:
    return _script(f"enrol.{shell}", key=key, installer=_installer_url(shell))


def claude_managed_settings(*, windows: bool = False) -> str:
    return json.dumps({"hooks": _managed_hooks("claude-code", windows)}, indent=2)


def codex_managed_settings(*, windows: bool = False) -> str:
    return tomlkit.dumps({"features": {"hooks": True}, "hooks": _managed_hooks("codex", windows)})


def dev_container() -> str:
    snippet = {
        "remoteEnv": {"SPENDWEB_TOKEN": "${localEnv:SPENDWEB_TOKEN}"},
        "postCreateCommand": f"{install_line('sh')} -s -- setup",
    }
    return json.dumps(snippet, indent=2)


def dockerfile() -> str:
    return (
        f"RUN {install_line('sh')} -s -- --version\n"
        f"ENV SPENDWEB_URL={settings.PUBLIC_URL}\n"
        f'ENTRYPOINT ["sh", "-c", "exec {CLIENT} run -- \\"$@\\"", "--"]\n'
        'CMD ["claude", "-p", "Fix the failing test"]'
    )


def github_steps() -> str:
    return _script("github.yml", install=f"{install_line('sh')} -s -- --version", url=settings.PUBLIC_URL)


def _managed_hooks(agent: str, windows: bool) -> dict[str, object]:
    options = HookOptions(CLIENT + ".exe" * windows, sync=True, blocking=True)
    return {event: [{"hooks": [handler]}] for event, handler in agent_hooks.handlers(agent, options).items()}


def _installer_url(shell: str) -> str:
    return settings.PUBLIC_URL + reverse(f"client-installer-{shell}")


def _script(name: str, **values: str) -> str:
    """Each `{{ name }}` becomes one quoted word of the script's language."""
    quote = QUOTING[Path(name).suffix]
    text = (SCRIPTS / name).read_text(encoding="utf-8")
    return re.sub(r"\{\{ (\w+) \}\}", lambda field: quote(values[field[1]]), text)
