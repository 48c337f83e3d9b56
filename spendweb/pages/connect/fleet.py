"""Connect for admins: enrolment keys, and what to give to device management."""

from typing import Any

from django import forms
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.cache import never_cache

from spendweb.devices import enrolment
from spendweb.devices.models import EnrolmentKey
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.connect import snippets
from spendweb.pages.connect.views import server_facts
from spendweb.pages.ui.changes import Change, change_button, change_page, saves_changes

PLACEHOLDER = "YOUR_ENROLMENT_KEY"


class CreateKey(Change):
    button = "Make an enrolment key"
    name = forms.CharField(max_length=100, initial="Laptops")
    domains = forms.CharField(label="Email domains", max_length=2000)

    def prepare(self) -> None:
        self.initial["domains"] = self.actor.email.rpartition("@")[2]

    def apply(self) -> HttpResponse:
        domains = self.cleaned_data["domains"].replace(",", " ").replace(";", " ").split()
        _, secret = enrolment.create_key(self.cleaned_data["name"], domains, actor=self.actor, now=timezone.now())
        return render(self.request, "connect/fleet.html", _context(secret))


class RevokeKey(Change):
    def apply(self) -> str:
        enrolment.revoke_key(self.subject, actor=self.actor, now=timezone.now())
        return f"Revoked “{self.subject.name}”. The devices that it enrolled keep working."


@admin_required
@never_cache
@saves_changes
def fleet(request: HttpRequest) -> HttpResponse:
    return change_page(request, "connect/fleet.html", _context(""), create=CreateKey)


@admin_required
@saves_changes
def revoke_key(request: HttpRequest, pk: int) -> HttpResponse:
    return change_button(request, RevokeKey, get_object_or_404(EnrolmentKey, pk=pk), back="connect-fleet")


def _context(secret: str) -> dict[str, Any]:
    key = secret or PLACEHOLDER
    return server_facts() | {
        "secret": secret,
        "placeholder": PLACEHOLDER,
        "keys": EnrolmentKey.objects.filter(revoked_at=None).annotate(enrolled=Count("devices")).order_by("pk"),
        "scripts": [
            ("macOS and Linux", "Run it as root or as the user.", snippets.enrolment_script("sh", key)),
            ("Windows", "Run it in PowerShell as the signed-in user.", snippets.enrolment_script("ps1", key)),
        ],
        "managed_settings": [
            (
                "Claude Code on macOS and Linux",
                "Add to managed-settings.json in /Library/Application Support/ClaudeCode or /etc/claude-code",
                snippets.claude_managed_settings(),
            ),
            (
                "Claude Code on Windows",
                r"Add to C:\Program Files\ClaudeCode\managed-settings.json",
                snippets.claude_managed_settings(windows=True),
            ),
            ("Codex on macOS and Linux", "Add to /etc/codex/requirements.toml", snippets.codex_managed_settings()),
            (
                "Codex on Windows",
                r"Add to C:\ProgramData\OpenAI\Codex\requirements.toml",
                snippets.codex_managed_settings(windows=True),
            ),
        ],
    }
