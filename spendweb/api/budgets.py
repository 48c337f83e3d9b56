"""The budget check, and the admin's routes for budgets."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from spendweb.accounts.addresses import owner_of
from spendweb.accounts.models import Organisation, TokenScope
from spendweb.api.access import SENDERS, IsAdmin, token_of
from spendweb.api.budget_bodies import BudgetBody, Check, CheckQuery, OverrideBody, check_reply, reply_without_figures
from spendweb.api.errors import Problem
from spendweb.budgets import editing, overrides
from spendweb.budgets.check import Caller, check
from spendweb.budgets.models import Budget, Scope
from spendweb.budgets.usage import all_budgets
from spendweb.reports.dimensions import TAG
from spendweb.visibility import Viewer

PROBLEMS = dict.fromkeys((400, 401, 403, 404), Problem)
NAMED_SCOPES = (Scope.USER.value, Scope.TEAM.value, Scope.PROJECT.value)


class CheckView(APIView):
    token_scopes = SENDERS

    @extend_schema(
        summary="Ask whether the token's owner may go on",
        description="It also takes the caller's tags, as in tag:customer=north.",
        parameters=[CheckQuery],
        responses={200: Check, 400: Problem, 401: Problem},
    )
    def get(self, request: Request) -> Response:
        query = CheckQuery(data=request.query_params)
        query.is_valid(raise_exception=True)
        token, organisation = token_of(request), Organisation.current()
        values = {name: text for name, text in query.validated_data.items() if text}
        values |= {name.lower(): text for name, text in request.query_params.dict().items() if name.startswith(TAG)}
        user, email = token.user, values.pop("user", "")
        if email:
            if not token.is_collector:
                raise PermissionDenied("Only a collector token can ask about another person. Leave out user.")
            user = owner_of(email) or user
        project, session = values.pop("project", ""), values.pop("session", "")
        caller = Caller(user, Viewer.of(user, token, organisation), project, session, values, token.billing)
        answer = check(caller, Viewer.system(organisation), timezone.now())
        may_read = not email and token.scope != TokenScope.SEND
        return Response(check_reply(answer) if may_read else reply_without_figures(answer))


class BudgetsView(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="List the budgets", responses={200: BudgetBody(many=True), **PROBLEMS})
    def get(self, request: Request) -> Response:
        return Response(BudgetBody(all_budgets().prefetch_related("channels"), many=True).data)

    @extend_schema(summary="Add a budget", request=BudgetBody, responses={201: BudgetBody, **PROBLEMS})
    def post(self, request: Request) -> Response:
        return Response(_save(Budget(), request), 201)


class BudgetView(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="Read a budget", responses={200: BudgetBody, **PROBLEMS})
    def get(self, request: Request, pk: int) -> Response:
        return Response(BudgetBody(get_object_or_404(Budget, pk=pk)).data)

    @extend_schema(summary="Change a budget", request=BudgetBody, responses={200: BudgetBody, **PROBLEMS})
    def patch(self, request: Request, pk: int) -> Response:
        return Response(_save(get_object_or_404(Budget, pk=pk), request))

    @extend_schema(summary="Delete a budget", responses={204: None, **PROBLEMS})
    def delete(self, request: Request, pk: int) -> Response:
        editing.delete_budget(get_object_or_404(Budget, pk=pk), token_of(request).user)
        return Response(status=204)


class OverrideView(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="Add a temporary override", request=OverrideBody, responses={201: OverrideBody, **PROBLEMS})
    def post(self, request: Request, pk: int) -> Response:
        budget, body = get_object_or_404(Budget, pk=pk), OverrideBody(data=request.data)
        body.is_valid(raise_exception=True)
        whom, until = body.validated_data.get("user"), body.validated_data["until"]
        return Response(
            OverrideBody(overrides.add_override(budget, whom, until, token_of(request).user, timezone.now())).data, 201
        )

    @extend_schema(summary="End a budget's overrides", responses={204: None, **PROBLEMS})
    def delete(self, request: Request, pk: int) -> Response:
        budget = get_object_or_404(Budget, pk=pk)
        overrides.end_overrides(budget, budget.overrides.filter(until__gt=timezone.now()), token_of(request).user)
        return Response(status=204)


def _save(budget: Budget, request: Request) -> Any:
    body = BudgetBody(data=request.data, partial=budget.pk is not None)
    body.is_valid(raise_exception=True)
    fields = dict(body.validated_data)
    channels = fields.pop("channels", {}).get("all")
    named = [name for name in NAMED_SCOPES if fields.get(name)]
    # A new scope replaces the old one.
    if (scope := fields.get("scope") or (named[0] if named else budget.scope)) != budget.scope:
        fields = dict.fromkeys(NAMED_SCOPES) | fields | {"scope": scope}
    for name, value in fields.items():
        setattr(budget, name, value)
    return BudgetBody(editing.save_budget(budget, token_of(request).user, channels)).data


urlpatterns = [
    path("api/v1/budgets", BudgetsView.as_view(), name="api_budgets"),
    path("api/v1/budgets/check", CheckView.as_view(), name="api_budget_check"),
    path("api/v1/budgets/<int:pk>", BudgetView.as_view(), name="api_budget"),
    path("api/v1/budgets/<int:pk>/lift", OverrideView.as_view(), name="api_budget_override"),
]
