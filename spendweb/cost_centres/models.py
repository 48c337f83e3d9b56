"""Write these tables through `rules.py`, which keeps a subject's rules from overlapping."""

from django.conf import settings
from django.contrib.postgres.constraints import ExclusionConstraint
from django.contrib.postgres.fields import DateRangeField, RangeBoundary, RangeOperators
from django.db import models
from django.db.models import Q
from django.db.models.functions import Lower

UNALLOCATED = "Unallocated"
SUBJECTS = ("project", "user", "team")  # The first that has a rule on a day decides.

_DAYS = models.Func(
    "first_day", "last_day", RangeBoundary(inclusive_upper=True), function="daterange", output_field=DateRangeField()
)


class CostCentre(models.Model):
    name = models.CharField(max_length=200)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="cost_centre_name_once")]

    def __str__(self) -> str:
        return self.name


class Allocation(models.Model):
    """Gives one project, person or team to a cost centre, for days of the organisation's zone."""

    cost_centre = models.ForeignKey(CostCentre, models.PROTECT, related_name="allocations")
    project = models.ForeignKey("ledger.Project", models.CASCADE, null=True, related_name="allocations")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="allocations")
    team = models.ForeignKey("accounts.Team", models.CASCADE, null=True, related_name="allocations")
    first_day = models.DateField(null=True)  # None covers all the past.
    last_day = models.DateField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="allocation_has_one_subject",
                condition=Q(project__isnull=False, user=None, team=None)
                | Q(project=None, user__isnull=False, team=None)
                | Q(project=None, user=None, team__isnull=False),
            ),
            # Two rules on one day would count that day's spend twice.
            *(
                ExclusionConstraint(
                    name=f"one_cost_centre_a_day_by_{subject}",
                    expressions=[(subject, RangeOperators.EQUAL), (_DAYS, RangeOperators.OVERLAPS)],
                )
                for subject in SUBJECTS
            ),
        ]

    def __str__(self) -> str:
        return f"{self.subject} in {self.cost_centre}"

    @property
    def subject(self) -> models.Model:
        return getattr(self, self.subject_kind)

    @property
    def subject_kind(self) -> str:
        return next(name for name in SUBJECTS if getattr(self, f"{name}_id"))
