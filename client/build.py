"""Builds the client's wheel into the server's package, from where the server offers it to laptops.

Hatchling runs this whenever the server is built or installed. `make client` runs it as a script.
"""

import hashlib
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.builders.wheel import WheelBuilder

CLIENT = Path(__file__).resolve().parent
DIST = CLIENT.parent / "spendweb" / "devices" / "dist"


def client_version() -> str:
    """The server's version and a digest of the client's code, so that installers see any change as a new version."""
    project = (CLIENT / "pyproject.toml").read_bytes()
    included = tomllib.loads(project.decode())["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    digest = hashlib.sha256(project)
    for path in (CLIENT / name for name in included):
        for file in sorted(path.rglob("*.py")) if path.is_dir() else [path]:
            digest.update(file.read_bytes())
    release = tomllib.loads((CLIENT.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    return f"{release}+g{digest.hexdigest()[:8]}"


def build_client(folder: Path) -> Path:
    [built] = WheelBuilder(str(CLIENT)).build(directory=str(folder), versions=["standard"])
    for earlier in set(folder.glob("*.whl")) - {Path(built)}:
        earlier.unlink()
    return Path(built)


class ClientHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        wheel = build_client(DIST)
        if version != "editable":  # An editable install reads it from the checkout.
            build_data["force_include"][str(wheel)] = f"spendweb/devices/dist/{wheel.name}"


if __name__ == "__main__":
    print(build_client(DIST))
