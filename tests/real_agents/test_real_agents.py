"""The client inside the real Claude Code and Codex. Only run.sh starts these, as it isolates the agents."""

import json
import os
import shutil
import subprocess
import threading
from pathlib import Path
from uuid import uuid4

import pytest

from ingest.push import agent_hooks, hook_status
from ingest.sources.agents import AGENTS
from spendweb.pages.connect import snippets
from tests.real_agents.model import Model
from tests.support.live import PROGRAMS

pytestmark = pytest.mark.skipif("AGENTS_ARE_ISOLATED" not in os.environ, reason="Run tests/real_agents/run.sh.")
BOTH = pytest.mark.parametrize("agent", ["claude", "codex"])
IN_A_CONTAINER = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
CODEX_CONFIG = """
model = "gpt-5.5"
model_provider = "mock"
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
features = {{ apps = false, plugins = false, daemon_auto_start = false, shell_snapshot = false }}
model_providers.mock = {{ name = "mock", base_url = "{url}/v1", wire_api = "responses" }}
"""


class Machine:
    """A home folder with one agent, and a new person whose usage is pay per use."""

    def __init__(self, home, agent, live, model):
        self.home, self.agent, self.live, self.model = home, agent, live, model
        self.email, self.project = f"{uuid4().hex}@example.com", home / "shop"
        self.client = home / ".local/bin/spendweb-push"
        for folder in (self.project, self.client.parent, home / f".{agent}"):
            folder.mkdir(parents=True)
        self.client.symlink_to(PROGRAMS / "spendweb-push")
        self.variables = {"HOME": str(home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "SHELL": "/bin/bash"}
        packages = Path(os.environ["AGENT_PACKAGES"])
        if agent == "codex":
            (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=model.url))
            self.command = [next(packages.glob("@openai/codex-*/vendor/*/bin/codex")), "exec", "--skip-git-repo-check"]
        else:
            self.variables |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "none"}
            self.variables["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
            self.command = [min(packages.glob("@anthropic-ai/claude-code-*/claude")), "--allowedTools", "Bash"]
            self.command += ["--model", "claude-sonnet-4-6", "--verbose", "--output-format", "stream-json", "-p"]

    def run(self, *command):
        options = {"env": self.variables, "cwd": self.project, "stdin": subprocess.DEVNULL, "timeout": 300}
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)

    def push(self, *arguments):
        return self.run(self.client, *arguments)

    def sign_in(self):
        self.token = self.live.push_token(self.email)
        assert self.push("login", self.live.url, "--token", self.token).returncode == 0

    def ask(self, tool_calls=0, before=()):
        self.model.tool_calls, self.model.requests = tool_calls, []
        return self.run(*before, *self.command, "Fix the total")

    def limit(self, meter, limit):
        budget = {"name": self.email[:8], "meter": meter, "limit": limit, "period": "last_24h", "enforce": True}
        self.live.call("POST", "/api/v1/budgets", json=budget | {"user": self.email})

    def counted(self):
        return self.live.spend(user=self.email)["totals"]["requests"]

    def manage(self):
        """Connect's managed settings, where only those may run."""
        if self.agent == "codex":
            path = Path("/etc/codex/requirements.toml")
            text = "allow_managed_hooks_only = true\n" + snippets.codex_managed_settings()
        else:
            path = Path("/etc/claude-code/managed-settings.json")
            text = json.dumps(json.loads(snippets.claude_managed_settings()) | {"allowManagedHooksOnly": True})
        path.parent.mkdir()
        path.write_text(text)


@pytest.fixture
def agent():
    return "claude"


@pytest.fixture
def machine(agent, tmp_path, live):
    with Model() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        yield Machine(tmp_path, agent, live, model)
        model.shutdown()
    for name in ("claude-code", "codex"):  # In run.sh's copy of /etc.
        shutil.rmtree(f"/etc/{name}", ignore_errors=True)


@BOTH
def test_with_managed_settings_an_enrolled_container_delivers_and_is_blocked(machine, live):
    machine.manage()
    key = live.call("POST", "/api/v1/enrolment-keys", json={"name": "All", "domains": ["example.com"]})["key"]
    machine.variables["SPENDWEB_ENROLMENT_KEY"] = key
    enrolled = machine.push("enrol", live.url, "--email", machine.email)
    assert (enrolled.returncode, "Blocking is active" in enrolled.stdout) == (0, True), enrolled.stdout
    done = machine.ask(tool_calls=2, before=IN_A_CONTAINER)
    assert (len(machine.model.requests), machine.counted()) == (3, 3), done.stdout

    machine.limit("tokens", "1")
    done = machine.ask()
    assert machine.model.requests == []
    assert {"claude": "is used up", "codex": "Blocked"}[machine.agent] in done.stdout  # `codex exec` shows no reason.


def test_a_persons_own_disable_all_hooks_leaves_the_managed_ones_running(machine):
    machine.manage()
    machine.sign_in()
    (machine.home / ".claude/settings.json").write_text('{"disableAllHooks": true}')
    machine.ask(before=IN_A_CONTAINER)
    assert (machine.counted(), machine.push("doctor").returncode) == (1, 0)


@pytest.mark.parametrize("agent", ["codex"])
def test_doctor_agrees_with_codex_on_whether_its_hooks_are_trusted(machine):
    machine.sign_in()
    assert machine.push("install", "--gate", "--yes").returncode == 1
    machine.ask(before=IN_A_CONTAINER)
    assert (machine.counted(), machine.push("doctor").returncode) == (0, 1)

    hooks = machine.home / ".codex/hooks.json"
    keys = ["stop", "session_end", "user_prompt_submit", "pre_tool_use"]
    with (machine.home / ".codex/config.toml").open("a") as config:
        for key, found in zip(keys, agent_hooks.our_handlers(json.loads(hooks.read_text())), strict=True):
            config.write(f'[hooks.state."{hooks}:{key}:0:0"]\ntrusted_hash = "{hook_status.codex_hash(found)}"\n')
    machine.ask(before=IN_A_CONTAINER)
    assert (machine.counted() > 0, machine.push("doctor").returncode) == (True, 0)


def test_with_15_cents_left_claude_code_stops_within_two_requests_of_the_limit(machine):
    machine.sign_in()
    machine.push("install", "--gate", "--yes")
    machine.limit("usd", "0.15")
    machine.ask(tool_calls=40)
    assert 5 <= len(machine.model.requests) <= 7


@pytest.mark.parametrize("agent", ["codex"])
def test_over_budget_codex_runs_no_more_tools_and_its_model_is_told_why(machine):
    machine.manage()
    machine.sign_in()
    machine.limit("tokens", "1")
    machine.ask(tool_calls=1)
    assert ("is used up" in machine.model.requests[-1], (machine.project / "tool-ran").exists()) == (True, False)


@BOTH
def test_run_stops_a_loop_says_why_and_delivers(machine):
    machine.sign_in()
    machine.limit("tokens", "1")
    machine.model.seconds = 1
    done = machine.ask(tool_calls=40, before=[machine.client, "run", "--tag", "job=nightly", "--"])
    assert (done.returncode, "is used up" in done.stdout, len(machine.model.requests) <= 8) == (75, True, True)
    tagged = machine.live.spend(user=machine.email, **{"tag:job": "nightly"})["totals"]["requests"]
    assert len(machine.model.requests) - 1 <= tagged == machine.counted()


def test_with_a_revoked_token_claude_code_goes_on_and_says_that_the_budget_is_not_checked(machine):
    machine.sign_in()
    machine.push("install", "--gate", "--yes")
    with machine.live.connect() as connection:
        connection.execute("UPDATE accounts_token SET revoked_at = now() WHERE hint = %s", [machine.token[-4:]])
    done = machine.ask()
    assert (len(machine.model.requests), "could not be checked" in done.stdout) == (1, True)


def test_an_excluded_folder_sends_nothing_although_telemetry_was_set_up(machine, live):
    machine.sign_in()
    (machine.home / ".claude/settings.json").write_text(
        AGENTS["claude-code"].recipe(live.url, machine.token).steps[0][1]
    )
    machine.ask()
    assert machine.counted() == 1
    machine.push("exclude", machine.project)
    machine.push("install", "--yes")
    machine.ask()
    machine.push("sync")
    assert (len(machine.model.requests), machine.counted()) == (1, 1)
