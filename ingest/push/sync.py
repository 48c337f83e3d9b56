"""Sends files' new parts, and remembers each only once the server has acknowledged it."""

from collections.abc import Callable, Iterable, Iterator

from ingest.push import state as local
from ingest.push.files import AgentFile
from ingest.push.outbox import Outbox, OutboxItem
from ingest.push.pending import Pending
from ingest.push.server import Server
from ingest.push.settings import Login, Settings
from ingest.push.state import SentFile, State

Progress = Callable[[list[AgentFile]], Iterable[AgentFile]]


def has_synced(login: Login) -> bool:
    return State(login.destination).last_sync().at is not None


def running_state(login: Login) -> State:
    """What hooks and `run` have sent since the last full sync.

    They cannot wait for the lock, without which the checkpoint cannot be advanced. So a full sync ignores these
    notes and sends the same parts again, with a checkpoint.
    """
    return State(f"{login.destination} running")


def send_running(settings: Settings, login: Login, server: Server, files: list[AgentFile]) -> list[str]:
    """Send the files of running sessions, without waiting for a long sync. Returns the uploads' ids."""
    state, running, paths = State(login.destination), running_state(login), [str(file.path) for file in files]
    pending = Pending(settings, state.files(paths) | running.files(paths), state.server_sources(), local.saved_tags())
    delivery = Delivery(pending, server, lambda sent, _: running.remember(sent, 0))
    delivery.send(delivery.items_of(files))
    return delivery.outbox.upload_ids


class Delivery:
    """One pass over some files. After each bundle, `remember` gets their new state and whether it was uploaded."""

    def __init__(self, pending: Pending, server: Server, remember: Callable[[dict[str, SentFile], bool], None]) -> None:
        self.outbox = Outbox(server, self._delivered, self._refused)
        self.sent_paths: set[str] = set()
        self._pending, self._remember = pending, remember
        self._so_far = dict(pending.sent)
        self._files: dict[str, AgentFile] = {}
        self._refused_paths: set[str] = set()

    def items_of(self, files: list[AgentFile], progress: Progress = iter) -> Iterator[OutboxItem]:
        for file in progress(self._pending.changed(files)):
            self._files[str(file.path)] = file
            yield from self._pending.items(file)

    def send(self, items: Iterable[OutboxItem]) -> None:
        for item in items:
            self.outbox.add(item)
        self.outbox.finish()

    def _delivered(self, items: list[OutboxItem]) -> None:
        of_files = [item for item in items if item.path]
        for item in of_files:
            if item.line:
                self.sent_paths.add(item.path)
            if item.stamp and item.path not in self._refused_paths:
                self._so_far[item.path] = SentFile(item.stamp, item.digests)
            else:
                earlier = self._so_far.get(item.path, SentFile()).digests
                self._so_far[item.path] = SentFile("", earlier if item.stamp else earlier + item.digests)
        self._remember({item.path: self._so_far[item.path] for item in of_files}, any(item.line for item in of_files))

    def _refused(self, item: OutboxItem, reason: str) -> None:
        if item.path in self._files and item.path not in self._refused_paths:
            self._pending.fail(self._files[item.path], f"not accepted: {reason}")
        self._refused_paths.add(item.path)
