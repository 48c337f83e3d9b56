"""Estimates, outcomes and the cost per solved task."""

from dataclasses import asdict
from decimal import Decimal
from typing import Any

from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from ingest.ledger import projects
from pricing.book.load import current_book
from spendweb.accounts.models import Role
from spendweb.api import insight_bodies as bodies
from spendweb.api.access import token_of, viewer_of
from spendweb.api.errors import Problem
from spendweb.insights import outcomes, task_costs
from spendweb.insights.estimate import Shape, estimate, noon, size_warning, tariff_of
from spendweb.insights.history import history, visible_projects
from spendweb.reports.figures import plain
from spendweb.reports.periods import BadQuery
from spendweb.reports.spec import ReportQuery
from spendweb.visibility import PEOPLE_ARE_HIDDEN, Viewer

SHAPE = ("prefix", "growth", "turns", "output")
TAGS = ["insights"]


class EstimateView(APIView):
    @extend_schema(
        summary="Price a task before running it",
        tags=TAGS,
        parameters=[bodies.EstimateQuery],
        responses={200: bodies.EstimateReply, 400: Problem},
    )
    def get(self, request: Request) -> Response:
        given, viewer = bodies.EstimateQuery.read(request), viewer_of(request)
        shape, sessions = _shape(given, viewer)
        at = noon(given["on"], viewer.zone) if given.get("on") else timezone.now()
        tariff = tariff_of(current_book(), given["model"], at, given.get("provider", ""))
        found = estimate(tariff, at, shape, given["cache"], given["attempts"])
        return Response(
            {
                "usd": _text(found.usd),
                "list_usd": _text(found.list_usd),
                "reason": found.reason,
                "provider": tariff.provider,
                "model": tariff.model,
                "on": at.astimezone(viewer.zone).date(),
                "cache": given["cache"],
                "attempts": given["attempts"],
                **asdict(shape),
                "prompt_tokens": shape.prompt_tokens * given["attempts"],
                "output_tokens": shape.output_tokens * given["attempts"],
                "dearer_from_turn": found.long_prompt_from_turn,
                "warning": size_warning(tariff.model, shape),
                "based_on_sessions": sessions,
            }
        )


def _shape(given: dict[str, Any], viewer: Viewer) -> tuple[Shape, int | None]:
    known = {name: given[name] for name in SHAPE if name in given}
    if len(known) == len(SHAPE):
        return Shape(**known), None
    project = None
    if name := given.get("project"):
        project = projects.find(name)
        if not (project and visible_projects(viewer).filter(pk=project.pk).exists()):
            raise BadQuery(f"project: There is no usage of “{name}” that you can see.")
    if not (past := history(viewer, project)):
        missing = ", ".join(name for name in SHAPE if name not in known)
        raise BadQuery(f"There are no agent sessions to go by yet. Give {missing}.")
    return Shape(**asdict(past.shape) | known), past.sessions


def _text(amount: Decimal | None) -> str | None:
    return None if amount is None else plain(amount)


class OutcomesView(APIView):
    @extend_schema(
        summary="Record how the attempts at a task ended",
        tags=TAGS,
        request=bodies.OutcomeBody,
        responses={200: bodies.OutcomeReply, 400: Problem},
    )
    def post(self, request: Request) -> Response:
        body = bodies.OutcomeBody(data=request.data)
        body.is_valid(raise_exception=True)
        task, solved, keys = (body.validated_data[name] for name in ("task", "solved", "sessions"))
        token = token_of(request)
        sessions = outcomes.open_to_outcomes(viewer_of(request), is_admin=token.effective_role == Role.ADMIN)
        waiting = outcomes.record_by_keys(task, solved, keys, token.user_id, sessions, timezone.now())
        return Response({"task": task, "solved": solved, "sessions": keys, "awaiting_usage": waiting})

    @extend_schema(
        summary="Cost per solved task",
        tags=TAGS,
        parameters=[bodies.ScoresQuery],
        responses={200: bodies.ScoresReply, 400: Problem},
    )
    def get(self, request: Request) -> Response:
        given, viewer = bodies.ScoresQuery.read(request), viewer_of(request)
        tasks = task_costs.Tasks(ReportQuery.over(bodies.period_of(given, viewer), viewer.zone), viewer)
        rows = [_score(each) for unit in task_costs.UNITS for each in tasks.scores(given["group_by"], unit)]
        return Response({"rows": rows, "withheld": PEOPLE_ARE_HIDDEN if tasks.leaves_out_people else None})


def _score(score: task_costs.Score) -> dict[str, Any]:
    return {
        "name": score.label,
        "unit": score.unit,
        "tasks": score.tasks,
        "solved": score.solved,
        "attempts": score.attempts,
        "solve_rate": score.rate,
        "solve_rate_interval": score.interval,
        "per_solved": _text(score.per_solved),
        "at_least": score.at_least,
        "on_frontier": score.is_best_value,
        "usage": score.figures.as_json(),
    }


urlpatterns = [
    path("api/v1/estimate", EstimateView.as_view(), name="api-estimate"),
    path("api/v1/outcomes", OutcomesView.as_view(), name="api-outcomes"),
]
