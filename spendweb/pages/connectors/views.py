"""The list of connectors, and the page of one."""

from datetime import datetime, time, timedelta

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from spendweb.connectors import changes
from spendweb.connectors.models import CursorConnector
from spendweb.jobs.wake import wake
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.ui.changes import Change, change_page, saves_changes
from spendweb.pages.ui.forms import DayField

HISTORY_DAYS = 90
EARLIEST_YEAR = 2023


def _key_field(label: str) -> forms.RegexField:
    return forms.RegexField(
        r"\A[!-9;-~]+\Z",
        label=label,
        max_length=500,
        strip=True,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="A team admin makes one in the settings of Cursor’s dashboard. Spendweb stores it encrypted.",
        error_messages={"invalid": "Paste only the key, without spaces or a colon."},
    )


class Connect(Change):
    button = "Connect"

    name = forms.CharField(label="Team name", max_length=100, help_text="Only a label for this page.")
    api_key = _key_field("Admin API key")
    first_day = DayField(label="Fetch usage from")

    def prepare(self) -> None:
        self.initial = {"first_day": timezone.localdate() - timedelta(days=HISTORY_DAYS)}

    def apply(self) -> str:
        given = self.cleaned_data
        if given["first_day"].year < EARLIEST_YEAR:
            raise forms.ValidationError({"first_day": f"Choose a day in {EARLIEST_YEAR} or later."})
        starts_at = datetime.combine(given["first_day"], time.min, timezone.get_current_timezone())
        changes.connect(given["name"], given["api_key"], starts_at, now=timezone.now(), actor=self.actor)
        wake("connectors.fetch")
        return "Connected. The first usage should arrive within a minute. Reload this page to see the status."


class ReplaceKey(Change):
    button = "Replace key"

    api_key = _key_field("New Admin API key")

    def apply(self) -> str:
        changes.replace_key(self.subject, self.cleaned_data["api_key"], now=timezone.now(), actor=self.actor)
        wake("connectors.fetch")
        return "The key was replaced. Spendweb is trying it now."


class FetchNow(Change):
    button, style = "Fetch now", ""

    def apply(self) -> str:
        changes.fetch_soon(self.subject, now=timezone.now())
        wake("connectors.fetch")
        return "Spendweb is fetching now. Reload this page in a moment to see the result."


class Disconnect(Change):
    button, style = "Disconnect", "danger"

    def apply(self) -> HttpResponse:
        changes.disconnect(self.subject, actor=self.actor)
        return self.done("Disconnected. The key was deleted, and the usage that was fetched stays.", "connectors")


@admin_required
@saves_changes
def connectors(request: HttpRequest) -> HttpResponse:
    context = {"connectors": CursorConnector.objects.defer("api_key").order_by("name")}
    return change_page(request, "connectors/list.html", context, connect=Connect)


@admin_required
@saves_changes
def connector(request: HttpRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(CursorConnector.objects.defer("api_key"), pk=pk)
    actions = {"key": ReplaceKey, "fetch": FetchNow, "disconnect": Disconnect}
    return change_page(request, "connectors/connector.html", {"connector": found}, found, **actions)
