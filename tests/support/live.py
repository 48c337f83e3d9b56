"""A real `spendweb up` on loopback, driven through its commands and routes."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import psycopg

from spendweb.runner.children import Child, stop
from spendweb.runner.folder import DataFolder

PROGRAMS = Path(sys.executable).parent
ADMIN = "admin@example.com"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, what="the condition", seconds=120):
    """The first true value. The limit only ends a hang; it is far above what a busy machine needs."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)
    return value


class Live:
    """`variables` are added to the server's environment, and `options` to its command line."""

    def __init__(self, folder, *options, variables=None, data=None, programs=PROGRAMS):
        self.folder, self.options, self.programs = folder, options, programs
        self.data = data or folder / "data"
        self.log = folder / "server.log"
        self.tmp = folder / "tmp"  # The server's temporary folder.
        self.tmp.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        inherited = {name: os.environ[name] for name in ("PATH", "LANG", "SPENDWEB_CACHE_DIR") if name in os.environ}
        ours = {"HOME": str(folder), "TMPDIR": str(self.tmp), "SPENDWEB_DATA_DIR": str(self.data)}
        ours["SPENDWEB_GRPC_PORT"] = "0"  # Servers run side by side, so a test that needs it chooses a port.
        self.environment = inherited | ours | (variables or {})

    def __enter__(self):
        try:
            self.start()
            self.admin_token = self.token(ADMIN, "admin")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        self.stop()

    def start(self):
        with self.log.open("ab") as log:
            offset = log.tell()
            command = [
                self.programs / "spendweb",
                "up",
                "--data-dir",
                self.data,
                "--port",
                str(self.port),
                *self.options,
            ]
            options = {"env": self.environment, "cwd": self.folder, "stdout": log, "stderr": log}
            self.runner = Child("spendweb up", command, options)
            self.runner.start()

        def ready():
            assert self.runner.process.poll() is None, self.log.read_text()
            return b"Spendweb is ready" in self.log.read_bytes()[offset:]

        wait_for(ready, "the server", seconds=300)

    def stop(self):
        stop([self.runner])

    def spendweb(self, *arguments, check=True):
        command = [self.programs / "spendweb", *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    def manage(self, *arguments):
        return self.spendweb("manage", *arguments).stdout

    def token(self, email, role="member"):
        return self.manage("create_token", "--email", email, "--role", role).split()[-1]

    def push_token(self, email, billing="metered"):
        return self.call("POST", "/api/v1/tokens", json={"email": email, "billing": billing})["token"]

    def sign_in(self, page, email=ADMIN, password="a password for tests"):
        """Through the one-time link that sets a password."""
        page.goto(self.manage("sign_in_link", "--email", email).split()[-1])
        for field in page.get_by_label("Your name").all():
            field.fill(field.input_value() or email.partition("@")[0].title())
        for field in page.locator("input[type=password]").all():
            field.fill(password)
        page.locator("main form button").last.click()
        page.wait_for_load_state()

    def send(self, method, path, token=None, headers=None, **arguments):
        """With the admin's token unless another is given. The other arguments are httpx's."""
        headers = {"Authorization": f"Bearer {token or self.admin_token}"} | (headers or {})
        return self.http.request(method, path, headers=headers, **arguments)

    def call(self, method, path, token=None, **arguments):
        reply = self.send(method, path, token, **arguments)
        assert reply.is_success, f"{reply.status_code} {reply.text[:500]}\n{self.log.read_text()[-3000:]}"
        return reply.json()

    def spend(self, token=None, **query):
        """The report over all time, once the workers have nothing left to do."""
        query = {"from": "2024-01-01", "to": "2030-12-31"} | query
        wait_for(lambda: not self.call("GET", "/api/v1/spend", params=query)["pending_jobs"], "the workers")
        return self.call("GET", "/api/v1/spend", token, params=query)

    @property
    def variables(self):
        return DataFolder(self.data).announced()

    def connect(self):
        return psycopg.connect(self.variables["SPENDWEB_DATABASE_URL"], autocommit=True)

    def child(self, name):
        """postgres, valkey, web, uploads-worker, jobs-worker or scheduler."""
        return psutil.Process(json.loads(DataFolder(self.data).children_record.read_text())[name]["pid"])

    def processes(self):
        return with_descendants(psutil.Process(self.runner.process.pid))


def with_descendants(process):
    return [process, *process.children(recursive=True)]


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
