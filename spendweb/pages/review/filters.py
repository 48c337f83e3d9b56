"""A page's filters: how they are read from its address, what they are called, and where their own pages are."""

from dataclasses import dataclass
from typing import Any

from django.http import QueryDict
from django.urls import reverse

from ingest.ledger.models import DayRollup, TagSet
from spendweb.accounts.models import User
from spendweb.reports import wording
from spendweb.reports.dimensions import DIMENSIONS, TAG, Dimension, dimension
from spendweb.reports.filters import MOST_FILTERS, describe, parse_value
from spendweb.reports.periods import BadQuery
from spendweb.visibility import Viewer

PAGES = {"team": "team", "project": "project", "user": "person", "model": "model", "session": "session"}
ON_PAGES = [
    name for name, each in DIMENSIONS.items() if not each.is_time and (each.is_public or each.choices or each.named)
]
TAG_SETS_SAMPLED = 500


@dataclass(frozen=True)
class Filter:
    dimension: str
    value: Any
    label: str

    @property
    def title(self) -> str:
        return dimension(self.dimension).label

    @property
    def page_url(self) -> str:
        return page_url(self.dimension, self.value)


def page_url(name: str, value: Any) -> str:
    return reverse(PAGES[name], args=[value]) if value and name in PAGES else ""


def read_filters(parameters: QueryDict, viewer: Viewer, but: str = "") -> tuple[Filter, ...]:
    names = [*ON_PAGES, *sorted(name for name in parameters if name.startswith(TAG))]
    given = {name: text for name in names if name != but and (text := parameters.get(name))}
    if len(given) > MOST_FILTERS:
        raise BadQuery(f"Use at most {MOST_FILTERS} filters.")
    return tuple(read_filter(name, text, viewer) for name, text in given.items())


def read_filter(name: str, text: str, viewer: Viewer) -> Filter:
    """Takes a name or an id. Raises BadQuery, or PermissionDenied for a person whom the viewer may not see."""
    each = dimension(name)
    value = parse_value(each, text, viewer, or_id=True)
    if name == "user":
        return Filter(name, value, User.objects.get(pk=value).display_name)
    ((_, label),) = describe({name: [value]})
    return Filter(each.name, value, wording.project(label) if name == "project" else label)


def tags_in_use(viewer: Viewer) -> list[Dimension]:
    """To offer in a menu, from the newest sets of tags. Members are offered only their own."""
    tag_sets = TagSet.objects.order_by("-pk")
    if not viewer.reads_everything:
        tag_sets = tag_sets.filter(pk__in=DayRollup.objects.filter(viewer.owners()).values("tag_set"))
    keys = {key for tags in tag_sets.values_list("tags", flat=True)[:TAG_SETS_SAMPLED] for key in tags}
    return [dimension(TAG + key) for key in sorted(keys)]
