"""Random organisations, and every report that a lead may run on them while people are hidden.

Each request has its own power of two as its tokens and its millionths of a dollar, so the bits of a figure tell
exactly which requests are in it.
"""

import random
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import combinations

import pytest
from django.core.exceptions import PermissionDenied

from ingest.ledger.models import Project, Request, TagSet
from ingest.records import TOKEN_CLASSES
from spendweb.accounts.models import Membership, Organisation, Team, User
from spendweb.cost_centres.models import Allocation, CostCentre
from spendweb.reports.dimensions import DIMENSIONS, Privacy
from spendweb.reports.figures import Figures
from spendweb.reports.periods import Period
from spendweb.reports.query import ReportQuery, run_reports
from spendweb.visibility import Viewer
from tests.factories import observation, overwrite, person, record

REQUESTS = 62
DAYS = [date(2026, 6, day) for day in (12, 11, 13, 15, 30)] + [date(2026, 7, 1)]
KINDS = [
    ("measured", "listed", ""),
    ("subscription", "listed", ""),
    ("measured", "exact", ""),
    ("unpriced", "none", "billing_unknown"),
    ("unpriced", "none", "model"),
    ("estimated", "estimate", "client"),
]
FIGURES = [name for name in Figures.__struct_fields__ if "requests" not in name]
# A reader can also subtract these from each other.
SAME_UNIT = {
    "exact_usd": "measured_usd",
    "unknown_billing_tokens": "unpriced_tokens",
    "subscription_unvalued_tokens": "subscription_tokens",
}
GROUPINGS = [
    (),
    *((name,) for name, each in DIMENSIONS.items() if each.privacy is Privacy.SHARED),
    ("tag:customer",),
    ("day", "project"),
    ("day", "team", "project", "model", "tag:customer", "cost_centre", "priced_by"),
]


def build(chance):
    """Returns the lead, filters to try, and whose each request is. The lead's own and the bot's are nobody's."""

    def mostly(values):
        return chance.choices(values, [0.3**place for place in range(len(values))])[0]

    Organisation.objects.update_or_create(pk=1, defaults={"people_visible": False})
    lead, bot = person("lead@example.com", "lead"), person("ci@example.com", is_bot=True)
    people = [person(f"p{number}@example.com") for number in range(chance.randint(7, 16))]
    teams = [Team.objects.create(name=name) for name in ("Web", "Data")]
    centre = CostCentre.objects.create(name="Research")
    tags = [
        None,
        *(TagSet.objects.create(digest=name.encode(), tags={"customer": name}) for name in ("north", "south")),
    ]
    for user in people:
        Membership.objects.create(user=user, team=mostly(teams), first_day=mostly([date(2026, 1, 1), DAYS[0]]))
    for user in chance.sample(people, chance.choice((0, 1, 5))):
        Allocation.objects.create(cost_centre=centre, user=user)

    owners = [chance.choice([*people, lead, bot]) for _ in range(REQUESTS)]
    for bit, user in enumerate(owners):
        at = datetime.combine(mostly(DAYS), datetime.min.time(), UTC)
        record(user, observation(occurred_at=at, project=mostly(["shop", "depot", "lab"]), branch=str(bit)))
        column, priced_by, reason = mostly(KINDS)
        usd = Decimal(2**bit).scaleb(-6)
        overwrite(
            Request.objects.filter(branch=str(bit)),
            **dict.fromkeys(TOKEN_CLASSES, 0) | {mostly(TOKEN_CLASSES): 2**bit},
            column=column,
            priced_by=priced_by,
            reason=reason,
            model=mostly(["small", "big"]),
            tag_set=mostly(tags),
            **mostly([{"cost_usd": usd, "list_value_usd": usd, "card_id": 1}, {"cost_usd": usd, "card_id": None}]),
        )
    User.objects.filter(pk=people[0].pk).update(is_erased=True, is_active=False)
    User.objects.filter(pk=people[1].pk).update(is_active=False)

    shop, *others = Project.objects.order_by("-name").values_list("pk", flat=True)
    filters = [
        {},
        {"user": [lead.pk]},
        {"bot": [False]},
        {"project": [shop]},
        {"project": others},
        {"team": [teams[0].pk]},
        {"team": [teams[1].pk, None]},
        {"model": ["small"], "project": [shop]},
        {"tag:customer": ["north", ""]},
        {"cost_centre": [None]},
        {"priced_by": ["listed"]},
    ]
    return lead, filters, [None if user in (lead, bot) else user.pk for user in owners]


def figures_seen(lead, filters):
    viewer, seen = Viewer.of(lead), defaultdict(set)
    ranges = [(DAYS[1], DAYS[-1]), (DAYS[1], DAYS[-2]), (DAYS[1], DAYS[2]), (DAYS[1], DAYS[0]), (DAYS[0], DAYS[0])]
    for first, last in [*ranges, (DAYS[2], DAYS[-1])]:
        for each in filters:
            query = replace(ReportQuery.over(Period(first, last), viewer.zone), filters=each)
            try:
                reports = run_reports(query, viewer, GROUPINGS, labels=False)
            except PermissionDenied:
                continue
            for figures in (f for report in reports for f in (report.totals, *(row.figures for row in report.rows))):
                for name in FIGURES:
                    amount = getattr(figures, name)
                    seen[SAME_UNIT.get(name, name)].add(int(amount * 10**6 if name.endswith("usd") else amount))
    return seen


@pytest.mark.parametrize("seed", range(6))
def test_no_figure_and_no_difference_of_two_rests_on_fewer_than_five_people(db, seed):
    lead, filters, owners = build(random.Random(seed))
    of_others = sum(2**bit for bit, owner in enumerate(owners) if owner)
    seen = {name: {0, *(bits & of_others for bits in found)} for name, found in figures_seen(lead, filters).items()}
    assert sum(len(found) - 1 for found in seen.values()) > 5, "Hiding everything would pass too."
    for name, found in seen.items():
        for one, other in combinations(found, 2):
            people = {owner for bit, owner in enumerate(owners) if (one ^ other) >> bit & 1}
            assert len(people) >= 5, name
