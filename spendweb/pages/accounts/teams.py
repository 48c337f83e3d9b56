"""Teams and who is in them when."""

from django import forms
from django.contrib import messages
from django.db.models import Count, F, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone

from spendweb.accounts import memberships, people, teams
from spendweb.accounts.models import Team
from spendweb.pages.accounts.actions import Action, DayField, PersonField, page_with_actions
from spendweb.pages.accounts.guards import admin_required


class Create(Action):
    name = forms.CharField(max_length=200)

    def apply(self) -> HttpResponse:
        return redirect("settings-team", teams.create(self.cleaned_data["name"], actor=self.actor).pk)


class Rename(Action):
    name = forms.CharField(max_length=200)

    def prepare(self) -> None:
        self.initial = {"name": self.subject.name}

    def apply(self) -> str:
        teams.rename(self.subject, self.cleaned_data["name"], actor=self.actor)
        return "Renamed."


class AddMember(Action):
    user = PersonField(label="Address")
    first_day = DayField(label="From", required=False)
    last_day = DayField(label="Until", required=False)

    def apply(self) -> str:
        teams.assign(team=self.subject, today=timezone.localdate(), actor=self.actor, **self.cleaned_data)
        person = self.cleaned_data["user"]
        return f"{person.display_name}: {', then '.join(teams.history_of(person))}."


class Delete(Action):
    def apply(self) -> HttpResponse:
        teams.delete(self.subject, actor=self.actor)
        messages.success(self.request, f"Deleted {self.subject}.")
        return redirect("settings-teams")


@admin_required
def team_list(request: HttpRequest) -> HttpResponse:
    current = memberships.during(timezone.localdate()).filter(user__is_active=True)
    context = {
        "teams": Team.objects.annotate(size=Count("memberships", filter=Q(memberships__in=current))).order_by("name"),
        "without_team": people.everyone().filter(is_active=True).exclude(pk__in=current.values("user")).count(),
    }
    return page_with_actions(request, "accounts/teams.html", context, None, create=Create)


@admin_required
def team_page(request: HttpRequest, pk: int) -> HttpResponse:
    team = get_object_or_404(Team, pk=pk)
    members = team.memberships.select_related("user").order_by(F("last_day").desc(nulls_first=True), "user__email")
    context = {
        "team": team,
        "memberships": members,
        "beginning": teams.BEGINNING,
        "others": people.everyone().order_by("email"),
    }
    return page_with_actions(request, "accounts/team.html", context, team, add=AddMember, rename=Rename, delete=Delete)
