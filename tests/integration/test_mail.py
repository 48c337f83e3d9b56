"""Mail through a real server that demands TLS and a login."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest

from tests.support.live import ADMIN, Live, free_port, wait_for
from tests.support.programs import certificate, from_conda, serving

LOGIN = "spend%40example.com:p%2Fss"


@contextmanager
def mailpit(folder, scheme):
    smtp_port, web_port = free_port(), free_port()
    cert, key = certificate(folder)
    command = [from_conda("mailpit"), "--smtp", f"127.0.0.1:{smtp_port}", "--listen", f"127.0.0.1:{web_port}"]
    command += ["--smtp-tls-cert", cert, "--smtp-tls-key", key, "--smtp-disable-rdns", "--disable-version-check"]
    command += ["--smtp-require-tls" if scheme == "smtp+ssl" else "--smtp-require-starttls"]
    with (
        serving(command, smtp_port, folder, {"MP_SMTP_AUTH": "spend@example.com:p/ss"}),
        httpx.Client(base_url=f"http://127.0.0.1:{web_port}/api/v1", trust_env=False) as api,
    ):
        variables = {"SPENDWEB_EMAIL_URL": f"{scheme}://{LOGIN}@localhost:{smtp_port}", "SSL_CERT_FILE": str(cert)}
        yield SimpleNamespace(variables=variables, api=api, inbox=lambda: api.get("/messages").json()["messages"])


def send_test_mail(variables):
    command = [sys.executable, "-m", "django", "sendtestemail", "ann@example.com"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


@pytest.mark.parametrize("scheme", ["smtp+tls", "smtp+ssl"])
def test_mail_is_sent_only_to_a_server_whose_certificate_is_trusted(tmp_path, scheme):
    with mailpit(tmp_path, scheme) as server:
        distrusting = server.variables | {"SSL_CERT_FILE": str(certificate(tmp_path, "other")[0])}
        assert "CERTIFICATE_VERIFY_FAILED" in send_test_mail(distrusting).stderr
        assert send_test_mail(server.variables).returncode == 0
        assert [mail["To"][0]["Address"] for mail in server.inbox()] == ["ann@example.com"]


def test_a_password_reset_arrives_with_a_link_that_opens(tmp_path):
    with mailpit(tmp_path, "smtp+tls") as mail, Live(tmp_path, variables=mail.variables) as server:
        set_password = f"""
from spendweb.accounts.models import User
user = User.objects.get(email="{ADMIN}"); user.set_password("a forgotten password"); user.save()
"""
        server.manage("shell", "--command", set_password)
        token = server.http.get("/reset").cookies["csrftoken"]
        server.http.post("/reset", data={"email": ADMIN, "csrfmiddlewaretoken": token})
        (message,) = wait_for(mail.inbox, "the mail", seconds=30)
        link = re.search(rf"{server.url}/\S+", mail.api.get(f"/message/{message['ID']}").json()["Text"])[0]
        assert 'type="password"' in server.http.get(link, follow_redirects=True).text
