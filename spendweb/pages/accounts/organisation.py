"""The organisation's settings, at first set-up and afterwards."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from spendweb.accounts import organisation
from spendweb.accounts.models import Organisation, User
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.ui.changes import Change, change_page, saves_changes


class OrganisationFields(forms.Form):
    organisation_name = forms.CharField(label="Name", max_length=200, required=False)
    time_zone = forms.ChoiceField(
        choices=lambda: [(name, name.replace("_", " ")) for name in organisation.zone_names()],
        help_text="Days, weeks and budgets follow it.",
    )
    people = forms.ChoiceField(
        label="Who sees a person’s usage",
        widget=forms.RadioSelect,
        choices=[("visible", "The person, leads and admins"), ("hidden", "Only the person")],
        help_text="With “Only the person”, others see totals for five or more people. Everyone is told of a change.",
    )


def current_settings() -> dict[str, Any]:
    current = Organisation.current()
    people = "visible" if current.people_visible else "hidden"
    return {"organisation_name": current.name, "time_zone": current.time_zone, "people": people}


def save_settings(given: dict[str, Any], actor: User) -> None:
    renamed = {"name": given["organisation_name"], "people_visible": given["people"] == "visible"}
    organisation.update(given | renamed, now=timezone.now(), actor=actor)


class EditOrganisation(Change, OrganisationFields):
    def current(self) -> dict[str, Any]:
        return current_settings()

    def apply(self) -> str:
        save_settings(self.cleaned_data, self.actor)
        return "Settings saved."


class EditRetention(Change):
    preview_template = "accounts/retention_preview.html"
    upload_retention_days = forms.IntegerField(
        label="Days to keep uploads",
        min_value=1,
        max_value=organisation.MAX_RETENTION_DAYS,
        help_text="Spendweb keeps uploads this long so that it can recount them after an upgrade. Their usage stays.",
    )
    request_retention_months = forms.IntegerField(
        label="Months to keep requests",
        required=False,
        min_value=organisation.MIN_RETENTION_MONTHS,
        max_value=organisation.MAX_RETENTION_MONTHS,
        help_text="Older requests are deleted, and their daily totals stay. Leave blank to keep every request.",
    )

    def current(self) -> dict[str, Any]:
        current = Organisation.current()
        return {name: getattr(current, name) for name in self.fields}

    def preview(self) -> dict[str, Any]:
        return dict(self.cleaned_data)

    def apply(self) -> str:
        organisation.update(self.cleaned_data, now=timezone.now(), actor=self.actor)
        return "Retention saved."


@admin_required
@saves_changes
def settings_page(request: HttpRequest) -> HttpResponse:
    context = {
        "public_url": settings.PUBLIC_URL,
        "oidc_issuer": settings.OIDC_ISSUER,
        "oidc_domains": settings.OIDC_DOMAINS,
    }
    return change_page(request, "accounts/settings.html", context, save=EditOrganisation, retention=EditRetention)
