"""The saved login, and which server and token a command uses."""

import hashlib
import os
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from ingest.push import disk
from ingest.push.problems import Problem
from ingest.records import Billing


class Settings(msgspec.Struct):
    url: str = ""
    token: str = ""
    billing: dict[str, Billing] = {}  # By agent.
    exclude: list[str] = []  # Absolute folders or glob patterns; each also covers what is beneath it.
    asked_billing: list[str] = []  # The agents that the person was asked about, even if they did not know.
    managed: bool = False  # The organisation enrolled this machine, so an excluded folder's counts are still sent.

    @property
    def withholds_usage(self) -> bool:
        return bool(self.exclude) and not self.managed

    def excludes(self, folder: str) -> bool:
        """A session whose folder is not known may be in an excluded one, so it is treated as if it were."""
        if not (folder and self.exclude):
            return bool(self.exclude)
        # Agents record the real path, while people type the one that they see.
        patterns = {spelling for rule in self.exclude for spelling in (rule, os.path.realpath(rule))}
        paths = {Path(folder), Path(os.path.realpath(folder.replace("\0", "")))}
        names = {str(above).casefold() for path in paths for above in (path, *path.parents)}
        return any(name == rule or fnmatch(name, rule) for rule in map(str.casefold, patterns) for name in names)


class Login(msgspec.Struct, frozen=True):
    url: str
    token: str = ""

    @property
    def destination(self) -> str:
        """Identifies where files were sent. With another server or access token, everything is sent again."""
        return hashlib.sha256(f"{self.url} {self.token}".encode()).hexdigest()[:16]


def load() -> Settings:
    path = disk.settings_path()
    try:
        settings = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Settings)
    except FileNotFoundError:
        return Settings()
    except (OSError, ValueError) as error:
        # Going on without it would send the folders that it excludes.
        raise Problem(f"Cannot read {path}: {error}. Correct it, or delete it and sign in again.") from error
    settings.exclude = [folder_rule(rule) for rule in settings.exclude]
    return settings


def save(settings: Settings) -> None:
    disk.write_whole(disk.settings_path(), msgspec.json.format(msgspec.json.encode(settings)).decode() + "\n")


def folder_rule(typed: str) -> str:
    if typed.startswith("*"):
        return os.path.normpath(typed)
    return os.path.normpath(Path.cwd() / os.path.expanduser(typed))  # noqa: PTH111 (Path's raises on an unknown ~name)


def server_url(typed: str) -> str:
    """One spelling of a server's address."""
    typed = typed.strip()
    try:
        url = urlsplit(typed if "://" in typed else f"https://{typed}")
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc
    except ValueError:
        usable = False
    if not usable:
        raise Problem("The server's address should look like https://spend.example.com.")
    return f"{url.scheme}://{url.netloc.lower()}{url.path.rstrip('/')}"


def clean_token(typed: str) -> str:
    token = typed.strip()
    if not (token and token.isascii() and token.isprintable()) or " " in token:
        raise Problem("That is not an access token. Copy it again, or sign in without one: `spendweb-push login`.")
    return token


def current_login(settings: Settings) -> Login:
    """The environment overrides the saved login, but the saved token goes only to the saved server."""
    address = os.environ.get("SPENDWEB_URL") or settings.url
    if not address:
        raise Problem("Not signed in. Run `spendweb-push login URL`, or set SPENDWEB_URL and SPENDWEB_TOKEN.")
    url = server_url(address)
    saved_token = settings.token if settings.url and url == server_url(settings.url) else ""
    token = os.environ.get("SPENDWEB_TOKEN") or saved_token
    if not token:
        raise Problem(f"Not signed in to {url}. Run `spendweb-push login {url}`, or set SPENDWEB_TOKEN.")
    return Login(url, clean_token(token))


def is_job(settings: Settings) -> bool:
    """Whether this is CI or a container, which have their access token in a variable and nothing installed."""
    return os.environ.get("SPENDWEB_TOKEN", "").strip() not in ("", settings.token)
