import json
import plistlib
import shlex
import stat
from types import SimpleNamespace

import pytest

from ingest.push import agent_hooks, hook_status, scheduler

THEIRS = {
    "env": {"ANTHROPIC_API_KEY": "a-key"},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]},
    "statusLine": {"type": "command", "command": "echo 'it'\\''s mine'", "padding": 1},
    "greeting": "Grüß dich",
}


@pytest.fixture(autouse=True)
def _on_linux(monkeypatch):
    monkeypatch.setattr(scheduler, "sys", SimpleNamespace(platform="linux"))


@pytest.fixture
def claude(signed_in):
    path = signed_in.home / ".claude/settings.json"
    path.parent.mkdir()
    path.write_text(json.dumps(THEIRS, indent=4, ensure_ascii=False) + "\n")
    return path


def commands(path):
    hooks = json.loads(path.read_text())["hooks"]
    return {event: [one["command"] for group in groups for one in group["hooks"]] for event, groups in hooks.items()}


def test_installing_keeps_other_settings_and_uninstalling_restores_the_file(signed_in, claude):
    claude.chmod(0o640)
    original = claude.read_bytes()
    signed_in.run("install", "--fail-closed", "--statusline", "--yes")
    gate, sync = f"'{signed_in.program}' hook --fail-closed", f"'{signed_in.program}' hook"
    assert commands(claude) == {
        "Stop": ["say done", sync],
        "SessionEnd": [sync],
        "UserPromptSubmit": [gate],
        "PreToolUse": [gate],
    }
    line = shlex.split(json.loads(claude.read_text())["statusLine"]["command"])
    assert line[1:] == ["statusline", "--wrap", THEIRS["statusLine"]["command"]]
    assert "Nothing to change" in signed_in.run("install", "--fail-closed", "--statusline", "--yes").out
    assert "Nothing to change" in signed_in.run("install", "--yes").out
    assert "Blocking       Claude Code\nStatus line    on" in signed_in.run("status").out
    signed_in.run("install", "--no-gate", "--yes")
    assert (list(commands(claude)), "statusline" in claude.read_text()) == (["Stop", "SessionEnd"], True)
    signed_in.run("uninstall", "--yes")
    assert (claude.read_bytes(), stat.S_IMODE(claude.stat().st_mode)) == (original, 0o640)


@pytest.mark.parametrize("how", [{"options": ["--dry-run"]}, {}, {"stdin": "n\n", "terminal": True}])
def test_changes_are_shown_without_secrets_and_made_only_on_a_yes(how, signed_in, claude):
    shown = signed_in.run("install", *how.pop("options", []), **how).out
    assert (f"'{signed_in.program}' hook" in shown, "a-key" in shown) == (True, False)
    assert json.loads(claude.read_text()) == THEIRS


def test_codex_gets_its_hooks_in_its_own_home(signed_in, monkeypatch):
    hooks = signed_in.home / "elsewhere/hooks.json"
    hooks.parent.mkdir()
    monkeypatch.setenv("CODEX_HOME", str(hooks.parent))
    signed_in.run("install", "--gate", "--yes")
    assert list(commands(hooks)) == ["Stop", "SessionEnd", "UserPromptSubmit", "PreToolUse"]
    signed_in.run("uninstall", "--yes")
    assert not hooks.exists()


def test_settings_that_are_a_link_stay_one(signed_in, claude):
    claude.symlink_to(claude.rename(signed_in.home / "dotfile.json"))
    signed_in.run("install", "--yes")
    assert claude.is_symlink()
    assert "SessionEnd" in commands(signed_in.home / "dotfile.json")


@pytest.mark.parametrize("text", ['{"hooks": ', "[]", '{"hooks": {"Stop": "say done"}}'])
def test_settings_that_cannot_be_understood_are_left_alone(text, signed_in, claude):
    claude.write_text(text)
    done = signed_in.run("install", "--yes")
    assert (done.code, "settings.json" in done.err, claude.read_text()) == (1, True, text)


def test_a_systemd_timer_carries_the_agents_folders_and_no_password(signed_in, monkeypatch):
    signed_in.add_program("systemctl", 'echo "$*" >> "$HOME/calls"')
    monkeypatch.setenv("CODEX_HOME", "/srv/100% codex")
    monkeypatch.setenv("HTTPS_PROXY", "http://ann:hunter2@proxy.example.com")
    signed_in.run("install", "--yes")
    units = signed_in.home / ".config/systemd/user"
    assert (units / "spendweb-push.service").read_text().splitlines()[-2:] == [
        'Environment="CODEX_HOME=/srv/100%% codex"',
        f'ExecStart="{signed_in.program}" "sync" "--quiet"',
    ]
    signed_in.run("uninstall", "--yes")
    assert list(units.iterdir()) == []
    assert [call for call in (signed_in.home / "calls").read_text().splitlines() if "timer" in call] == [
        "--user enable --now spendweb-push.timer",
        "--user is-active spendweb-push.timer",
        "--user disable --now spendweb-push.timer",
    ]


def test_cron_gets_one_line_and_keeps_the_others(signed_in):
    table = signed_in.home / "table"
    signed_in.add_cron()
    for _ in range(2):
        signed_in.run("install", "--yes")
    ours = f"*/5 * * * * env '{signed_in.program}' sync --quiet >/dev/null 2>&1 # spendweb-push"
    assert table.read_text().splitlines() == ["0 9 * * * backup", ours]
    signed_in.run("uninstall", "--yes")
    assert table.read_text() == "0 9 * * * backup\n"


def test_a_crontab_that_cannot_be_read_is_not_written(signed_in):
    signed_in.add_program("crontab", '[ "$1" = -l ] && echo "Permission denied" >&2 && exit 1; cat > "$HOME/table"')
    assert "Permission denied" in signed_in.run("install", "--yes").err
    assert not (signed_in.home / "table").exists()


def test_macos_gets_a_launch_agent(signed_in):
    scheduler.sys.platform = "darwin"
    signed_in.add_program("launchctl", 'echo "$1" >> "$HOME/calls"')
    signed_in.run("install", "--yes")
    path = signed_in.home / "Library/LaunchAgents/spendweb-push.plist"
    assert plistlib.loads(path.read_bytes())["ProgramArguments"] == [str(signed_in.program), "sync", "--quiet"]
    signed_in.run("uninstall", "--yes")
    assert (path.exists(), (signed_in.home / "calls").read_text().split()) == (
        False,
        ["bootout", "bootstrap", "print", "bootout"],
    )


def test_with_no_agent_and_no_scheduler_it_says_so(signed_in):
    done = signed_in.run("install", "--yes")
    assert (done.code, "sync --quiet" in done.err) == (1, True)


def test_cron_without_its_daemon_is_no_scheduler(signed_in, monkeypatch):
    signed_in.add_cron()
    monkeypatch.setattr(scheduler, "_cron_is_running", lambda: False)
    done = signed_in.run("install", "--yes")
    assert (done.code, "WSL" in done.err, "spendweb" in (signed_in.home / "table").read_text()) == (1, True, False)


def test_a_job_that_the_scheduler_does_not_run_is_no_success(signed_in):
    signed_in.add_program("systemctl", '[ "$2" != is-active ]')
    done = signed_in.run("install", "--yes")
    assert (done.code, "Installed" in done.out, "systemd is not running it" in done.err) == (1, False, True)


OBSTACLES = [
    (".claude/settings.json", {"disableAllHooks": True}, "disableAllHooks"),
    ("../managed/claude-code/managed-settings.json", {"disableAllHooks": True}, "disableAllHooks"),
    ("../managed/claude-code/managed-settings.d/it.json", {"allowManagedHooksOnly": True}, "allowManagedHooksOnly"),
    (".codex/config.toml", "", "/hooks"),
    (".codex/config.toml", "features.hooks = false", "features.hooks"),
    ("../managed/codex/requirements.toml", "allow_managed_hooks_only = true", "allow_managed_hooks_only"),
]


@pytest.mark.parametrize(("file", "content", "words"), OBSTACLES)
def test_hooks_that_will_not_run_fail_the_install_unless_a_scheduler_syncs(file, content, words, signed_in, server):
    signed_in.add_program("codex" if "codex" in file else "claude", "")
    signed_in.write(file, content)
    done = signed_in.run("install", "--yes")
    assert (done.code, "Installed" in done.out, words in done.err) == (1, False, True)
    assert (doctor := signed_in.run("doctor")).code == 1 and words in doctor.out

    signed_in.add_cron()
    assert "Installed. It syncs every 5 minutes (cron)." in signed_in.run("install", "--yes").out
    assert signed_in.run("doctor").code == 0

    done = signed_in.run("install", "--gate", "--yes")
    assert (done.code, "blocking is not active" in done.err) == (1, True)
    signed_in.run("sync")
    assert (server.report["blocking"], words in server.report["problems"][0]) == ([], True)


def test_codexs_trust_covers_a_hook_only_as_it_was_approved(signed_in):
    hooks = signed_in.write(".codex/hooks.json", {})
    signed_in.run("install", "--gate", "--yes")
    hashes = map(hook_status.codex_hash, agent_hooks.our_handlers(json.loads(hooks.read_text())))
    signed_in.write(
        ".codex/config.toml", "".join(f'hooks.state.{n}.trusted_hash = "{h}"\n' for n, h in enumerate(hashes))
    )
    assert "Blocking is active in Codex." in signed_in.run("install", "--yes").out
    assert signed_in.run("install", "--fail-closed", "--yes").code == 1


def test_the_organisations_hooks_count_and_are_not_added_twice(signed_in, claude):
    hooks = {event: [{"hooks": [{"command": "~/.local/bin/spendweb-push hook"}]}] for event in ("Stop", "SessionEnd")}
    signed_in.write("../managed/claude-code/managed-settings.json", {"hooks": hooks, "allowManagedHooksOnly": True})
    assert "after each turn of Claude Code" in signed_in.run("install", "--yes").out
    assert json.loads(claude.read_text()) == THEIRS


def test_doctor_notices_that_the_client_has_moved(signed_in, claude):
    signed_in.run("install", "--yes")
    assert signed_in.run("doctor").out.endswith("Everything works.\n")
    signed_in.program.unlink()
    assert "that is gone" in signed_in.run("doctor").out
