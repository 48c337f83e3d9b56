import hashlib
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from ingest.push import changes, update, version

WHEEL = "/connect/client/spendweb_push-2-py3-none-any.whl"


@pytest.fixture
def installed(laptop, server, monkeypatch):
    """What the installer was given. The client is at version 1, and the server offers 2."""
    wheels = []
    monkeypatch.setattr(version, "own_version", lambda: "1")
    monkeypatch.setattr(update, "find_spec", lambda name: True)
    monkeypatch.setattr(
        changes, "run", lambda *words, **_: wheels.append(Path(words[-1]).read_bytes()) or CompletedProcess(words, 0)
    )
    server.device["client"] = {"version": "2", "path": WHEEL, "sha256": hashlib.sha256(b"new").hexdigest()}
    server.replies[WHEEL] = b"new"
    return wheels


def test_the_client_says_that_it_is_out_of_date_and_updates(laptop, installed):
    assert laptop.run("--version").out == "spendweb-push 1\n"
    assert "spendweb-push update" in laptop.run("sync").err
    assert ("from 1 to 2" in laptop.run("update").out, installed) == (True, [b"new"])


def test_a_download_that_does_not_match_its_checksum_is_not_installed(laptop, server, installed):
    server.replies[WHEEL] = b"changed"
    done = laptop.run("update")
    assert (done.code, "checksum" in done.err, installed) == (1, True, [])


def test_only_https_and_this_machine_are_trusted_with_an_update():
    urls = ["https://example.com", "http://127.0.0.1:8000", "http://localhost", "http://example.com", "http://10.0.0.7"]
    assert list(map(update._is_protected, urls)) == [True, True, True, False, False]
