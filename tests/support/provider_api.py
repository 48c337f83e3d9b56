"""A loopback server that answers as the docs of Anthropic's and OpenAI's admin APIs describe."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

from tests.support import bills

ADMIN_KEY, ORDINARY_KEY = "admin-key-for-tests", "ordinary-key-for-tests"
MOST_BUCKETS = {"cost_report": 31, "messages": 31, "costs": 180, "completions": 31}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        self.server.calls.append(url.path)
        status, headers, body = self.server.replies.pop(0) if self.server.replies else self._report(url)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _report(self, url):
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        is_anthropic, report = url.path.startswith("/v1/organizations/"), url.path.rpartition("/")[2]
        key = self.headers["x-api-key"] if is_anthropic else self.headers["authorization"].removeprefix("Bearer ")
        if key != ADMIN_KEY:
            return 403 if key == ORDINARY_KEY else 401, {}, json.dumps({"error": f"Incorrect key: {key}"}).encode()
        limit = int(query.get("limit", 7))
        if limit > MOST_BUCKETS[report] or (is_anthropic and self.headers["anthropic-version"] != "2023-06-01"):
            return 400, {}, b"{}"
        if is_anthropic:
            start, end = (datetime.fromisoformat(query[name]) for name in ("starting_at", "ending_at"))
        else:
            start, end = (datetime.fromtimestamp(int(query[name]), UTC) for name in ("start_time", "end_time"))
        days = [start.date() + timedelta(days=offset) for offset in range((end - start).days)]
        skipped = int(query.get("page", "page_0").removeprefix("page_"))
        has_more = skipped + limit < len(days)
        data = [self._bucket(report, day) for day in days[skipped : skipped + limit]]
        page = {"data": data, "has_more": has_more, "next_page": f"page_{skipped + limit}" if has_more else None}
        return 200, {}, json.dumps(page).encode()

    def _bucket(self, report, day):
        usd = self.server.usd_by_day.get(day, 1)
        return {
            "cost_report": bills.anthropic_bucket(day, bills.anthropic_cost(str(usd * 100))),
            "messages": bills.anthropic_bucket(day, bills.anthropic_usage(10)),
            "costs": bills.openai_bucket(day, bills.openai_cost(usd, "gpt-5, input")),
            "completions": bills.openai_bucket(day, bills.openai_usage(input_tokens=10)),
        }[report]

    def log_message(self, *_):
        pass


@contextmanager
def provider_api():
    """A day costs $1 unless `usd_by_day` says otherwise. It first gives any `replies`: a status, headers and a body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.calls, server.replies, server.usd_by_day = [], [], {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
