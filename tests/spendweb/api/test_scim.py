"""The calls have the shapes that Microsoft Entra ID and Okta document."""

import json
import re

import pytest
from django.test import Client
from django.utils import timezone

from spendweb.accounts import addresses, erasure, memberships, oidc, people, teams, tokens
from spendweb.accounts.models import DirectoryUser, Team
from tests.factories import JUNE, bearer, person
from tests.support.forms import browser_of, submit

CORE = "urn:ietf:params:scim:schemas:core:2.0"
ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"


class Directory:
    def __init__(self, secret):
        self.client = Client(headers={"Authorization": f"Bearer {secret}", "Accept": "application/scim+json"})

    def call(self, method, route, body=None):
        return self.client.generic(
            method, f"/scim/v2/{route}", json.dumps(body) if body else "", "application/scim+json"
        )

    def find(self, route, wanted):
        reply = self.client.get(f"/scim/v2/{route}", {"filter": wanted}).json()
        return [resource["id"] for resource in reply.get("Resources", ())]

    def add_user(self, name, /, **more):
        body = {"schemas": [f"{CORE}:User", ENTERPRISE], "userName": f"{name}@example.com", "active": True}
        reply = self.call("POST", "Users", body | more)
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    def add_group(self, name, *members, **more):
        body = {"schemas": [f"{CORE}:Group"], "displayName": name, "members": [{"value": m} for m in members]}
        return self.call("POST", "Groups", body | more).json()["id"]

    def patch(self, route, *operations, status=200):
        body = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"], "Operations": operations}
        reply = self.call("PATCH", route, body)
        assert reply.status_code in (status, 204 if status == 200 else status), reply.text


@pytest.fixture
def directory(db):
    page = submit(browser_of(person("root@example.com", "admin")), "/settings/tokens", "scim")
    return Directory(re.search(r"spw_\w+", page.text)[0])


def team_today():
    return memberships.during(timezone.localdate()).filter(user=person()).values_list("team__name", flat=True).first()


def test_a_joiner_is_created_found_and_renamed_and_nothing_else_of_theirs_is_kept(directory):
    assert directory.find("Users", 'userName eq "Ann@example.com"') == []
    work = [{"type": "work", "value": "ann@example.com", "primary": True}]
    private = {"password": "not kept", "phoneNumbers": [{"value": "not kept"}], ENTERPRISE: {"department": "not kept"}}
    pk = directory.add_user(
        "Ann", externalId="e1", emails=work, name={"givenName": "Ann", "familyName": "Lee"}, **private
    )
    for wanted in (
        'userName eq "ann@EXAMPLE.com"',
        'externalId eq "e1"',
        'emails[type eq "work"].value eq "ann@example.com"',
    ):
        assert directory.find("Users", wanted) == [pk]
    directory.patch(
        f"Users/{pk}",
        {"op": "Replace", "path": 'emails[type eq "work"].value', "value": "marsh@example.com"},
        {"op": "Replace", "path": "name.familyName", "value": "Marsh"},
        {"op": "Add", "path": f"{ENTERPRISE}:employeeNumber", "value": "not kept"},
    )
    ann = addresses.owner_of("ann@example.com")
    assert (ann.email, ann.name) == ("marsh@example.com", "Ann Marsh")
    assert "not kept" not in str(DirectoryUser.objects.get().attributes)
    assert (
        directory.call("POST", "Users", {"schemas": [f"{CORE}:User"], "userName": "ANN@example.com"}).status_code == 409
    )


@pytest.mark.parametrize(
    "leave",
    [
        lambda directory, route: directory.patch(route, {"op": "Replace", "path": "active", "value": "False"}),
        lambda directory, route: directory.patch(route, {"op": "replace", "value": {"active": False}}),
        lambda directory, route: directory.call(
            "PUT", route, {"schemas": [f"{CORE}:User"], "userName": "ann@example.com", "active": False}
        ),
        lambda directory, route: directory.call("DELETE", route),
    ],
)
def test_a_leaver_loses_their_access_at_once(directory, leave):
    browser, (_, secret) = browser_of(person()), tokens.issue(person(), now=JUNE)
    leave(directory, f"Users/{directory.add_user('ann')}")
    assert (person().is_active, tokens.authenticate(secret, JUNE), browser.get("/account").status_code) == (
        False,
        None,
        302,
    )


def test_groups_are_teams_and_a_move_leaves_the_past_alone(directory):
    ann = directory.add_user("ann")
    web, data = directory.add_group("Web", ann), directory.add_group("Data")
    directory.patch(f"Groups/{data}", {"op": "Add", "path": "members", "value": [{"value": ann}]})
    assert team_today() == "Web"
    directory.patch(f"Groups/{web}", {"op": "Remove", "path": "members", "value": [{"value": ann}]})
    assert (team_today(), memberships.during(JUNE.date()).get().team.name) == ("Data", "Web")
    assert directory.find("Groups", f'id eq "{data}" and members[value eq "{ann}"]') == [data]
    directory.patch(f"Groups/{data}", {"op": "replace", "value": {"id": data, "displayName": "Analytics"}})
    assert team_today() == "Analytics"
    directory.patch(f"Groups/{data}", {"op": "remove", "path": f'members[value eq "{ann}"]'})
    assert directory.call("DELETE", f"Groups/{web}").status_code == 204
    assert (team_today(), teams.named("Web").is_active, len(teams.history_of(person()))) == (None, False, 1)


def test_a_group_that_is_listed_for_a_role_gives_the_role_and_is_no_team(directory, settings):
    settings.OIDC_GROUPS = settings.OIDC_GROUPS | {"lead": ["object-id"]}
    group = directory.add_group("Leads", directory.add_user("ann"), externalId="object-id")
    assert (person().role, Team.objects.count()) == ("lead", 0)
    directory.call("DELETE", f"Groups/{group}")
    assert person().role == "member"


def test_the_directory_undoes_no_erasure_or_deactivation_and_keeps_the_last_admin(directory):
    route = f"Users/{directory.add_user('ann')}"
    people.deactivate(person(), now=JUNE, actor=None)
    directory.patch(route, {"op": "replace", "path": "displayName", "value": "Ann"})
    assert not person().is_active
    erasure.erase(person(), now=JUNE, actor=None)
    again = directory.call("POST", "Users", {"schemas": [f"{CORE}:User"], "userName": "ann@example.com"})
    assert (directory.call("GET", route).status_code, "was erased" in again.json()["detail"]) == (404, True)
    directory.patch(f"Users/{directory.add_user('root')}", {"op": "replace", "value": {"active": False}}, status=400)


def test_it_describes_itself_and_pages_its_lists(directory):
    ids = sorted(directory.add_user(name) for name in ("ann", "bob", "cy"))
    page = directory.call("GET", "Users?startIndex=2&count=1").json()
    assert (page["totalResults"], [user["id"] for user in page["Resources"]]) == (3, ids[1:2])
    for route in ("Schemas", "ResourceTypes", "ServiceProviderConfig", "Groups?excludedAttributes=members"):
        reply = directory.call("GET", route)
        assert (reply.status_code, reply["Content-Type"]) == (200, "application/scim+json")


@pytest.mark.parametrize(
    "body", [["x"], {"userName": "no address"}, {"userName": "ann@example.com", "displayName": "\0"}, {"userName": 1}]
)
def test_a_bad_user_is_refused(directory, body):
    body = {"schemas": [f"{CORE}:User"], **body} if isinstance(body, dict) else body
    assert (directory.call("POST", "Users", body).status_code, DirectoryUser.objects.count()) == (400, 0)


def test_a_scim_token_opens_nothing_else_and_no_other_token_opens_scim(directory, client):
    assert directory.client.get("/api/v1/me", headers={"Accept": "*/*"}).status_code == 403
    refusal = client.get("/scim/v2/Users", headers=bearer(person("root@example.com")))
    assert (refusal.status_code, refusal.json()["status"]) == (403, "403")


def test_a_new_colleague_with_a_leaver_s_address_inherits_neither_role_nor_password(directory):
    leaver = person(role="lead")
    leaver.set_password("the leaver's password")
    leaver.save()
    directory.call("DELETE", f"Users/{directory.add_user('ann')}")
    directory.add_user("ann")
    assert (person().is_active, person().role, person().has_usable_password()) == (True, "member", False)


def test_a_leaver_is_deactivated_although_their_new_address_is_someone_else_s(directory):
    pk = directory.add_user("ann")
    person("taken@example.com")
    body = {"schemas": [f"{CORE}:User"], "userName": "taken@example.com", "active": False}
    assert directory.call("PUT", f"Users/{pk}", body).status_code == 200
    assert (person().is_active, person("taken@example.com").is_active) == (False, True)


def test_a_group_of_all_staff_demotes_nobody_and_admits_its_members(directory, settings):
    settings.OIDC_GROUPS = {"admin": ["Admins"], "lead": ["Leads"], "finance": [], "member": ["All staff"]}
    settings.OIDC_DOMAINS = ["example.com"]
    person(role="lead")
    directory.add_group("All staff", directory.add_user("ann"), directory.add_user("bob"))
    assert person().role == "lead"
    claims = {"sub": "bob", "email": "bob@example.com", "email_verified": True}
    assert oidc.admit(claims).role == oidc.admit(claims | {"groups": ["an-object-id"]}).role == "member"
