"""`spendweb up`: everything in the foreground, until a signal stops it."""

import errno
import os
import socket
import time

from spendweb.runner import instance, roles
from spendweb.runner.children import Child, Family
from spendweb.runner.folder import DataFolder
from spendweb.runner.health import web_answers
from spendweb.runner.problems import Problem
from spendweb.runner.roles import Role

BACKGROUND_ROLES = (Role.UPLOADS_WORKER, Role.JOBS_WORKER, Role.SCHEDULER)
LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def up(folder: DataFolder, host: str, port: int, *, demo: bool) -> None:
    given = instance.given_variables()
    with folder.held(), folder.reachable(), Family(folder.children_record) as family, _listen(host, port) as listener:
        if demo:
            _claim_for_demo(folder)
        if folder.demo_mark.exists():
            given = instance.for_demo(given)
        near_host = LOOPBACK_FOR.get(host, host)
        if host in LOOPBACK_FOR and instance.PUBLIC_URL not in given:
            print(f"Set {instance.PUBLIC_URL} to the address that teammates will use. Other addresses are refused.")
        given.setdefault(instance.PUBLIC_URL, f"http://{address(near_host, port)}")
        if instance.GRPC_PORT not in given:
            given[instance.GRPC_PORT] = str(_default_grpc_port(host))
        print(f"Starting Spendweb with its data in {folder.path}")
        if os.geteuid() == 0:
            print("It is running as root. On a server that others reach, give it a user of its own.")

        with instance.servers(folder, family, given) as variables:
            options = {"env": roles.environment(variables), "cwd": folder.private}
            if Child("prepare", roles.prepare_command(demo=demo), options).run():
                raise Problem("Spendweb did not start. The reason is above.")
            folder.announce(variables)
            # The runner keeps the port open, so requests wait while the web process restarts.
            web = roles.command(Role.WEB, f"fd://{listener.fileno()}")
            children = [Child(Role.WEB, web, options | {"pass_fds": [listener.fileno()]})]
            children += [Child(role, roles.command(role, ""), options) for role in BACKGROUND_ROLES]
            family.start(*children)
            if grpc_port := int(variables[instance.GRPC_PORT]):
                family.start(Child(Role.GRPC, roles.command(Role.GRPC, address(host, grpc_port)), options))
            while not web_answers(near_host, port):
                if failed := [child.name for child in children if child.process.poll() is not None]:
                    raise Problem(f"The {failed[0]} process did not start. The reason is above.")
                time.sleep(0.1)
            print(f"Spendweb is ready at {variables[instance.PUBLIC_URL]} (Ctrl-C stops it)")
            while True:
                family.restart_the_dead(time.monotonic())
                time.sleep(0.2)


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _claim_for_demo(folder: DataFolder) -> None:
    if folder.postgres.exists() and not folder.demo_mark.exists():
        raise Problem(f"{folder.path} holds real data. Give the demo a --data-dir of its own.")
    folder.demo_mark.touch()


def _default_grpc_port(host: str) -> int:
    """An OpenTelemetry Collector on this host may have the standard port, which is no reason not to start."""
    try:
        _bind(host, roles.GRPC_PORT).close()
    except OSError:
        print(f"Port {roles.GRPC_PORT} is in use, so OTLP over gRPC is off. Choose a port with {instance.GRPC_PORT}.")
        return 0
    return roles.GRPC_PORT


def _bind(host: str, port: int) -> socket.socket:
    return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048)


def _listen(host: str, port: int) -> socket.socket:
    """The web processes of a killed run take up to a second to let go of the port."""
    patience = time.monotonic() + 1.5
    while True:
        try:
            return _bind(host, port)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                reason = str(error.strerror).partition(" (while")[0]
                raise Problem(f"Cannot listen on {address(host, port)}: {reason}.") from error
            if time.monotonic() > patience:
                raise Problem(f"Port {port} is in use by another program. Choose another with --port.") from error
            time.sleep(0.1)
