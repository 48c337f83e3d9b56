"""The fault run: each process is killed while usage arrives. `make faults` repeats it with --fault-rounds.

A crash between a receiver's answer and our note of it must repeat that alert, under the same id. No sender can avoid
that, so the faults stay out of that instant, and any repeat at all is our doing.
"""

import random
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from decimal import Decimal

import psutil
import pytest

from ingest.uploads.digest import MAX_ATTEMPTS
from spendweb.jobs import heartbeats
from spendweb.runner.children import Child, stop
from spendweb.runner.health import is_healthy
from spendweb.runner.roles import Role
from tests.support.live import PROGRAMS, Live, kill, wait_for, with_descendants
from tests.support.traffic import Receiver, Sender
from tests.support.usage import usage_record

ADD_WEBHOOK = """
from django.utils import timezone
from spendweb.budgets.channels.editing import save_channel
from spendweb.budgets.models import Channel
save_channel(Channel(name="hook", kind="webhook", destination={url!r}, alert_kinds=["threshold"]), None, timezone.now())
"""
FULL_DISK = """
CREATE SEQUENCE failures;
CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN PERFORM nextval('failures'); RAISE disk_full; END $$;
CREATE TRIGGER full_disk BEFORE INSERT ON ledger_request EXECUTE FUNCTION full_disk()
"""
BLOCKED_IN_ROLLUP = (
    "SELECT count(*) FROM pg_locks WHERE relation = 'ledger_quarterhourrollup'::regclass AND NOT granted"
)


class Run:
    def __init__(self, live, receiver):
        self.live, self.receiver = live, receiver
        live.manage("shell", "--command", ADD_WEBHOOK.format(url=receiver.url))
        self.senders = [Sender(live, f"sender{n}@example.com") for n in range(3)]
        self.budgets = []

    def ask(self, query):
        with self.live.connect() as connection:
            return connection.execute(query).fetchone()[0]

    def add_budget(self):
        """One that the next acknowledged batch crosses, so that an alert is under way during the fault."""
        sender, name = self.senders[0], f"budget {len(self.budgets)}"
        limit = (sender.acknowledged + 1) * 100_000
        budget = {"name": name, "user": sender.email, "meter": "tokens", "limit": str(limit), "period": "last_24h"}
        self.live.call("POST", "/api/v1/budgets", json=budget | {"thresholds": [100], "enforce": False})
        self.budgets.append(name)

    def replace(self, name):
        """SIGKILL a child with all its processes, and wait until the runner has started another."""
        victim = self.live.child(name)
        kill(with_descendants(victim))

        def replaced():
            with suppress(psutil.NoSuchProcess):
                return self.live.child(name).pid != victim.pid

        wait_for(replaced, f"a new {name}")

    def wait_for_flow(self):
        """Until every sender has been acknowledged twice more, as the first may have been under way already."""
        for _ in range(2):
            before = [sender.acknowledged for sender in self.senders]
            wait_for(lambda b=before: all(s.acknowledged > n for s, n in zip(self.senders, b, strict=True)), "senders")

    @contextmanager
    def holding(self, table, mode):
        """The lock goes with the connection, which a fault may break."""
        with closing(self.live.connect()) as connection:
            connection.execute(f"BEGIN; LOCK {table} IN {mode} MODE")
            yield

    @contextmanager
    def mid_batch(self):
        """A worker has written a batch's requests and waits before the rollup, with nothing committed."""
        with self.holding("ledger_quarterhourrollup", "SHARE"):
            wait_for(lambda: self.ask(BLOCKED_IN_ROLLUP), "a worker to be mid-batch")
            yield


def kill_the_uploads_worker_mid_batch(run):
    run.add_budget()
    with run.mid_batch():
        run.replace("uploads-worker")


def kill_the_jobs_worker_while_it_sends_an_alert(run):
    with run.receiver.stalling():
        noted = "SELECT count(*) FROM budgets_delivery WHERE state = 'sent'"
        wait_for(lambda: run.ask(noted) >= len({a["data"]["id"] for a in run.receiver.alerts}), "the notes")
        run.add_budget()
        wait_for(lambda: run.receiver.stalled, "an alert to be under way")
        run.replace("jobs-worker")


def kill_and_empty_redis(run):
    run.add_budget()
    run.replace("valkey")
    url = run.live.variables["SPENDWEB_REDIS_URL"]
    wait_for(lambda: all(is_healthy(role, run.live.port, url) for role in Role), "every heartbeat to come back")


def kill_postgres_mid_batch(run):
    run.add_budget()
    with run.holding("budgets_delivery", "EXCLUSIVE"), run.mid_batch():
        run.replace("postgres")


def kill_the_web_process_and_the_scheduler(run):
    run.add_budget()
    run.replace("web")
    run.replace("scheduler")


FAULTS = [
    kill_the_uploads_worker_mid_batch,
    kill_the_jobs_worker_while_it_sends_an_alert,
    kill_and_empty_redis,
    kill_postgres_mid_batch,
    kill_the_web_process_and_the_scheduler,
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Live(tmp_path_factory.mktemp("faults")) as server:
        yield server


def test_nothing_acknowledged_is_lost_or_doubled_and_every_alert_arrives_once(server, pytestconfig):
    chance = random.Random(pytestconfig.getoption("fault_seed"))
    with Receiver() as receiver:
        run = Run(server, receiver)
        for sender in run.senders:
            sender.start()
        for _ in range(pytestconfig.getoption("fault_rounds")):
            for fault in chance.sample(FAULTS, len(FAULTS)):
                run.wait_for_flow()
                time.sleep(chance.random() / 2)
                print(time.strftime("%X"), fault.__name__.replace("_", " "), flush=True)
                fault(run)
        run.wait_for_flow()
        for sender in run.senders:
            sender.finishing.set()
        wait_for(lambda: not any(sender.is_alive() for sender in run.senders), "the senders to finish")

        rows = server.spend(group_by="user")["rows"]
        assert {row["user"]: (row["requests"], Decimal(row["measured"]["usd"])) for row in rows} == {
            sender.email: (sender.acknowledged, sender.acknowledged * Decimal("0.3")) for sender in run.senders
        }
        assert [status for sender in run.senders for status in sender.wrong_answers] == []
        assert "The rollups equal the ledger" in server.manage("verify_rollups")

        wait_for(lambda: {a["data"]["budget"] for a in receiver.alerts} == set(run.budgets), "every alert")
        wait_for(lambda: not run.ask("SELECT count(*) FROM budgets_delivery WHERE state = 'waiting'"), "the outbox")
        assert Counter(alert["data"]["budget"] for alert in receiver.alerts) == Counter(run.budgets)
    print(f"{sum(row['requests'] for row in rows)} requests and {len(run.budgets)} alerts, each exactly once")


REMOVE = {
    "merge": "merging.merge(User.objects.get(email={leaver!r}), User.objects.get(email={stayer!r}), actor=None)",
    "erase": "erasure.erase(User.objects.get(email={leaver!r}), now=timezone.now(), actor=None)",
}


@pytest.mark.parametrize("change", REMOVE)
def test_merging_or_erasing_someone_who_is_sending_fails_nobody_and_loses_nothing(server, change):
    leaver, stayer = (Sender(server, f"{change}-{name}@example.com", prefix=name) for name in ("leaver", "stayer"))
    before = server.spend()["totals"]["requests"]
    history = [usage_record(f"old-{number}") for number in range(5000)]
    server.call("POST", "/api/v1/usage", leaver.token, json={"records": history})
    for sender in (leaver, stayer):
        sender.start()
    wait_for(lambda: leaver.acknowledged, "the first batch")
    command = REMOVE[change].format(leaver=leaver.email, stayer=stayer.email)
    imports = "from django.utils import timezone; from spendweb.accounts import erasure, merging"
    server.manage("shell", "--command", f"{imports}; {command}")
    with closing(server.connect()) as connection:
        wait_for(lambda: not connection.execute("SELECT FROM ledger_job").rowcount, "the job")
    for sender in (leaver, stayer):
        sender.finishing.set()
    wait_for(lambda: not (leaver.is_alive() or stayer.is_alive()), "the senders to finish")

    assert {*leaver.wrong_answers, *stayer.wrong_answers} == ({401} if change == "erase" else set())
    assert server.spend()["totals"]["requests"] - before == len(history) + leaver.acknowledged + stayer.acknowledged
    assert "The rollups equal the ledger" in server.manage("verify_rollups")


def test_a_full_disk_sets_no_upload_aside(server):
    """A trigger raises Postgres's own error for a full disk, for more than as many tries as an upload has."""
    token = server.push_token("full-disk@example.com")
    with closing(server.connect()) as connection:
        connection.execute(FULL_DISK)
        try:
            upload = server.call("POST", "/api/v1/usage", token, json={"records": [usage_record("1")]})["id"]

            def has_failed_often():
                server.call("POST", "/api/v1/usage", token, json={"records": [usage_record("1")]})  # Wakes a worker.
                return connection.execute("SELECT last_value FROM failures").fetchone()[0] > 2 * MAX_ATTEMPTS

            wait_for(has_failed_often, "the workers to fail")
        finally:
            connection.execute("DROP FUNCTION full_disk CASCADE")
    assert server.spend(token)["totals"]["requests"] == 1
    assert server.call("GET", f"/api/v1/uploads/{upload}", token)["state"] == "done"


def test_a_second_worker_needs_only_the_same_postgres_and_redis(server, tmp_path):
    """First it works beside the runner's worker, then alone."""
    elsewhere = {"env": server.variables | {"HOME": str(tmp_path)}, "cwd": tmp_path}
    second = Child("second worker", [PROGRAMS / "spendweb", "run", "uploads-worker"], elsewhere)
    second.start()
    first = server.child("uploads-worker")
    try:
        token = server.push_token("two-workers@example.com")

        def send(start):
            for batch in range(start, start + 20):  # Each batch overlaps the one before by half.
                records = [usage_record(str(batch * 50 + n)) for n in range(100)]
                server.call("POST", "/api/v1/usage", token, json={"records": records})
            return server.spend(token)["totals"]["measured"]["usd"]

        mine = f"/{second.process.pid}"
        with heartbeats.connected(server.variables["SPENDWEB_REDIS_URL"]) as client:
            beats = "spendweb:heartbeat:uploads-worker"
            wait_for(lambda: any(name.endswith(mine) for name in client.zrange(beats, 0, -1)), "the second worker")
        assert send(0) == "315"  # 1,050 requests.
        first.suspend()  # It hands out no more work, and the runner sees no death to mend.
        assert send(20) == "615"
        assert list(tmp_path.iterdir()) == []
    finally:
        first.resume()
        stop([second])
    assert "The rollups equal the ledger" in server.manage("verify_rollups")
