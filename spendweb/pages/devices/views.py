"""The Devices page: which machines sync, and what is wrong with the others."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from django.core.paginator import Paginator
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.http import require_safe

from ingest.sources.registry import title_of
from spendweb.accounts import tokens
from spendweb.accounts.models import TokenScope, User
from spendweb.devices import client_package, health
from spendweb.devices.health import Status
from spendweb.devices.models import Device
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.ui.changes import Change, change_page, saves_changes
from spendweb.pages.ui.viewer import viewer_of

PAGE_SIZE = 100
BADGES = {Status.PROBLEM: "bad", Status.SILENT: "warn", Status.OUTDATED: "warn", Status.WORKING: "good"}


@dataclass(frozen=True)
class Row:
    device: Device
    status: Status
    is_outdated: bool
    shows_use: bool  # Agents, problems and the last sync tell what a person used, and when.
    problems: list[str]

    @property
    def badge(self) -> str:
        return BADGES[self.status]

    @property
    def is_confirmed(self) -> bool:
        return self.device.token.scope != TokenScope.SEND

    @property
    def titles(self) -> dict[str, str]:
        lists = ("agents", "hooks", "blocking")
        return {name: ", ".join(map(title_of, getattr(self.device, name))) for name in lists}


class RevokeDevice(Change):
    button, style = "Revoke", "danger"

    def apply(self) -> HttpResponse:
        tokens.revoke(self.subject.token, now=timezone.now(), actor=self.actor)
        return self.done(f"Revoked {self.subject.name}.", "devices")


@require_safe
def devices(request: HttpRequest) -> HttpResponse:
    user, viewer, search = signed_in(request), viewer_of(request), request.GET.get("q", "").replace("\0", "").strip()
    # An admin looks after every machine, even while its use is hidden.
    listed = health.current_devices().filter(Q() if user.is_admin else viewer.owners("token__user"))
    if search:
        owner = Q(token__user__email__icontains=search) | Q(token__user__name__icontains=search)
        listed = listed.filter(owner | Q(name__icontains=search))
    rows = _rows(request, listed, timezone.now())
    counts, chosen = Counter(row.status for row in rows), request.GET.get("status", "")
    context = {
        "page": Paginator([row for row in rows if chosen in ("", row.status.name.lower())], PAGE_SIZE).get_page(
            request.GET.get("page")
        ),
        "tabs": [("", "All", len(rows)), *((status.name.lower(), status.value, counts[status]) for status in Status)],
        "chosen": chosen,
        "search": search,
        "without_device": _people_without_device() if viewer.sees_people and not search else [],
    }
    return render(request, "devices/devices.html", context)


@saves_changes
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    user = signed_in(request)
    device = get_object_or_404(Device.objects.filter(Q() if user.is_admin else Q(token__user=user)), pk=pk)
    context = {
        "title": f"Revoke {device.name}?",
        "lede": f"Its access token, which belongs to {device.token.user.display_name}, stops working everywhere. "
        "The usage that it has sent stays.",
        "back": "/devices",
    }
    return change_page(request, "components/change_page.html", context, device, revoke=RevokeDevice)


def _rows(request: HttpRequest, listed: QuerySet[Device], now: datetime) -> list[Row]:
    """Those that need attention come first."""
    viewer, package = viewer_of(request), client_package.current()
    version = package.version if package else ""
    rows = [
        Row(
            device,
            health.status_of(device, version, now),
            health.is_outdated(device, version),
            viewer.may_see(device.token.user),
            health.problems_of(device, now),
        )
        for device in listed.order_by("token__user__email", "name", "pk")
    ]
    return sorted(rows, key=lambda row: list(Status).index(row.status))


def _people_without_device() -> list[User]:
    people = User.objects.filter(is_active=True, is_bot=False, is_erased=False)
    return list(people.exclude(pk__in=health.current_devices().values("token__user")).order_by("email"))
