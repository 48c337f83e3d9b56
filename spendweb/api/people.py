"""Listing, adding and deactivating people and teams, so that joiners and leavers can be scripted."""

from collections import defaultdict
from datetime import date
from typing import Any, cast

from allauth.account.models import EmailAddress
from django.db import transaction
from django.db.models import Count, QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from spendweb.accounts import addresses, invitations, memberships, people, teams
from spendweb.accounts.models import Organisation, Role, Team, User
from spendweb.api.access import IsAdmin
from spendweb.api.accounts import Strict, person_or_404
from spendweb.jobs.wake import wake


class PersonChangeSerializer(Strict):
    name = serializers.CharField(max_length=200, allow_blank=True, required=False)
    role = serializers.ChoiceField(Role.choices, required=False)
    team = serializers.CharField(max_length=200, allow_null=True, required=False, help_text="A team's name.")
    team_from = serializers.DateField(required=False, help_text="By default today, or all the past for a first team.")
    active = serializers.BooleanField(required=False)
    invite = serializers.BooleanField(required=False, help_text="Email an invitation, if they have never signed in.")

    def validate_team(self, name: str | None) -> Team | None:
        team = teams.named(name) if name else None
        if name and not team:
            raise serializers.ValidationError("There is no such team. Add it with POST /api/v1/teams.")
        return team

    def validate(self, given: dict[str, Any]) -> dict[str, Any]:
        if "team_from" in given and "team" not in given:
            raise serializers.ValidationError("team_from needs a team.")
        return given


class NewPersonSerializer(PersonChangeSerializer):
    email = serializers.EmailField(max_length=254)
    bot = serializers.BooleanField(default=False)


class PersonSerializer(serializers.Serializer):
    email = serializers.EmailField()
    other_emails = serializers.ListField(child=serializers.EmailField())
    name = serializers.CharField()
    role = serializers.ChoiceField(Role.choices)
    bot = serializers.BooleanField()
    active = serializers.BooleanField()
    team = serializers.CharField(allow_null=True, help_text="Their team today.")


class PersonListSerializer(serializers.Serializer):
    rows = PersonSerializer(many=True)


class TeamSerializer(Strict):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(max_length=200)
    active = serializers.BooleanField(read_only=True)
    members = serializers.IntegerField(read_only=True, help_text="Its active members today.")


class TeamListSerializer(serializers.Serializer):
    rows = TeamSerializer(many=True)


class People(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="List people and bots", operation_id="people_list", responses=PersonListSerializer)
    def get(self, request: Request) -> Response:
        return Response({"rows": _person_rows(people.everyone())})

    @extend_schema(summary="Add a person or a bot", request=NewPersonSerializer, responses={201: PersonSerializer})
    def post(self, request: Request) -> Response:
        given, admin = _valid(NewPersonSerializer, request), cast(User, request.user)
        if owner := addresses.owner_of(given["email"]):
            return Response({"detail": f"{owner} exists already. Change them with PATCH."}, status=409)
        with transaction.atomic():
            facts = {"name": given.get("name", ""), "role": given.get("role", Role.MEMBER), "is_bot": given["bot"]}
            person = people.find_or_create(given["email"], actor=admin, **facts)
            return Response(_change(person, given, admin), status=201)


class Person(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="Change a person", request=PersonChangeSerializer, responses=PersonSerializer)
    def patch(self, request: Request, email: str) -> Response:
        given = _valid(PersonChangeSerializer, request)
        return Response(_change(person_or_404(email), given, cast(User, request.user)))

    @extend_schema(summary="Deactivate a person and revoke their access tokens", responses={204: None})
    def delete(self, request: Request, email: str) -> Response:
        people.deactivate(person_or_404(email), now=timezone.now(), actor=cast(User, request.user))
        return Response(status=204)


class Teams(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="List teams", responses=TeamListSerializer)
    def get(self, request: Request) -> Response:
        current = memberships.during(_today()).filter(user__is_active=True)
        sizes = dict(current.values_list("team").annotate(Count("pk")))
        return Response({"rows": [_team_row(team, sizes.get(team.pk, 0)) for team in Team.objects.all()]})

    @extend_schema(summary="Add a team", request=TeamSerializer, responses={201: TeamSerializer})
    def post(self, request: Request) -> Response:
        name = _valid(TeamSerializer, request)["name"]
        if team := teams.named(name):
            return Response({"detail": f"The team {team} exists already."}, status=409)
        return Response(_team_row(teams.create(name, actor=cast(User, request.user)), 0), status=201)


class OneTeam(APIView):
    permission_classes = [IsAdmin]

    @extend_schema(summary="Deactivate a team, which keeps its past", responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        teams.deactivate(get_object_or_404(Team, pk=pk), today=_today(), actor=cast(User, request.user))
        return Response(status=204)


@transaction.atomic
def _change(person: User, given: dict[str, Any], admin: User) -> dict[str, Any]:
    people.update(person, actor=admin, name=given.get("name"), role=given.get("role"))
    if "team" in given:
        teams.assign(person, given["team"], today=_today(), actor=admin, first_day=given.get("team_from"))
    if given.get("active"):
        people.reactivate(person, actor=admin)
    elif "active" in given:
        people.deactivate(person, now=timezone.now(), actor=admin)
    if given.get("invite"):
        invitations.request([person], actor=admin)
        wake("accounts.invite")
    return _person_rows(User.objects.filter(pk=person.pk))[0]


def _person_rows(users: QuerySet[User]) -> list[dict[str, Any]]:
    team_names = dict(memberships.during(_today()).filter(user__in=users).values_list("user", "team__name"))
    emails = defaultdict(list)
    for user_id, email in EmailAddress.objects.filter(user__in=users).order_by("email").values_list("user", "email"):
        emails[user_id].append(email)
    return [
        {
            "email": user.email,
            "other_emails": [email for email in emails[user.pk] if email != user.email],
            "name": user.name,
            "role": user.role,
            "bot": user.is_bot,
            "active": user.is_active,
            "team": team_names.get(user.pk),
        }
        for user in users.order_by("email")
    ]


def _team_row(team: Team, members: int) -> dict[str, Any]:
    return {"id": team.pk, "name": team.name, "active": team.is_active, "members": members}


def _valid(serializer: type[serializers.Serializer], request: Request) -> dict[str, Any]:
    body = serializer(data=request.data)
    body.is_valid(raise_exception=True)
    return dict(body.validated_data)


def _today() -> date:
    return timezone.localdate(timezone=Organisation.current().zone)


urlpatterns = [
    path("api/v1/people", People.as_view(), name="api-people"),
    path("api/v1/people/<str:email>", Person.as_view(), name="api-person"),
    path("api/v1/teams", Teams.as_view(), name="api-teams"),
    path("api/v1/teams/<int:pk>", OneTeam.as_view(), name="api-team"),
]
