"""What an admin can do to one person or bot."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone

from spendweb.accounts import addresses, erasure, memberships, merging, people, second_factor, teams
from spendweb.accounts.models import Role, Team
from spendweb.pages.accounts.actions import Action, DayField, PersonField, RowField, page_with_actions
from spendweb.pages.accounts.guards import admin_required, signed_in
from spendweb.pages.accounts.people import ROLE_HELP, sign_in_link_page
from spendweb.pages.accounts.tokens import NewToken, Revoke, token_table
from spendweb.reports.viewer import Viewer


class Save(Action):
    name = forms.CharField(max_length=200, required=False)
    role = forms.ChoiceField(choices=Role, help_text=ROLE_HELP)
    is_bot = forms.BooleanField(label="A bot: cannot sign in, and is never hidden", required=False)

    def prepare(self) -> None:
        self.initial = {name: getattr(self.subject, name) for name in self.fields}
        if settings.OIDC_ISSUER and (settings.OIDC_GROUPS["admin"] or settings.OIDC_GROUPS["lead"]):
            self.fields["role"].help_text += " Single sign-on sets it from their groups each time."

    def apply(self) -> str | HttpResponse:
        people.update(self.subject, actor=self.actor, **self.cleaned_data)
        return redirect("account") if self.subject == self.actor and not self.subject.is_admin else "Saved."


class AddAddress(Action):
    email = forms.EmailField(label="Another address")

    def apply(self) -> str:
        addresses.add_address(self.subject, self.cleaned_data["email"], actor=self.actor)
        return "Address added."


class RemoveAddress(AddAddress):
    def apply(self) -> str:
        addresses.remove_address(self.subject, self.cleaned_data["email"], actor=self.actor)
        return "Address removed."


class MakeMain(AddAddress):
    def apply(self) -> str:
        addresses.make_main(self.subject, self.cleaned_data["email"], actor=self.actor)
        return "Main address changed."


class Transfer(Action):
    team = forms.ModelChoiceField(Team.objects.all(), required=False, empty_label="No team")
    first_day = DayField(label="From", required=False)
    last_day = DayField(label="Until", required=False)

    def prepare(self) -> None:
        current = memberships.during(timezone.localdate()).filter(user=self.subject).first()
        self.initial = {"team": current and current.team_id}

    def apply(self) -> str:
        changed = teams.assign(self.subject, today=timezone.localdate(), actor=self.actor, **self.cleaned_data)
        return "Team changed." if changed else "That was already so."


class RemoveMembership(Action):
    membership = RowField()

    def apply(self) -> str:
        membership = get_object_or_404(self.subject.memberships, pk=self.cleaned_data["membership"])
        teams.remove_membership(membership, actor=self.actor)
        return "Membership removed."


class SignInLink(Action):
    def apply(self) -> HttpResponse:
        return sign_in_link_page(self.request, self.subject)


class RemoveSecondFactor(Action):
    def apply(self) -> str:
        second_factor.remove(self.subject, actor=self.actor)
        return "Second factor removed."


class Deactivate(Action):
    def apply(self) -> str:
        people.deactivate(self.subject, now=timezone.now(), actor=self.actor)
        return "Deactivated. Their browser sign-ins and tokens have ended."


class Reactivate(Action):
    def apply(self) -> str:
        people.reactivate(self.subject, actor=self.actor)
        return "Reactivated. They need new tokens."


class Merge(Action):
    target = PersonField(label="Address of the person who stays")

    def apply(self) -> HttpResponse:
        target = self.cleaned_data["target"]
        merging.merge(self.subject, target, actor=self.actor)
        messages.success(self.request, f"{self.subject} is now an address of {target.display_name}.")
        return redirect("settings-person", target.pk)


class Erase(Action):
    confirmation = forms.CharField(
        label="Type their address to confirm", widget=forms.TextInput({"autocomplete": "off"})
    )

    def apply(self) -> HttpResponse:
        if self.cleaned_data["confirmation"].lower() != self.subject.email:
            raise ValidationError(f"Nobody was erased. To confirm, type {self.subject}.")
        erasure.erase(self.subject, now=timezone.now(), actor=self.actor)
        messages.success(self.request, "Erased. Their usage stays in the totals, without a name.")
        return redirect("settings-people")


ACTIONS: dict[str, type[Action]] = {
    "save": Save,
    "add_address": AddAddress,
    "remove_address": RemoveAddress,
    "make_main": MakeMain,
    "transfer": Transfer,
    "remove_membership": RemoveMembership,
    "link": SignInLink,
    "remove_second_factor": RemoveSecondFactor,
    "token": NewToken,
    "revoke": Revoke,
    "deactivate": Deactivate,
    "reactivate": Reactivate,
    "merge": Merge,
    "erase": Erase,
}


@admin_required
def person_page(request: HttpRequest, pk: int) -> HttpResponse:
    person = get_object_or_404(people.everyone(), pk=pk)
    context = token_table(request, person.tokens.all()) | {
        "person": person,
        "sees_usage": Viewer.of(signed_in(request)).may_see(person),
        "addresses": addresses.addresses_of(person),
        "memberships": person.memberships.select_related("team").order_by("-first_day"),
        "beginning": teams.BEGINNING,
        "has_second_factor": second_factor.is_on(person),
        "others": people.everyone().exclude(pk=pk).order_by("email"),
    }
    return page_with_actions(request, "accounts/person.html", context, person, **ACTIONS)
