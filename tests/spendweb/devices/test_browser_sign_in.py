from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.test import Client
from django.utils import timezone

from spendweb.accounts.tokens import authenticate
from spendweb.api.devices_sign_in import GRANT_TYPE
from spendweb.devices import browser_sign_in
from spendweb.devices.models import DeviceAuthorization
from tests.factories import person
from tests.support.forms import browser_of, submit

pytestmark = pytest.mark.django_db


def post(path, **fields):
    body = urlencode({"client_id": "spendweb-push"} | fields)
    return Client().post(f"/api/v1/device/{path}", body, content_type="application/x-www-form-urlencoded").json()


def poll(started):
    return post("token", grant_type=GRANT_TYPE, device_code=started["device_code"])


@pytest.fixture
def started():
    return post("authorization", device="<b>desk</b>")


def test_an_approved_device_gets_a_members_token_once(started):
    assert poll(started)["error"] == "authorization_pending"
    ann, page = browser_of(person(role="admin")), f"/activate?code={started['user_code'].lower().replace('-', '+')}"
    assert "&lt;b&gt;desk&lt;/b&gt;" in ann.get(page).text
    assert poll(started).keys() == {"error", "error_description"}
    submit(ann, page, "approve")
    assert browser_of(person("eve@example.com")).get(page).status_code == 400
    token = authenticate(poll(started)["access_token"], timezone.now())
    assert (token.user.email, token.role, token.device.name) == ("ann@example.com", "member", "<b>desk</b>")
    assert poll(started)["error"] == "invalid_grant"


def test_a_denied_device_gets_nothing(started):
    submit(browser_of(person()), f"/activate?code={started['user_code']}", "deny")
    assert poll(started)["error"] == "access_denied"


def test_a_code_expires(started):
    DeviceAuthorization.objects.update(expires_at=timezone.now())
    assert browser_of(person()).get(f"/activate?code={started['user_code']}").status_code == 400
    assert poll(started)["error"] == "expired_token"
    browser_sign_in.delete_expired(timezone.now())
    assert not DeviceAuthorization.objects.exists()


def test_a_device_that_polls_too_fast_is_slowed_down(started):
    now, errors = timezone.now(), []
    for seconds in (0, 0.5, 2.5):
        with pytest.raises(browser_sign_in.GrantError) as refusal:
            browser_sign_in.collect(started["device_code"], now + timedelta(seconds=seconds))
        errors.append(refusal.value.args[0])
    assert errors == ["authorization_pending", "slow_down", "authorization_pending"]


def test_codes_cannot_be_guessed_or_started_without_limit(started, monkeypatch):
    ann = browser_of(person())
    for _ in range(browser_sign_in.MAX_WRONG_CODES):
        ann.get("/activate?code=AAAA")
    assert "too many wrong codes" in ann.get(f"/activate?code={started['user_code']}").text
    monkeypatch.setattr(browser_sign_in, "MAX_OPEN_FOR_AN_ADDRESS", 1)
    assert post("authorization")["error"] == "slow_down"


def test_bad_requests_get_oauths_errors():
    assert post("token", grant_type=GRANT_TYPE)["error"] == "invalid_request"
    assert post("token", grant_type="password", device_code="x")["error"] == "unsupported_grant_type"
