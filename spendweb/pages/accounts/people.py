"""The list of people and bots, and adding to it."""

from allauth.account.models import EmailAddress
from django import forms
from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef, Q, Subquery
from django.db.models.functions import Lower
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from spendweb.accounts import addresses, invitations, links, memberships, people, teams
from spendweb.accounts.models import Invitation, Role, User
from spendweb.pages.accounts.guards import admin_required, signed_in
from spendweb.pages.accounts.invitations import email_invitations
from spendweb.pages.ui.changes import Change, change_page, saves_changes, secret_page
from spendweb.pages.ui.viewer import viewer_of

PAGE_SIZE = 50
ROLE_HELP = (
    "A member sees their own usage. Finance also reads statements and bills. A lead reads every report. "
    "An admin does all of that, and changes settings."
)


def sign_in_link_page(request: HttpRequest, person: User) -> HttpResponse:
    link = links.password_link(person, now=timezone.now(), actor=signed_in(request))
    advice = f"Send it to them. It lets them choose a password, works once, and expires in {links.LIFETIME.days} days."
    return secret_page(request, title=f"Sign-in link for {person}", secret=link, advice=advice)


class AddPerson(Change):
    button = "Add"
    email = forms.EmailField(label="Email address")
    name = forms.CharField(max_length=200, required=False)
    role = forms.ChoiceField(choices=Role)
    team = forms.ModelChoiceField(teams.active(), required=False, empty_label="No team")

    def prepare(self) -> None:
        kinds = {"sso": "By single sign-on"} if settings.OIDC_ISSUER else {}
        kinds |= {"password": "With a password", "bot": "Never: it is a bot"}
        self.fields["kind"] = forms.ChoiceField(label="Signs in", choices=kinds)
        if settings.MAIL_ENABLED:
            self.fields["invite"] = forms.BooleanField(label="Email an invitation", required=False, initial=True)

    def apply(self) -> HttpResponse:
        given = self.cleaned_data
        if owner := addresses.owner_of(given["email"]):
            raise ValidationError(f"{owner} is already here. Open them in the list to invite them again.")
        person = people.find_or_create(
            given["email"], actor=self.actor, name=given["name"], role=given["role"], is_bot=given["kind"] == "bot"
        )
        teams.assign(person, given["team"], today=timezone.localdate(), actor=self.actor)
        emailed_kind = "sso" if invitations.uses_single_sign_on(person) else "password"
        if given.get("invite") and given["kind"] == emailed_kind:
            return self.done(email_invitations([person], self.actor), "settings-people")
        if given["kind"] == "password":
            return sign_in_link_page(self.request, person)
        return self.done(f"Added {person.display_name}.", "settings-person", person.pk)


@admin_required
@saves_changes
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
    page, viewer = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page")), viewer_of(request)
    context = {
        "page": page,
        "people": [(person, viewer.may_see(person)) for person in page],
        "search": search,
        "role_help": ROLE_HELP,
        "failed_invitations": invitations.invitable().filter(invitation=Invitation.FAILED).count(),
    }
    return change_page(request, "accounts/people.html", context, add=AddPerson)
