"""The sums of requests that reports read."""

from django.conf import settings
from django.db import models

from ingest.ledger.models.fields import hash_of, unchecked_reference
from ingest.ledger.models.kinds import CostType, ModelAndPrice
from ingest.ledger.models.requests import Amounts


class Figures(ModelAndPrice, Amounts):
    place = unchecked_reference("ledger.Place", null=True)

    class Meta:
        abstract = True


class Rollup(models.Model):
    """A trigger keeps each rollup equal to the requests. A person's rows change only under that person's lock."""

    former_user = unchecked_reference(settings.AUTH_USER_MODEL, null=True)
    entries = models.BigIntegerField()  # Ledger rows in this sum; the sum is deleted at 0.

    class Meta:
        abstract = True


_PERSON_DAY_KEY = ("former_user", "place", "column", "priced_by", "reason")
_DAY_KEY = (*_PERSON_DAY_KEY, "agent", "provider", "model", "card_id", "tag_set")
_MODEL_DAY_KEY = tuple(name for name in _DAY_KEY if name not in ("place", "tag_set"))


class QuarterHourRollup(Figures, Rollup):
    """Requests summed by session, branch and quarter of an hour, which is exact in every time zone."""

    occurred_at = models.DateTimeField()
    session = unchecked_reference("ledger.AgentSession", null=True)
    tag_set = unchecked_reference("ledger.TagSet", null=True)
    branch = models.TextField(db_default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                "user", "occurred_at", hash_of(*_DAY_KEY, "session", "branch"), name="quarter_hour_once"
            )
        ]
        indexes = [
            models.Index(fields=["session"], name="quarter_session"),
            models.Index(fields=["occurred_at"], name="quarter_time"),
        ]

    def __str__(self) -> str:
        return str(self.occurred_at)


class DayRollup(Figures, Rollup):
    """Requests summed by day in the zone of `RollupZone`."""

    day = models.DateField()
    tag_set = unchecked_reference("ledger.TagSet", null=True)

    class Meta:
        constraints = [models.UniqueConstraint("user", "day", hash_of(*_DAY_KEY), name="day_rollup_once")]
        indexes = [models.Index(fields=["day"], name="day_rollup_day")]

    def __str__(self) -> str:
        return str(self.day)


class PersonDayRollup(CostType, Amounts, Rollup):
    """The day rollup without agents, models and tags. It is several times smaller, which every budget check needs."""

    day = models.DateField()
    place = unchecked_reference("ledger.Place", null=True)
    valued = models.BooleanField()  # Whether it has a list value.

    class Meta:
        constraints = [
            models.UniqueConstraint("user", "day", hash_of(*_PERSON_DAY_KEY, "valued"), name="person_day_once")
        ]
        indexes = [models.Index(fields=["day"], name="person_day_day")]

    def __str__(self) -> str:
        return str(self.day)


class ModelDayRollup(ModelAndPrice, Amounts, Rollup):
    """The day rollup without projects and tags, for long reports by model."""

    day = models.DateField()

    class Meta:
        constraints = [models.UniqueConstraint("user", "day", hash_of(*_MODEL_DAY_KEY), name="model_day_once")]
        indexes = [models.Index(fields=["day"], name="model_day_day")]

    def __str__(self) -> str:
        return str(self.day)


class RollupZone(models.Model):
    """At most one row: the time zone of the rollups by day, UTC where there is none."""

    name = models.TextField()

    def __str__(self) -> str:
        return self.name
