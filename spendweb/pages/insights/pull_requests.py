"""The admin's page for connecting GitHub and GitLab, and for importing past pull requests."""

import json
from collections import Counter
from typing import Any

from django import forms
from django.conf import settings
from django.db.models import Count, TextField
from django.db.models.functions import Cast
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize
from django.urls import reverse

from spendweb.audit.log import record
from spendweb.insights.models import PullRequest, PullRequestWebhook
from spendweb.insights.pull_requests import formats, webhooks
from spendweb.insights.pull_requests.attribution import Attribution
from spendweb.insights.pull_requests.events import record_events
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.ui.changes import Change, change_page, saves_changes, secret_page
from spendweb.pages.ui.forms import PreviewedFileField

ADVICE = {
    webhooks.GITHUB: "In the GitHub organisation or repository, open Settings, Webhooks, Add webhook. "
    "Enter {url} as the payload URL and this as the secret, and choose only the event “Pull requests”.",
    webhooks.GITLAB: "In the GitLab group or project, open Settings, Webhooks, Add new webhook. "
    "Enter {url} as the URL and this as the secret token, and tick only “Merge request events”.",
}


def _url(service: str) -> str:
    return settings.PUBLIC_URL + reverse(f"api-{service}-webhook")


class _WebhookChange(Change):
    service = forms.ChoiceField(choices=[(name, name) for name in ADVICE])

    def current(self) -> dict[str, Any]:
        """The ciphertext changes with each new secret, and can be read even if the key is lost."""
        return {"secrets": list(PullRequestWebhook.objects.values_list(Cast("secret", TextField()), flat=True))}

    def seen_json(self) -> str:
        return json.dumps(self.seen)


class MakeSecret(_WebhookChange):
    def apply(self) -> HttpResponse:
        service = self.cleaned_data["service"]
        webhook = webhooks.renew_secret(service, self.actor)
        advice = ADVICE[service].format(url=_url(service))
        return secret_page(self.request, title=f"Webhook secret for {webhook}", secret=webhook.secret, advice=advice)


class Disconnect(_WebhookChange):
    def apply(self) -> str:
        webhooks.remove(self.cleaned_data["service"], self.actor)
        return "The webhook is disconnected. Its pull requests stay."


class ImportPullRequests(Change):
    button = "Import"
    preview_template = "insights/import_preview.html"
    file = PreviewedFileField(accept=".json")

    def preview(self) -> dict[str, Any]:
        events = formats.gh_list_events(self.cleaned_data["file"])
        return {"counts": sorted(Counter((event.repository, event.state) for event in events).items())}

    def apply(self) -> str:
        events = formats.gh_list_events(self.cleaned_data["file"])
        record_events(events)
        record(self.actor, webhooks.AREA, "import", events[0].repository, after={"pull requests": len(events)})
        return f"Imported {len(events):,} pull request{pluralize(len(events))}."


@admin_required
@saves_changes
def pull_request_settings(request: HttpRequest) -> HttpResponse:
    saved, projects = PullRequestWebhook.objects.defer("secret").in_bulk(), Attribution().projects
    repositories = PullRequest.objects.values("repository").annotate(count=Count("pk"))
    context = {
        "services": [(PullRequestWebhook(service=name), saved.get(name), _url(name)) for name in ADVICE],
        "repositories": [
            each | {"project": projects.get(each["repository"])} for each in repositories.order_by("repository")
        ],
        "command": formats.GH_COMMAND,
    }
    changes: dict[str, Any] = {"secret": MakeSecret, "disconnect": Disconnect, "load": ImportPullRequests}
    return change_page(request, "insights/pull_requests.html", context, **changes)
