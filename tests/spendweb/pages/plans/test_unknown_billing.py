import pytest
from django.utils import timezone

from ingest.ledger.models import Request
from ingest.ledger.reprice import reprice_waiting
from ingest.records import Billing
from pricing.plans.models import BillingRule
from spendweb.accounts import erasure
from spendweb.accounts.models import User
from spendweb.audit.models import Entry
from tests.factories import finish_jobs, person, sonnet_card
from tests.support.forms import confirm, save, submit
from tests.support.seats import hide_people, use

PAGE = "/billing/settle"


@pytest.fixture(autouse=True)
def _usage(db):
    sonnet_card()
    use("ann", 3, billing=Billing.UNKNOWN)
    use("bob", 12, billing=Billing.UNKNOWN)


def columns():
    reprice_waiting()
    return list(Request.objects.order_by("user__email").values_list("column", flat=True))


def test_a_member_answers_for_their_own_past_and_lands_on_a_number(client):
    client.force_login(person())
    page = client.get(PAGE).text
    assert "about $3.00 if paid per use" in page
    assert "bob" not in page
    answer = {"rows": f"{person().pk}:claude-code", "billing": "metered"}
    waiting = client.post(PAGE, answer, follow=True)
    assert waiting["Refresh"] == "1"
    assert columns() == ["measured", "unpriced"]
    landed = client.get(waiting.request["PATH_INFO"], follow=True)
    assert (landed.request["PATH_INFO"], landed.context["totals"].measured_usd) == ("/me", 3)

    client.post(PAGE, answer | {"billing": "subscription"})
    assert (columns(), BillingRule.objects.count()) == (["subscription", "unpriced"], 1)


@pytest.mark.parametrize("role", ["member", "finance", "lead"])
def test_only_an_admin_answers_for_others(client, role):
    client.force_login(person("other@example.com", role))
    for rows in (f"{person().pk}:claude-code", ":claude-code"):
        for action in ("own", "others"):
            assert client.post(PAGE, {"rows": rows, "billing": "metered", "action": action}).status_code == 400
    assert not BillingRule.objects.exists()


def test_a_lead_learns_whom_to_ask(client):
    person("boss@example.com", "admin")
    client.force_login(person("lead@example.com", "lead"))
    assert all(text in client.get(PAGE).text for text in ("mailto:boss@example.com", "bob@example.com", "$12.00"))
    hide_people()
    page = client.get(PAGE).text
    assert ("mailto:boss@example.com" in page, "bob@" in page, "$1" in page) == (True, False, False)


def test_an_admin_answers_for_several_people_after_a_preview(client):
    client.force_login(person("boss@example.com", "admin"))
    rows = [f"{person(f'{name}@example.com').pk}:claude-code" for name in ("ann", "bob")]
    preview = submit(client, PAGE, "others", rows=rows, billing="metered")
    assert (preview.context["preview"].after["measured"].usd, columns()) == (15, ["unpriced", "unpriced"])
    confirm(preview, "others")
    assert columns() == ["measured", "measured"]


def test_an_admin_answers_for_an_erased_persons_usage(client):
    erasure.erase(person("bob@example.com"), now=timezone.now(), actor=None)
    finish_jobs()
    client.force_login(person("boss@example.com", "admin"))
    save(client, PAGE, "others", rows=f"{User.objects.get(is_erased=True).pk}:claude-code", billing="metered")
    assert sorted(columns()) == ["measured", "unpriced"]


def test_while_people_are_hidden_an_admin_answers_for_an_agent_without_learning_who_uses_it(client):
    hide_people()
    client.force_login(person("boss@example.com", "admin"))
    preview = submit(client, PAGE, "others", rows=":claude-code", billing="metered")
    assert not any(word in preview.text for word in ("ann@", "bob@", "$15", "5.00M"))
    assert submit(client, PAGE, "others", rows=f"{person().pk}:claude-code", billing="metered").status_code == 400
    confirm(preview, "others")
    assert columns() == ["measured", "measured"]
    assert Entry.objects.get(area="plans").subject == "claude-code is pay per use for everyone"


def test_an_agent_with_the_longest_name_that_a_record_may_give_can_be_answered_for(client):
    agent = "<a: b>".ljust(256, "x")
    use("cy", 3, billing=Billing.UNKNOWN, agent=agent)
    client.force_login(user := person("cy@example.com"))
    assert "<a: b>" not in client.get(PAGE).text
    client.post(PAGE, {"rows": f"{user.pk}:{agent}", "billing": "metered"})
    assert columns() == ["unpriced", "unpriced", "measured"]
