"""Spendweb behind a real nginx, with the settings copied from the deployment page."""

import os
import re
import socket
import ssl
from contextlib import ExitStack
from pathlib import Path

import grpc
import httpx
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.support.live import Live, free_port, wait_for
from tests.support.programs import certificate, from_conda, serving
from tests.support.usage import usage_record

MANUAL = Path(__file__).parents[2] / "docs/deployment.md"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, port, grpc_port = tmp_path_factory.mktemp("nginx"), free_port(), free_port()
    program, (cert, key), url = from_conda("nginx"), certificate(folder), f"https://localhost:{port}"
    with Live(folder, variables={"SPENDWEB_PUBLIC_URL": url, "SPENDWEB_GRPC_PORT": str(grpc_port)}) as server:
        documented = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
        for theirs, ours in {
            "listen 443": f"listen 127.0.0.1:{port}",
            "/etc/ssl/spend.example.com.crt": cert,
            "/etc/ssl/private/spend.example.com.key": key,
            "127.0.0.1:8000": f"127.0.0.1:{server.port}",
            "127.0.0.1:4317": f"127.0.0.1:{grpc_port}",
        }.items():
            assert theirs in documented
            documented = documented.replace(theirs, str(ours))
        spools = "".join(f"{kind}_temp_path spool;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        whole = f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ {spools} {documented} }}"
        (folder / "nginx.conf").write_text(f"user root; {whole}" if os.geteuid() == 0 else whole)
        server.cert, server.tls_port, server.grpc_port = cert, port, grpc_port
        server.tls = ssl.create_default_context(cafile=cert)
        server.http.close()
        server.http = httpx.Client(base_url=url, verify=server.tls, timeout=120, trust_env=False)
        with serving([program, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"], port, folder):
            yield server


def test_pages_are_served_with_secure_cookies(site):
    reply = site.http.get("/login")
    assert reply.status_code == 200
    assert "Secure" in reply.headers["Set-Cookie"]
    assert reply.headers["Strict-Transport-Security"].startswith("max-age=")


def test_a_load_balancer_asks_by_address_over_plain_http(site):
    reply = httpx.get(f"{site.url}/healthz", headers={"Host": "10.0.0.7:8000"}, trust_env=False)
    assert reply.status_code == 200


def test_a_large_body_streams_through_and_never_reaches_the_disk(site):
    records = [usage_record(f"large-{number}") for number in range(9000)]
    token = site.push_token("large@example.com")
    site.call("POST", "/api/v1/usage", token, json={"records": records})
    assert site.spend(token)["totals"]["requests"] == 9000
    assert "temporary file" not in (site.folder / f"{site.tls_port}.log").read_text()


def test_forty_stalled_uploads_of_one_token_hold_up_nobody_else(site):
    slow, other = site.push_token("slow@example.com"), site.push_token("other@example.com")
    head = f"POST /api/v1/uploads HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {slow}\r\n"
    with ExitStack() as stack:
        stalled = []
        for _ in range(40):
            plain = socket.create_connection(("127.0.0.1", site.tls_port))
            stalled.append(stack.enter_context(site.tls.wrap_socket(plain, server_hostname="localhost")))
            stalled[-1].sendall(f"{head}Content-Length: 50000000\r\n\r\n\n".encode())
        assert site.http.get("/healthz").status_code == 200
        assert site.call("GET", "/api/v1/budgets/check", other)["allowed"] is True
        site.call("POST", "/api/v1/usage", other, json={"records": [usage_record("beside")]})
        assert stalled[-1].recv(100).startswith(b"HTTP/1.1 429")


def test_the_real_grpc_exporter_reaches_the_receiver_on_the_same_port(site):
    wait_for(lambda: not site.spendweb("health", "grpc", "--port", site.grpc_port, check=False).returncode, "gRPC")
    token = site.push_token("grpc@example.com")
    exporter = OTLPSpanExporter(
        f"https://localhost:{site.tls_port}",
        credentials=grpc.ssl_channel_credentials(site.cert.read_bytes()),
        headers={"authorization": f"Bearer {token}"},
        timeout=60,
    )
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    call = {"operation.name": "chat", "provider.name": "anthropic", "request.model": "claude-sonnet-4-6"}
    call |= {"usage.input_tokens": 1000, "usage.output_tokens": 10}
    provider.get_tracer("shop").start_span("chat", attributes={f"gen_ai.{k}": v for k, v in call.items()}).end()
    provider.shutdown()
    assert site.spend(token)["totals"]["tokens"]["input"] == 1000
