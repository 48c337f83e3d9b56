"""`sync` as a person sees it."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from ingest.push import agents, billing, health, tagging
from ingest.push import settings as saved
from ingest.push import state as local
from ingest.push.files import AgentFile
from ingest.push.full_sync import outgoing, sync_all
from ingest.push.pending import Pending
from ingest.push.problems import Problem, warn
from ingest.push.replies import Receipt
from ingest.push.server import Server
from ingest.push.state import State
from ingest.push.sync import has_synced
from ingest.push.wording import counted, plain
from ingest.sources import bundle
from ingest.sources.agents import AGENTS
from ingest.sources.drift_watch import DriftWatch

ATTEMPTS = 5
RECEIPT_WAIT_SECONDS = 120
PROGRESS_FROM_BYTES = 20 * 2**20  # Less is read before a bar could be seen.


def run_sync(
    *, quiet: bool, everything: bool = False, exclude: Sequence[str] = (), tag: Sequence[str] = (), wait: bool = False
) -> None:
    tags = tagging.given(tag)
    login = saved.current_login(saved.load())
    if not quiet and sys.stdin.isatty() and not saved.is_job(saved.load()):
        _ask_what_is_new(is_first=not has_synced(login), exclude=exclude)
    with Server(login, attempts=ATTEMPTS, timeout_seconds=120) as server:
        progress = iter if quiet else _with_progress
        result = sync_all(_settings(exclude), login, server, everything=everything, tags=tags, progress=progress)
        receipts = [server.receipt(upload_id, RECEIPT_WAIT_SECONDS) for upload_id in result.upload_ids if wait]
    for warning in result.warnings:
        warn(warning)
    if any(receipt.state != "done" for receipt in receipts):
        raise Problem(f"The server has the usage, but has not counted all of it. {describe(receipts)}")
    if quiet:
        return
    if result.sent_files:
        size = f"{max(1, round(result.sent_bytes / 1000)):,} kB"
        print(f"Sent the usage in {counted(result.sent_files, 'file')} ({size}) to {login.url}.")
    elif result.found_files:
        print(f"Nothing new in {counted(result.found_files, 'file')}.")
    else:
        print(f"Found no files of {', '.join(agent.title for agent in AGENTS.values())}.")
    if receipts:
        print(plain(describe(receipts)))


def run_dry(*, everything: bool, exclude: Sequence[str], tag: Sequence[str]) -> None:
    """Standard output is the bundle itself, uncompressed. It needs no sign-in, so it can be read before one."""
    settings, files, drift = _settings(exclude), agents.all_files(), DriftWatch(local.saved_drift())
    try:
        state = State(saved.current_login(settings).destination)
    except Problem:
        state = State("")
    sent = state.files()
    tags = local.saved_tags() | tagging.for_sync(files, tagging.given(tag), sent)
    pending = Pending(settings, {} if everything else sent, state.server_sources(), tags, drift.read)
    paths = set()
    sys.stdout.buffer.write(bundle.HEADER)
    for item in outgoing(chain.from_iterable(map(pending.items, pending.changed(files))), pending, drift):
        if item.line:
            sys.stdout.buffer.write(item.line)
            paths.add(item.path)
    sys.stdout.buffer.flush()
    for warning in pending.warnings + pending.waiting_for_upgrade(files):
        warn(warning)
    warn(f"This was a dry run, and nothing was sent. It shows the usage in {counted(len(paths - {''}), 'file')}.")
    warn("A sync also sends this machine’s name and health, as `spendweb-push status` shows them.")


def describe(receipts: Sequence[Receipt]) -> str:
    counts: Counter[str] = Counter()
    for receipt in receipts:
        counts.update({"new": receipt.new or 0, "updated": receipt.updated or 0})
        counts.update({"already counted": receipt.duplicate or 0})
        counts.update({"already counted for someone else": receipt.someone_elses or 0})
        for lines in receipt.skipped:
            counts[f"skipped ({lines.reason})"] += lines.count
    figures = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count or what == "new")
    sentences = [f"Requests: {figures}."] if any(receipt.state == "done" for receipt in receipts) else []
    unfinished = (f"An upload is {r.state}. {r.error or ''}".strip() for r in receipts if r.state != "done")
    return " ".join(sentences + list(dict.fromkeys(unfinished)))


def _ask_what_is_new(*, is_first: bool, exclude: Sequence[str]) -> None:
    settings = saved.load()
    if new_agents := health.unanswered(settings, agents.found()):
        billing.apply(settings, billing.ask(new_agents, settings, ""))
        saved.save(settings)
    if is_first:
        from ingest.push import exclusions

        exclusions.ask_before_first_sync(_settings(exclude))


def _settings(exclude: Sequence[str]) -> saved.Settings:
    settings = saved.load()
    settings.exclude += map(saved.folder_rule, exclude)
    return settings


def _with_progress(files: list[AgentFile]) -> Iterator[AgentFile]:
    total_bytes = sum(file.size_bytes for file in files)
    if total_bytes < PROGRESS_FROM_BYTES or not sys.stderr.isatty():
        yield from files
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(f"Reading {counted(len(files), 'file')}", total=total_bytes)
        for file in files:
            yield file
            bar.advance(task, file.size_bytes)
