"""What an admin can do to one person or bot."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from spendweb.accounts import addresses, group_roles, invitations, people, teams, two_factor
from spendweb.accounts.models import Role
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.accounts.invitations import email_invitations
from spendweb.pages.accounts.people import ROLE_HELP, sign_in_link_page
from spendweb.pages.accounts.person_usage import Erase, Merge, RemoveMembership, Transfer
from spendweb.pages.accounts.tokens import NewToken, Revoke, token_table
from spendweb.pages.ui.changes import Change, change_page, saves_changes
from spendweb.pages.ui.viewer import viewer_of


class EditPerson(Change):
    name = forms.CharField(max_length=200, required=False)
    role = forms.ChoiceField(choices=Role, help_text=ROLE_HELP)
    is_bot = forms.BooleanField(label="This is a bot. It cannot sign in, and is never hidden", required=False)

    def prepare(self) -> None:
        if group_roles.are_configured():
            self.fields["role"].help_text += " Their groups in the identity provider set it again at each sign-in."

    def current(self) -> dict[str, Any]:
        return {name: getattr(self.subject, name) for name in self.fields}

    def apply(self) -> str | HttpResponse:
        people.update(self.subject, actor=self.actor, **self.cleaned_data)
        return self.done("Saved.", "account") if self.subject == self.actor and not self.subject.is_admin else "Saved."


class AddAddress(Change):
    button, style = "Add address", ""
    email = forms.EmailField(label="Another email address")

    def apply(self) -> str:
        addresses.add_address(self.subject, self.cleaned_data["email"], actor=self.actor)
        return "Email address added."


class RemoveAddress(AddAddress):
    def apply(self) -> str:
        addresses.remove_address(self.subject, self.cleaned_data["email"], actor=self.actor)
        return "Email address removed."


class MakeMain(AddAddress):
    def apply(self) -> str:
        addresses.make_main(self.subject, self.cleaned_data["email"], actor=self.actor)
        return "Main email address changed."


class Invite(Change):
    def apply(self) -> str:
        return email_invitations([self.subject], self.actor)


class MakeSignInLink(Change):
    def apply(self) -> HttpResponse:
        return sign_in_link_page(self.request, self.subject)


class RemoveTwoFactor(Change):
    def apply(self) -> str:
        two_factor.remove(self.subject, actor=self.actor)
        return "Two-factor authentication is off for them."


class Deactivate(Change):
    def apply(self) -> str:
        people.deactivate(self.subject, now=timezone.now(), actor=self.actor)
        return "Deactivated. They are signed out, and their access tokens are revoked."


class Reactivate(Change):
    def apply(self) -> str:
        people.reactivate(self.subject, actor=self.actor)
        return "Reactivated. They need new access tokens."


CHANGES: dict[str, type[Change]] = {
    "save": EditPerson,
    "add_address": AddAddress,
    "remove_address": RemoveAddress,
    "make_main": MakeMain,
    "transfer": Transfer,
    "remove_membership": RemoveMembership,
    "invite": Invite,
    "link": MakeSignInLink,
    "remove_two_factor": RemoveTwoFactor,
    "token": NewToken,
    "revoke": Revoke,
    "deactivate": Deactivate,
    "reactivate": Reactivate,
    "merge": Merge,
    "erase": Erase,
}


@admin_required
@saves_changes
def person_page(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(people.everyone(), pk=pk)
    context = token_table(request, person.tokens.all()) | {
        "person": person,
        "sees_usage": viewer_of(request).may_see(person),
        "addresses": addresses.addresses_of(person),
        "memberships": person.memberships.select_related("team").order_by("-first_day"),
        "beginning": teams.BEGINNING,
        "has_two_factor": two_factor.is_on(person),
        "is_invitable": invitations.invitable().filter(pk=pk).exists(),
        "others": people.everyone().exclude(pk=pk).order_by("email"),
    }
    return change_page(request, "accounts/person.html", context, person, **CHANGES)
