import pytest
from django.test import Client

from spendweb.accounts.models import User
from spendweb.devices import enrolment
from spendweb.devices.models import Device
from tests.factories import bearer, person
from tests.support.forms import browser_of, submit


def call(method, path, secret, body=None):
    client = Client(headers={"Authorization": f"Bearer {secret}"})
    return getattr(client, method)(f"/api/v1/{path}", body, content_type="application/json")


@pytest.fixture
def admin(db):
    return bearer(person("admin@example.com", "admin"))["Authorization"].split()[1]


@pytest.fixture
def key(admin):
    return call("post", "enrolment-keys", admin, {"name": "Laptops", "domains": [" @Example.com"]}).json()


def enrol(key, email="ann@example.com"):
    return call("post", "enrol", key["key"], {"email": email, "device": "A laptop"})


def test_an_enrolled_device_reads_nothing_until_its_owner_confirms_it_with_its_code(key):
    token, stranger = (enrol(key, "Ann@Example.com").json()["token"] for _ in range(2))
    assert [call("get", path, token).status_code for path in ("budgets/check", "spend")] == [200, 403]
    link = call("get", "device", token).json()["confirm_url"].removeprefix("http://127.0.0.1:8000")
    assert browser_of(person("admin@example.com", "admin")).get(link).status_code == 404

    ann = browser_of(User.objects.get(email="ann@example.com"))
    other_device = f"/devices/{Device.objects.latest('pk').pk}/confirm"
    assert submit(ann, other_device, code=link.partition("=")[2]).status_code == 400
    assert submit(ann, link).status_code == 302
    assert [call("get", "spend", each).status_code for each in (token, stranger)] == [200, 403]
    assert call("get", "device", token).json()["confirm_url"] is None


def test_confirming_an_admins_device_gives_no_admin_rights(key):
    token = enrol(key, "admin@example.com").json()["token"]
    link = call("get", "device", token).json()["confirm_url"].removeprefix("http://127.0.0.1:8000")
    submit(browser_of(person("admin@example.com", "admin")), link)
    assert [call("get", path, token).status_code for path in ("spend", "enrolment-keys")] == [200, 403]


@pytest.mark.parametrize(
    "email", ["eve@example.org", "eve@sub.example.com", "eve@notexample.com", "left@example.com", "bot@example.com"]
)
def test_other_domains_leavers_and_bots_cannot_enrol(key, email):
    person("left@example.com", is_active=False)
    person("bot@example.com", is_bot=True)
    assert (enrol(key, email).status_code, Device.objects.count(), User.objects.count()) == (403, 0, 3)


def test_a_revoked_key_enrols_nobody_and_its_devices_go_on(admin, key):
    token = enrol(key).json()["token"]
    assert [each["domains"] for each in call("get", "enrolment-keys", admin).json()] == [["example.com"]]
    assert call("delete", f"enrolment-keys/{key['id']}", admin).status_code == 204
    assert (enrol(key).status_code, call("get", "device", token).status_code) == (401, 200)
    assert call("get", "enrolment-keys", admin).json() == []


def test_a_key_is_no_access_token_and_the_reverse(admin, key):
    assert (call("get", "device", key["key"]).status_code, enrol({"key": admin}).status_code) == (401, 401)


def test_a_key_enrols_only_so_many_devices_an_hour(key, monkeypatch):
    monkeypatch.setattr(enrolment, "MAX_DEVICES_AN_HOUR", 2)
    assert [enrol(key).status_code for _ in range(3)] == [201, 201, 429]


@pytest.mark.parametrize("domains", [[], ["*"], ["ann@example.com"], ["a" * 300 + ".com"], "example.com"])
def test_a_key_needs_real_domains(admin, domains):
    assert call("post", "enrolment-keys", admin, {"name": "Laptops", "domains": domains}).status_code == 400
