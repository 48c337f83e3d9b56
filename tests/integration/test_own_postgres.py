"""Spendweb on a Postgres that somebody else runs: stock settings, a restricted user, and a streaming replica."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest

from spendweb.runner.programs import major_for_new_data, postgres_programs
from tests.support.live import Live, free_port, wait_for
from tests.support.programs import serving
from tests.support.usage import usage_record

AS_USER = {"user": "nobody"} if os.geteuid() == 0 else {}  # Postgres refuses to run as root.


@pytest.fixture(scope="module")
def folder():
    path = Path(tempfile.mkdtemp(prefix="spendweb-postgres-"))
    if AS_USER:
        os.chown(path, pwd.getpwnam("nobody").pw_uid, -1)
    yield path
    shutil.rmtree(path)


def program(name):
    return postgres_programs(major_for_new_data(0)) / name


def run(*command):
    subprocess.run([str(word) for word in command], cwd="/", check=True, capture_output=True, **AS_USER)


def ask(url, query):
    with psycopg.connect(url, autocommit=True) as connection:
        result = connection.execute(query)
        return result.fetchone()[0] if result.description else None


@contextmanager
def postgres(data):
    port = free_port()
    command = [program("postgres"), "-D", data, "-p", port, "-h", "127.0.0.1", "-k", ""]
    with serving(command, port, data.parent, **AS_USER) as child:
        child.stop_signal = signal.SIGINT
        wait_for(lambda: (data / "postmaster.pid").read_text().split()[-1] in ("ready", "standby"), "Postgres")
        yield f"postgresql://owner@127.0.0.1:{port}/postgres", child


@pytest.fixture(scope="module")
def primary(folder):
    run(program("initdb"), "-D", folder / "primary", "-U", "owner", "--auth=trust", "--encoding=UTF8", "--no-sync")
    with postgres(folder / "primary") as (url, _):
        yield url


def test_a_user_who_may_not_add_btree_gist_is_told_what_to_ask_for(primary, tmp_path):
    ask(primary, "CREATE ROLE restricted LOGIN")
    ask(primary, "CREATE DATABASE managed")
    url = primary.replace("owner@", "restricted@").removesuffix("postgres") + "managed"
    done = Live(tmp_path, variables={"SPENDWEB_DATABASE_URL": url}).spendweb("up", "--port", free_port(), check=False)
    assert done.returncode == 1
    assert "CREATE EXTENSION btree_gist" in done.stderr
    assert "Traceback" not in done.stderr


def test_reports_use_the_replica_but_never_while_it_is_behind(primary, folder, tmp_path):
    run(program("pg_basebackup"), "-d", primary, "-D", folder / "replica", "-R", "--checkpoint=fast", "--no-sync")
    with ExitStack() as stack:
        replica, replica_process = stack.enter_context(postgres(folder / "replica"))
        urls = {"SPENDWEB_DATABASE_URL": primary, "SPENDWEB_REPLICA_URL": replica}
        server = stack.enter_context(Live(tmp_path, variables=urls))
        token, now = server.push_token("ann@example.com"), datetime.now(UTC).isoformat()
        budget = {"name": "All", "meter": "usd", "limit": "0.5", "period": "last_24h", "enforce": True}
        server.call("POST", "/api/v1/budgets", json=budget)

        def send(name):
            server.call("POST", "/api/v1/usage", token, json={"records": [usage_record(name, at=now)]})
            return server.spend()["totals"]["measured"]["usd"]

        def replica_has_run_a_report():
            server.spend()
            reports = "FROM pg_stat_activity WHERE query ILIKE '%sum(%' AND pid <> pg_backend_pid()"
            return ask(replica, f"SELECT count(*) {reports}")

        assert send("first") == "0.3"
        wait_for(replica_has_run_a_report, "a report on the replica", seconds=30)

        ask(replica, "SELECT pg_wal_replay_pause()")
        wait_for(lambda: ask(replica, "SELECT pg_get_wal_replay_pause_state()") == "paused", "the pause")
        assert send("second") == "0.6"
        assert server.call("GET", "/api/v1/budgets/check", token)["allowed"] is False
        assert ask(replica, "SELECT count(*) FROM ledger_request") == 1

        replica_process.process.send_signal(signal.SIGINT)
        replica_process.process.wait()
        assert send("third") == "0.9"
