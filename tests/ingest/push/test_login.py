import json
import stat
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest

from ingest.push import login


def saved(laptop):
    return laptop.home / ".config/spendweb/push.json"


def test_the_token_is_checked_and_kept_private(laptop, server):
    done = laptop.run("login", f"{server.url}/", "--token", " ann-2\n", "--billing", "Codex=Subscription")
    assert "ann@example.com" in done.out
    assert stat.S_IMODE(saved(laptop).stat().st_mode) == 0o600
    kept = json.loads(saved(laptop).read_text())
    assert (kept["url"], kept["token"], kept["billing"]) == (server.url, "ann-2", {"codex": "subscription"})


def test_a_wrong_token_is_not_saved(laptop, server):
    server.replies["device"] = (401, {}, {})
    assert laptop.run("login").code == 1
    assert not saved(laptop).exists()


def test_a_terminal_is_asked_about_each_agent_found(laptop, server):
    laptop.write_session("a", "msg_a")
    asked = laptop.run("login", stdin="2\n", terminal=True).out
    assert ("Claude Code" in asked, "Codex" in asked) == (True, False)
    laptop.run("sync")
    assert server.take_parts()[0]["declared"] == "subscription"


@pytest.mark.parametrize("command", [["sync"], ["status"], ["check"], ["login"]])
def test_the_saved_token_never_goes_to_another_address(command, signed_in, server, monkeypatch):
    monkeypatch.setenv("SPENDWEB_URL", f"{server.url}/other")
    done = signed_in.run(*command)
    assert (done.code, server.calls) == (1, [])
    assert "SPENDWEB_TOKEN" in done.err


def test_the_saved_token_serves_another_spelling_of_its_address(signed_in, server, monkeypatch):
    monkeypatch.setenv("SPENDWEB_URL", f"{server.url.upper()}/")
    signed_in.run("sync")
    assert [call.token for call in server.calls] == ["ann-1", "ann-1"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["ftp://127.0.0.1"], "should look like"),
        (["http://127.0.0.1:port"], "should look like"),
        (["--token", "tök en"], "not an access token"),
        (["--billing", "free"], "metered, subscription or unknown"),
        (["--billing", "emacs=metered"], "no agent emacs"),
    ],
)
def test_a_mistyped_option_is_named(options, words, laptop):
    done = laptop.run("login", *options)
    assert (done.code, words in done.err) == (1, True)


def test_damaged_settings_send_nothing_as_they_may_have_excluded_folders(laptop, server):
    laptop.run("exclude", "/srv")
    saved(laptop).write_text(saved(laptop).read_text()[:-9])
    done = laptop.run("sync")
    assert (done.code, "push.json" in done.err, server.calls) == (1, True, [])


def test_signing_out_forgets_the_token(signed_in):
    signed_in.run("logout")
    assert "ann-1" not in saved(signed_in).read_text()
    assert signed_in.run("sync").code == 1


def test_an_agent_with_no_history_is_asked_about_once_it_is_installed(signed_in, server):
    signed_in.run("sync", terminal=True)
    signed_in.add_program("codex", "")
    assert "Codex" in signed_in.run("sync", stdin="3\n", terminal=True).out
    assert "paid for" not in signed_in.run("sync", terminal=True).out


def test_a_sync_in_the_background_passes_the_question_to_a_hook(signed_in):
    signed_in.write_session("a", "msg_a")
    signed_in.run("sync", "--quiet")
    stop = {"hook_event_name": "Stop"}
    assert "How is Claude Code paid for?" in json.loads(signed_in.run("hook", stdin=stop).out)["systemMessage"]
    signed_in.run("sync", "--quiet")
    assert signed_in.run("hook", stdin=stop).out == "{}\n"


def test_one_command_classifies_the_past(signed_in, server):
    signed_in.write_session("a", "msg_a")
    signed_in.run("sync")
    server.calls.clear()
    assert signed_in.run("login", "--billing", "claude-code=subscription").code == 0
    assert [part["declared"] for part in server.take_parts()] == ["subscription"]


@pytest.fixture
def pauses(laptop, server, monkeypatch):
    """Of a sign-in through the browser."""
    monkeypatch.delenv("SPENDWEB_TOKEN")
    monkeypatch.setattr(
        login, "time", SimpleNamespace(sleep=laptop.pauses.append, monotonic=lambda: sum(laptop.pauses))
    )
    server.replies["device/authorization"] = {
        "device_code": "d1",
        "user_code": "BCDF-GHJK",
        "verification_uri_complete": f"{server.url}/activate?code=BCDF-GHJK",
        "expires_in": 60,
        "interval": 2,
    }
    return laptop.pauses


def refusal(code):
    return 400, {"error": code}, {}


def test_the_browser_signs_in_and_the_client_polls_as_slowly_as_asked(laptop, server, pauses):
    replies = iter([refusal("authorization_pending"), refusal("slow_down"), {"access_token": "ann-9"}])
    server.replies["device/token"] = lambda call: next(replies)
    assert "/activate?code=BCDF-GHJK" in laptop.run("login", terminal=True).out
    assert (pauses, json.loads(saved(laptop).read_text())["token"]) == ([2, 2, 7], "ann-9")
    assert parse_qs(server.to("device/token")[0].body.decode())["device_code"] == ["d1"]


@pytest.mark.parametrize(
    ("code", "words"), [("access_denied", "denied"), ("expired_token", "expired"), ("authorization_pending", "expired")]
)
def test_a_sign_in_that_is_not_approved_saves_nothing(code, words, laptop, server, pauses):
    server.replies["device/token"] = refusal(code)
    done = laptop.run("login", "--browser")
    assert (done.code, words in done.err, saved(laptop).exists()) == (1, True, False)


def test_setup_signs_in_syncs_installs_and_reports(laptop, server, pauses):
    server.replies["device/token"] = {"access_token": "ann-9"}
    laptop.write_session("a", "msg_a")
    laptop.add_cron()
    assert laptop.run("setup").code == 0
    report = server.report
    assert (report["hooks"], report["blocking"], report["scheduler"]) == (["claude-code"], ["claude-code"], "cron")
    assert (report["problems"], server.take_ids()) == ([], ["msg_a"])


@pytest.fixture
def with_key(laptop, server, monkeypatch):
    monkeypatch.delenv("SPENDWEB_TOKEN")
    monkeypatch.setenv("SPENDWEB_ENROLMENT_KEY", "key-1")
    server.replies["enrol"] = {"token": "device-1"}
    laptop.add_cron()
    return laptop


def test_enrolling_twice_makes_one_device_under_gits_address(with_key, server):
    with_key.write(".gitconfig", "[user]\nemail = ann@example.com\n")
    assert [with_key.run("enrol").code for _ in range(2)] == [0, 0]
    [call] = server.to("enrol")
    assert (call.token, json.loads(call.body)["email"]) == ("key-1", "ann@example.com")
    kept = saved(with_key).read_text()
    assert (json.loads(kept)["token"], json.loads(kept)["managed"], "key-1" in kept) == ("device-1", True, False)


def test_enrolling_guesses_no_address(with_key, server):
    done = with_key.run("enrol")
    assert (done.code, "SPENDWEB_EMAIL" in done.err, server.calls) == (1, True, [])
