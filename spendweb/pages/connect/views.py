"""The Connect page: the line that connects one machine, and a recipe for every other source."""

import ipaddress
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from ingest.otlp import source as otlp
from ingest.records import Billing
from ingest.sources.agents import AGENTS
from ingest.sources.recipes import Recipe, as_exports
from ingest.sources.registry import SOURCES
from ingest.uploads.models import Upload
from ingest.uploads.receipts import receipt, with_receipts
from spendweb.accounts import tokens
from spendweb.accounts.models import User
from spendweb.devices import client_package, health
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.connect import snippets
from spendweb.pages.ui.changes import Change, change_page, saves_changes
from spendweb.pages.uploads.outcome import outcome_of

PLACEHOLDER = "YOUR_TOKEN"


class CreateToken(Change):
    button = "Make an access token"
    name = forms.CharField(label="What it is for", max_length=100, initial="Telemetry")
    billing = forms.ChoiceField(
        label="How its usage is paid for",
        choices=[
            (Billing.UNKNOWN.value, "It varies, or I don’t know"),
            (Billing.METERED.value, "Pay per use"),
            (Billing.SUBSCRIPTION.value, "A subscription"),
        ],
    )

    def apply(self) -> HttpResponse:
        _, secret = tokens.issue(self.actor, now=timezone.now(), actor=self.actor, **self.cleaned_data)
        return render(self.request, "connect/connect.html", _context(self.actor, secret))


@never_cache
@saves_changes
def connect(request: HttpRequest) -> HttpResponse:
    return change_page(request, "connect/connect.html", _context(signed_in(request), ""), create=CreateToken)


@never_cache
@require_safe
def arrival(request: HttpRequest) -> HttpResponse:
    return render(request, "connect/arrival.html", _arrival(signed_in(request)))


def server_facts() -> dict[str, Any]:
    """What would keep a machine from connecting."""
    return {
        "url": settings.PUBLIC_URL,
        "is_loopback": _is_loopback(urlsplit(settings.PUBLIC_URL).hostname or ""),
        "missing_client": "" if client_package.current() else client_package.NOT_BUILT,
    }


def _context(user: User, secret: str) -> dict[str, Any]:
    recipes = _recipes(secret or PLACEHOLDER)
    # Telemetry names no folder, so it would deliver the usage that this person has excluded.
    excludes_folders = health.current_devices().filter(token__user=user, excludes_folders=True).exists()
    return {
        **server_facts(),
        **_arrival(user),
        "secret": secret,
        "placeholder": PLACEHOLDER,
        "install": {shell: snippets.install_line(shell) for shell in ("sh", "ps1")},
        "agents": AGENTS.values(),
        "agent_recipes": [] if excludes_folders else [recipes[name] for name in recipes if name in AGENTS],
        "other_recipes": [recipes[name] for name in recipes if name not in AGENTS],
        "jobs": [
            ("GitHub Actions", "Add to the job. Its last step comments on the pull request.", snippets.github_steps()),
            ("A container image", "Add to the Dockerfile, and start it with SPENDWEB_TOKEN.", snippets.dockerfile()),
            ("A dev container", "Add to devcontainer.json, after the agent is installed.", snippets.dev_container()),
        ],
    }


def _recipes(token: str) -> dict[str, Recipe]:
    """By source."""
    recipes = {name: source.recipe(settings.PUBLIC_URL, token) for name, source in SOURCES.items() if source.recipe}
    if settings.GRPC_URL and (applications := recipes.get(otlp.SOURCE.name)):
        grpc = as_exports({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc", "OTEL_EXPORTER_OTLP_ENDPOINT": settings.GRPC_URL})
        steps = (*applications.steps, ("For gRPC, change these two", grpc))
        recipes[otlp.SOURCE.name] = replace(applications, steps=steps)
    return recipes


def _arrival(user: User) -> dict[str, Any]:
    upload = with_receipts(Upload.objects.filter(user=user).order_by("-received_at")).first()
    return {"upload": upload, "receipt": receipt(upload), "outcome": outcome_of(user)} if upload else {}


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return host == "localhost" or host.endswith(".localhost")
