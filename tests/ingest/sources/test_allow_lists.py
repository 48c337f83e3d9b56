"""Nothing but allowed values leaves a laptop or is stored, whatever a file or a client sends."""

import json
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
from msgspec import Raw, inspect

from ingest.sources import bundle, registry
from ingest.sources.agents import AGENTS
from ingest.sources.base import JsonLines, LaptopSource
from ingest.sources.drift import Drift
from ingest.sources.location import LOCATION_FIELDS, without_location
from ingest.sources.parts import Part, Refused, Skipped
from ingest.sources.remotes import host_and_path
from tests.support.transcripts import SAMPLES, at, digest, jsonl, parts_of, read

SECRET = "the password is hunter2"
ROW_KINDS = ("type", "role", "timestamp", "event.name")
RECORDED = sorted((Path(__file__).parent / "recorded").glob("*/*.json*"))
LAPTOP_SOURCES = [s for s in registry.SOURCES.values() if isinstance(s, LaptopSource) and s.row is not Drift]


def planted(value, name=""):
    """The secret in place of every text but those that say what a row is, and under a new name in every object."""
    if isinstance(value, dict):
        return {key: planted(inner, key) for key, inner in value.items()} | {"note": SECRET, "hunter2": "hunter2"}
    if isinstance(value, list):
        return [planted(inner) for inner in value]
    return SECRET if isinstance(value, str) and name not in ROW_KINDS else value


def filled(kind):
    """A value of this type with the secret in every place for text."""
    match kind:
        case inspect.StructType():
            return {field.encode_name: filled(field.type) for field in kind.fields}
        case inspect.UnionType():
            return filled(kind.types[0])
        case inspect.CollectionType():
            return [filled(kind.item_type)]
        case inspect.DictType():
            return {filled(kind.key_type): filled(kind.value_type)}
        case inspect.StrType():
            assert kind.pattern
            return SECRET
    assert isinstance(kind, inspect.IntType | inspect.FloatType | inspect.BoolType | inspect.DateTimeType)
    return "2026-01-01T00:00:00Z" if isinstance(kind, inspect.DateTimeType) else 1


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, (*path, key))
    else:
        yield path, value


def sent(content, skipped=None):
    return b"".join(bundle.write(parts_of(content, skipped)))


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_text_planted_throughout_a_real_file_is_not_sent(path):
    text = path.read_text()
    rows = [json.loads(text)] if path.suffix == ".json" else map(json.loads, text.splitlines())
    wire = sent(jsonl(*map(planted, rows)))
    assert b'"rows"' in wire
    assert b"hunter2" not in wire


@pytest.mark.parametrize("agent", SAMPLES)
def test_text_planted_throughout_each_agents_sample_is_not_sent(agent):
    content = jsonl(*map(planted, SAMPLES[agent]))
    reader = AGENTS[agent].formats[-1]
    parts = reader.reduce(content.splitlines() if isinstance(reader, JsonLines) else content, Skipped())
    wire = b"".join(bundle.write(parts))
    assert b"1000" in wire
    assert b"hunter2" not in wire


@pytest.mark.parametrize("source", LAPTOP_SOURCES, ids=lambda source: source.name)
def test_the_server_applies_the_allow_list_again_to_every_field(source):
    rows = [{"note": SECRET}]
    for path, value in leaves(filled(inspect.type_info(source.row))):
        for step in reversed(path):
            value = [value] if isinstance(step, int) else {step: value}
        rows.append(value)
    part = Part(source.name, 1, Raw(msgspec.json.encode(rows)), SECRET, SECRET, SECRET, email=SECRET)
    stored = sent(b"".join(bundle.write([part])))
    assert b'"rows"' in stored
    assert b"hunter2" not in stored


@pytest.mark.parametrize(("name", "version"), [("otlp", 1), ("usage", 1), ("next-years-agent", 1), ("pi", 99)])
def test_a_part_that_the_server_cannot_read_is_refused_so_that_it_is_sent_again(name, version):
    with pytest.raises(Refused, match="cannot read line 2 of the bundle yet"):
        parts_of(b"".join(bundle.write([Part(name, version, Raw(b"[{}]"))])))


@pytest.mark.parametrize("source", LAPTOP_SOURCES, ids=lambda source: source.name)
def test_every_branch_in_an_allow_list_is_removed_with_the_location(source):
    names = {path.rpartition(".")[2] for path in source.fields}
    assert {name for name in names if "branch" in name.lower()} <= LOCATION_FIELDS


@pytest.mark.parametrize("agent", SAMPLES)
def test_removing_the_location_changes_no_count_or_key(agent):
    parts = parts_of(jsonl(*SAMPLES[agent]))
    whole, hidden = digest(parts), digest(map(without_location, parts))
    assert [(r.keys, r.tokens) for r in hidden.requests] == [(r.keys, r.tokens) for r in whole.requests]
    assert not any(request.branch for request in hidden.requests)
    assert not any(facts.folder or facts.remote or facts.project for facts in hidden.sessions.values())


def test_a_parts_tags_go_on_its_usage_from_their_time_and_within_the_limits():
    (part,) = parts_of(jsonl(*SAMPLES["pi"]))
    part.tags, part.tags_from = {"Customer": "north", "not a key": "x"}, at(2)
    result = read(b"".join(bundle.write([part])))
    assert [request.tags for request in result.requests] == [(), (("customer", "north"),)]


def test_an_empty_bundle_is_accepted_and_a_cut_one_is_refused():
    assert parts_of(bundle.HEADER) == []
    with pytest.raises(Refused, match="Line 2 of the bundle is damaged"):
        parts_of(sent(jsonl(*SAMPLES["pi"]))[:-9])


def test_every_agent_is_sampled_and_lists_its_fields():
    assert SAMPLES.keys() | {"goose", "droid", "tade"} == AGENTS.keys()  # Those three plant secrets in their own tests.
    assert {"message.usage.input_tokens", "modelUsage.*.inputTokens"} <= set(registry.allowed_fields()["claude-code"])


def test_the_laptops_modules_need_nothing_of_the_server():
    modules = "ingest.sources.drift_watch, ingest.sources.bundle, ingest.sources.claude_code.statusline"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "ingest.sources.pi.reduce" in loaded
    server_only = ("django", "google.protobuf", "opentelemetry", "ingest.otlp", "spendweb", "pricing")
    assert not [name for name in loaded if name.startswith(server_only)]


@pytest.mark.parametrize(
    "remote",
    [
        "git@git.example.com:acme/shop.git",
        "ssh://git@git.example.com:2222/acme/shop.git",
        "https://ann:p@ss/w#rd@GIT.example.com/acme/shop/",
        "https://git.example.com/acme/shop.git?token=abc",
        "git.example.com/acme/shop",
    ],
)
def test_every_spelling_of_a_remote_gives_its_host_and_path(remote):
    assert host_and_path(remote) == "git.example.com/acme/shop"


@pytest.mark.parametrize(
    "remote", ["", "/srv/git/shop", "../shop", "file:///srv/shop", "C:\\git\\shop", "a.example/\x00"]
)
def test_a_local_or_odd_remote_is_no_remote(remote):
    assert host_and_path(remote) == ""


@pytest.mark.parametrize(
    ("ssh", "https"),
    [
        ("ssh://git@ssh.github.com:443/acme/shop.git", "github.com/acme/shop"),
        ("git@ssh.dev.azure.com:v3/acme/retail/shop", "dev.azure.com/acme/retail/_git/shop"),
    ],
)
def test_a_forge_with_another_address_for_ssh_gives_one_remote(ssh, https):
    assert host_and_path(ssh) == host_and_path(f"https://acme@{https}") == https
