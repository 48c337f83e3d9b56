"""What would leave this machine next. A sync and a dry run both take it from here."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from ingest.push import disk, git
from ingest.push.files import AgentFile
from ingest.push.outbox import OutboxItem
from ingest.push.settings import Settings
from ingest.push.state import FileTags, SentFile
from ingest.records import Billing
from ingest.sources import bundle
from ingest.sources.base import Agent
from ingest.sources.location import without_location
from ingest.sources.parts import Part, Refused, Skipped

Reader = Callable[[Agent, Path, Skipped], Iterator[Part]]

NO_FOLDER = "not sent: it does not name its folder, which could be an excluded one"


@dataclass
class Pending:
    settings: Settings
    sent: dict[str, SentFile]  # By path.
    server_sources: dict[str, tuple[int, int]] | None  # None before the first sync.
    tags: dict[str, FileTags]  # By path.
    read: Reader = lambda agent, path, skipped: agent.reduce_file(path, skipped)
    warnings: list[str] = field(default_factory=list)  # For the terminal. They name files.
    failed: Counter[str] = field(default_factory=Counter)  # The files that did not get through, by agent.

    def changed(self, files: Iterable[AgentFile]) -> list[AgentFile]:
        """Without those that the server cannot read yet. They wait, and are not marked as sent."""
        readable = (file for file in files if self._server_reads(file.agent))
        return [file for file in readable if self._sent(str(file.path)).stamp != self._stamp(file)]

    def waiting_for_upgrade(self, files: Iterable[AgentFile]) -> list[str]:
        """A sentence for each agent that the server cannot read yet."""
        titles = sorted({file.agent.title for file in files if not self._server_reads(file.agent)})
        advice = "so they wait here. Ask an admin to upgrade Spendweb."
        return [f"The server cannot read {title}’s files yet, {advice}" for title in titles]

    def items(self, file: AgentFile) -> Iterator[OutboxItem]:
        """The file's parts that the server lacks. A file that fails gets no stamp, and so is tried again."""
        path, skipped, digests = str(file.path), Skipped(), []
        known = set(self._sent(path).digests)
        try:
            for read in self.read(file.agent, file.path, skipped):
                if part := self._to_send(read, file):
                    digests.append(_digest(part, self._reader_mark(file.agent)))
                    if digests[-1] not in known:
                        part.remote = git.session_remote(part.remote, part.folder)
                        yield OutboxItem(path, bundle.line_of(part), (digests[-1],))
        except Exception as error:  # Whatever is wrong with one file, the others still go.
            self.fail(file, f"not read: {_cause(error)}")
            return
        for reason, skip in skipped.items():
            where = f" (line {', '.join(map(str, skip.lines))})" if skip.lines else ""
            self.warnings.append(f"{path}: skipped {skip.count:,}{where}: {reason}")
        yield OutboxItem(path, digests=tuple(digests), stamp=self._stamp(file))

    def fail(self, file: AgentFile, reason: str) -> None:
        self.warnings.append(f"{file.path}: {reason}")
        self.failed[file.agent.title] += 1

    def plan_windows(self) -> Iterator[OutboxItem]:
        """The status line's latest reading, which it leaves on disk as a part."""
        path = disk.plan_windows_path()
        if path.exists():
            line = path.read_bytes()
            if (stamp := hashlib.sha256(line).hexdigest()) != self._sent(str(path)).stamp:
                yield OutboxItem(str(path), line, stamp=stamp)

    def _to_send(self, part: Part, file: AgentFile) -> Part | None:
        part.declared = self.settings.billing.get(file.agent.name, Billing.UNKNOWN)
        if self.settings.excludes(part.folder):
            if self.settings.managed:
                return without_location(part)
            if not part.folder and (warning := f"{file.path}: {NO_FOLDER}") not in self.warnings[-1:]:
                self.warnings.append(warning)
            return None
        given = self.tags.get(str(file.path))
        if given and not (given.folder and part.folder and not Path(part.folder).is_relative_to(given.folder)):
            part.tags = given.tags
            part.tags_from = None if given.since is None else datetime.fromtimestamp(given.since, UTC)
        return part

    def _server_reads(self, agent: Agent) -> bool:
        return self.server_sources is None or self.server_sources.get(agent.name, (0, 0))[0] >= agent.version

    def _reader_mark(self, agent: Agent) -> str:
        """Changes with the server's reader, so that files whose uploads it no longer keeps are counted again too."""
        versions = tuple((self.server_sources or {}).get(agent.name, (agent.version, 1)))
        return "" if versions == (agent.version, 1) else f" {versions}"

    def _sent(self, path: str) -> SentFile:
        return self.sent.get(path) or SentFile()

    def _stamp(self, file: AgentFile) -> str:
        """All that decides what is sent of a file. What was added since the first release is empty by default."""
        settings, tags = self.settings, self.tags.get(str(file.path))
        added = self._reader_mark(file.agent) + " managed" * bool(settings.managed and settings.exclude)
        added += f" {tags!a}" if tags else ""
        return f"{file.stamp} {file.agent.name in settings.billing} {settings.exclude!a}{added}"


def _digest(part: Part, reader_mark: str) -> str:
    """Old parts are resent when billing is first declared, so that they get classified. A new plan resends nothing."""
    header = ascii((part.version, part.folder, part.session, part.declared == Billing.UNKNOWN)) + reader_mark
    digest = hashlib.sha256((header + (ascii(part.tags) if part.tags else "")).encode())
    digest.update(part.rows)
    return digest.hexdigest()[:24]


def _cause(error: Exception) -> str:
    """Only messages that are known to quote no content."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return str(error) if isinstance(error, Refused) else type(error).__name__
