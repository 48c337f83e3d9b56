import pytest

from ingest.ledger.models import Project, ProjectRule
from spendweb.accounts.models import Organisation
from spendweb.audit.models import Entry
from spendweb.cost_centres.models import Allocation
from spendweb.cost_centres.rules import allocate
from tests.factories import observation, person, record
from tests.support.forms import confirm, save, submit
from tests.support.pages import words


@pytest.fixture
def ids(db, client):
    record(person(), *(observation(project=name) for name in ("shop", "shop-old", "docs")))
    client.force_login(person("admin@example.com", "admin"))
    return dict(Project.objects.values_list("name", "pk"))


def requests_by_project(client):
    (table,) = (table for table in client.get("/").context["tables"] if table.kind.key == "projects")
    return {line.label: line.figures.requests for line in table.lines}


def audited():
    return list(
        Entry.objects.filter(area="projects", actor="admin@example.com").order_by("pk").values_list("action", flat=True)
    )


def test_renaming_and_merging_change_the_past_and_old_links_follow(client, ids):
    save(client, f"/settings/projects/{ids['shop']}", "rename", name="Storefront")
    preview = submit(client, f"/settings/projects/{ids['shop-old']}", "merge", target=ids["shop"])
    assert "shop-old will become part of Storefront" in words(preview)
    assert "Storefront now — — — 100K Storefront afterwards — — — 200K" in words(preview)
    assert len(requests_by_project(client)) == 3
    confirm(preview, "merge")
    assert requests_by_project(client) == {"Storefront": 2, "docs": 1}
    assert client.get(f"/projects/{ids['shop-old']}").context["totals"].requests == 2
    assert audited() == ["rename", "merge"]


def test_of_two_merged_projects_the_one_that_stays_keeps_its_cost_centre(client, ids):
    for name, centre in (("shop", "Sales"), ("shop-old", "Research")):
        allocate(Project.objects.get(name=name), centre, None, actor=None)
    save(client, f"/settings/projects/{ids['shop-old']}", "merge", target=ids["shop"])
    assert list(Allocation.objects.values_list("project__name", "cost_centre__name")) == [("shop", "Sales")]


def test_a_rule_applies_to_the_past_until_it_is_removed(client, ids):
    save(client, f"/settings/projects/{ids['shop']}", "rule", pattern="SHOP-*")
    assert requests_by_project(client) == {"shop": 2, "docs": 1}
    assert "SHOP-*" in client.get("/settings/projects").text
    save(client, f"/settings/projects/rules/{ProjectRule.objects.get().pk}/remove")
    assert requests_by_project(client) == {"shop": 1, "shop-old": 1, "docs": 1}
    assert audited() == ["add rule", "remove rule"]


def test_a_change_that_makes_no_sense_gets_a_message_and_changes_nothing(client, ids):
    for form, message in (
        ({"action": "rename", "name": "docs"}, "Another project has or had this name"),
        ({"action": "rename", "name": "a\0b"}, "Null characters"),
        ({"action": "merge", "target": ids["shop"]}, "into itself"),
        ({"action": "rule", "pattern": " "}, "required"),
    ):
        assert message in save(client, f"/settings/projects/{ids['shop']}", form.pop("action"), **form).text
    assert audited() == []


def test_a_preview_has_no_figures_while_people_are_hidden(client, ids):
    Organisation.objects.update_or_create(pk=1, defaults={"people_visible": False})
    preview = words(submit(client, f"/settings/projects/{ids['shop']}", "rule", pattern="docs"))
    assert ("a preview shows no figures" in preview, "100K" in preview) == (True, False)


def test_a_lead_cannot_change_projects(client, ids):
    client.force_login(person("lead@example.com", "lead"))
    assert client.post(f"/settings/projects/{ids['shop']}", {"action": "rename", "name": "x"}).status_code == 403
