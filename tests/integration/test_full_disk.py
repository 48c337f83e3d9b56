"""A real server whose data folder is on a small file system that fills up."""

import subprocess
from contextlib import suppress

import pytest

from tests.support.live import Live, wait_for
from tests.support.programs import unavailable
from tests.support.usage import usage_record


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mounting = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk], capture_output=True)
    if mounting.returncode:
        unavailable(f"A small file system cannot be mounted: {mounting.stderr.decode()}")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_healthz_follows_the_free_space(tmp_path, small_disk):
    with Live(tmp_path, data=small_disk / "data") as server:
        token, filler = server.push_token("ann@example.com"), small_disk / "filler"
        assert server.http.get("/healthz").status_code == 200
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(2**20))
        assert server.http.get("/healthz").status_code == 503
        filler.unlink()
        wait_for(lambda: server.http.get("/healthz").status_code == 200, "a healthy server")
        server.call("POST", "/api/v1/usage", token, json={"records": [usage_record("a")]})
        assert server.spend()["totals"]["requests"] == 1
