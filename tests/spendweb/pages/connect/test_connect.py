import hashlib
import html
import io
import json
import os
import re
import subprocess
import tomllib
import zipfile

import pytest
from django.test import Client
from django.utils import timezone
from playwright.sync_api import expect

from ingest.sources.agents import AGENTS
from ingest.sources.registry import SOURCES, recipes
from spendweb.accounts.models import Token
from spendweb.accounts.tokens import authenticate
from spendweb.devices import client_package, enrolment
from spendweb.devices.models import Device
from spendweb.pages.connect import snippets
from tests.factories import bearer, person
from tests.support.client import build_client_package
from tests.support.exports import chat, traces
from tests.support.forms import OpenForm, submit

URL = "http://[fd00::1]:8000"
STEPS = {recipe.title: [text for _, text in recipe.steps] for recipe in recipes(URL, "spw_1")}


@pytest.fixture
def ann(client, db):
    client.force_login(person(role="admin"))
    return client


def text_of(page, id):
    return html.unescape(re.search(f'id="{id}"[^>]*>(.*?)<', page.text)[1])


def test_a_new_token_is_a_push_token_shown_once_and_filled_into_the_settings(ann):
    page = submit(ann, "/connect", name="desk", billing="subscription")
    secret = text_of(page, "secret")
    token = authenticate(secret, timezone.now())
    assert (token.user.email, token.kind, token.billing) == ("ann@example.com", "push", "subscription")
    assert (
        page.text.count(secret) > len([agent for agent in AGENTS.values() if agent.recipe])
        and "no-store" in page["Cache-Control"]
    )
    assert secret not in ann.get("/connect").text


def test_a_bad_form_makes_no_token(ann):
    assert "errorlist" in submit(ann, "/connect", name="a\0b", billing="free").text
    assert not Token.objects.exists()


def test_the_client_is_served_without_a_sign_in_and_with_its_checksum(db, settings):
    build_client_package()
    stranger = Client()
    url, _, checksum = stranger.get("/connect/client.txt").text.strip().partition("#sha256=")
    content = stranger.get(url.removeprefix(settings.PUBLIC_URL)).content
    assert hashlib.sha256(content).hexdigest() == checksum
    assert "ingest/push/cli.py" in zipfile.ZipFile(io.BytesIO(content)).namelist()
    assert all(checksum in stranger.get(f"/connect/install.{shell}").text for shell in ("sh", "ps1"))
    assert stranger.get("/connect/client/settings.py").status_code == 404
    assert stranger.get("/connect").status_code == 302


def test_a_server_without_the_client_says_how_to_build_it(ann, monkeypatch, tmp_path):
    monkeypatch.setattr(client_package, "DIST", tmp_path)
    assert ("make client" in ann.get("/connect").text, ann.get("/connect/install.sh").status_code) == (True, 404)


def test_every_source_with_a_recipe_and_every_agent_is_on_the_page(ann, settings):
    settings.GRPC_URL = "https://grpc.example.com"
    page = html.unescape(ann.get("/connect").text)
    titles = [*STEPS, *(SOURCES[name].title for name in AGENTS)]
    assert [title for title in titles if title not in page] == []
    assert ("otlp_http/spendweb" in page, "ENDPOINT=https://grpc.example.com" in page) == (True, True)


def test_someone_who_excludes_folders_is_offered_no_agent_telemetry(ann):
    bearer(person())
    Device.objects.create(token=Token.objects.get(), name="desk", excludes_folders=True)
    assert "CLAUDE_CODE_ENABLE_TELEMETRY" not in ann.get("/connect").text


def test_a_new_enrolment_key_is_made_once_and_filled_into_both_scripts(ann):
    form = OpenForm(ann.get("/connect/fleet"), "create")
    page, again = (form.send(domains="example.com; example.org") for _ in range(2))
    secret = text_of(page, "secret")
    assert (page.text.count(secret), text_of(again, "secret")) == (3, secret)
    key = enrolment.find_key(secret)
    assert (key.domains, secret in ann.get("/connect/fleet").text) == (["example.com", "example.org"], False)
    submit(ann, "/connect/fleet", f"/connect/fleet/keys/{key.pk}")
    assert enrolment.find_key(secret) is None


def test_the_managed_settings_hold_the_same_hooks_for_both_agents():
    claude, codex = json.loads(snippets.claude_managed_settings()), tomllib.loads(snippets.codex_managed_settings())
    for hooks in (claude["hooks"], codex["hooks"]):
        commands = {event: groups[0]["hooks"][0]["command"] for event, groups in hooks.items()}
        events = ("Stop", "SessionEnd", "UserPromptSubmit", "PreToolUse")
        assert commands == dict.fromkeys(events, "~/.local/bin/spendweb-push hook")


def test_the_containers_entry_point_wraps_its_command(tmp_path):
    (client := tmp_path / ".local/bin/spendweb-push").parent.mkdir(parents=True)
    client.write_text('#!/bin/sh\nprintf "%s|" "$@"\n')
    client.chmod(0o755)
    entry_point, command = (json.loads(line.partition(" ")[2]) for line in snippets.dockerfile().splitlines()[-2:])
    shown = subprocess.check_output(entry_point + command, env={"HOME": tmp_path, "PATH": os.defpath}, text=True)
    assert shown == "run|--|claude|-p|Fix the failing test|"


@pytest.mark.parametrize(
    ("url", "warned"),
    [
        ("http://127.0.0.1:8000", True),
        ("http://[::1]", True),
        ("http://localhost", True),
        ("http://example.com", False),
    ],
)
def test_a_loopback_address_is_pointed_out(ann, settings, url, warned):
    settings.PUBLIC_URL = url
    assert ("Only this machine can reach" in ann.get("/connect").text) is warned


def test_settings_are_valid_in_their_own_formats():
    assert json.loads(STEPS["Claude Code"][0])["env"]["OTEL_EXPORTER_OTLP_ENDPOINT"] == URL
    exporter = {"endpoint": f"{URL}/v1/logs", "protocol": "binary", "headers": {"Authorization": "Bearer spw_1"}}
    assert tomllib.loads(STEPS["Codex"][0])["otel"]["exporter"] == {"otlp-http": exporter}


def test_an_alias_gives_the_settings_to_its_program_alone(tmp_path):
    show = 'echo "$OTEL_EXPORTER_OTLP_ENDPOINT $OTEL_EXPORTER_OTLP_HEADERS"'
    (tmp_path / "copilot").write_text(f"#!/bin/sh\n{show}\n")
    (tmp_path / "copilot").chmod(0o755)
    script = f"shopt -s expand_aliases\n{STEPS['Copilot CLI'][0]}\ncopilot\n{show}"
    shown = subprocess.check_output(["bash", "-c", script], env={"PATH": f"{tmp_path}:{os.defpath}"}, text=True)
    assert shown == f"{URL} Authorization=Bearer spw_1\n \n"


def test_geminis_token_goes_only_to_this_server_whatever_endpoint_is_already_set(tmp_path):
    variables = "$GEMINI_TELEMETRY_OTLP_ENDPOINT $OTEL_EXPORTER_OTLP_ENDPOINT $OTEL_EXPORTER_OTLP_HEADERS"
    (tmp_path / "gemini").write_text(f'#!/bin/sh\necho "{variables}"\n')
    (tmp_path / "gemini").chmod(0o755)
    [alias] = STEPS["Gemini CLI"]
    theirs = dict.fromkeys(("GEMINI_TELEMETRY_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT"), "theirs")
    command = ["bash", "-c", f"shopt -s expand_aliases\n{alias}\ngemini"]
    shown = subprocess.check_output(command, env={"PATH": f"{tmp_path}:{os.defpath}", **theirs}, text=True)
    assert shown == f"{URL} {URL} Authorization=Bearer spw_1\n"


def test_the_first_upload_is_seen_arriving(live, page):
    live.push_token("newcomer@example.com")
    live.sign_in(page, "newcomer@example.com")
    page.goto("/connect")
    page.get_by_role("button", name="Make an access token").click()
    expect(page.locator("#arrival")).to_contain_text("Waiting for your first upload")
    live.call("POST", "/v1/traces", page.locator("#secret").text_content(), json=traces(chat()))
    expect(page.locator("#arrival")).to_contain_text("$0.30", timeout=60_000)
    expect(page.locator("#secret")).to_be_visible()
