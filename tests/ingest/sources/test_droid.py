from ingest.sources import bundle
from tests.support.transcripts import FOLDER, at, counts, digest, jsonl, laptop_parts, read_laptop, stamp, write_files


def write_session(home, key, times, second=1, **start):
    usage = {"inputTokens": 100, "cacheReadTokens": 50, "cacheCreationTokens": 20, "outputTokens": 10}
    own = {name: count * times for name, count in (usage | {"thinkingTokens": 4}).items()}
    settings = {"model": "claude-opus-4-6", "tokenUsage": own, "inclusiveTokenUsage": {"inputTokens": 10**6}}
    lines = [
        {"type": "session_start", "cwd": FOLDER, "version": 2, "title": "SECRET", "owner": "SECRET", **start},
        {"type": "message", "timestamp": stamp(second), "message": {"content": "SECRET"}},
    ]
    files = {f"{key}.settings.json": settings | {"title": "SECRET"}, f"{key}.jsonl": jsonl(*lines)}
    write_files(home / ".factory/sessions/shop", files)


def test_each_session_counts_its_own_total_and_an_unused_one_nothing(tmp_path):
    write_session(tmp_path, "d1", 2)
    write_session(tmp_path, "d2", 1, callingSessionId="d1")
    write_session(tmp_path, "d3", 0)
    result = read_laptop(tmp_path)
    assert list(map(counts, result.remainders)) == [(200, 100, 40, 0, 20), (100, 50, 20, 0, 10)]
    assert [(facts.key, facts.parent, facts.folder) for facts in result.sessions.values()] == [
        ("d1", "", FOLDER),
        ("d2", "d1", FOLDER),
    ]
    assert b"SECRET" not in b"".join(bundle.write(laptop_parts(tmp_path)))


def test_a_later_total_adds_only_its_growth_at_its_own_time(tmp_path):
    write_session(tmp_path, "d1", 1)
    earlier = laptop_parts(tmp_path)
    write_session(tmp_path, "d1", 3, second=86_400)
    result = digest(laptop_parts(tmp_path) + earlier)
    assert sorted((left.occurred_at, left.input) for left in result.remainders) == [(at(1), 100), (at(86_400), 200)]
