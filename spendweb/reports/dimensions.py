"""The one list of what usage can be grouped and filtered by.

Reports, pages, CSV files, the API schema and budgets all follow it, so a new dimension is one entry in `DIMENSIONS`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import Any

from django.db.models import Model
from psycopg.sql import quote

from ingest.ledger import projects
from ingest.ledger.models import AgentSession, Column, FormerName, PricedBy, Project, Reason
from ingest.tags import is_tag_key
from spendweb.accounts import memberships
from spendweb.accounts.models import Team, User
from spendweb.cost_centres.models import SUBJECTS, UNALLOCATED, CostCentre
from spendweb.reports import wording
from spendweb.reports.periods import BadQuery

TAG = "tag:"


class Privacy(Enum):
    """What becomes of a dimension while people are hidden."""

    SHARED = auto()  # A value is shown where enough people share it, and the others are pooled.
    PERSONAL = auto()  # It points at one person, so it is refused.


class Detail(IntEnum):
    """The ledger's tables, from the smallest to the largest. Each has the columns of those before it."""

    PERSON_DAY = auto()
    MODEL_DAY = auto()
    QUARTER_HOUR = auto()
    REQUEST = auto()


@dataclass(frozen=True)
class Named:
    """The table that a dimension's ids point at."""

    model: type[Model]
    field: str = "name"
    nothing: str = ""  # The label of usage that has no such row.
    find: Callable[[str], Model | None] | None = None  # Finds a row by its other names too.
    users: str = ""  # The path to the users whose row it is.


@dataclass(frozen=True)
class Dimension:
    name: str
    label: str
    sql: str  # An expression over `u`, the usage, and the joins. `u.home_day` is the day in the organisation's zone.
    privacy: Privacy = Privacy.SHARED
    detail: Detail = Detail.PERSON_DAY  # The smallest table that has it.
    joins: tuple[str, ...] = ()
    named: Named | None = None  # Where its values are ids.
    choices: Mapping[Any, str] = field(default_factory=dict)  # Where it has a few fixed values, with their labels.
    is_time: bool = False  # A time groups and does not filter.
    is_public: bool = True  # Whether the API and budgets offer it.

    @property
    def is_tag(self) -> bool:
        return self.name.startswith(TAG)


def _time(name: str, sql: str, **options: Any) -> Dimension:
    return Dimension(name, name.replace("_", " ").capitalize(), sql, is_time=True, **options)


def _internal(name: str, label: str, sql: str, detail: Detail, **options: Any) -> Dimension:
    return Dimension(name, label, sql, Privacy.PERSONAL, detail, is_public=False, **options)


def _find_project(name: str) -> Model | None:
    """Pages show a remote without its host, so that name is accepted too."""
    if project := projects.find(name):
        return project
    ending = f"/{name}"
    names = [
        *Project.objects.filter(name__iendswith=ending).values_list("name", "pk", "merged_into"),
        *Project.objects.filter(key__iendswith=ending).values_list("key", "pk", "merged_into"),
        *FormerName.objects.filter(name__iendswith=ending).values_list("name", "project", "project__merged_into"),
    ]
    found = {merged_into or pk for full, pk, merged_into in names if wording.project(full).lower() == name.lower()}
    if len(found) > 1:
        raise BadQuery(f"Several projects are called “{name[:100]}”. Put the git host before the name.")
    return Project.objects.filter(pk__in=found).first()


def _find_user(email: str) -> Model | None:
    address = email.strip().lower()
    return User.objects.filter(email=address).first() or User.objects.filter(emailaddress__email=address).first()


# After two people are merged, their usage keeps the teams and cost centres of the person it came from.
_PERSON = "coalesce(u.former_user_id, u.user_id)"
_TEAM = memberships.join_sql(_PERSON, "u.home_day")
_PLACE = "LEFT JOIN ledger_place place ON place.id = u.place_id"
_TAGS = "LEFT JOIN ledger_tagset tagset ON tagset.id = u.tag_set_id"
_ALLOCATIONS = tuple(
    f"LEFT JOIN cost_centres_allocation by_{subject} ON by_{subject}.{subject}_id = {value} AND u.home_day BETWEEN "
    f"coalesce(by_{subject}.first_day, '-infinity') AND coalesce(by_{subject}.last_day, 'infinity')"
    for subject, value in (("project", "place.project_id"), ("user", _PERSON), ("team", "membership.team_id"))
)
_QUARTER_HOUR = "date_bin('15 minutes', u.occurred_at, timestamptz '2000-01-01 00:00Z')"

# While people are hidden, the earlier a shared dimension stands here, the more of its detail is kept.
DIMENSIONS = {
    dimension.name: dimension
    for dimension in (
        _time("month", "date_trunc('month', u.day::timestamp)::date"),
        Dimension(
            "cost_centre",
            "Cost centre",
            f"coalesce({', '.join(f'by_{subject}.cost_centre_id' for subject in SUBJECTS)})",
            joins=(_TEAM, _PLACE, *_ALLOCATIONS),
            named=Named(CostCentre, nothing=UNALLOCATED),
        ),
        _time("week", "date_trunc('week', u.day::timestamp)::date"),
        _time("day", "u.day"),
        Dimension(
            "team",
            "Team",
            "membership.team_id",
            joins=(_TEAM,),
            named=Named(Team, nothing="No team", users="memberships__user"),
        ),
        Dimension(
            "project",
            "Project",
            "place.project_id",
            joins=(_PLACE,),
            named=Named(Project, nothing="Unassigned", find=_find_project, users="places__user"),
        ),
        Dimension("user", "Person", "u.user_id", Privacy.PERSONAL, named=Named(User, "email", find=_find_user)),
        Dimension("provider", "Provider", "u.provider", detail=Detail.MODEL_DAY),
        Dimension("model", "Model", "u.model", detail=Detail.MODEL_DAY),
        Dimension("agent", "Agent", "u.agent", detail=Detail.MODEL_DAY),
        Dimension("branch", "Branch", "u.branch", Privacy.PERSONAL, Detail.QUARTER_HOUR),
        Dimension("priced_by", "Priced by", "u.priced_by", choices=dict(PricedBy.choices)),
        Dimension("column", "Cost type", "u.col", choices=dict(Column.choices), is_public=False),
        Dimension(
            "reason", "Reason", "u.reason", choices={**dict(Reason.choices), "": "Counted and priced"}, is_public=False
        ),
        Dimension(
            "bot",
            "Sent by",
            "person.is_bot",
            joins=("JOIN accounts_user person ON person.id = u.user_id",),
            choices={True: "Bots", False: "People"},
            is_public=False,
        ),
        _internal(
            "session",
            "Session",
            "u.session_id",
            Detail.QUARTER_HOUR,
            named=Named(AgentSession, "key", nothing="No session", users="user"),
        ),
        _internal("person", "Person before any merge", _PERSON, Detail.PERSON_DAY),
        _internal("tag_set", "Tags", "u.tag_set_id", Detail.MODEL_DAY),
        _internal("card", "Price", "u.card_id", Detail.MODEL_DAY),
        _internal("subagent", "Sub-agent", "u.subagent", Detail.REQUEST),
        _internal("purpose", "Purpose", "u.purpose", Detail.REQUEST),
        _internal("tier", "Tier", "u.tier", Detail.REQUEST),
        _internal("speed", "Speed", "u.speed", Detail.REQUEST),
        _internal("quarter_hour", "Quarter hour", _QUARTER_HOUR, Detail.QUARTER_HOUR, is_time=True),
        _internal("minute", "Minute", "date_trunc('minute', u.occurred_at)", Detail.REQUEST, is_time=True),
    )
}


def dimension(name: str) -> Dimension:
    """An entry of the list, or the dimension of one tag's key, as in `tag:customer`."""
    if name in DIMENSIONS:
        return DIMENSIONS[name]
    if not name.startswith(TAG):
        raise BadQuery(f"Usage cannot be grouped or filtered by “{name[:50]}”. Use {public_names()}.")
    key = name.removeprefix(TAG).lower()
    if not is_tag_key(key):
        raise BadQuery(f"“{key[:50]}” cannot be a tag’s key. Write the key after the colon, as in tag:customer.")
    literal = quote(key).replace("%", "%%")
    return Dimension(
        TAG + key, f"Tag {key}", f"coalesce(tagset.tags ->> {literal}, '')", detail=Detail.MODEL_DAY, joins=(_TAGS,)
    )


def public_filters() -> list[Dimension]:
    """What the API filters by and a budget can be scoped by, besides `tag:KEY`."""
    return [each for each in DIMENSIONS.values() if each.is_public and not each.is_time]


def public_names() -> str:
    return ", ".join(each.name for each in DIMENSIONS.values() if each.is_public) + f" or {TAG}KEY"
