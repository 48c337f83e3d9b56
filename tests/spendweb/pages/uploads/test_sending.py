import json

import pytest
from django.test import Client
from playwright.sync_api import expect

from ingest.uploads.digest import digest_waiting
from ingest.uploads.models import Upload
from tests.factories import person, sonnet_card
from tests.support.pages import words


def transcript(name, text="hello"):
    """One request of 100,000 input tokens, $0.30 if metered, in a file that does not show the sign-in."""
    usage = {"input_tokens": 100_000, "output_tokens": 0}
    message = {"id": f"msg_{name}", "model": "claude-sonnet-4-6", "stop_reason": "end_turn", "usage": usage}
    row = {"type": "assistant", "sessionId": name, "requestId": f"req_{name}", "cwd": "/home/ann/shop", "uuid": name}
    content = [{"type": "text", "text": text}]
    return json.dumps(row | {"timestamp": "2026-06-12T12:00:00Z", "message": message | {"content": content}}) + "\n"


@pytest.fixture
def ann(client, db):
    sonnet_card()
    client.force_login(person())
    return client


def put(client, content, billing="metered"):
    return client.put(f"/upload/file?billing={billing}&name=%3Cb%3E.jsonl", content, "application/octet-stream")


def test_a_file_ends_in_a_number_and_a_link_to_its_days(ann):
    receipt = put(ann, transcript("a") + '{"type": "assis').json()["receipt"]
    assert "data-waiting" in ann.get(receipt).text
    digest_waiting()
    assert "1 new request 1 skipped: not valid JSON, or only half written (line 2)" in words(ann.get(receipt))
    outcome = ann.get("/upload/outcome").text
    assert "$0.30" in outcome and "/me?from=2026-06-12&amp;to=2026-06-12" in outcome
    assert "/billing/settle" not in outcome


def test_unknown_billing_ends_in_a_link_to_say_how_it_is_paid_for(ann):
    put(ann, transcript("a"), "unknown")
    digest_waiting()
    outcome = ann.get("/upload/outcome").text
    assert "As pay per use, they cost about $0.30" in outcome and "/billing/settle" in outcome


def test_a_refusal_names_its_cause_and_is_listed_with_the_name_as_text(ann):
    reply = put(ann, "shopping list")
    assert reply.status_code == 400 and "not recognised" in reply.json()["detail"]
    assert "&lt;b&gt;.jsonl" in ann.get("/uploads?show=refused").text


def test_a_file_needs_an_answer_on_billing_and_a_csrf_token(ann):
    assert put(ann, transcript("a"), "").status_code == 400
    forged = Client(enforce_csrf_checks=True)
    forged.force_login(person())
    assert put(forged, transcript("a")).status_code == 403
    assert not Upload.objects.exists()


def test_a_receipt_is_its_senders_alone(ann):
    receipt = put(ann, transcript("a")).json()["receipt"]
    ann.force_login(person("bo@example.com"))
    assert ann.get(receipt).status_code == 404


def test_signing_in_and_dropping_files_leads_to_the_dashboard(live, page, tmp_path):
    email, password, secret = "dropper@example.com", "a password for tests", "planted-" + "page-secret"
    live.push_token(email)
    live.sign_in(page, email, password)
    page.context.clear_cookies()
    page.goto("/upload")
    page.locator("input[name=login]").fill(email)
    page.locator("input[type=password]").fill(password)
    page.locator("input[type=password]").press("Enter")

    folder = tmp_path / "agent"
    (folder / "projects/shop").mkdir(parents=True)
    (folder / "projects/shop/first.jsonl").write_text(transcript("page-1", f"{secret} " * 200_000))
    (folder / "projects/shop/second.jsonl").write_text(transcript("page-2"))
    (folder / "auth.json").write_text("{}")
    (tmp_path / "photo.zip").write_bytes(b"PK\x03\x04" + bytes(20 * 2**20))
    expect(page.locator(".drop")).to_be_visible()
    page.wait_for_load_state()
    drag = {"items": [], "files": [str(folder), str(tmp_path / "photo.zip")], "dragOperationsMask": 1}
    tools = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        tools.send("Input.dispatchDragEvent", {"type": step, "x": 640, "y": 260, "data": drag})
    page.get_by_label("Pay per use").check()
    page.get_by_role("button", name="Upload 3 files").click()

    expect(page.locator("#outcome")).to_contain_text("$0.60", timeout=60_000)
    expect(page.locator("#receipts li", has_text="1 new request")).to_have_count(2)
    expect(page.locator("#receipts li", has_text="photo.zip")).to_contain_text("This is an archive")
    assert not [path for path in live.tmp.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]
    page.get_by_role("link", name="See your usage").click()
    expect(page.locator("main")).to_contain_text("$0.60")
    expect(page.locator(".chart-plot svg").first).to_be_visible(timeout=60_000)
