"""Whether this machine works: what the server's Devices page, `status` and `doctor` show."""

import platform
import sys
import time
from datetime import UTC, datetime

from msgspec import Struct

from ingest.push import agents, disk, hook_status, notices, scheduler, version
from ingest.push import settings as saved
from ingest.push import state as local
from ingest.push.blocking import FAILURE_NOTE
from ingest.push.files import AgentFile
from ingest.push.hook_status import HookStatus
from ingest.push.pending import Pending
from ingest.push.replies import DeviceInfo
from ingest.push.settings import Login, Settings
from ingest.push.wording import counted, plain
from ingest.records import Billing
from ingest.sources.drift_watch import DriftWatch

MAX_PROBLEMS, MAX_PROBLEM_LENGTH = 20, 500  # The server's limits.
FAILURE_SHOWN_SECONDS = 86_400
NOTHING_SYNCS = "Nothing syncs this machine by itself. Run `spendweb-push install`."


class Report(Struct):
    """All that the server learns about the machine. It names no file or folder."""

    name: str
    system: str
    client_version: str
    is_job: bool
    agents: list[str]
    hooks: list[str]
    blocking: list[str]
    scheduler: str
    excludes_folders: bool
    problems: list[str]


def report(settings: Settings, files: list[AgentFile], pending: Pending) -> Report:
    is_job = saved.is_job(settings)
    hooks, scheduled = ([], "") if is_job else (hook_status.of_all(), scheduler.active())
    problems = [] if is_job else setup_problems(hooks, scheduled)
    problems += _check_failure() + pending.waiting_for_upgrade(files)
    problems += [
        f"{counted(count, 'file')} of {title} could not be read or sent. `spendweb-push sync` shows why."
        for title, count in pending.failed.items()
    ]
    problems += DriftWatch(local.saved_drift()).messages(datetime.now(UTC))
    return Report(
        name=machine_name(),
        system=_system(),
        client_version=version.own_version(),
        is_job=is_job,
        agents=agents.names_in(files),
        hooks=[status.agent for status in hooks if status.syncs],
        blocking=[status.agent for status in hooks if status.blocks],
        scheduler=scheduled,
        excludes_folders=settings.withholds_usage,
        problems=[plain(problem)[:MAX_PROBLEM_LENGTH] for problem in problems[:MAX_PROBLEMS]],
    )


def setup_problems(hooks: list[HookStatus], scheduled: str) -> list[str]:
    """Hooks that do not run matter unless they only sync and a scheduler does that anyway."""
    problems = [status.obstacle for status in hooks if status.obstacle and (status.should_block or not scheduled)]
    return problems + [NOTHING_SYNCS] * (not scheduled and not any(status.syncs for status in hooks))


def advice(settings: Settings, login: Login, info: DeviceInfo | None) -> list[str]:
    """For the person alone."""
    texts = []
    if info and info.client and version.own_version() not in ("", info.client.version):
        texts.append("The server has another version of spendweb-push. Run `spendweb-push update` to get it.")
    if settings.withholds_usage:
        from ingest.push import telemetry

        if places := telemetry.senders(login.url):
            texts.append(
                f"Telemetry still sends the usage of excluded folders. It is set in {', '.join(places)}. "
                "Run `spendweb-push exclude` to turn it off."
            )
    return texts


def billing_questions(settings: Settings, info: DeviceInfo, names: list[str]) -> dict[str, int]:
    """A sync in the background cannot ask, so a hook passes the question on."""
    return {
        f"How is {agents.title(name)} paid for? Run `spendweb-push login` to answer.": notices.MONTHLY
        for name in unanswered(settings, names)
        if info.billing == Billing.UNKNOWN and not settings.managed and not saved.is_job(settings)
    }


def unanswered(settings: Settings, names: list[str]) -> list[str]:
    return [name for name in names if name not in settings.billing and name not in settings.asked_billing]


def machine_name() -> str:
    return plain(platform.node()).strip().removesuffix(".local")[:100] or "Unnamed machine"


def _system() -> str:
    if sys.platform == "darwin":
        return f"macOS {platform.mac_ver()[0]}"
    if sys.platform == "win32":
        return f"Windows {platform.release()}"
    return "Linux (WSL)" if "microsoft" in platform.release().lower() else platform.system()


def _check_failure() -> list[str]:
    """Without the time, which would tell when the person worked."""
    failure = disk.read_note(FAILURE_NOTE)
    if time.time() - failure.get("at", 0) > FAILURE_SHOWN_SECONDS:
        return []
    return [f"A budget could not be checked in the last 24 hours. {failure['reason']}"]
