"""Which usage gets the tags of `--tag` and SPENDWEB_TAGS. They are noted for each file before anything is sent."""

import os
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ingest.push import state
from ingest.push.hook import BLOCK_FILE_VARIABLE
from ingest.push.problems import Problem
from ingest.push.state import FileTags
from ingest.tags import InvalidTags, check_tags, usable_tags

if TYPE_CHECKING:
    from ingest.push.files import AgentFile

LONGEST_JOB_SECONDS = 6 * 3600


def given(options: Sequence[str] = ()) -> dict[str, str]:
    """SPENDWEB_TAGS with the options on top. A mistake is an error."""
    pairs = [pair.partition("=") for pair in (*_environment_pairs(), *options)]
    if not all(equals for _, equals, _ in pairs):
        raise Problem("Write each tag as KEY=VALUE, as in --tag job=nightly or SPENDWEB_TAGS=job=nightly,team=web.")
    try:
        return dict(check_tags({key: value for key, _, value in pairs}))
    except InvalidTags as error:
        raise Problem(f"{error} Check --tag and SPENDWEB_TAGS.") from error


def usable_from_environment() -> dict[str, str]:
    """For hooks, which a mistyped tag must not stop."""
    return dict(usable_tags(dict(pair.partition("=")[::2] for pair in _environment_pairs())))


def tag_session(files: Iterable["AgentFile"]) -> None:
    """A hook has its agent's environment, so the tags are that session's. Under `run`, `run` does the tagging."""
    if (tags := usable_from_environment()) and BLOCK_FILE_VARIABLE not in os.environ:
        state.save_tags({str(file.path): FileTags(tags) for file in files})


def for_sync(files: Iterable["AgentFile"], tags: dict[str, str], known: Iterable[str]) -> dict[str, FileTags]:
    """A sync at the end of a job tags what was used since the machine's last sync, and no older session."""
    if not tags:
        return {}
    since, known = max(state.last_attempt_at(), time.time() - LONGEST_JOB_SECONDS), set(known)
    # A database, or a file that was there before, also holds older requests.
    return {
        str(file.path): FileTags(tags, since if str(file.path) in known or ".json" not in file.path.name else None)
        for file in files
        if file.changed_at > since
    }


def _environment_pairs() -> list[str]:
    return [pair for pair in os.environ.get("SPENDWEB_TAGS", "").split(",") if pair.strip()]
