"""The review's layout, for one team, project, person or model."""

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from ingest.ledger.models import Project
from spendweb.accounts import memberships
from spendweb.accounts.models import User
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.review.dashboard import dashboard
from spendweb.pages.review.scope import explains_bad_queries, read_scope


@require_safe
@explains_bad_queries
def team(request: HttpRequest, pk: int) -> HttpResponse:
    return dashboard(read_scope(request, "team", pk), "explore/team.html")


@require_safe
@explains_bad_queries
def project(request: HttpRequest, pk: int) -> HttpResponse:
    scope = read_scope(request, "project", pk)
    return dashboard(scope, "explore/project.html", project=Project.objects.get(pk=scope.filters["project"][0]))


@require_safe
@explains_bad_queries
def person(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    """Without `pk`, one's own page."""
    pk = signed_in(request).pk if pk is None else pk
    scope = read_scope(request, "user", pk)
    shown = scope.user if pk == scope.user.pk else User.objects.get(pk=pk)
    own = memberships.during(scope.period.first, scope.period.last).filter(user=shown)
    teams = [membership.team for membership in own.select_related("team").order_by("first_day")]
    return dashboard(scope, "explore/person.html", person=shown, teams=teams)


@require_safe
@explains_bad_queries
def model(request: HttpRequest, name: str) -> HttpResponse:
    return dashboard(read_scope(request, "model", name), "explore/model.html")
