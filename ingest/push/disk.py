"""Where the client keeps its files, and how it writes them."""

import json
import os
from contextlib import suppress
from pathlib import Path


def settings_path() -> Path:
    return config_folder() / "spendweb" / "push.json"


def config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "spendweb"


def plan_windows_path() -> Path:
    return state_folder() / "plan-windows.json"


def read_note(name: str) -> dict:
    """A small JSON file in the state folder. One that is missing or damaged is empty."""
    try:
        return parse_object((state_folder() / name).read_bytes())
    except OSError:
        return {}


def write_note(name: str, note: dict) -> None:
    with suppress(OSError):  # On a full or read-only disk, hooks still work without their notes.
        write_whole(state_folder() / name, json.dumps(note))


def parse_object(text: bytes) -> dict:
    """Empty for anything but a JSON object."""
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return parsed if isinstance(parsed, dict) else {}


def write_whole(path: Path, text: str, mode: int = 0o600) -> None:
    """Replace a file in one step, so that no reader sees half of it. A symbolic link stays one."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        draft.touch(mode=0o600, exist_ok=False)
        draft.write_bytes(text.encode())
        draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
