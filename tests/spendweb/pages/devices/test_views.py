import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone
from django.utils.html import strip_tags

from spendweb.accounts.models import Token, User
from spendweb.devices import health
from spendweb.devices.models import Device
from tests.factories import bearer, person
from tests.support import budgeting
from tests.support.client import build_client_package
from tests.support.forms import browser_of, submit

pytestmark = pytest.mark.django_db


def report(name, headers=None, **fields):
    body = {
        "name": name,
        "system": "macOS 15.1",
        "client_version": build_client_package().version,
        "is_job": False,
        "agents": ["claude-code", "codex"],
        "hooks": ["claude-code"],
        "blocking": ["claude-code"],
        "scheduler": "launchd",
        "excludes_folders": False,
        "problems": [],
    }
    client = Client(headers=headers or bearer(person(f"{name}@example.com")))
    assert client.put("/api/v1/device", body | fields, content_type="application/json").status_code == 204


def rows(visitor, query=""):
    """Each row's text, by its device."""
    page = browser_of(person(f"{visitor}@example.com", visitor)).get(f"/devices{query}").text
    texts = [" ".join(strip_tags(row).split()) for row in re.findall(r"<tr>.*?</tr>", page, re.S)[1:]]
    return {text.split()[0]: text for text in texts}


def test_the_page_says_which_devices_work_and_puts_the_others_first():
    for name in ("fine", "silent", "expired", "revoked"):
        report(name)
    report("old", client_version="0.1.0+g0")
    report("broken", problems=["Hooks are <off>."], blocking=[])
    week_ago = timezone.now() - timedelta(days=8)
    Device.objects.filter(name="silent").update(last_sync_at=week_ago)
    Token.objects.filter(device__name="expired").update(expires_at=week_ago)
    submit(browser_of(person("admin@example.com", "admin")), f"/devices/{Device.objects.get(name='revoked').pk}/revoke")

    shown = rows("lead")
    assert list(shown) == ["broken", "expired", "silent", "old", "fine"]
    assert "Working Claude Code, Codex Hooks in Claude Code launchd On in Claude Code" in shown["fine"]
    assert ("Hooks are &lt;off&gt;." in shown["broken"], "has expired" in shown["expired"]) == (True, True)
    assert ("Not syncing" in shown["silent"], "Out of date" in shown["old"]) == (True, True)
    assert list(rows("lead", "?status=problem&q=BRO")) == ["broken"]
    assert [device.name for device in health.silent_devices(week_ago + timedelta(days=1))] == ["silent"]
    assert User.objects.get(email="fine@example.com").last_sync_at is not None


def test_members_see_their_own_and_hidden_peoples_use_is_shown_to_nobody_else():
    report("member")
    report("vera", problems=["Codex skips the hooks."])
    assert list(rows("member")) == ["member"]
    budgeting.organise(people_visible=False)
    assert rows("lead") == {}
    for_admin = rows("admin")["vera"]
    assert ("Revoke" in for_admin, re.findall("Codex|Claude|now|ago", for_admin)) == (True, [])
    assert "Claude Code, Codex" in rows("member")["member"]


def test_a_job_that_borrows_a_laptops_token_does_not_replace_it():
    headers = bearer(person())
    report("laptop", headers)
    report("runner", headers, is_job=True, hooks=[])
    assert list(Device.objects.values_list("name", "hooks")) == [("laptop", ["claude-code"])]
