from decimal import Decimal

import pytest

from ingest.records import Billing, Counted
from ingest.sources import bundle
from tests.support.transcripts import (
    FOLDER,
    cline_file,
    cline_reply,
    jsonl,
    laptop_parts,
    read,
    read_laptop,
    stamp,
    write_files,
)


def test_the_input_includes_the_cache_and_the_output_is_known_to_be_incomplete():
    result = read(jsonl(cline_file(cline_reply(cacheReadTokens=600, cacheWriteTokens=300, cost=0.5))))
    assert result.counts == [(100, 600, 300, 0, 100)]
    assert (result.only.counted, result.only.client_usd) == (Counted.INCOMPLETE, Decimal("0.5"))


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        ("openai-native", ("openai", Billing.UNKNOWN)),
        ("openai-codex", ("openai", Billing.SUBSCRIPTION)),
        ("openai-compatible", ("anthropic", Billing.UNKNOWN)),
        ("openrouter", ("openrouter", Billing.METERED)),
    ],
)
def test_clines_provider_ids_are_mapped(named, expected):
    request = read(jsonl(cline_file(cline_reply(provider=named)))).only
    assert (request.provider, request.evidence) == expected


def test_sub_agents_and_forks_are_counted_once_in_the_session_that_made_them(tmp_path):
    git = {"url": "https://ann:SECRET@git.example.com/acme/shop.git", "branch": "main"}
    fork = {"forkedFromSessionId": "l1", "forkedAt": stamp(3)}
    files = {
        "l1/l1.json": {"cwd": FOLDER, "prompt": "SECRET", "metadata": {"git": git, "title": "SECRET"}},
        "l1/l1.messages.json": cline_file(cline_reply(1)) | {"system_prompt": "SECRET"},
        "l1/agent_1.messages.json": cline_file(cline_reply(2), session="l1_a", parentThreadId="l1", subagent="agent_1"),
        "l0/l0.json": {"cwd": FOLDER, "metadata": {"fork": fork}},
        "l0/l0.messages.json": cline_file(cline_reply(1), cline_reply(4), session="l0"),
    }
    write_files(tmp_path / ".cline/data/sessions", files)
    result = read_laptop(tmp_path)
    assert [(r.session, r.subagent) for r in result.requests] == [("l1", ""), ("l1", "agent_1"), ("l0", "")]
    assert (result.sessions["l1"].remote, result.sessions["l0"].forked_from) == ("git.example.com/acme/shop", "l1")
    assert b"SECRET" not in b"".join(bundle.write(laptop_parts(tmp_path)))
