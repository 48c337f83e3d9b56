"""The list of people and bots, and adding to it."""

from allauth.account.models import EmailAddress
from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef, Q, Subquery
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone

from spendweb.accounts import addresses, links, memberships, people, teams
from spendweb.accounts.models import Role, Team, User
from spendweb.pages.accounts.actions import Action, page_with_actions, shown_once
from spendweb.pages.accounts.guards import admin_required, signed_in
from spendweb.reports.viewer import Viewer

PAGE_SIZE = 50
ROLE_HELP = "A member sees their own usage, a lead reads every report, an admin also changes settings."


def sign_in_link_page(request: HttpRequest, person: User) -> HttpResponse:
    link = links.password_link(person, now=timezone.now(), actor=signed_in(request))
    advice = f"Send it to them. It lets them choose a password, works once, and expires in {links.LIFETIME.days} days."
    return shown_once(request, title=f"Sign-in link for {person}", secret=link, advice=advice)


class Add(Action):
    email = forms.EmailField()
    name = forms.CharField(max_length=200, required=False)
    role = forms.ChoiceField(choices=Role)
    team = forms.ModelChoiceField(Team.objects.all(), required=False, empty_label="No team")

    def prepare(self) -> None:
        kinds = {"sso": "By single sign-on"} if settings.OIDC_ISSUER else {}
        kinds |= {"password": "With a password", "bot": "Never: it is a bot"}
        self.fields["kind"] = forms.ChoiceField(label="Signs in", choices=kinds)

    def apply(self) -> HttpResponse:
        given = self.cleaned_data
        if owner := addresses.owner_of(given["email"]):
            raise ValidationError(f"{owner} is already here. Open them in the list to make a sign-in link.")
        person = people.find_or_create(
            given["email"], actor=self.actor, name=given["name"], role=given["role"], is_bot=given["kind"] == "bot"
        )
        teams.assign(person, given["team"], today=timezone.localdate(), actor=self.actor)
        if given["kind"] == "password":
            return sign_in_link_page(self.request, person)
        return redirect("settings-person", person.pk)


@admin_required
def people_list(request: HttpRequest) -> HttpResponse:
    search = request.GET.get("q", "").replace("\0", "").strip()[:200]
    team = memberships.during(timezone.localdate()).filter(user=OuterRef("pk")).values("team__name")
    other_address = Exists(EmailAddress.objects.filter(user=OuterRef("pk"), email__icontains=search))
    rows = (
        people.everyone()
        .annotate(team_name=Subquery(team))
        .filter(Q(email__icontains=search) | Q(name__icontains=search) | Q(team_name__icontains=search) | other_address)
        .order_by("-is_active", "is_bot", Lower("email"))
    )
    page, viewer = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page")), Viewer.of(signed_in(request))
    context = {
        "page": page,
        "people": [(person, viewer.may_see(person)) for person in page],
        "search": search,
        "role_help": ROLE_HELP,
    }
    return page_with_actions(request, "accounts/people.html", context, None, add=Add)
