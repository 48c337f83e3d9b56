"""Single sign-on and SCIM on a running server, with a certified OpenID provider."""

import json
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.support.live import Live, free_port
from tests.support.programs import from_npm, from_system, serving

ACCOUNTS = {
    "ann": {"email": "Ann@example.com", "email_verified": True, "name": "Ann Lee", "groups": ["staff", "it"]},
    "bob": {"email": "bob@example.com", "email_verified": True, "groups": ["staff"]},
    "unverified": {"email": "ann@example.com", "email_verified": False, "groups": ["it"]},
    "outsider": {"email": "cy@example.com", "email_verified": True, "groups": []},
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("sign-in"), free_port()
    (folder / "node_modules").symlink_to(from_npm("oidc-provider", "9.16.1") / "node_modules")
    script = shutil.copy(Path(__file__).with_name("oidc_provider.mjs"), folder)
    settings = {
        "ISSUER": f"http://127.0.0.1:{port}",
        "CLIENT_ID": "spendweb",
        "CLIENT_SECRET": "shared",
        "DOMAINS": "example.com",
        "SCOPES": "openid profile email groups",
        "ADMIN_GROUPS": "it",
        "MEMBER_GROUPS": "staff",
    }
    live = Live(folder, variables={f"SPENDWEB_OIDC_{name}": value for name, value in settings.items()})
    provider = {"PORT": str(port), "REDIRECT_URI": f"{live.url}/login/sso/callback", "ACCOUNTS": json.dumps(ACCOUNTS)}
    with serving([from_system("node", "nodejs"), script], port, folder, provider), live:
        yield live


def csrf_of(page):
    return {"csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', page.text)[1]}


@contextmanager
def signed_in_as(server, account):
    """Without a browser, which would load the fonts of the provider's page from the internet."""
    with httpx.Client(base_url=server.url, follow_redirects=True, trust_env=False, timeout=60) as browser:
        form = browser.post("/login/sso", data=csrf_of(browser.get("/login")) | {"next": "/account"})
        consent = browser.post(form.url, data={"prompt": "login", "login": account, "password": "any"})
        yield browser, browser.post(consent.url, data={"prompt": "consent"})


@pytest.mark.parametrize(
    ("account", "shown"),
    [
        ("ann", "ann@example.com · Admin"),
        ("unverified", "has not verified your email address"),
        ("outsider", "none of the groups"),
    ],
)
def test_the_provider_decides_who_signs_in_and_with_which_role(server, account, shown):
    with signed_in_as(server, account) as (_, page):
        assert shown in page.text


def test_a_leaver_in_the_directory_is_signed_out_and_cannot_sign_in_again(server):
    with signed_in_as(server, "ann") as (admin, page):
        token = re.search(r"spw_\w+", admin.post("/settings/tokens", data=csrf_of(page) | {"action": "scim"}).text)[0]
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/scim+json"}
    user = {"schemas": ["urn:ietf:params:scim:schemas:core:2.0:User"], "userName": "bob@example.com"}
    location = server.http.post("/scim/v2/Users", headers=headers, json=user).headers["Location"]
    with signed_in_as(server, "bob") as (bob, page):
        assert "bob@example.com · Member" in page.text
        assert server.http.put(location, headers=headers, json=user | {"active": False}).status_code == 200
        assert bob.get("/account").url.path == "/login"
    with signed_in_as(server, "bob") as (_, page):
        assert "deactivated" in page.text
