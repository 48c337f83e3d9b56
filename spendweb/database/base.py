"""Django's Postgres backend, except that a call fails when the server has stopped answering.

A frozen server keeps its sockets open, so neither TCP nor `statement_timeout` ends the call. A fixed time limit would
end slow reports too. So a call that has heard nothing for a while checks whether the server still takes connections.
"""

import select
import threading
import time
from typing import Any, TypeVar

import psycopg
from django.db.backends.postgresql import base
from psycopg.abc import PQGen
from psycopg.pq import TransactionStatus
from psycopg.waiting import Ready

QUIET_SECONDS = 2  # Silence before a call checks on the server, and how long the result of a check is kept.
CONNECT_SECONDS = 4
JUST_USED_SECONDS = 1

Result = TypeVar("Result")


class Server:
    """What this process knows about one server. Its threads share the checks."""

    def __init__(self) -> None:
        self._checking = threading.Lock()
        self._checked_at = float("-inf")
        self.is_silent = False

    def connect(self, parameters: dict[str, Any]) -> "Connection":
        if self.is_silent:
            self.require_answer(parameters)
        try:
            connection = Connection.connect(**{"connect_timeout": CONNECT_SECONDS} | parameters)
        except psycopg.errors.ConnectionTimeout:
            self.is_silent, self._checked_at = True, time.monotonic()
            raise
        connection.server, connection.parameters = self, parameters
        return connection

    def require_answer(self, parameters: dict[str, Any]) -> None:
        # While one thread checks, the others go by the last result.
        if time.monotonic() - self._checked_at > QUIET_SECONDS and self._checking.acquire(blocking=False):
            try:
                self.is_silent, self._checked_at = _is_silent(parameters), time.monotonic()
            finally:
                self._checking.release()
        if self.is_silent:
            raise psycopg.OperationalError("Postgres is not answering.")


def _is_silent(parameters: dict[str, Any]) -> bool:
    try:
        psycopg.connect(**{"connect_timeout": CONNECT_SECONDS} | parameters).close()
    except psycopg.OperationalError as error:  # A refusal, such as "too many connections", is an answer.
        return isinstance(error, psycopg.errors.ConnectionTimeout)
    return False


class Connection(psycopg.Connection):
    server: Server
    parameters: dict[str, Any]
    used_at = float("-inf")

    def wait(self, gen: PQGen[Result], *args: Any, **kwargs: Any) -> Result:
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, call: PQGen[Result]) -> PQGen[Result]:
        """psycopg resumes a waiting call ten times a second, with a false value if nothing has arrived."""
        heard_at = time.monotonic()
        try:
            wanted = next(call)
            while True:
                ready = yield wanted
                if ready and ready & Ready.R:
                    self.server.is_silent = False
                if ready:
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > QUIET_SECONDS:
                    self._give_up_if_silent()
                wanted = call.send(ready)
        except StopIteration as done:
            self.used_at = heard_at
            return done.value

    def _give_up_if_silent(self) -> None:
        try:
            self.server.require_answer(self.parameters)
        except psycopg.OperationalError:
            self.pgconn.finish()
            raise


_servers: dict[str, Server] = {}


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Connection:
        self.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        return _servers.setdefault(self.alias, Server()).connect(conn_params)

    def is_usable(self) -> bool:
        """Django asks before each request. A connection in steady use needs no query, as Postgres says when it ends."""
        used = self.connection
        is_idle = used and used.info.transaction_status == TransactionStatus.IDLE
        if is_idle and time.monotonic() - used.used_at < JUST_USED_SECONDS:
            poll = select.poll()
            poll.register(used.fileno(), select.POLLIN)
            if not poll.poll(0):
                return True
        return super().is_usable()
