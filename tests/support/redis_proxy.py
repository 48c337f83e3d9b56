"""Passes a Unix socket through to Redis, and can cut each connection that carries a chosen command."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        proxy = self.server
        with socket.socket(socket.AF_UNIX) as redis, suppress(OSError):
            redis.connect(proxy.target)
            while True:
                source = select.select([self.request, redis], [], [])[0][0]
                if not (data := source.recv(2**16)):
                    return
                if proxy.cut_at and proxy.cut_at in data:
                    proxy.cuts += 1
                    return
                (redis if source is self.request else self.request).sendall(data)


@contextmanager
def redis_proxy(path, redis_url):
    with socketserver.ThreadingUnixStreamServer(str(path), _Connection) as proxy:
        proxy.daemon_threads, proxy.block_on_close = True, False
        proxy.url, proxy.target, proxy.cut_at, proxy.cuts = f"unix://{path}", redis_url.removeprefix("unix://"), None, 0
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield proxy
        proxy.shutdown()
