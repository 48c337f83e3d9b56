"""Changes that touch a person's past usage: transfers, merging and erasing. Each shows its figures first."""

from datetime import date
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from spendweb.accounts import erasure, memberships, merging, teams
from spendweb.accounts.models import Team, User
from spendweb.pages.ui.changes import Change
from spendweb.pages.ui.forms import DayField, PersonField, RowField
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.periods import EARLIEST_DAY, LATEST_DAY, Period
from spendweb.reports.query import Report, ReportQuery, run_report


def usage_by_team(request: HttpRequest, person: User) -> Report | None:
    """All of their usage. None where it is hidden from the viewer."""
    viewer = viewer_of(request)
    query = ReportQuery.over(Period(EARLIEST_DAY, LATEST_DAY), viewer.zone, "team", user=[person.pk])
    return run_report(query, viewer) if viewer.may_see(person) else None


class TeamChange(Change):
    """The page's subject is the person or the team, and a field names the other."""

    preview_template = "accounts/team_preview.html"
    first_day = DayField(label="From", required=False)
    last_day = DayField(label="Until", required=False)

    def person_and_team(self) -> tuple[User, Team | None]:
        raise NotImplementedError

    def preview(self) -> dict[str, Any]:
        person, _ = self.person_and_team()
        before = (teams.history_of(person), usage_by_team(self.request, person))
        self.apply()
        after = (teams.history_of(person), usage_by_team(self.request, person))
        return {"person": person, "sides": [("Now", *before), ("After the change", *after)]}

    def apply(self) -> str:
        person, team = self.person_and_team()
        days: dict[str, date | None] = {name: self.cleaned_data[name] for name in ("first_day", "last_day")}
        if not teams.transfer(person, team, today=timezone.localdate(), actor=self.actor, **days):
            raise ValidationError(f"{person.display_name} is already in {team or 'no team'} on those days.")
        return f"{person.display_name}: {', then '.join(teams.history_of(person)) or 'no team'}."


class Transfer(TeamChange):
    button = "Set team"
    field_order = ("team",)
    team = forms.ModelChoiceField(teams.active(), required=False, empty_label="No team")

    def current(self) -> dict[str, Any]:
        today = memberships.during(timezone.localdate()).filter(user=self.subject).first()
        return {"team": today and today.team_id, "history": " ".join(teams.history_of(self.subject))}

    def person_and_team(self) -> tuple[User, Team | None]:
        return self.subject, self.cleaned_data["team"]


class RemoveMembership(TeamChange):
    button, style = "Remove", "danger"
    first_day = last_day = None  # type: ignore[assignment]  # Django's way to drop inherited fields.
    membership = RowField()

    def clean(self) -> None:
        if not (row := self.subject.memberships.filter(pk=self.cleaned_data.get("membership")).first()):
            raise ValidationError("Their teams have changed since you opened this page. Check them, and try again.")
        self.cleaned_data |= {"first_day": row.first_day, "last_day": row.last_day}

    def person_and_team(self) -> tuple[User, Team | None]:
        return self.subject, None


class Merge(Change):
    button, style = "Merge", "danger"
    preview_template = "accounts/merge_preview.html"
    target = PersonField(label="Email address of the person who stays")

    def preview(self) -> dict[str, Any]:
        source, target = self.subject, self.cleaned_data["target"]
        merging.check(source, target, self.actor)
        self.button = f"Merge into {target.display_name}"
        both = [(person, usage_by_team(self.request, person)) for person in (target, source)]
        return {"source": source, "target": target, "both": both}

    def apply(self) -> HttpResponse:
        target, email = self.cleaned_data["target"], self.subject.email
        merging.merge(self.subject, target, actor=self.actor)
        return self.done(f"{email} is now an email address of {target.display_name}.", "settings-person", target.pk)


class Erase(Change):
    button, style = "Erase", "danger"
    preview_template = "accounts/erase_preview.html"
    confirmation = forms.CharField(label="Type their email address", widget=forms.TextInput({"autocomplete": "off"}))

    def clean_confirmation(self) -> None:
        if self.cleaned_data["confirmation"].lower() != self.subject.email:
            raise ValidationError(f"To erase them, type {self.subject}.")

    def preview(self) -> dict[str, Any]:
        self.button = f"Erase {self.subject.display_name}"
        return {"person": self.subject, "usage": usage_by_team(self.request, self.subject)}

    def apply(self) -> HttpResponse:
        erasure.erase(self.subject, now=timezone.now(), actor=self.actor)
        return self.done("Erased. Their usage stays in the totals, without a name.", "settings-people")
