import os
import time

import pytest


def tags_by_request(server):
    return {part["rows"][-1]["message"]["id"]: part.get("tags") for part in server.take_parts()}


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def test_a_sync_tags_the_jobs_sessions_and_no_older_one(laptop, server, monkeypatch):
    age(laptop.write_session("last-week", "msg_a"), 7 * 86_400)
    laptop.write_session("job", "msg_b")
    monkeypatch.setenv("SPENDWEB_TAGS", "Job=nightly, customer=north")
    laptop.run("sync", "--tag", "customer=south")
    assert tags_by_request(server) == {"msg_a": None, "msg_b": {"customer": "south", "job": "nightly"}}


def test_a_job_whose_sync_failed_keeps_its_own_tags(laptop, server):
    age(laptop.write_session("first", "msg_a"), 60)
    server.replies["uploads"] = (503, {}, {})
    laptop.run("sync", "--tag", "job=1")
    server.replies["uploads"] = {"id": "u1"}
    age(laptop.write_session("second", "msg_b"), -60)
    laptop.run("sync", "--tag", "job=2")
    assert tags_by_request(server) == {"msg_a": {"job": "1"}, "msg_b": {"job": "2"}}


def test_a_resumed_session_is_tagged_only_from_the_last_sync_on(laptop, server):
    laptop.write_session("a", "msg_a")
    laptop.run("sync")
    server.calls.clear()
    age(laptop.write_session("a", "msg_b"), -60)
    laptop.run("sync", "--tag", "job=2")
    [part] = server.take_parts()
    assert (part["tags"], part["tags_from"] > "2026-06-13") == ({"job": "2"}, True)


def test_a_hook_tags_its_own_session_alone(laptop, server, monkeypatch):
    transcript = laptop.write_session("mine", "msg_a")
    laptop.write_session("other", "msg_b")
    monkeypatch.setenv("SPENDWEB_TAGS", "ticket=SHOP-1,not a key=x")
    laptop.run("hook", stdin={"hook_event_name": "Stop", "transcript_path": str(transcript)})
    monkeypatch.delenv("SPENDWEB_TAGS")
    laptop.run("sync")
    assert tags_by_request(server) == {"msg_a": {"ticket": "SHOP-1"}, "msg_b": None}


@pytest.mark.parametrize(("tag", "words"), [("nightly", "KEY=VALUE"), ("a b=c", "key must"), ("a=" + "x" * 121, "120")])
def test_a_bad_tag_is_refused_before_anything_is_sent(tag, words, laptop, server):
    done = laptop.run("sync", "--tag", tag)
    assert (done.code, words in done.err, server.calls) == (1, True, [])
