"""The two ends of a fault run: people who keep sending usage, and a webhook that receives the alerts."""

import json
import select
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from tests.support.usage import usage_record

BATCH = 20


class Sender(threading.Thread):
    """Sends numbered batches. As a real client does, it repeats one until it is acknowledged, and never after."""

    def __init__(self, live, email, prefix=""):
        super().__init__(daemon=True)
        self.email, self.url, self.token = email, live.url, live.push_token(email)
        self.prefix, self.acknowledged = prefix, 0
        self.wrong_answers = []
        self.finishing = threading.Event()

    def run(self):
        headers = {"Authorization": f"Bearer {self.token}"}
        with httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False) as client:
            in_doubt = False
            while in_doubt or not self.finishing.is_set():
                now = datetime.now(UTC).isoformat()
                records = [usage_record(f"{self.prefix}{self.acknowledged + n}", at=now) for n in range(BATCH)]
                in_doubt = True
                with suppress(httpx.TransportError):
                    status = client.post("/api/v1/usage", json={"records": records}).status_code
                    if status == 202:
                        self.acknowledged, in_doubt = self.acknowledged + BATCH, False
                    elif status != 503:
                        self.wrong_answers.append(status)
                        in_doubt = False
                time.sleep(0.1)


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Hook)
        self.url = f"http://127.0.0.1:{self.server_port}/alerts"
        self.alerts = []
        self.stalled = 0
        self.lock = threading.Lock()
        self.release = None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @contextmanager
    def stalling(self):
        """Calls that arrive meanwhile hang, and are then dropped unread."""
        release = threading.Event()
        with self.lock:
            self.stalled, self.release = 0, release
        try:
            yield
        finally:
            self.release = None
            release.set()


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            if release := self.server.release:
                self.server.stalled += 1
            elif select.select([self.connection], [], [], 0)[0]:
                return  # The caller was killed before this thread had its turn.
            else:
                self.server.alerts.append(alert)
        if release:
            release.wait()
        else:
            self.send_response(204)
            self.end_headers()

    def log_message(self, *_):
        pass
