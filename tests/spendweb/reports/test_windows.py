import pytest
from django.core.exceptions import PermissionDenied

from ingest.records import Billing, WindowReading
from spendweb.reports.windows import blocks, windows
from spendweb.visibility import Viewer
from tests.factories import person, record
from tests.support.pricing import at
from tests.support.seats import hide_people, seat, use

pytestmark = pytest.mark.django_db
NOW = at("2026-06-12T20:00")


def read(minutes, percent, resets):
    record(person(), windows=[WindowReading("codex", minutes, percent, resets and at(resets), at("2026-06-12T12:00"))])


def test_only_a_reading_of_the_present_window_tells_how_much_is_used():
    read(60, 10, None)
    read(300, 80, "2026-06-12T15:00")
    read(10080, 42, "2026-06-15")
    seat("bob")
    use("cy", 3)
    use("di", 3, billing=Billing.METERED)
    found = windows(Viewer.of(person("lead@example.com", "lead")), NOW)
    assert [(each.user.email[:-12], each.reading and each.length, each.used_share) for each in found] == [
        ("ann", "1 hour", None),
        ("ann", "5 hours", None),
        ("ann", "7 days", 0.42),
        ("bob", None, None),
        ("cy", None, None),
    ]


def test_a_block_opens_with_the_first_request_after_the_last_block():
    for time in ("08:20", "13:10", "13:20", "18:00"):
        use("ann", 3, occurred_at=at(f"2026-06-12T{time}"))
    use("ann", 3, billing=Billing.METERED)
    use("ann", 3, "2026-06-01")
    chain = blocks(person().pk, Viewer.of(person()), NOW)["claude-code"]
    assert [(f"{block.start:%H:%M}", block.figures.tokens) for block in chain] == [
        ("08:15", 2_000_000),
        ("13:15", 2_000_000),
    ]


@pytest.mark.parametrize("role", ["member", "admin"])
def test_windows_and_blocks_are_closed_to_other_members_and_while_people_are_hidden(role):
    read(10080, 42, "2026-06-15")
    if role == "admin":
        hide_people()
    viewer = Viewer.of(person("other@example.com", role))
    assert windows(viewer, NOW) == []
    with pytest.raises(PermissionDenied):
        blocks(person().pk, viewer, NOW)
