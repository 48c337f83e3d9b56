"""Replaces this client with the one that the server offers."""

import hashlib
import os
import shutil
import sys
import tempfile
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from ingest.push import changes, version
from ingest.push import settings as saved
from ingest.push.problems import Problem
from ingest.push.replies import DeviceInfo
from ingest.push.server import Server
from ingest.push.wording import plain

REINSTALL = "Run the install line from the server’s Connect page instead."


def update() -> None:
    login = saved.current_login(saved.load())
    if not (installed := version.own_version()):
        raise Problem("This copy of spendweb-push is part of the server’s package. Upgrade Spendweb itself instead.")
    with Server(login) as server:
        release = server.get("device", DeviceInfo).client
        if release is None:
            raise Problem(f"{login.url} offers no client. Tell its admin.")
        if release.version == installed:
            print(f"spendweb-push {installed} is up to date.")
            return
        if not _is_protected(login.url):
            raise Problem(f"{login.url} does not use HTTPS, so a download from it cannot be verified. {REINSTALL}")
        content = server.download(release.path)
    if hashlib.sha256(content).hexdigest() != release.sha256:
        raise Problem("The download does not match its checksum, so nothing was installed. Try again.")
    with tempfile.TemporaryDirectory() as folder:
        wheel = Path(folder, PurePosixPath(release.path).name)
        wheel.write_bytes(content)
        done = changes.run(
            *_installer(), str(wheel), timeout_seconds=600, environment={"UV_NATIVE_TLS": "1", **os.environ}
        )
    if done.returncode:
        raise Problem(f"The update failed: {done.stderr.strip()[-1000:]}\n{REINSTALL}")
    print(plain(f"Updated spendweb-push from {installed} to {release.version}."))


def _is_protected(url: str) -> bool:
    """The checksum comes from the same server, so it proves nothing on a connection that others can change."""
    address = urlsplit(url)
    try:
        return (
            address.scheme == "https"
            or address.hostname == "localhost"
            or ip_address(address.hostname or "").is_loopback
        )
    except ValueError:
        return False


def _installer() -> list[str]:
    """Into this very environment, so that hooks and schedulers keep their path. uv's environments have no pip."""
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install", "--quiet"]
    if uv := shutil.which("uv") or shutil.which("uv", path=Path.home() / ".local" / "bin"):
        return [uv, "pip", "install", "--quiet", "--python", sys.executable]
    raise Problem(f"Found neither pip nor uv to install the update with. {REINSTALL}")
