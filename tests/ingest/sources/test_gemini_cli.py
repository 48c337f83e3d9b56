import json

import pytest

from ingest.sources.agents import AGENTS
from ingest.sources.parts import Skipped
from tests.support.transcripts import FOLDER, digest, gemini_reply, gemini_start, jsonl, read, read_laptop, write_files

GEMINI = AGENTS["gemini-cli"]


@pytest.mark.parametrize(("total", "uncached"), [(1135, 305), (1835, 1005)])
def test_the_total_decides_whether_cached_tokens_lie_inside_the_input(total, uncached):
    reply = gemini_reply(cached=700, thoughts=30, tool=5, total=total)
    assert read(jsonl(gemini_start(), reply)).counts == [(uncached, 700, 0, 0, 130)]


def test_rewritten_and_removed_messages_count_once():
    edits = (
        {"$set": {"messages": [gemini_reply(1), gemini_reply(2)]}},
        {"$patch": {"removeIds": ["m1"]}},
        {"$rewindTo": "m1"},
    )
    assert len(read(jsonl(gemini_start(), gemini_reply(1), gemini_reply(1), *edits)).requests) == 2


@pytest.mark.parametrize("indent", [None, 2])
def test_the_older_single_document_is_read(indent):
    chat = json.dumps(
        gemini_start(messages=[gemini_reply(1), gemini_reply(2, input=-1), gemini_reply(3)]), indent=indent
    )
    result = read(chat.encode())
    assert (len(result.requests), sum(skip.count for skip in result.skipped.values())) == (2, 1)


@pytest.mark.parametrize("marker", ["tmp/shop/.project_root", "projects.json"])
def test_a_files_place_gives_its_folder_and_a_sub_agents_parent(tmp_path, marker):
    chats = tmp_path / ".gemini/tmp/shop/chats"
    (chats / "g1").mkdir(parents=True)
    (tmp_path / ".gemini" / marker).write_text(
        json.dumps({"projects": {FOLDER: "shop"}}) if "json" in marker else FOLDER
    )
    (chats / "session-1.json").write_text(json.dumps(gemini_start(messages=[gemini_reply(1)]), indent=2))
    (chats / "g1/a1.jsonl").write_bytes(jsonl(gemini_start(sessionId="a1", kind="subagent"), gemini_reply(2)))
    result = digest([part for path in GEMINI.find(tmp_path, {}) for part in GEMINI.reduce_file(path, Skipped())])
    assert [(request.session, request.subagent) for request in result.requests] == [("g1", ""), ("g1", "a1")]
    assert result.sessions["g1"].folder == FOLDER


def test_chats_are_found_in_the_sandboxs_folder(tmp_path):
    write_files(tmp_path, {".cache/.gemini/tmp/shop/chats/session-1.jsonl": jsonl(gemini_start(), gemini_reply())})
    assert read_laptop(tmp_path).counts == [(1000, 0, 0, 0, 100)]
