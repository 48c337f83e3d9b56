"""Whether a process on this host is doing its work."""

import http.client
import socket
import time
from contextlib import closing

from spendweb.runner.roles import Role


def is_healthy(role: Role, port: int, redis_url: str) -> bool:
    if role is Role.WEB:
        return web_answers("127.0.0.1", port, seconds=5)
    if role is Role.GRPC:
        with socket.socket() as probe:
            probe.settimeout(5)
            return probe.connect_ex(("127.0.0.1", port)) == 0

    from redis import RedisError  # Slow to load, and no other command needs it.

    from spendweb.jobs import heartbeats

    try:
        with heartbeats.connected(redis_url) as client:
            return socket.gethostname() in heartbeats.latest(client, role, time.time()).hosts
    except (RedisError, ValueError):
        return False


def web_answers(host: str, port: int, seconds: float = 1) -> bool:
    try:
        with closing(http.client.HTTPConnection(host, port, timeout=seconds)) as connection:
            connection.request("GET", "/healthz", headers={"Host": "localhost"})
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
