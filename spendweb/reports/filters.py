"""From the names that people type to a report's filters, and from a report's values back to names."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db.models import Model, QuerySet

from ingest.ledger.models import AgentSession
from spendweb.accounts.models import User
from spendweb.reports.dimensions import Dimension, Named, dimension, public_filters
from spendweb.reports.periods import BadQuery
from spendweb.reports.spec import POOLED, Row
from spendweb.visibility import Filters, Viewer

NONE = "(none)"  # Asks for usage with no team or project, or with an empty branch, agent or tag.
NOT_GIVEN = "Not given"
MOST_FILTERS = 20
MOST_VALUES = 200  # Of one filter.


def parse_filters(given: Mapping[str, str | Sequence[str]], viewer: Viewer) -> dict[str, list[Any]]:
    """Takes `{"project": "shop", "tag:customer": ["north", "south"]}`. The result can be stored as JSON.

    Raises BadQuery for a name that does not exist, and PermissionDenied for a person whom the viewer may not see.
    """
    if len(given) > MOST_FILTERS:
        raise BadQuery(f"Use at most {MOST_FILTERS} filters.")
    filters = {}
    for name, texts in given.items():
        each, texts = dimension(name), [texts] if isinstance(texts, str) else texts
        if each.is_time or not each.is_public:
            names = ", ".join(other.name for other in public_filters())
            raise BadQuery(f"Usage cannot be filtered by {name}. Use {names} or tag:KEY.")
        if len(texts) > MOST_VALUES:
            raise BadQuery(f"{name}: Give at most {MOST_VALUES} values.")
        filters[each.name] = [parse_value(each, text, viewer) for text in texts]
    return filters


def parse_value(each: Dimension, text: str, viewer: Viewer, *, or_id: bool = False) -> Any:
    """With `or_id`, digits are a row's id, as in the address of its page."""
    if "\0" in text:
        raise BadQuery(f"The {each.name} filter cannot hold a NUL character.")
    if each.choices:
        values = {spell(value): value for value in each.choices}
        if text not in values:
            raise BadQuery(f"The {each.name} filter takes one of: {', '.join(values)}.")
        return values[text]
    if not each.named:
        return "" if text == NONE else text
    row = _find(each.named, text, or_id)
    if each.named.model is User:
        # The same answer whether or not the person exists, so that nobody can probe for addresses.
        if not (viewer.may_see(row) if isinstance(row, User) else viewer.sees_people):
            raise viewer.refusal()
    elif row and not (viewer.sees_people or known_rows(each.named, viewer).filter(pk=row.pk).exists()):
        row = None
    if row:
        return row.pk
    if each.named.nothing and text in (NONE, each.named.nothing):
        return None
    among = "" if viewer.reads_everything else " in your usage"
    raise BadQuery(f"There is no {each.label.lower()} “{text[:100]}”{among}. Check its spelling.")


def known_rows(named: Named, viewer: Viewer) -> QuerySet[Any]:
    """A member learns the names only of their own projects and teams, and nobody those of hidden people's sessions."""
    rows = named.model._default_manager.all()
    if viewer.reads_everything and named.model is not AgentSession:
        return rows
    return rows.filter(viewer.owners(named.users)).distinct() if named.users else rows.none()


def spell(value: Any) -> str:
    """A value as a page's address has it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return NONE if value in (None, "") else str(value)


def _find(named: Named, text: str, or_id: bool) -> Model | None:
    rows = named.model._default_manager
    if or_id and text.isascii() and text.isdigit() and len(text) < 19:
        row = rows.filter(pk=text).first()
        return getattr(row, "merged_into", None) or row
    return named.find(text) if named.find else rows.filter(**{f"{named.field}__iexact": text.strip()}).first()


def names_of(each: Dimension, values: Iterable[Any]) -> dict[Any, str]:
    """Each value as the API and CSV files write it."""
    names = {value: "" if value is None else str(value) for value in values}
    if named := each.named:
        rows = named.model._default_manager.filter(pk__in=names.keys() - {None, POOLED})
        names |= {None: named.nothing, **dict(rows.values_list("pk", named.field))}
    return names


def describe(filters: Filters) -> list[tuple[str, str]]:
    """For a page or a message: `[("Project", "shop"), ("Tag customer", "north or south")]`."""
    described = []
    for name, values in filters.items():
        each = dimension(name)
        names = each.choices or names_of(each, values)
        described.append((each.label, " or ".join(names[value] or NOT_GIVEN for value in values)))
    return described


def add_labels(rows: Sequence[Row], own: Sequence[Dimension] = ()) -> None:
    """`own` are the dimensions of a table other than the ledger's."""
    values: dict[str, set[Any]] = defaultdict(set)
    for row in rows:
        for name, value in row.group.items():
            values[name].add(value)
    known = {each.name: each for each in own}
    names = {name: names_of(known.get(name) or dimension(name), used) for name, used in values.items()}
    for row in rows:
        row.labels = {name: names[name][value] for name, value in row.group.items()}
