"""A person's own account."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse

from spendweb.accounts import addresses, people, two_factor
from spendweb.audit.models import Entry
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.ui.changes import Change, change_page, saves_changes

RECENT_CHANGES = 20


class EditAccount(Change):
    audited = False  # A new name has its own entry, and the weekly email is a preference.
    name = forms.CharField(max_length=200, required=False)
    wants_weekly_mail = forms.BooleanField(label="Email me last week’s figures on Mondays", required=False)

    def current(self) -> dict[str, Any]:
        return {"name": self.actor.name, "wants_weekly_mail": self.actor.wants_weekly_mail}

    def apply(self) -> str:
        people.update(self.actor, actor=self.actor, name=self.cleaned_data["name"])
        people.set_weekly_mail(self.actor, self.cleaned_data["wants_weekly_mail"])
        return "Saved."


@saves_changes
def account(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    own = addresses.addresses_of(user)
    # An admin can make a token or a sign-in link in someone's name, so that person gets to see it.
    by_others = Entry.objects.filter(subject__in=own).exclude(actor__in=own).exclude(action="create")
    context = {
        "addresses": own,
        "teams": user.memberships.select_related("team").order_by("first_day"),
        "has_two_factor": two_factor.is_on(user),
        "changes": by_others[:RECENT_CHANGES],
    }
    return change_page(request, "accounts/account.html", context, save=EditAccount)
