"""Pull requests: reporting them, by the API or a webhook, and reading what they cost."""

from typing import Any
from urllib.parse import parse_qs

from django.urls import path
from django.utils import timezone
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from ingest.ledger import projects
from ingest.uploads.pending import pending_jobs
from spendweb.accounts.models import Role
from spendweb.api import pull_requests_bodies as bodies
from spendweb.api.access import token_of, viewer_of
from spendweb.api.errors import Problem
from spendweb.api.insight_bodies import RangeQuery, period_of
from spendweb.bodies import read_body
from spendweb.insights.pull_requests import formats, webhooks
from spendweb.insights.pull_requests.costs import BranchCost, Summary, branch_cost, is_lower_bound
from spendweb.insights.pull_requests.events import Event, record_events
from spendweb.insights.pull_requests.hidden import monthly_summaries
from spendweb.insights.refresh import refresh
from spendweb.insights.task_costs import Tasks
from spendweb.reports.spec import ReportQuery
from spendweb.visibility import PEOPLE_ARE_HIDDEN, Viewer

TAGS = ["pull requests"]
MAX_EVENT_BYTES = 5 * 2**20
CATCH_UP_SECONDS = 1  # A CI job asks right after it has sent its usage, which the periodic refresh has not seen yet.


def _catch_up() -> bool:
    """Returns whether figures may still change."""
    return bool(pending_jobs()) | refresh(CATCH_UP_SECONDS)


class PullRequestsView(APIView):
    @extend_schema(
        summary="Report a pull request",
        tags=TAGS,
        request=bodies.PullRequestEvent,
        responses={200: bodies.PullRequestEvent, 400: Problem, 403: Problem},
    )
    def post(self, request: Request) -> Response:
        token = token_of(request)
        if not (token.user.is_bot or token.effective_role.includes(Role.ADMIN)):
            raise PermissionDenied("This needs the access token of an admin or a bot.")
        body = bodies.PullRequestEvent(data=request.data)
        body.is_valid(raise_exception=True)
        fields = dict(body.validated_data)
        record_events([Event(fields.pop("project"), **fields)])
        return Response(body.data)

    @extend_schema(
        summary="The cost of the pull requests that ended in a range",
        tags=TAGS,
        parameters=[RangeQuery],
        responses={200: bodies.PullRequestCosts, 400: Problem},
    )
    def get(self, request: Request) -> Response:
        viewer = viewer_of(request)
        period, pending = period_of(RangeQuery.read(request), viewer), _catch_up()
        tasks = Tasks(ReportQuery.over(period, viewer.zone), viewer)
        reply: dict[str, Any] = {"rows": [bodies.cost_row(cost) for cost in tasks.pull_requests], "pending": pending}
        if not tasks.leaves_out_people:
            return Response(reply | bodies.summary_fields(Summary.of(tasks.pull_requests)) | {"withheld": None})
        months = [
            {"month": f"{month.first:%Y-%m}"} | bodies.summary_fields(summary)
            for month, summary in monthly_summaries(period, viewer)
        ]
        return Response(reply | bodies.summary_fields(None) | {"months": months, "withheld": PEOPLE_ARE_HIDDEN})


class BranchView(APIView):
    @extend_schema(
        summary="What a branch has cost so far",
        tags=TAGS,
        parameters=[bodies.BranchQuery],
        responses={200: bodies.BranchCost, 400: Problem},
    )
    def get(self, request: Request) -> Response:
        given, viewer, pending = bodies.BranchQuery.read(request), viewer_of(request), _catch_up()
        # A bot posts this figure on the pull request, so it reads what a lead would.
        reader = Viewer.lead() if token_of(request).user.is_bot else viewer
        filters = {} if reader.sees_people else {"user": [viewer.user_id]}
        project, cost = projects.find(given["project"]), BranchCost()
        if project:
            cost = branch_cost(project, given["branch"], filters, viewer if filters else reader)
        if filters and not cost.by_model:
            cost = BranchCost()  # Others' pull requests are not this caller's to know.
        return Response(
            {
                **given,
                "scope": "own" if filters else "everyone",
                **{name: getattr(cost, name) for name in ("number", "state", "since")},
                **cost.figures.as_json(),
                "at_least": is_lower_bound(cost.figures),
                "models": [{"model": row.group["model"], **row.figures.as_json()} for row in cost.by_model],
                "pending": pending,
            }
        )


def _webhook_schema(service: str) -> Any:
    responses = {204: None, 400: Problem, 403: Problem}
    return extend_schema(summary=f"{service}'s webhook", tags=TAGS, request=OpenApiTypes.OBJECT, responses=responses)


class _Webhook(APIView):
    authentication_classes = ()
    permission_classes = ()

    def genuine_body(self, service: str, header: str) -> bytes:
        body = read_body(self.request, MAX_EVENT_BYTES)
        if not webhooks.accept(service, self.request.headers.get(header, ""), body, timezone.now()):
            raise PermissionDenied("The secret does not match. Make a new one in Spendweb, at Settings, Pull requests.")
        return body


class GitHubWebhook(_Webhook):
    @_webhook_schema("GitHub")
    def post(self, request: Request) -> Response:
        body = self.genuine_body(webhooks.GITHUB, "X-Hub-Signature-256")
        if request.headers.get("X-GitHub-Event") == "pull_request":
            if body.startswith(b"payload="):  # GitHub's default content type is a form.
                body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
            record_events([formats.github_event(body)])
        return Response(status=204)


class GitLabWebhook(_Webhook):
    @_webhook_schema("GitLab")
    def post(self, request: Request) -> Response:
        body = self.genuine_body(webhooks.GITLAB, "X-Gitlab-Token")
        if request.headers.get("X-Gitlab-Event") == "Merge Request Hook" and (event := formats.gitlab_event(body)):
            record_events([event])
        return Response(status=204)


urlpatterns = [
    path("api/v1/pull-requests", PullRequestsView.as_view(), name="api-pull-requests"),
    path("api/v1/pull-requests/branch", BranchView.as_view(), name="api-branch-cost"),
    path("api/v1/pull-requests/github", GitHubWebhook.as_view(), name="api-github-webhook"),
    path("api/v1/pull-requests/gitlab", GitLabWebhook.as_view(), name="api-gitlab-webhook"),
]
