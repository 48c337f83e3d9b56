"""Emailing invitations to many people at once."""

from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize
from django.utils import timezone

from spendweb.accounts import invitations, memberships, teams
from spendweb.accounts.models import Invitation, User
from spendweb.jobs.wake import wake
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.ui.changes import Change, change_page, saves_changes


def email_invitations(users: list[User], actor: User) -> str:
    count = invitations.request(users, actor=actor)
    wake("accounts.invite")
    return f"{count:,} invitation{pluralize(count, ' is,s are')} being sent. The People page shows any that fail."


class InviteMany(Change):
    button = "Send invitations"
    preview_template = "accounts/invite_preview.html"
    team = forms.ModelChoiceField(teams.active(), required=False, empty_label="Everyone")
    again = forms.BooleanField(label="Also those who were invited before", required=False)

    def preview(self) -> dict[str, Any]:
        return {"invited": self._invited()}

    def apply(self) -> HttpResponse:
        return self.done(email_invitations(self._invited(), self.actor), "settings-people")

    def _invited(self) -> list[User]:
        users = invitations.invitable().order_by("email")
        if team := self.cleaned_data["team"]:
            users = users.filter(pk__in=memberships.during(timezone.localdate()).filter(team=team).values("user"))
        if not self.cleaned_data["again"]:
            users = users.exclude(invitation__in=[Invitation.WAITING, Invitation.SENT])
        return list(users)


@admin_required
@saves_changes
def invite_page(request: HttpRequest) -> HttpResponse:
    lede = "For people who have never signed in. Each gets a link to choose a password, or to use single sign-on."
    if not settings.MAIL_ENABLED:
        lede = "This server sends no email yet. Set SPENDWEB_EMAIL_URL, or make a sign-in link on each person’s page."
    context = {"title": "Invite people by email", "lede": lede, "back": "/settings/people"}
    return change_page(request, "components/change_page.html", context, invite=InviteMany)
