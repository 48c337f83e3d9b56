"""A made-up laptop for each person in the demo who has synced."""

from collections.abc import Iterable

from ingest.ledger.models import AgentSession
from spendweb.accounts import tokens
from spendweb.accounts.models import User
from spendweb.devices import client_package
from spendweb.devices.models import Device

SYSTEMS = (("macOS 15.5", "launchd"), ("Linux", "systemd"), ("Windows 11", "Task Scheduler"))
HOOKED_AGENTS = ("claude-code", "codex")


def update_devices(users: Iterable[User]) -> None:
    package = client_package.current()
    for number, user in enumerate(user for user in users if not user.is_bot):
        if user.last_sync_at is None or Device.objects.filter(token__user=user).update(last_sync_at=user.last_sync_at):
            continue
        name, (system, scheduler) = f"{user.email.partition('@')[0]}-laptop", SYSTEMS[number % len(SYSTEMS)]
        agents = sorted(set(AgentSession.objects.filter(user=user).values_list("agent", flat=True)))
        hooks = [agent for agent in agents if agent in HOOKED_AGENTS]
        token, _ = tokens.issue(user, now=user.last_sync_at, name=name)
        token.last_used_at = user.last_sync_at
        token.save(update_fields=["last_used_at"])
        Device.objects.create(
            token=token,
            name=name,
            system=system,
            client_version=package.version if package and number != 1 else "0.0.1",
            agents=agents,
            hooks=hooks,
            blocking=hooks,
            scheduler=scheduler,
            last_sync_at=user.last_sync_at,
        )
