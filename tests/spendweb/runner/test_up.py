"""One server on an awkward data path, taken through its life in the order of these tests."""

import os
import shutil
import signal
import stat
import subprocess
from contextlib import ExitStack

import psutil
import pytest

from spendweb.runner.children import is_alive
from spendweb.runner.folder import DataFolder
from tests.support.live import ADMIN, Live, free_port, kill, wait_for
from tests.support.usage import usage_record


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("up")
    folder.chmod(0o700)
    server = Live(folder, data=folder / ("far too long for a socket, 100% " * 4) / "dätä")
    with ExitStack() as cleanup:
        cleanup.push(server)
        server.start()
        link = next(word for word in server.log.read_text().split() if word.startswith(f"{server.url}/setup/"))
        server.set_up_link, server.set_up_page = link, server.http.get(link)
        server.admin_token = server.token(ADMIN, "admin")
        yield server


def test_the_first_start_prints_a_set_up_link_that_works_until_there_is_an_admin(server):
    assert server.set_up_page.status_code == 200
    assert server.http.get(server.set_up_link).status_code == 404


def test_only_the_web_port_takes_tcp_connections(server):
    listening = set()
    for process in server.processes():
        if is_alive(process):
            listening |= {tuple(c.laddr) for c in process.net_connections("tcp") if c.status == psutil.CONN_LISTEN}
    assert listening == {("127.0.0.1", server.port)}


def test_the_sockets_and_secrets_are_in_a_folder_that_only_its_owner_can_enter(server):
    private = DataFolder(server.data).private
    assert [path.name for path in server.data.iterdir()] == [private.name]
    assert stat.S_IMODE(private.stat().st_mode) == 0o700
    assert len([path for path in private.rglob("*") if path.is_socket()]) == 2
    assert stat.S_IMODE(server.folder.stat().st_mode) == 0o700


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can act as another user.")
def test_even_the_user_that_postgres_runs_as_has_no_path_to_its_socket(server):
    user = server.child("postgres").uids().real
    path = DataFolder(server.data).sockets / "postgres/.s.PGSQL.5432"
    assert user != 0
    assert path.is_socket()
    assert subprocess.run(["test", "-S", path], user=user, cwd="/").returncode == 1


def test_commits_are_durable(server):
    with server.connect() as connection:
        settings = "SELECT current_setting('fsync'), current_setting('synchronous_commit'), current_setting('jit')"
        assert connection.execute(settings).fetchone() == ("on", "on", "off")


def test_a_new_database_has_wal_files_ready_for_the_first_backfill(server):
    ahead = "SELECT count(*) FROM pg_ls_waldir() WHERE name > pg_walfile_name(pg_current_wal_lsn())"
    with server.connect() as connection:
        assert connection.execute(ahead).fetchone()[0] >= 3


@pytest.mark.skipif(not shutil.which("psql"), reason="dbshell needs psql.")
def test_dbshell_reaches_the_private_postgres(server):
    assert server.manage("dbshell", "--", "--tuples-only", "--command", "SELECT 6 * 7").strip() == "42"


def test_a_second_copy_on_the_same_data_is_refused_and_disturbs_nothing(server):
    before = server.child("postgres")
    done = server.spendweb("up", "--port", free_port(), check=False)
    assert (done.returncode, done.stderr) == (1, f"Another Spendweb is already using the data in {server.data}.\n")
    assert is_alive(before)
    assert server.http.get("/healthz").status_code == 200


def test_a_busy_port_is_named(server, tmp_path):
    done = server.spendweb("up", "--data-dir", tmp_path, "--port", server.port, check=False)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Port {server.port} is in use")


@pytest.mark.skipif(not psutil.LINUX, reason="Elsewhere the next start ends them.")
def test_killing_the_runner_alone_ends_its_children(server):
    family = server.processes()
    server.call("POST", "/api/v1/usage", server.push_token("ann@example.com"), json={"records": [usage_record("a")]})
    family[0].kill()
    wait_for(lambda: not any(map(is_alive, family)), "the children to end")
    server.start()
    assert server.spend(user="ann@example.com")["totals"]["measured"]["usd"] == "0.3"


def test_it_restarts_after_everything_is_killed_with_all_that_it_acknowledged(server):
    key = server.variables["SPENDWEB_SECRET_KEY"]
    token = server.push_token("bob@example.com")
    server.call("POST", "/api/v1/usage", token, json={"records": [usage_record(str(n)) for n in range(100)]})
    kill(server.processes())
    server.runner.process.wait()
    server.start()
    assert server.spend(token)["totals"]["measured"]["usd"] == "30"
    assert server.variables["SPENDWEB_SECRET_KEY"] == key


def test_ctrl_c_even_twice_leaves_no_process_and_no_link_behind(server):
    family, shortcut = server.processes(), DataFolder(server.data).sockets
    os.killpg(family[0].pid, signal.SIGINT)
    wait_for(lambda: not all(map(is_alive, family)), "the stop to begin")
    os.killpg(family[0].pid, signal.SIGINT)
    assert server.runner.process.wait(60) == 0
    assert [process for process in family if is_alive(process)] == []
    assert not shortcut.parent.exists()


def test_a_demo_is_never_loaded_into_real_data(server):
    server.stop()
    done = server.spendweb("up", "--demo", "--data-dir", server.data, "--port", server.port, check=False)
    assert done.returncode == 1
    assert "holds real data" in done.stderr
