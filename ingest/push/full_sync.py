"""A sync of every agent: it asks the server where it stands, sends what is new, and reports this machine's health."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ingest.push import agents, health, notices, tagging
from ingest.push import state as local
from ingest.push.files import AgentFile
from ingest.push.outbox import OutboxItem
from ingest.push.pending import Pending
from ingest.push.problems import Problem, Unreachable
from ingest.push.replies import DeviceInfo
from ingest.push.server import Server
from ingest.push.settings import Login, Settings
from ingest.push.state import SentFile, State
from ingest.push.sync import Delivery, Progress, running_state
from ingest.sources import bundle
from ingest.sources.drift_watch import DriftWatch

RESTORED = "The server no longer has some of what was sent, as after a restore from a backup. That is sent again."
LONG_OUTAGE_SECONDS = 3 * 86_400


class SyncResult(NamedTuple):
    found_files: int
    sent_files: int
    sent_bytes: int
    upload_ids: list[str]
    warnings: list[str]


def sync_all(
    settings: Settings,
    login: Login,
    server: Server,
    *,
    everything: bool = False,
    tags: dict[str, str] | None = None,
    progress: Progress = iter,
) -> SyncResult:
    state = State(login.destination)
    with local.sync_lock():
        started_at, files = time.time(), agents.all_files()
        _forget_deleted(state, files)
        # Before any call that can fail, or the next job would put its tags on this one's sessions.
        local.save_tags(tagging.for_sync(files, tags or {}, state.files()))
        local.note_attempt(started_at)
        try:
            result = _sync(settings, login, server, files, everything, progress)
        except Problem as problem:
            state.note_sync(failure=str(problem))
            # A laptop is often offline for a while, which is not worth a message.
            if not isinstance(problem, Unreachable) or started_at - (state.last_sync().at or 0) > LONG_OUTAGE_SECONDS:
                notices.add(f"Usage is not being sent. {problem}")
            raise
        state.note_sync(result.upload_ids[-1] if result.upload_ids else None)
        return result


def outgoing(items: Iterator[OutboxItem], pending: Pending, drift: DriftWatch) -> Iterator[OutboxItem]:
    """The files' items, and what else a sync sends."""
    yield from pending.plan_windows()
    yield from items
    if part := drift.finish(datetime.now(UTC)):
        yield OutboxItem("", bundle.line_of(part))


def _sync(
    settings: Settings, login: Login, server: Server, files: list[AgentFile], everything: bool, progress: Progress
) -> SyncResult:
    state, installation = State(login.destination), local.installation()
    info = server.get("device", DeviceInfo, {"installation": installation})
    warnings = [RESTORED] * bool(state.forget_after(info.checkpoint))
    state.note_server_sources(info.sources)
    running_state(login).forget_after(-1)

    def remember(sent: dict[str, SentFile], was_uploaded: bool) -> None:
        if was_uploaded:
            server.send("POST", "device/checkpoint", {"installation": installation, "checkpoint": info.checkpoint})
            info.checkpoint += 1
        state.remember(sent, info.checkpoint)

    drift = DriftWatch(local.saved_drift())
    pending = Pending(settings, {} if everything else state.files(), info.sources, local.saved_tags(), drift.read)
    delivery = Delivery(pending, server, remember)
    delivery.send(outgoing(delivery.items_of(files, progress), pending, drift))
    local.save_drift(drift.dump())

    report = health.report(settings, files, pending)
    server.send("PUT", "device", report)
    advice = health.advice(settings, login, info)
    notices.replace(dict.fromkeys(advice, notices.DAILY) | health.billing_questions(settings, info, report.agents))
    warnings += pending.warnings + pending.waiting_for_upgrade(files) + advice
    return SyncResult(
        len(files), len(delivery.sent_paths), delivery.outbox.sent_bytes, delivery.outbox.upload_ids, warnings
    )


def _forget_deleted(state: State, files: list[AgentFile]) -> None:
    unseen = {*state.files(), *local.saved_tags()} - {str(file.path) for file in files}
    deleted = [path for path in unseen if not Path(path).exists()]
    state.forget(deleted)
    local.forget_tags(deleted)
