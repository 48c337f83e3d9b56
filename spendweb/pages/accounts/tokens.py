"""A person's own access tokens, and the admins' list of everyone's."""

from datetime import timedelta
from typing import Any, cast

from django import forms
from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from ingest.records import Billing
from spendweb.accounts import people, tokens
from spendweb.accounts.models import Role, Token, TokenScope, User
from spendweb.pages.accounts.guards import admin_required, signed_in
from spendweb.pages.ui.changes import Change, change_page, saves_changes, secret_page
from spendweb.pages.ui.forms import RowField
from spendweb.pages.ui.viewer import viewer_of

PAGE_SIZE = 50
DIRECTORY_EMAIL = "directory@spendweb.invalid"
KINDS = {
    Role.MEMBER.value: "Push: send and read own usage",
    Role.FINANCE.value: "Finance: read statements and bills",
    Role.LEAD.value: "Lead: read every report",
    Role.ADMIN.value: "Admin: change settings",
}


class NewToken(Change):
    """For the page's subject."""

    button = "Make access token"
    name = forms.CharField(max_length=100, widget=forms.TextInput(attrs={"placeholder": "Such as: work laptop"}))
    role = forms.ChoiceField(label="Kind", choices=KINDS)
    billing = forms.ChoiceField(
        label="How its usage is paid for",
        choices=[
            (Billing.UNKNOWN.value, "It varies, or I do not know"),
            (Billing.METERED.value, "Pay per use (an API key)"),
            (Billing.SUBSCRIPTION.value, "Subscription"),
        ],
    )
    days = forms.TypedChoiceField(
        label="Expires", coerce=int, choices=[(0, "Never"), (30, "In 30 days"), (90, "In 90 days"), (365, "In a year")]
    )

    def prepare(self) -> None:
        allowed = [role for role in KINDS if Role(self.subject.role).includes(role)]
        cast(forms.ChoiceField, self.fields["role"]).choices = [(role, KINDS[role]) for role in allowed]

    def apply(self) -> HttpResponse:
        return self.issue_to(self.subject, role=self.cleaned_data["role"])

    def issue_to(self, owner: User, **kind: Any) -> HttpResponse:
        given, now = self.cleaned_data, timezone.now()
        expires_at = now + timedelta(days=given["days"]) if given["days"] else None
        token, secret = tokens.issue(
            owner,
            now=now,
            actor=self.actor,
            name=given["name"],
            billing=given["billing"],
            expires_at=expires_at,
            **kind,
        )
        advice = "Copy it now. It cannot be shown again."
        return secret_page(self.request, title=f"New {token.kind} token for {owner}", secret=secret, advice=advice)


class NewCollectorToken(NewToken):
    email = forms.EmailField(
        label="Owner",
        help_text="Usage that names nobody goes to this owner. A new email address becomes a bot.",
    )

    def prepare(self) -> None:
        del self.fields["role"]
        self.initial = {"name": "Collector", "email": f"collector@{self.actor.email.rpartition('@')[2]}"}

    def apply(self) -> HttpResponse:
        owner = people.find_or_create(self.cleaned_data["email"], actor=self.actor, is_bot=True)
        return self.issue_to(owner, is_collector=True)


class NewScimToken(Change):
    button, style = "Make SCIM token", ""

    def apply(self) -> HttpResponse:
        # A bot owns it, so that it keeps working after the admin who made it has left.
        owner = people.find_or_create(DIRECTORY_EMAIL, actor=self.actor, name="Directory sync", is_bot=True)
        _, secret = tokens.issue(owner, now=timezone.now(), actor=self.actor, name="SCIM", scope=TokenScope.SCIM)
        advice = f"Copy it now. Give it to your directory with the URL {settings.PUBLIC_URL}/scim/v2."
        return secret_page(self.request, title="New SCIM token", secret=secret, advice=advice)


class Revoke(Change):
    token = RowField()

    def apply(self) -> str:
        revocable = Token.objects.all() if self.actor.is_admin else self.actor.tokens.all()
        token = get_object_or_404(revocable, pk=self.cleaned_data["token"])
        tokens.revoke(token, now=timezone.now(), actor=self.actor)
        return f"Revoked the {token}."


def token_table(request: HttpRequest, rows: QuerySet[Token]) -> dict[str, Any]:
    """What accounts/token_table.html needs. A token's last use tells when its owner works."""
    viewer, now = viewer_of(request), timezone.now()
    rows = rows.select_related("user", "created_by").order_by(F("revoked_at").desc(nulls_first=True), "-pk")
    page = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
    return {"page": page, "tokens": [(token, token.is_live(now), viewer.may_see(token.user)) for token in page]}


@saves_changes
def own_tokens(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    context = token_table(request, user.tokens.all())
    return change_page(request, "accounts/tokens.html", context, user, token=NewToken, revoke=Revoke)


@admin_required
@saves_changes
def all_tokens(request: HttpRequest) -> HttpResponse:
    context = token_table(request, Token.objects.all())
    return change_page(
        request, "accounts/all_tokens.html", context, token=NewCollectorToken, scim=NewScimToken, revoke=Revoke
    )
