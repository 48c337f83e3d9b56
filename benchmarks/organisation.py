"""A made-up organisation of heavy users, with 55,000 requests a day, backwards from now.

The latest day is uploaded as Claude Code transcripts. Earlier days are copies of it, made in SQL, which is a hundred
times quicker. The copies have rows of the same size and keys of their own, and this works on any version's schema.
"""

import random
import string
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import msgspec
from psycopg import Connection

from benchmarks.measure import expect, say
from tests.support.live import Live, wait_for

PEOPLE, TEAMS, PROJECTS, CUSTOMERS = 60, 8, 40, 20
SESSION_REQUESTS, REQUESTS_A_DAY = 100, 55_000
MODELS = (("claude-opus-5", "claude-sonnet-4-6", "claude-haiku-4-5"), ("claude-sonnet-4-6", "claude-haiku-4-5"))
ALPHABET = string.ascii_letters + string.digits

ADD_TEAMS = f"""
INSERT INTO accounts_team (name) SELECT 'Team ' || n FROM generate_series(0, {TEAMS - 1}) n;
INSERT INTO accounts_membership (user_id, team_id, first_day)
SELECT u.id, t.id, '2020-01-01' FROM accounts_user u
JOIN accounts_team t ON t.name = 'Team ' || substring(u.email FROM '^dev(\\d+)@')::int % {TEAMS}
"""
ADD_TAGS = f"""
INSERT INTO ledger_tagset (digest, tags)
SELECT sha256(n::text::bytea), jsonb_build_object('customer', 'customer-' || n) FROM generate_series(1, {CUSTOMERS}) n;
UPDATE ledger_request SET tag_set_id = (SELECT min(id) FROM ledger_tagset) + session_id % {CUSTOMERS}
WHERE session_id IN (SELECT id FROM first_day)
"""
KEYS_OF_A_REQUEST = """
SELECT count(*) FROM {} WHERE request_id = (SELECT id FROM ledger_request WHERE session_id IN (TABLE first_day) LIMIT 1)
"""
# Whatever belongs to a session is copied with it. The trigger makes the rollups.
SESSION_TABLES = """
SELECT table_name, array_agg(column_name::text), array_agg(data_type::text) FROM information_schema.columns
WHERE table_schema = 'public' AND table_name !~ 'rollup|change|excluded' AND table_name ~ '^(ledger|insights)_'
GROUP BY 1 HAVING 'session_id' = ANY(array_agg(column_name::text)) OR table_name = 'ledger_agentsession'
ORDER BY table_name <> 'ledger_agentsession'
"""


def email(number: int) -> str:
    return f"dev{number}@example.com"


def session_key(number: int) -> str:
    return str(uuid.UUID(int=random.Random(number).getrandbits(128), version=4))


def transcript(number: int, start: datetime, requests: int = SESSION_REQUESTS, first_turn: int = 0) -> bytes:
    chance, at, rows = random.Random(f"{number} {first_turn}"), start, []
    models = MODELS[number % len(MODELS)]
    common = {"type": "assistant", "sessionId": session_key(number), "version": "2.1.358"}
    common |= {"cwd": f"/src/app{(number + number // PEOPLE % 3) % PROJECTS}", "gitBranch": f"feature-{number // 3}"}
    for turn in range(first_turn, first_turn + requests):
        at += timedelta(seconds=chance.randint(2, 60))
        usage = {"input_tokens": chance.randint(1, 3000), "cache_read_input_tokens": 15_000 + 1500 * (turn % 100)}
        usage |= {"cache_creation_input_tokens": chance.randint(200, 3000), "output_tokens": chance.randint(20, 1500)}
        model = models[0] if chance.random() < 0.8 else chance.choice(models)
        name = "".join(chance.choices(ALPHABET, k=42))
        reply = {"id": f"msg_01{name[:22]}", "model": model, "stop_reason": "tool_use", "usage": usage}
        rows.append(common | {"uuid": name, "timestamp": at, "requestId": f"req_011C{name[22:]}", "message": reply})
    return b"".join(msgspec.json.encode(row) + b"\n" for row in rows)


class Organisation:
    def __init__(self, live: Live, people: int = PEOPLE) -> None:
        self.live, self.people, self.days = live, people, 0
        self.tokens: list[str] = []

    def grow_to(self, requests: int) -> None:
        days, started = round(requests / REQUESTS_A_DAY), time.monotonic()
        if days and not self.days:
            self._upload_first_day()
        with self.live.connect() as connection:
            if days > self.days:
                self._copy_days(connection, range(self.days, days))
                self.days = days
            # As autovacuum and the checkpointer would have done over those months.
            connection.execute("VACUUM ANALYZE")
            connection.execute("CHECKPOINT")
        say(f"Filled {self.days} days, {self.days * REQUESTS_A_DAY:,} requests", f"{time.monotonic() - started:.0f} s")

    def _upload_first_day(self) -> None:
        live, now, sessions = self.live, datetime.now(UTC), REQUESTS_A_DAY // SESSION_REQUESTS
        self.tokens = [live.push_token(email(n), "metered" if n % 3 else "subscription") for n in range(self.people)]

        def upload(number: int) -> None:
            body = transcript(number, now - timedelta(days=number / sessions, hours=1))
            live.call("POST", "/api/v1/uploads", self.tokens[number % self.people], content=body)

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(upload, range(sessions)))
        expect("The first day", live.spend(group_by="team")["totals"]["requests"] >= REQUESTS_A_DAY, True)
        with live.connect() as connection:
            keys = [session_key(number) for number in range(sessions)]
            connection.execute("CREATE TABLE first_day (id bigint PRIMARY KEY)")
            connection.execute("INSERT INTO first_day SELECT id FROM ledger_agentsession WHERE key = ANY(%s)", [keys])
            connection.execute(ADD_TEAMS)
            if _exists(connection, "ledger_tagset"):
                connection.execute(ADD_TAGS)
            changes = _change_table(connection)
            wait_for(lambda: not connection.execute(f"SELECT FROM {changes} LIMIT 1").rowcount, "findings", 600)
        self.days = 1

    def _copy_days(self, connection: Connection, days: range) -> None:
        is_released = not _exists(connection, "ledger_requestkey")
        keys, unique = ("ledger_link", "hash, request_id") if is_released else ("ledger_requestkey", "hash")
        lowest, highest = connection.execute("SELECT min(id), max(id) FROM first_day").fetchone()
        keys_each = connection.execute(KEYS_OF_A_REQUEST.format(keys)).fetchone()[0]
        tables = connection.execute(SESSION_TABLES).fetchall()
        connection.execute(f"ALTER TABLE {keys} DROP CONSTRAINT {keys}_pkey")
        for day in days:
            with connection.transaction():
                offset = connection.execute("SELECT max(id) + 1 FROM ledger_agentsession").fetchone()[0] - lowest
                for table, names, kinds in tables:
                    copy = _copying(table, dict(zip(names, kinds, strict=True)), day, offset, is_released=is_released)
                    if table == "ledger_request":
                        copy = f"""WITH added AS ({copy} RETURNING id) INSERT INTO {keys} (hash, request_id)
                            SELECT uuid_hash_extended(id, n) & ~(1::int8 << 63), id
                            FROM added, generate_series(1, {keys_each}) n"""
                    connection.execute(copy)
                connection.execute("SELECT setval('ledger_agentsession_id_seq', %s)", [highest + offset])
                connection.execute(f"DELETE FROM {_change_table(connection)}")  # The findings were copied too.
        connection.execute("SET maintenance_work_mem = '1GB'")
        # An index that grows by random inserts is about 70% full.
        connection.execute(f"ALTER TABLE {keys} ADD PRIMARY KEY ({unique}) WITH (fillfactor = 70)")
        connection.execute(f"ALTER INDEX {keys}_pkey RESET (fillfactor)")


def _copying(table: str, columns: dict[str, str], day: int, offset: int, *, is_released: bool) -> str:
    session = "id" if table == "ledger_agentsession" else "session_id"
    values = {name: f'"{name}"' for name in columns if name != "id"} | {session: f"{session} + {offset}"}
    for name, kind in columns.items():
        if kind == "date" or kind.startswith("timestamp"):
            values[name] = f"{name} - {day}" if kind == "date" else f"{name} - interval '{day} days'"
    if table == "ledger_agentsession":
        values["key"] = f"md5(key || {day})::uuid::text"
    if table == "ledger_request":  # Ids were hashes in format version 1, and now rise with the time of arrival.
        rising = f"'ffff' || lpad(to_hex({day}), 12, '0') || lpad(to_hex(row_number() OVER ()), 16, '0')"
        values["id"] = f"md5(id::text || {day})::uuid" if is_released else f"({rising})::uuid"
    if "branch" in values:
        values["branch"] = f"branch || '-{day // 3}'"
    names = ", ".join(f'"{name}"' for name in values)
    return f"""INSERT INTO {table} ({names}) SELECT {", ".join(values.values())} FROM {table}
        WHERE {session} = ANY(ARRAY(SELECT id FROM first_day))"""


def _exists(connection: Connection, table: str) -> bool:
    return connection.execute("SELECT to_regclass(%s)", [table]).fetchone()[0] is not None


def _change_table(connection: Connection) -> str:
    return "ledger_ledgerchange" if _exists(connection, "ledger_ledgerchange") else "insights_change"
