"""The projects, people and teams that cost centre rules are about."""

from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet

from spendweb.cost_centres.models import SUBJECTS, Allocation
from spendweb.reports.dimensions import dimension
from spendweb.reports.filters import parse_value
from spendweb.reports.periods import BadQuery
from spendweb.visibility import Viewer


def find(kind: str, name: str) -> Model:
    """By the names that a report's filter takes. Admins manage people even while their usage is hidden."""
    each = dimension(kind)
    try:
        pk = parse_value(each, name, Viewer.system())
    except BadQuery as error:
        raise ValidationError(str(error)) from None
    if pk is None or each.named is None:
        raise ValidationError(f"“{name}” is not a {each.label.lower()}, so it cannot have a rule.")
    return each.named.model._default_manager.get(pk=pk)


def listed_rules() -> QuerySet[Allocation]:
    """Erased and merged people keep their rules so that the past stays as it was, but these are not listed."""
    rules = Allocation.objects.exclude(user__is_erased=True).select_related("cost_centre", *SUBJECTS)
    return rules.order_by("cost_centre__name", "project__name", "team__name", "user__email", "-last_day")
