"""The visibility policy: who may see whose usage.

Pages, the API, CSV files, mail, alerts, previews and findings all ask a `Viewer`. No other code reads the setting that
hides people, or the size of the smallest group. docs/privacy.md states the rules for users.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

from django.core.exceptions import PermissionDenied
from django.db.models import Q

from spendweb.accounts.models import Organisation, Role, Token, User

SMALLEST_GROUP = 5

GROUP_SIZE_IN_WORDS = f"{SMALLEST_GROUP} or more people"
ONLY_YOUR_OWN = "You can see only your own usage. Ask an admin for the lead role to see more."
PEOPLE_ARE_HIDDEN = "People are hidden here, so only they can see their own usage, sessions, branches and requests."
TOO_FEW_PEOPLE = f"People are hidden here, and this figure would cover fewer than {SMALLEST_GROUP} of them."
NO_PREVIEW = "People are hidden here, so a preview shows no figures for other people’s usage."
POOLED_USAGE_LEFT_OUT = (
    "Usage that was pooled into “Small groups” is left out, although some of it may match the filters. "
    "The true figures may be higher."
)

Filters = Mapping[str, Sequence[Any]]  # By dimension, the values that usage may have.


class TooFewPeople(PermissionDenied):
    def __init__(self) -> None:
        super().__init__(f"{TOO_FEW_PEOPLE} Choose a longer period or fewer filters.")


@dataclass(frozen=True)
class Headcount:
    """Counts the people behind a figure. Erased and deactivated people count, and bots do not."""

    bots: frozenset[int]
    leads: frozenset[int]  # Everyone who can read the organisation's totals.

    @classmethod
    def current(cls) -> "Headcount":
        users = User.objects.filter(Q(is_bot=True) | ~Q(role=Role.MEMBER)).values_list("pk", "is_bot")
        return cls(frozenset(pk for pk, is_bot in users if is_bot), frozenset(pk for pk, is_bot in users if not is_bot))

    def is_enough(self, user_ids: Iterable[int]) -> bool:
        """A lead can subtract their own usage, so a group with a lead in it needs one more person."""
        people = set(user_ids) - self.bots
        return len(people) >= SMALLEST_GROUP + (not people.isdisjoint(self.leads))


@dataclass(frozen=True)
class Viewer:
    """Whoever is reading, and what they may see. It lasts for one page or one job."""

    user_id: int | None
    reads_everything: bool  # As a lead does. Others read only their own usage.
    people_visible: bool
    zone: ZoneInfo  # The organisation's.
    # What the page's or job's reports share, so that it is read once.
    memo: dict[object, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    @classmethod
    def of(cls, user: User, token: Token | None = None, organisation: Organisation | None = None) -> "Viewer":
        organisation = organisation or Organisation.current()
        role = Role(token.effective_role if token else user.role)
        return cls(user.pk, role.includes(Role.LEAD), organisation.people_visible, organisation.zone)

    @classmethod
    def lead(cls, organisation: Organisation | None = None, *, hide_people: bool = False) -> "Viewer":
        """A lead with no usage of their own. It stands for the readers of an alert channel or a statement."""
        organisation = organisation or Organisation.current()
        return cls(None, True, organisation.people_visible and not hide_people, organisation.zone)

    @classmethod
    def system(cls, organisation: Organisation | None = None) -> "Viewer":
        """Sees everything, to take decisions such as a budget's. What it reads must not be shown as it is."""
        return cls(None, True, True, (organisation or Organisation.current()).zone)

    @cached_property
    def headcount(self) -> Headcount:
        return Headcount.current()

    @property
    def hides_people(self) -> bool:
        """Whether the organisation hides people. Use it to explain; the methods below decide what is shown."""
        return not self.people_visible

    @property
    def sees_people(self) -> bool:
        """Whether everyone's own figures, sessions and requests are open to the viewer."""
        return self.reads_everything and self.people_visible

    def may_see(self, user: User) -> bool:
        """Whether this person's or bot's own figures, sessions and requests are open to the viewer."""
        return user.pk == self.user_id or self.sees_people or (self.reads_everything and user.is_bot)

    def owners(self, field: str = "user") -> Q:
        """`may_see` as a filter on any table that points at a user."""
        if self.sees_people:
            return Q()
        own = Q(**{f"{field}__in": [self.user_id]})
        return own | Q(**{f"{field}__is_bot": True}) if self.reads_everything else own

    def refusal(self) -> PermissionDenied:
        """The error for somebody whom `may_see` refuses."""
        return PermissionDenied(PEOPLE_ARE_HIDDEN if self.reads_everything else ONLY_YOUR_OWN)

    def restrict(self, filters: Filters) -> Filters:
        """The filters, narrowed to the usage that the viewer's role reads."""
        if self.reads_everything:
            return filters
        if set(filters.get("user", [self.user_id])) != {self.user_id}:
            raise self.refusal()
        return {**filters, "user": [self.user_id]}

    def sees_in_full(self, filters: Filters) -> bool:
        """Whether the viewer may see everybody whom these filters can match.

        A preview shows figures only then. Two previews that differ by a day or a model could otherwise be subtracted.
        """
        if self.sees_people or (self.reads_everything and list(filters.get("bot", ())) == [True]):
            return True
        if not filters.get("user"):
            return False
        others = set(filters["user"]) - {self.user_id}
        return not others or (self.reads_everything and others <= self.headcount.bots)

    def may_show_total(self, user_ids: Iterable[int]) -> bool:
        """Whether one total may be shown, given the users who add to it.

        This suits a fixed group and period. Where the reader chooses the range or the filters, run a report.
        """
        if self.sees_people:
            return True
        people = set(user_ids) - self.headcount.bots
        others = people - {self.user_id}
        if self.people_visible:
            return len(others) != 1  # Members know their own share, so a total for two tells them the other's.
        return not others or (len(others) >= SMALLEST_GROUP and self.headcount.is_enough(people))

    def moment(self, at: datetime, user: User | None = None) -> datetime | date:
        """When something happened: only the day, where the time could tell when a hidden person worked."""
        return at if self.people_visible or (user and self.may_see(user)) else at.astimezone(self.zone).date()


def withheld_cost_types(names: Iterable[str]) -> str:
    kinds = " and ".join(sorted(names))
    return f"People’s {kinds} usage is left out for any month in which fewer than {SMALLEST_GROUP} people had it."


def approximate_cost_types(names: Iterable[str]) -> str:
    kinds = " and ".join(sorted(names))
    return (
        f"Too few people had {kinds} usage in some weeks, so it is counted with another week. "
        "Choose a whole month for exact figures."
    )


def may_reassign_usage(source: User, *, to_bot: bool, to_actor: bool = False) -> bool:
    """Giving a hidden person's usage to a bot, or to the admin who does it, would reveal it."""
    return source.is_bot or not (to_bot or to_actor) or Organisation.current().people_visible
