import json
import sqlite3
from contextlib import closing
from decimal import Decimal

import pytest

from ingest.sources import bundle
from ingest.sources.agents import AGENTS
from ingest.sources.parts import Refused, Skipped
from tests.support.transcripts import (
    FOLDER,
    START_MS,
    digest,
    laptop_parts,
    opencode_export,
    opencode_reply,
    parts_of,
    read,
    read_laptop,
    write_database,
    write_files,
)

OPENCODE = AGENTS["opencode"]
SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA wal_autocheckpoint = 0;
CREATE TABLE session (id, parent_id, version, time_created, directory, title);
CREATE TABLE message (id, session_id, data);
CREATE TABLE event (aggregate_id, seq, type, data);
CREATE TABLE credential (value);
INSERT INTO credential VALUES ('SECRET');
"""


@pytest.fixture
def store(tmp_path):
    """A database that OpenCode has open, with everything still in the write-ahead log."""
    folder = tmp_path / ".local/share/opencode"
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / "opencode.db", isolation_level=None)) as database:
        database.executescript(SCHEMA)
        add_session(database, "o1")
        yield database


def add_session(store, key, parent=None):
    store.execute("INSERT INTO session VALUES (?, ?, '1.19.5', ?, ?, 'SECRET')", (key, parent, START_MS, FOLDER))


def add_message(store, message, session="o1"):
    store.execute("INSERT INTO message VALUES (?, ?, ?)", (message["id"], session, json.dumps(message)))


def pushed(home, skipped=None):
    return [
        part
        for path in OPENCODE.find(home, {})
        for part in OPENCODE.reduce_file(path, Skipped() if skipped is None else skipped)
    ]


def test_an_open_database_is_read_as_committed_and_its_secrets_stay(store, tmp_path):
    add_message(store, opencode_reply(1, error="SECRET"))
    store.execute("BEGIN IMMEDIATE")
    add_message(store, opencode_reply(2))
    parts = pushed(tmp_path)
    store.execute("COMMIT")
    assert (len(digest(parts).requests), len(digest(pushed(tmp_path)).requests)) == (1, 2)
    assert b"SECRET" not in b"".join(bundle.write(parts))


def test_undone_messages_are_found_in_the_event_log(store, tmp_path):
    add_message(store, opencode_reply(2))
    versions = opencode_reply(1, tokens={}), opencode_reply(1), opencode_reply(2)
    events = [*(("message.updated.1", {"info": version}) for version in versions), ("message.removed.1", {})]
    for seq, (kind, data) in enumerate(events):
        store.execute("INSERT INTO event VALUES ('o1', ?, ?, ?)", (seq, kind, json.dumps(data)))
    assert digest(pushed(tmp_path)).counts == [(1000, 0, 0, 0, 100)] * 2


def test_a_nested_sub_agent_belongs_to_the_top_session(store, tmp_path):
    add_session(store, "o2", "o1")
    add_session(store, "o3", "o2")
    add_message(store, opencode_reply(mode="explore"), "o3")
    request = digest(pushed(tmp_path)).only
    assert (request.session, request.subagent) == ("o1", "explore o3")


def test_a_broken_message_loses_no_other(store, tmp_path):
    store.execute("INSERT INTO message VALUES ('bad', 'o1', '{')")
    add_message(store, opencode_reply())
    skipped = Skipped()
    assert (len(digest(pushed(tmp_path, skipped)).requests), len(skipped)) == (1, 1)


def test_an_export_and_the_database_give_one_request_with_its_reasoning(store, tmp_path):
    reply = opencode_reply(tokens={"input": 10, "output": 5, "reasoning": 3, "total": 25, "cache": {"read": 7}})
    add_message(store, reply)
    export = b"Exporting session: o1\n" + json.dumps(opencode_export(reply), indent=2).encode()
    assert digest(pushed(tmp_path) + parts_of(export)).counts == [(10, 7, 0, 0, 8)]


def test_reasoning_is_not_added_where_the_total_shows_it_inside_the_output():
    reply = opencode_reply(tokens={"input": 10, "output": 5, "reasoning": 3, "total": 15})
    assert read(json.dumps(opencode_export(reply)).encode()).only.output == 5


def test_a_file_that_is_no_database_is_refused(tmp_path):
    (tmp_path / "opencode.db").write_text("not a database" * 100)
    with pytest.raises(Refused, match="database cannot be read"):
        list(OPENCODE.reduce_file(tmp_path / "opencode.db", Skipped()))


DATABASE = ".local/share/opencode/opencode.db"


def session_row(key="o1", version="1.19.5", created=START_MS):
    return {"id": key, "parent_id": None, "version": version, "time_created": created, "directory": FOLDER}


def message_row(message):
    return {"id": message["id"], "session_id": "o1", "data": message}


def step(number, output, cost=0.0):
    data = {"type": "step-finish", "cost": cost, "tokens": {"input": 1000, "output": output}}
    return {"id": f"p{number}", "message_id": "m1", "session_id": "o1", "data": data}


def v2_row(number, kind="assistant", **tokens):
    created = START_MS + 1000 * number
    model = {"id": "claude-opus-4-6", "providerID": "anthropic"}
    data = {"model": model, "time": {"created": created}, "tokens": {"input": 1000, "output": 100, **tokens}}
    return {"id": f"m{number}", "session_id": "o1", "type": kind, "time_created": created, "data": data}


def test_each_step_of_a_message_is_a_request_in_the_database_and_in_an_export(tmp_path):
    steps = [step(1, 40), step(2, 40), step(3, 100)]
    write_database(tmp_path / DATABASE, session=[session_row()], message=[message_row(opencode_reply())], part=steps)
    export = opencode_export(opencode_reply())
    released = parts_of(json.dumps(export).encode())
    export["messages"][0]["parts"] = [row["data"] for row in steps]
    result = digest(released + pushed(tmp_path) + parts_of(json.dumps(export).encode()))
    assert sorted(request.output for request in result.requests) == [40, 40, 100]


def test_a_new_opencode_2_database_is_read_with_its_compactions(tmp_path):
    rows = [v2_row(1, reasoning=7), v2_row(2, "compaction", output=5)]
    write_database(tmp_path / DATABASE, session_v2=[session_row(version="2.0.12")], session_message=rows)
    assert [(r.output, r.purpose) for r in read_laptop(tmp_path).requests] == [(107, ""), (5, "compaction")]


def test_rows_that_opencode_2_copied_from_the_old_tables_are_counted_once(tmp_path):
    old = {"session": [session_row()], "message": [message_row(opencode_reply())], "part": [step(1, 40), step(2, 100)]}
    new = {"session_v2": [session_row()], "session_message": [v2_row(1, output=140), v2_row(2, output=5)]}
    write_database(tmp_path / DATABASE, **old, **new)
    assert sorted(request.output for request in read_laptop(tmp_path).requests) == [5, 40, 100]


@pytest.mark.parametrize(
    ("version", "provider", "model", "output"),
    [
        ("1.1.21", "openai", "gpt-5.2", 2000),
        ("1.1.21", "openrouter", "google/gemini-2.5-pro", 2000),
        ("1.1.21", "google", "gemini-2.5-pro", 3500),
        ("1.3.16", "openai", "gpt-5.2", 3500),
    ],
)
def test_early_releases_stored_reasoning_inside_the_output_except_for_google(version, provider, model, output):
    reply = opencode_reply(providerID=provider, modelID=model, tokens={"input": 1, "output": 2000, "reasoning": 1500})
    assert read(json.dumps(opencode_export(reply, version=version)).encode()).only.output == output


def test_the_old_json_store_is_read_and_a_migrated_session_is_counted_once(tmp_path):
    write_database(tmp_path / DATABASE, session=[session_row()], message=[message_row(opencode_reply(1))])
    files = {
        "session/project/o2.json": {"id": "o2", "directory": "/home/dev/billing", "title": "SECRET"},
        "message/o1/m1.json": opencode_reply(1),
        "message/o2/m2.json": opencode_reply(2),
        "part/m2/p1.json": step(1, 40)["data"],
        "part/m2/p2.json": step(2, 100)["data"],
    }
    write_files(tmp_path / ".local/share/opencode/storage", files)
    result = read_laptop(tmp_path)
    assert sorted((r.session, r.output) for r in result.requests) == [("o1", 100), ("o2", 40), ("o2", 100)]
    assert result.sessions["o2"].folder == "/home/dev/billing"


@pytest.mark.parametrize(("variable", "path"), [("~/work.db", "work.db"), ("work", ".local/share/opencode/work")])
def test_the_database_that_the_variable_names_is_found(variable, path, tmp_path):
    write_database(tmp_path / path, session=[session_row()], message=[message_row(opencode_reply())])
    assert len(read_laptop(tmp_path, OPENCODE_DB=variable).requests) == 1
    assert read_laptop(tmp_path, OPENCODE_DB=":memory:").requests == []


def test_kilo_is_read_as_its_own_agent_without_a_sub_agents_cost_or_its_secrets(tmp_path):
    tables = {"message": [message_row(opencode_reply(cost=0.9, error="SECRET"))], "credential": [{"value": "SECRET"}]}
    session = session_row(version="7.7.9") | {"title": "SECRET"}
    write_database(tmp_path / ".local/share/kilo/kilo.db", session=[session], part=[step(1, 100, 0.25)], **tables)
    result = read_laptop(tmp_path)
    assert (result.only.agent, result.only.client_usd, result.skipped.drift) == ("kilo", Decimal("0.25"), set())
    assert b"SECRET" not in b"".join(bundle.write(laptop_parts(tmp_path)))
