"""A person's own tokens, and the admins' list of everyone's."""

from datetime import timedelta
from typing import Any, cast

from django import forms
from django.core.paginator import Paginator
from django.db.models import F, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from ingest.records import Billing
from spendweb.accounts import people, tokens
from spendweb.accounts.models import Role, Token, User
from spendweb.pages.accounts.actions import Action, RowField, page_with_actions, shown_once
from spendweb.pages.accounts.guards import admin_required, signed_in
from spendweb.reports.viewer import Viewer

PAGE_SIZE = 50
KINDS = {
    Role.MEMBER.value: "Push: send and read own",
    Role.FINANCE.value: "Finance: read statements and bills",
    Role.LEAD.value: "Lead: read every report",
    Role.ADMIN.value: "Admin: change settings",
}


class NewToken(Action):
    """For the page's subject."""

    name = forms.CharField(max_length=100, widget=forms.TextInput(attrs={"placeholder": "Such as: work laptop"}))
    role = forms.ChoiceField(label="Kind", choices=KINDS)
    billing = forms.ChoiceField(
        label="Its usage is paid for",
        choices=[
            (Billing.UNKNOWN.value, "It varies, or not known"),
            (Billing.METERED.value, "By the token (an API key)"),
            (Billing.SUBSCRIPTION.value, "By a subscription"),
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
        advice = "Copy it now. Only its hash is stored, so it cannot be shown again."
        return shown_once(self.request, title=f"New {token.kind} token for {owner}", secret=secret, advice=advice)


class NewCollectorToken(NewToken):
    email = forms.EmailField(
        label="Owner",
        help_text="Gets the records that name nobody. A new address becomes a bot.",
    )

    def prepare(self) -> None:
        del self.fields["role"]
        self.initial = {"name": "Collector", "email": f"collector@{self.actor.email.rpartition('@')[2]}"}

    def apply(self) -> HttpResponse:
        owner = people.find_or_create(self.cleaned_data["email"], actor=self.actor, is_bot=True)
        return self.issue_to(owner, is_collector=True)


class Revoke(Action):
    token = RowField()

    def apply(self) -> str:
        within_reach = Token.objects.all() if self.actor.is_admin else self.actor.tokens.all()
        token = get_object_or_404(within_reach, pk=self.cleaned_data["token"])
        tokens.revoke(token, now=timezone.now(), actor=self.actor)
        return f"Revoked the {token}."


def token_table(request: HttpRequest, rows: QuerySet[Token]) -> dict[str, Any]:
    """What accounts/token_table.html needs. When a token was made and last used tells when its owner works."""
    viewer, now = Viewer.of(signed_in(request)), timezone.now()
    rows = rows.select_related("user", "created_by").order_by(F("revoked_at").desc(nulls_first=True), "-pk")
    page = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
    return {"page": page, "tokens": [(token, token.is_live(now), viewer.may_see(token.user)) for token in page]}


def own_tokens(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    context = token_table(request, user.tokens.all())
    return page_with_actions(request, "accounts/tokens.html", context, user, token=NewToken, revoke=Revoke)


@admin_required
def all_tokens(request: HttpRequest) -> HttpResponse:
    context = token_table(request, Token.objects.all())
    return page_with_actions(request, "accounts/all_tokens.html", context, None, token=NewCollectorToken, revoke=Revoke)
