import codecs
import gzip
import io
import json
import tracemalloc

import pytest
import zstandard

from ingest.sources import bundle, decoding, streams
from ingest.sources.agents import AGENTS
from ingest.sources.dates import IMPOSSIBLE_DATE
from ingest.sources.parts import Refused, Skipped, TooLarge
from ingest.sources.reading import reduce_upload
from tests.support.transcripts import SAMPLES, claude_reply, jsonl, parts_of, read

TWO = [(1000, 0, 0, 0, 100)] * 2
GOOD = jsonl(claude_reply(1))
FORMS = {
    "plain": lambda text: text,
    "byte order mark": lambda text: codecs.BOM_UTF8 + text,
    "crlf and blank lines": lambda text: b"\r\n" + text.replace(b"\n", b"\r\n \r\n\r\n"),
    "no last newline": bytes.rstrip,
    "gzip members": lambda text: gzip.compress(text[:50]) + gzip.compress(text[50:]),
    "zstd frames": lambda text: zstandard.compress(text[:50]) + zstandard.compress(text[50:]),
    "one array": lambda text: b"[" + text.strip().replace(b"\n", b",") + b"]",
    "one indented array": lambda text: json.dumps(list(map(json.loads, text.splitlines())), indent=1).encode(),
    "bundle": lambda text: b"".join(bundle.write(parts_of(text))),
}


def reasons(result):
    return {reason: skip.lines for reason, skip in result.skipped.items()}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("agent", SAMPLES)
def test_every_agents_file_is_recognised_however_it_is_saved(agent, form):
    result = read(FORMS[form](jsonl(*SAMPLES[agent])))
    assert (result.counts, {request.agent for request in result.requests}, result.skipped) == (TWO, {agent}, {})


@pytest.mark.parametrize("agent", [agent for agent, rows in SAMPLES.items() if len(rows) > 1])
def test_a_damaged_first_line_loses_no_request(agent):
    result = read(jsonl(*SAMPLES[agent])[5:])
    assert (result.counts, [skip.lines for skip in result.skipped.values()]) == (TWO, [[1]])


def test_a_stream_that_gives_one_byte_at_a_time_is_read():
    class Trickle(io.BytesIO):
        def read(self, _):
            return super().read(1)

    assert len(list(reduce_upload(Trickle(gzip.compress(GOOD)), Skipped()))) == 1


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b'{"type":"assistant","message":{"usa\n', decoding.BROKEN),
        (b"[1]\n", decoding.WRONG_SHAPE),
        (b'{"a":' + b"[" * 100_000 + b"\n", decoding.TOO_DEEP),
        (jsonl(claude_reply(2, message={"usage": "many"})), decoding.BAD_COUNT),
        (jsonl(claude_reply(2)).replace(b"1000", b"1e999"), decoding.BAD_COUNT),
        *[(jsonl(claude_reply(2, output=bad)), decoding.BAD_COUNT) for bad in (-1, 10**9 + 1, 10**30, 1.5, "x", True)],
    ],
    ids=range(11),
)
def test_a_bad_line_is_reported_by_number_and_loses_nothing_else(line, reason):
    result = read(line + GOOD + line + jsonl(claude_reply(3)))
    assert (result.counts, reasons(result)) == (TWO, {reason: [1, 3]})


@pytest.mark.parametrize(
    "line",
    [
        jsonl(claude_reply(2, message={"content": "cut \ud83d"})),
        jsonl(claude_reply(2, message={"content": "\\ud83d \udc00 \U0001f600"})),
        jsonl(claude_reply(2, gitBranch="a\x00b", version=7, message={"model": "a\ud83d\x00"})),
        jsonl(claude_reply(2, gitBranch="BYTES")).replace(b"BYTES", b"\xff\xfe"),
        jsonl(claude_reply(2, output=100.0, usage={"input_tokens": "1000", "cache_read_input_tokens": None})),
        b"\x00" * 50 + jsonl(claude_reply(2)),
        GOOD.rstrip() + jsonl(claude_reply(2)),
    ],
    ids=range(7),
)
def test_a_damaged_line_still_gives_its_spend(line):
    result = read(GOOD + line)
    assert (result.counts, result.skipped) == (TWO, {})
    assert "\\x00" not in repr(result)


def test_data_after_a_whole_row_is_reported_and_the_row_kept():
    result = read(GOOD.rstrip() + b'ext"}}\n')
    assert (len(result.requests), reasons(result)) == (1, {decoding.TRAILING: [1]})


@pytest.mark.parametrize("time", ["2019-12-31T23:59:59Z", "2027-01-02T00:00:01Z", "0001-01-01T00:00:00+23:00"])
def test_an_impossible_date_is_reported_and_stretches_no_session(time):
    result = read(jsonl(claude_reply(2, timestamp=time), GOOD))
    assert list(result.skipped) == [IMPOSSIBLE_DATE]
    assert result.sessions["s1"].first_at == result.sessions["s1"].last_at == result.only.occurred_at


@pytest.mark.parametrize("time", ["2026-02-30T10:00:00Z", "yesterday", None])
def test_a_reply_with_an_unreadable_time_is_reported_and_not_given_another(time):
    result = read(jsonl(GOOD, claude_reply(2, timestamp=time)))
    assert (len(result.requests), list(result.skipped)) == (1, ["usage without a valid time"])


def test_a_giant_line_is_skipped_without_being_held(monkeypatch):
    monkeypatch.setattr(streams, "MAX_LINE_BYTES", 3 * streams.MIB)
    content = GOOD + b'{"a":"' + b"x" * 30 * streams.MIB + b'"}\n' + jsonl(claude_reply(3))
    tracemalloc.start()
    result = read(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.counts, reasons(result)) == (TWO, {streams.LINE_TOO_LONG: [2]})
    assert peak < 12 * streams.MIB


def test_a_line_crowded_with_values_is_skipped():
    assert reasons(read(GOOD + b'{"toolUseResult":[' + b"0," * 2_000_001 + b"0]}\n")) == {streams.LINE_TOO_LONG: [2]}


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_decompression_bomb_is_refused(compress):
    with pytest.raises(TooLarge, match="expands to more than 500 times"):
        read(compress(GOOD + b" " * 20 * streams.MIB))


@pytest.mark.parametrize(
    ("module", "limit", "content"),
    [
        (streams, "MAX_FILE_BYTES", GOOD),
        (streams, "MAX_LINES", GOOD + b"\n" * 20),
        (streams, "MAX_DOCUMENT_BYTES", json.dumps(SAMPLES["opencode"][0], indent=1).encode()),
        (decoding, "MAX_UNREADABLE_LINES", GOOD + b"?\n" * 20),
    ],
    ids=range(4),
)
def test_each_limit_refuses(module, limit, content, monkeypatch):
    read(content)
    monkeypatch.setattr(module, limit, 10)
    with pytest.raises(Refused, match=r"limit|at most|More than"):
        read(content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (b"date,cost\n2026-01-01,SECRET\n", "not recognised"),
        (b'{"SECRET": 1}\n', "not recognised"),
        (b'{\n "info": {"SECRET', "half written"),
        (GOOD.decode().encode("utf-16"), "UTF-16"),
        (b"SQLite format 3\x00SECRET", "database"),
        (b'[{"SECRET": 1}]', "not recognised"),
        (jsonl(*SAMPLES["pi"]).replace(b"\n", b"\r"), "CR alone"),
        (b'{"id": "T-1", "messages": ["SECRET",]}', "not valid JSON"),
        (b"PK\x03\x04SECRET", "archive"),
        (gzip.compress(GOOD)[:-12], "cut short"),
        (zstandard.compress(GOOD)[:-3], "cut short"),
    ],
    ids=range(13),
)
def test_a_refusal_names_the_cause_and_quotes_nothing(content, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        read(content)
    assert "SECRET" not in str(refusal.value)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("odd", [b"", b"{half\n", jsonl(claude_reply(50, message={"content": "cut \ud83d" * 300}))])
def test_reading_a_file_in_blocks_gives_the_same_rows_and_line_numbers(odd, compress, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "_BLOCK_BYTES", 700)
    content = jsonl(*map(claude_reply, range(9)), b"\n", odd, *map(claude_reply, range(9, 20)))
    (tmp_path / "s1.jsonl").write_bytes(compress(content))
    in_blocks, by_line = Skipped(), Skipped()
    assert list(AGENTS["claude-code"].reduce_file(tmp_path / "s1.jsonl", in_blocks)) == parts_of(content, by_line)
    assert in_blocks == by_line
