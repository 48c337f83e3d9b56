"""What git knows about a folder. A remote is given as host and path, and so without credentials."""

import os
import re
from functools import cache
from pathlib import Path

from ingest.push.changes import run
from ingest.sources.remotes import host_and_path

# Where a forge in CI names the branch, since its checkout is on none.
BRANCH_VARIABLES = ("GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH")
_ADDRESS = re.compile(r"[\d.]+|.*:.*|localhost")


def project_of(folder: str) -> str:
    """As the server names it: the git remote, else the folder's name."""
    return remote_of(folder) or Path(folder).name


@cache
def remote_of(folder: str) -> str:
    """`origin`, else the first remote; empty where there is none. Git itself follows worktrees and URL aliases."""
    repository = _repository(Path(folder)) if Path(folder).is_absolute() else None
    if repository is None:
        return ""
    lines = [line.split() for line in _git(repository, "remote", "--verbose").splitlines()]
    urls = {words[0]: words[1] for words in lines if words[2:3] == ["(fetch)"] and host_and_path(words[1])}
    url = urls.get("origin") or next(iter(urls.values()), "")
    return host_and_path(url) if url.startswith(("http:", "https:")) else with_real_host(host_and_path(url))


def session_remote(recorded: str, folder: str) -> str:
    """A transcript may record its remote, though not whether that was an SSH one. The folder, if still there, shows."""
    current = remote_of(folder)
    return current if recorded in ("", current) else with_real_host(recorded)


def with_real_host(remote: str) -> str:
    """People with two accounts at a forge name it by an alias from ~/.ssh/config, such as `github-work`."""
    host, _, path = remote.partition("/")
    return host_and_path(f"{_real_host(host)}/{path}") or remote if remote else ""


def branch_of(folder: str) -> str:
    named = (os.environ.get(name) for name in BRANCH_VARIABLES)
    return _git(Path(folder), "branch", "--show-current").strip() or next(filter(None, named), "")


def configured_email() -> str:
    return _git(Path.home(), "config", "--global", "--includes", "user.email").strip()


@cache
def _real_host(host: str) -> str:
    config = Path.home() / ".ssh" / "config"
    if not config.is_file():
        return host
    settings = run("ssh", "-G", "-F", str(config), "-o", "CanonicalizeHostname=no", "--", host, timeout_seconds=5)
    real = next((line[9:].strip() for line in settings.stdout.splitlines() if line.startswith("hostname ")), host)
    # A tunnel, an IP address or `ssh.` before the name is only a way to the host, which others know by its name.
    return host if _ADDRESS.fullmatch(real) or real == f"ssh.{host}" else real


def _git(folder: Path, *arguments: str) -> str:
    # Inside a git hook, GIT_DIR names another repository.
    environment = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_COMMON_DIR")}
    return run("git", "-C", str(folder), *arguments, timeout_seconds=5, environment=environment).stdout


def _repository(folder: Path) -> Path | None:
    """The folder may be gone, as an agent's worktree soon is. A home under git claims none of the folders in it."""
    for above in (folder, *folder.parents):
        if above == Path.home() and above != folder:
            break
        if os.path.exists(above / ".git"):  # noqa: PTH110 (Path's raises on a folder that we may not enter)
            return above
    return None
