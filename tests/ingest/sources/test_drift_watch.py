from datetime import timedelta

import pytest

from ingest.sources import bundle
from ingest.sources.agents import AGENTS
from ingest.sources.drift import Drift, DriftKind
from ingest.sources.drift_watch import DriftWatch
from ingest.sources.parts import Skipped
from tests.support.transcripts import (
    NOW,
    SAMPLES,
    amp_reply,
    amp_thread,
    claude_reply,
    claude_row,
    cline_file,
    cline_reply,
    codex_record,
    codex_start,
    copilot_reply,
    copilot_start,
    gemini_reply,
    gemini_start,
    jsonl,
    parts_of,
    pi_reply,
    pi_start,
    qwen_reply,
    write_database,
    write_files,
)

TRANSCRIPT = ".claude/projects/shop/s1.jsonl"
NO_USAGE = [Drift("claude-code", DriftKind.NO_USAGE)]


class Laptop:
    def __init__(self, home):
        self.home, self.stored, self.part = home, b"", None

    def sync(self, now=NOW):
        watch = DriftWatch(self.stored)
        for agent in AGENTS.values():
            for path in agent.find(self.home, {}):
                list(watch.read(agent, path, Skipped()))
        self.part = watch.finish(now)
        self.stored = watch.dump()
        return watch.current(now)

    def sync_transcript(self, *rows):
        write_files(self.home, {TRANSCRIPT: jsonl(*rows)})
        return self.sync()


@pytest.fixture
def laptop(tmp_path):
    return Laptop(tmp_path)


def drift_in(*rows):
    skipped = Skipped()
    parts_of(jsonl(*rows), skipped)
    return [(drift.kind, drift.name) for drift in skipped.drift]


@pytest.mark.parametrize("agent", SAMPLES)
def test_a_known_format_is_no_drift_and_its_usage_is_seen(agent):
    assert drift_in(*SAMPLES[agent]) == []
    assert b'"output' in bytes(parts_of(jsonl(*SAMPLES[agent]))[0].rows)


@pytest.mark.parametrize(
    ("rows", "name"),
    [
        ([claude_reply(usage={"audio": {"audio_tokens": 5}, "idle_tokens": 0, "note": "text"})], "audio_tokens"),
        ([codex_start(), codex_record(1, "resp_1", (1, 1), audio_tokens=5)], "audio_tokens"),
        ([pi_start(), pi_reply(usage={"input": 1, "output": 1, "audio": 5})], "audio"),
        ([gemini_start(), gemini_reply(audio=5)], "audio"),
        ([copilot_start(), copilot_reply(audioTokens=5, latencyMs=9)], "audioTokens"),
        ([qwen_reply(cache_write_token_count=5, status_code=200)], "cache_write_token_count"),
        ([cline_file(cline_reply(reasoningTokens=5))], "reasoningTokens"),
        ([amp_thread(amp_reply(audioTokens=5))], "audioTokens"),
    ],
)
def test_an_unknown_count_that_is_not_zero_is_drift(rows, name):
    assert drift_in(*rows) == [(DriftKind.COUNT_FIELD, name)]


@pytest.mark.parametrize(
    ("row", "name"),
    [(claude_reply(version="3.0.1"), "3"), (pi_start(version=4), "4"), (cline_file() | {"version": 2}, "2")],
)
def test_an_unknown_version_is_drift(row, name):
    assert drift_in(row) == [(DriftKind.VERSION, name)]


def test_an_unknown_table_is_drift_only_if_it_may_hold_usage(laptop):
    tables = {"session_message_v3": [{"id": 1}], "calls": [{"input_tokens": 1}], "themes": [{"colour": "red"}]}
    write_database(laptop.home / ".local/share/opencode/opencode.db", **tables)
    assert laptop.sync() == [Drift("opencode", DriftKind.TABLE, name) for name in ("calls", "session_message_v3")]


def test_an_unknown_count_column_and_schema_are_drift(laptop):
    tables = {"usage_ledger": [{"audio_tokens": 5}], "schema_version": [{"version": 99}]}
    write_database(laptop.home / ".local/share/goose/sessions/sessions.db", **tables)
    assert [drift.name for drift in laptop.sync()] == ["audio_tokens", "99"]


def renamed(number):
    return claude_row("model_turn", number, tokenUsage={"input_tokens": number, "output_tokens": 5})


def test_a_file_with_counts_but_no_usage_is_drift_at_once_until_usage_is_found_again(laptop):
    assert laptop.sync_transcript(renamed(1)) == NO_USAGE
    (message,) = DriftWatch(laptop.stored).messages(NOW)
    assert message.startswith("Claude Code’s files have grown, but Spendweb finds no usage")
    assert laptop.sync_transcript(renamed(1), claude_reply(2, output=0)) == []
    assert laptop.part is None


def test_counts_that_are_appended_in_a_new_form_are_drift_and_one_repeat_is_not(laptop):
    laptop.sync_transcript(claude_reply())
    assert laptop.sync_transcript(claude_reply(), claude_reply()) == []
    assert laptop.sync_transcript(claude_reply(), claude_reply(), *map(renamed, range(1, 9))) == NO_USAGE


def test_files_that_keep_growing_without_usage_are_drift_and_one_long_prompt_is_not(laptop):
    prompt = claude_row("user", message={"content": "x" * 300_000})
    found = [laptop.sync_transcript(claude_reply(), *[prompt] * count) for count in range(4)]
    assert found == [[], [], [], NO_USAGE]


def test_drift_reaches_the_server_and_ends_a_week_after_it_was_last_seen(laptop):
    laptop.sync_transcript(renamed(1))
    skipped = Skipped()
    assert parts_of(b"".join(bundle.write([laptop.part])), skipped) == []
    assert list(skipped.drift) == NO_USAGE == laptop.sync(NOW + timedelta(days=6))
    assert laptop.sync(NOW + timedelta(days=8)) == []
