import pytest

from ingest.records import Billing
from spendweb.budgets.status import statuses, visible_budgets
from spendweb.visibility import Viewer
from tests.factories import person
from tests.support.budgeting import HOUR, MINUTE, NOW, budget, check, crowd, organise, spend, team_of

pytestmark = pytest.mark.django_db


def seen(user):
    """Each status as its budget's name, its state and its figure."""
    viewer = Viewer.of(user)
    found = statuses(visible_budgets(user, viewer, NOW), user, viewer, NOW)
    return sorted((each.budget.name, each.state, each.usage and each.usage.used) for each in found)


def test_a_member_sees_their_own_share_and_no_other_persons_budget():
    ann, bob = crowd(2)
    spend(ann, 1)
    spend(bob, 20)
    budget(10, name="each", scope="each_person")
    budget(10, name="bob", user=bob)
    budget(10, name="bob's team", team=team_of(bob))
    assert seen(ann) == [("each", "ok", 1)]
    assert len(seen(person("lead@example.com", "lead"))) == 4


def test_a_member_gets_no_total_from_which_one_colleagues_figure_follows():
    ann, bob, cyd = crowd(3)
    for user in (ann, bob):
        spend(user, 6, project="shop")
    spend(cyd, 1)
    budget(10, name="all")
    budget(10, name="team", team=team_of(ann, bob), enforce=True)
    budget(10, name="project", project="shop")
    assert seen(ann) == [("all", "over", 13), ("project", "over", None), ("team", "over", None)]
    assert "12" not in check(ann).reason
    (probed,) = [s for s in check(cyd, project="shop").statuses if s.budget.name == "project"]
    assert probed.usage is None


def test_an_idle_admin_or_a_deactivated_member_does_not_hide_the_only_colleague():
    ann, bob = crowd(2)
    person("gone@example.com", is_active=False)
    person("admin@example.com", "admin")
    spend(bob, 6)
    budget(10)
    assert seen(ann) == [("Cap", "ok", None)]


def test_a_member_cannot_subtract_their_team_s_budget_from_everyone_s_to_leave_one_person():
    *team, outsider = crowd(4)
    for user in (*team, outsider):
        spend(user, 1)
    budget(10, name="all")
    budget(10, name="team", team=team_of(*team))
    assert sorted(seen(team[0])) == [("all", "ok", 4), ("team", "ok", None)]
    spend(person("second.outsider@example.com"), 1)
    assert sorted(seen(team[0])) == [("all", "ok", 5), ("team", "ok", 3)]


def test_with_people_hidden_an_admin_sees_only_bots_and_large_groups_by_the_day():
    organise(people_visible=False)
    people, bot = crowd(5), person("ci@example.com", is_bot=True)
    for user in (*people, bot):
        spend(user, 2, project="all" if user in people[:4] else "")
    budget(10, "day", name="all")
    budget(10, "last_hour", name="all, rolling")
    budget(1, "last_hour", name="bot", user=bot)
    budget(1, name="each", scope="each_person")
    budget(1, name="person", user=people[0])
    budget(1, name="project of four", project="all")
    budget(1, name="team of four", team=team_of(*people[:4], bot))
    assert seen(person("admin@example.com", "admin")) == [
        ("all", "over", 12),
        ("all, rolling", "over", None),
        ("bot", "over", 2),
        ("each", "ok", 0),
        ("person", None, None),
        ("project of four", None, None),
        ("team of four", None, None),
    ]
    assert seen(people[0])[2:] == [
        ("each", "over", 2),
        ("person", "over", 2),
        ("project of four", "over", None),
        ("team of four", "over", None),
    ]


def test_colleagues_on_subscriptions_do_not_make_one_payers_dollars_a_group_figure():
    organise(people_visible=False)
    payer, *others = crowd(6)
    spend(payer, 5)
    for user in others:
        spend(user, 5, declared=Billing.SUBSCRIPTION)
    budget(10)
    assert seen(person("admin@example.com", "admin")) == [("Cap", "ok", None)]


def test_with_people_hidden_the_check_stops_work_without_telling_when_others_worked():
    organise(people_visible=False)
    ann, bob, _ = crowd(3)
    spend(bob, "12.34", NOW - 50 * MINUTE)
    budget(10, "last_hour", enforce=True)
    answer = check(ann)
    assert (answer.allowed, answer.frees_at) == (False, NOW + HOUR)
    assert "12.34" not in answer.reason
