"""Teams and who is in them when."""

from typing import Any

from django import forms
from django.db.models import Count, F, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from spendweb.accounts import memberships, people, teams
from spendweb.accounts.models import Team, User
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.accounts.person_usage import TeamChange
from spendweb.pages.ui.changes import Change, change_page, saves_changes
from spendweb.pages.ui.forms import PersonField


class CreateTeam(Change):
    button = "Create"
    name = forms.CharField(max_length=200)

    def apply(self) -> HttpResponse:
        team = teams.create(self.cleaned_data["name"], actor=self.actor)
        return self.done(f"Created {team}.", "settings-team", team.pk)


class RenameTeam(Change):
    button, style = "Rename", ""
    name = forms.CharField(max_length=200)

    def current(self) -> dict[str, Any]:
        return {"name": self.subject.name}

    def apply(self) -> str:
        teams.rename(self.subject, self.cleaned_data["name"], actor=self.actor)
        return "Renamed."


class AddMember(TeamChange):
    button = "Add to team"
    field_order = ("user",)
    user = PersonField(label="Email address")

    def person_and_team(self) -> tuple[User, Team | None]:
        return self.cleaned_data["user"], self.subject


class DeactivateTeam(Change):
    def apply(self) -> str:
        teams.deactivate(self.subject, today=timezone.localdate(), actor=self.actor)
        return "Deactivated. Its members are in no team from today, and its past stays."


class ReactivateTeam(Change):
    def apply(self) -> str:
        teams.reactivate(self.subject, actor=self.actor)
        return "Reactivated. You can add members again."


class DeleteTeam(Change):
    button, preview_button, style = "Delete team", "Delete…", "danger"
    preview_template = "accounts/team_delete_preview.html"

    def preview(self) -> dict[str, Any]:
        return {"team": self.subject, "people": self.subject.memberships.values("user").distinct().count()}

    def apply(self) -> HttpResponse:
        teams.delete(self.subject, actor=self.actor)
        return self.done(f"Deleted {self.subject}.", "settings-teams")


@admin_required
@saves_changes
def team_list(request: HttpRequest) -> HttpResponse:
    current = memberships.during(timezone.localdate()).filter(user__is_active=True)
    sized = Team.objects.annotate(size=Count("memberships", filter=Q(memberships__in=current)))
    context = {
        "teams": sized.order_by("-is_active", "name"),
        "without_team": people.everyone().filter(is_active=True).exclude(pk__in=current.values("user")).count(),
    }
    return change_page(request, "accounts/teams.html", context, create=CreateTeam)


@admin_required
@saves_changes
def team_page(request: HttpRequest, pk: int) -> HttpResponse:
    team = get_object_or_404(Team, pk=pk)
    members = team.memberships.filter(user__is_erased=False).select_related("user")
    context = {
        "team": team,
        "memberships": members.order_by(F("last_day").desc(nulls_first=True), "user__email"),
        "beginning": teams.BEGINNING,
        "others": people.everyone().order_by("email"),
    }
    changes = {"add": AddMember, "rename": RenameTeam, "delete": DeleteTeam}
    return change_page(
        request, "accounts/team.html", context, team, deactivate=DeactivateTeam, reactivate=ReactivateTeam, **changes
    )
