"""HTTP and SMTP servers on loopback that keep what they are sent."""

import json
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from tests.support.live import free_port


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server, status = self.server, self.server.status
        call = SimpleNamespace(path=self.path, headers=self.headers, body=body, json=json.loads(body or "null"))
        (server.accepted if status == 200 else server.refused).append(call)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def http_receiver():
    """It answers with its `status`, and lists the calls as `accepted` or `refused`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.status, server.accepted, server.refused = 200, [], []
        server.address = f"127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Inbox(list):
    def __init__(self):
        self.recipients, self.unknown = [], set()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        self.recipients.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@contextmanager
def smtp_receiver():
    """Its port, and the list of the messages that it gets. It refuses the addresses in the list's `unknown`."""
    inbox = _Inbox()
    controller = Controller(inbox, hostname="127.0.0.1", port=free_port(), server_hostname="localhost")
    controller.start()
    try:
        yield controller.port, inbox
    finally:
        controller.stop()
