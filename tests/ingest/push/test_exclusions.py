import json
import tomllib

import pytest

from ingest.sources.agents import AGENTS


def test_excluded_folders_are_not_sent_until_they_are_let_in(laptop, server):
    laptop.write_session("a", "msg_a", folder=laptop.home / "own/diary")
    laptop.write_session("b", "msg_b", folder=laptop.home / "owned")
    laptop.write_session("c", "msg_c", folder="/srv/client-x/src")
    laptop.run("exclude", "~/own/")
    laptop.run("sync", "--exclude", "*/client-*")
    assert "own" not in json.dumps(server.report)
    assert server.take_ids() == ["msg_b"]
    laptop.run("exclude", "--remove", "own")
    laptop.run("sync")
    assert server.take_ids() == ["msg_a", "msg_c"]


@pytest.mark.parametrize("rule", ["*", "~/own"])
def test_a_session_with_no_known_folder_is_held_back_by_any_rule(rule, laptop, server):
    reply = {"id": "g1", "type": "gemini", "timestamp": "2026-06-12T12:00:00Z", "model": "gemini-2.5-pro"}
    rows = [{"sessionId": "s1", "projectHash": "0" * 64}, reply | {"tokens": {"input": 10, "output": 1}}]
    laptop.write(".gemini/tmp/x/chats/session-1.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    laptop.run("exclude", rule)
    assert ("does not name its folder" in laptop.run("sync").err, server.take_parts()) == (True, [])
    laptop.run("exclude", "--remove", rule)
    laptop.run("sync")
    assert len(server.take_parts()) == 1


def test_on_a_managed_machine_counts_arrive_without_folder_or_branch(laptop, server):
    laptop.write(".config/spendweb/push.json", {"managed": True})
    path = laptop.write_session("a", "msg_a", folder="/srv/diary")
    path.write_text(path.read_text().replace('"cwd"', '"gitBranch": "diary-entry", "cwd"'))
    assert "token counts are still sent" in laptop.run("exclude", "/srv").out
    laptop.run("hook", stdin={"hook_event_name": "UserPromptSubmit", "session_id": "a", "cwd": "/srv/diary"})
    laptop.run("sync")
    assert "diary" not in repr(server.calls)
    assert server.take_ids() == ["msg_a"]


def test_a_first_sync_in_a_terminal_lists_the_projects_and_leaves_some_out(signed_in, server):
    signed_in.run("login", "--billing", "metered")
    for name in ("diary [1]", "shop"):
        signed_in.write_session(name[0], f"msg_{name[0]}", folder=f"/srv/{name}")
    shown = signed_in.run("sync", stdin="7\n1\n", terminal=True).out
    assert ("1  diary [1]" in shown, "2  shop" in shown, "from 1 to 2" in shown) == (True, True, True)
    assert server.take_ids() == ["msg_s"]
    assert "leave out" not in signed_in.run("sync", terminal=True).out


def paste_recipes(laptop, url):
    steps = {name: agent.recipe(url, "spw_1").steps for name, agent in AGENTS.items() if agent.recipe}
    settings = json.loads(steps["claude-code"][0][1])
    settings["env"]["EDITOR"] = "vi"
    laptop.write(".claude/settings.json", settings)
    laptop.write(".codex/config.toml", f'model = "gpt-5.5"  # Mine.\n{steps["codex"][0][1]}\n[tui]\nx = 1\n')
    laptop.write(".gemini/settings.json", {"telemetry": {"enabled": True, "otlpEndpoint": url}})
    aliases = [text for each in steps.values() for _, text in each if text.startswith("alias ")]
    laptop.write(".zshrc", "\n".join(["alias ll='ls -l'", *aliases, ""]))


def test_excluding_turns_off_the_telemetry_that_connect_offers(laptop, server):
    paste_recipes(laptop, server.url)
    assert laptop.run("exclude", "/srv").out.count("Turned off the telemetry") == 4
    claude, codex, gemini, profile = (
        (laptop.home / name).read_text()
        for name in (".claude/settings.json", ".codex/config.toml", ".gemini/settings.json", ".zshrc")
    )
    assert json.loads(claude) == {"env": {"EDITOR": "vi"}}
    assert (tomllib.loads(codex)["otel"]["exporter"], tomllib.loads(codex)["tui"]) == ("none", {"x": 1})
    assert ("# Mine." in codex, json.loads(gemini)["telemetry"]["enabled"]) == (True, False)
    assert [line for line in profile.splitlines() if not line.startswith("#")] == ["alias ll='ls -l'"]
    assert laptop.run("sync").err == ""


def test_telemetry_to_another_server_is_left_alone(laptop, server):
    paste_recipes(laptop, f"{server.url}0")
    assert "Turned off" not in laptop.run("exclude", "/srv").out


def test_telemetry_that_cannot_be_turned_off_is_an_error(laptop, server, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
    done = laptop.run("exclude", "/srv")
    assert (done.code, "OTEL_EXPORTER_OTLP_ENDPOINT" in done.err) == (1, True)


def test_telemetry_that_is_added_later_is_pointed_out_to_the_person_alone(laptop, server):
    laptop.run("exclude", "/srv")
    paste_recipes(laptop, server.url)
    assert "Telemetry still sends" in laptop.run("sync").err
    assert (server.report["excludes_folders"], server.report["problems"]) == (True, [])


def test_settings_as_windows_saves_them_are_edited_and_those_with_comments_are_named(laptop, server):
    paste_recipes(laptop, server.url)
    for name in (".claude/settings.json", ".codex/config.toml"):
        (laptop.home / name).write_text((laptop.home / name).read_text(), encoding="utf-8-sig", newline="\r\n")
    laptop.write(".gemini/settings.json", "// Mine.\n" + (laptop.home / ".gemini/settings.json").read_text())
    done = laptop.run("exclude", "/srv")
    assert (done.code, done.out.count("Turned off"), ".gemini/settings.json" in done.err) == (1, 3, True)
    assert server.url not in (laptop.home / ".codex/config.toml").read_text()
