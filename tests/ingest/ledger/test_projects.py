from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError

from ingest.ledger import projects
from ingest.ledger.models import Project, Request
from ingest.records import SessionFacts
from ingest.sources.remotes import host_and_path
from tests.factories import JUNE, observation, person, record

pytestmark = pytest.mark.django_db
SHOP = "git.example.com/acme/shop"


def work(user, session, folder, remote="", at=JUNE):
    facts = SessionFacts("claude-code", session, folder=folder, folder_at=at, remote=remote)
    record(user, observation(session=session), sessions=[facts])


def projects_by_session():
    return dict(Request.objects.values_list("session__key", "place__project__name"))


def test_a_folder_takes_the_remote_that_the_same_person_used_it_with():
    ann, bob = person(), person("bob@example.com")
    work(ann, "before", "/src/store")
    work(bob, "other", "/src/store")
    work(bob, "windows", r"C:\src\store")
    work(ann, "seen", "/src/store", SHOP)
    record(ann, observation(session="nowhere"))
    assert projects_by_session() == {
        "before": SHOP,
        "seen": SHOP,
        "other": "store",
        "windows": "store",
        "nowhere": None,
    }


def test_a_session_moves_to_its_first_folder_when_that_arrives_late():
    work(person(), "s", "/src/shop/docs")
    work(person(), "s", "/src/shop", at=JUNE - timedelta(hours=1))
    assert list(Request.objects.values_list("place__project__name", flat=True)) == ["shop", "shop"]


def test_a_project_named_on_a_request_is_its_own_and_its_sessions():
    record(
        person(),
        *(observation(session="s", project=name, input=size) for size, name in enumerate(("docs", "shop", ""))),
    )
    assert list(Request.objects.order_by("input").values_list("place__project__name", flat=True)) == [
        "docs",
        "shop",
        "shop",
    ]
    assert Request.objects.first().session.place.project.name == "shop"


def test_a_rule_moves_the_past_and_removing_it_moves_it_back():
    work(person(), "a", "/src/shop", SHOP)
    work(person(), "b", "/tmp/Shop-[2]")
    rule = projects.add_rule("*/shop-[*]", Project.objects.get(key=SHOP))
    assert projects_by_session() == {"a": SHOP, "b": SHOP}
    projects.remove_rule(rule)
    assert projects_by_session() == {"a": SHOP, "b": "Shop-[2]"}


def test_a_merge_and_a_rename_hold_for_later_usage():
    work(person(), "a", "/src/shop", SHOP)
    work(person(), "b", "/src/store")
    shop, store = Project.objects.get(key=SHOP), Project.objects.get(key="store")
    projects.merge(store, shop)
    projects.rename(shop, "Web shop")
    work(person("bob@example.com"), "c", "/home/store")
    assert set(projects_by_session().values()) == {"Web shop"}
    assert {projects.find(name) for name in ("Web shop", "store", "git@git.example.com:acme/shop.git")} == {shop}
    with pytest.raises(ValidationError, match="into itself"):
        projects.merge(shop, store)


def test_every_former_name_keeps_leading_to_the_project():
    record(person(), observation(project="first"))
    project = Project.objects.get()
    for name in ("second", "third"):
        projects.rename(project, name)
        record(person(), observation(project="second"))
    projects.add_rule("/elsewhere/*", project)
    assert {row.place.project for row in Request.objects.all()} == {Project.objects.get()}
    assert [projects.find(name) for name in ("first", "second", "third", "fourth")] == [project] * 3 + [None]
    record(person(), observation(project="other"))
    with pytest.raises(ValidationError, match="has or had this name"):
        projects.rename(Project.objects.get(name="other"), "second")


@pytest.mark.parametrize(
    "spellings",
    [
        ("git@github.com:Acme/Shop.git", "https://github.com/acme/shop", "GitHub.com/ACME/shop"),
        ("https://git.example.com/scm/pay/api.git", "ssh://git@git.example.com:7999/PAY/api.git"),
        ("https://git.example.com/bitbucket/scm/~ann/api.git", "ssh://git@git.example.com:7999/~ann/api.git"),
    ],
)
def test_one_repository_is_one_project_however_its_remote_is_spelt(spellings):
    for spelling in spellings:
        record(person(), observation(remote=spelling), observation(project=spelling))
    assert {projects.find(spelling) for spelling in spellings} == {Project.objects.get()}


def test_a_gitlab_group_called_scm_is_not_bitbuckets_prefix():
    assert host_and_path("https://gitlab.com/scm/tools/cli") == "gitlab.com/scm/tools/cli"
