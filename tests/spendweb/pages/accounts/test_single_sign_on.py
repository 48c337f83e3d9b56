"""The whole OpenID Connect flow, in Chromium, against a provider on loopback."""

import base64
import hashlib
import json
import runpy
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest
from allauth.socialaccount.models import SocialAccount
from cryptography.hazmat.primitives.asymmetric import rsa
from django.core.exceptions import ValidationError

from spendweb import settings as settings_module
from spendweb.accounts import addresses, oidc, people
from spendweb.accounts.models import User
from tests.support.live import free_port

ANN = {"sub": "1", "email": "Ann@example.com", "email_verified": True, "name": "Ann Lee", "groups": ["staff"]}


class Provider(BaseHTTPRequestHandler):
    """Vouches for `server.claims`, after checking the client's secret and its proof key."""

    def do_GET(self):
        url, issuer = urlsplit(self.path), self.server.issuer
        if url.path == "/.well-known/openid-configuration":
            endpoints = {f"{name}_endpoint": f"{issuer}/{name}" for name in ("authorization", "token", "userinfo")}
            self.reply(json.dumps(endpoints | {"issuer": issuer, "jwks_uri": f"{issuer}/keys"}))
        elif url.path == "/authorization":
            asked = self.server.asked = dict(parse_qsl(url.query))
            back = f"{asked['redirect_uri']}?{urlencode({'code': 'granted', 'state': asked['state']})}"
            self.reply(f'<link rel="icon" href="data:,"><a href="{back}">Allow</a>', "text/html")
        else:  # As with several real providers, the groups are only in the ID token.
            self.reply(json.dumps({name: value for name, value in self.server.claims.items() if name != "groups"}))

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=").decode()
        if (form["code"], form["client_secret"], proof) != ("granted", "shared", self.server.asked["code_challenge"]):
            return self.send_error(400)
        claims = {"iss": self.server.issuer, "aud": "spendweb", "exp": int(time.time()) + 600} | self.server.claims
        id_token = jwt.encode(claims, self.server.key, "RS256")
        return self.reply(json.dumps({"access_token": "a", "token_type": "Bearer", "id_token": id_token}))

    def reply(self, text, kind="application/json"):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def configure(settings, monkeypatch):
    """Through the environment, as an operator does."""

    def configure(issuer="https://id.example.com", **more):
        given = {"ISSUER": issuer, "CLIENT_ID": "spendweb", "CLIENT_SECRET": "shared", "DOMAINS": "Example.com"}
        for name, value in (given | {"ADMIN_GROUPS": "it", "LEAD_GROUPS": "leads, finance"} | more).items():
            monkeypatch.setenv(f"SPENDWEB_OIDC_{name}", value)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for name, value in runpy.run_path(settings_module.__file__).items():
            if name.startswith(("OIDC_", "SOCIALACCOUNT_")):
                setattr(settings, name, value)

    return configure


@pytest.fixture
def provider(configure):
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.issuer = f"http://127.0.0.1:{server.server_port}"
        server.key = rsa.generate_private_key(65537, 2048)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        configure(server.issuer)
        yield server
        server.shutdown()


def test_people_come_in_through_the_provider_with_the_role_of_their_group(provider, live_server, browser):
    def sign_in(claims):
        provider.claims = claims
        with browser.new_context() as context:
            page = context.new_page()
            page.goto(f"{live_server.url}/account")
            page.get_by_role("button", name="Sign in with single sign-on").click()
            page.get_by_role("link", name="Allow").click()
            page.wait_for_url(f"{live_server.url}/**")
            return page.locator("main").inner_text()

    assert "has not verified" in sign_in(ANN | {"email_verified": False})
    assert "Single sign-on failed" in sign_in(ANN | {"aud": "another client"})
    assert not User.objects.exists()
    assert "ann@example.com · Lead" in sign_in(ANN | {"groups": ["finance"]})
    assert "ann@example.com · Member" in sign_in(ANN)
    assert (User.objects.get().name, SocialAccount.objects.get().extra_data) == ("Ann Lee", {})


def test_a_provider_that_is_away_leaves_the_password_form(db, configure, client):
    configure(f"http://127.0.0.1:{free_port()}")
    page = client.post("/login/sso", follow=True).text
    assert "cannot be reached" in page
    assert 'type="password"' in page


def test_a_callback_that_nobody_started_signs_nobody_in(db, configure, client):
    configure(f"http://127.0.0.1:{free_port()}")
    assert client.get("/login/sso/callback?code=a&state=b").url == "/login"


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"email": "ann@example.com.example.org"}, "cannot sign in"),
        ({"email": "ann@notexample.com"}, "cannot sign in"),
        ({"email": None}, "did not send"),
        ({"email_verified": "false"}, "not verified"),
        ({"email_verified": None}, "not verified"),
        ({"groups": "staffing"}, "none of the groups"),
        ({"email": "gone@example.com"}, "deactivated"),
    ],
)
def test_others_are_refused_with_the_reason(db, configure, claims, reason):
    configure(MEMBER_GROUPS="staff")
    User.objects.create(email="gone@example.com", is_active=False)
    with pytest.raises(ValidationError, match=reason):
        oidc.admit(ANN | claims)
    assert User.objects.count() == 1


def test_a_person_is_found_by_address_and_then_kept_through_a_change_of_address(db, configure):
    configure(ADMIN_GROUPS="", LEAD_GROUPS="")
    ann = people.find_or_create("ann@example.com", role="lead")
    assert oidc.admit(ANN) == oidc.admit(ANN | {"email": "a.marsh@example.com"}) == ann
    assert addresses.addresses_of(ann) == ["ann@example.com", "a.marsh@example.com"]
    assert User.objects.get().role == "lead"


def test_groups_never_demote_the_last_admin_with_a_password(db, configure):
    configure()
    ann = people.find_or_create("ann@example.com", role="admin")
    ann.set_password("a password for tests")
    ann.save()
    bob = ANN | {"sub": "2", "email": "bob@example.com"}
    assert [oidc.admit(claims).role for claims in (bob | {"groups": ["it"]}, ANN, bob)] == ["admin", "admin", "member"]


def test_someone_from_the_provider_cannot_give_themselves_a_password(db, configure, client):
    configure()
    client.force_login(oidc.admit(ANN))
    assert client.get("/account/password").status_code == 403


TENANT = "11111111-2222-3333-4444-555555555555"
ENTRA = f"https://login.microsoftonline.com/{TENANT}/v2.0"
GOOGLE = "https://accounts.google.com"
FROM_ENTRA = {"sub": "1", "iss": ENTRA, "tid": TENANT, "email": "ann@example.com"}
GUEST = FROM_ENTRA | {"idp": "https://sts.windows.net/99999999-2222-3333-4444-555555555555/"}


@pytest.mark.parametrize(
    ("issuer", "claims", "refusal"),
    [
        (ENTRA, FROM_ENTRA, None),
        (ENTRA, FROM_ENTRA | {"email": None, "preferred_username": "Ann@example.com"}, None),
        (ENTRA, FROM_ENTRA | {"xms_edov": False}, "not verified"),
        (ENTRA, FROM_ENTRA | {"acct": 1}, "not verified"),
        (ENTRA, GUEST, "not verified"),
        (ENTRA, GUEST | {"email": None, "preferred_username": "ann@example.com"}, "did not send"),
        (ENTRA, GUEST | {"xms_edov": True}, None),
        (ENTRA.replace(TENANT, "organizations"), FROM_ENTRA, "not verified"),
        ("https://id.example.com", FROM_ENTRA | {"xms_edov": True}, "not verified"),
        (GOOGLE, ANN | {"hd": "example.com"}, None),
        (GOOGLE, ANN, "not managed"),
        (GOOGLE, ANN | {"hd": "example.org"}, "not managed"),
    ],
)
def test_each_provider_proves_an_address_in_its_own_way(db, configure, issuer, claims, refusal):
    configure(issuer)
    ann = people.find_or_create("ann@example.com")
    if refusal:
        with pytest.raises(ValidationError, match=refusal):
            oidc.admit(claims)
    else:
        assert oidc.admit(claims) == ann


def test_an_operator_can_vouch_for_a_provider_that_verifies_no_address(db, configure):
    configure(TRUST_EMAILS="true")
    assert oidc.admit(ANN | {"email_verified": False}).email == "ann@example.com"


@pytest.mark.parametrize("too_many", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_an_admin_with_too_many_groups_to_list_stays_an_admin(db, configure, too_many):
    configure(ENTRA, MEMBER_GROUPS="staff")
    people.find_or_create("root@example.com", role="admin")
    with pytest.raises(ValidationError, match="too many groups"):
        oidc.admit(FROM_ENTRA | too_many)
    oidc.admit(FROM_ENTRA | {"groups": ["it"]})
    assert oidc.admit(FROM_ENTRA | too_many).role == "admin"
    assert oidc.admit(FROM_ENTRA | {"groups": ["staff"]}).role == "member"


def test_an_absent_groups_claim_neither_demotes_a_lead_nor_lets_them_in(db, configure):
    configure()
    oidc.admit(ANN | {"groups": ["leads"]})
    with pytest.raises(ValidationError, match="sent no groups"):
        oidc.admit(ANN | {"groups": None})
    assert User.objects.get().role == "lead"
    assert oidc.admit(ANN | {"groups": []}).role == oidc.admit(ANN | {"groups": None}).role == "member"


def test_the_finance_role_follows_groups_only_once_it_has_its_own(db, configure):
    configure(LEAD_GROUPS="leads")
    people.find_or_create("ann@example.com", role="finance")
    assert oidc.admit(ANN).role == "finance"
    configure(LEAD_GROUPS="leads", FINANCE_GROUPS="money")
    assert [oidc.admit(ANN | {"groups": groups}).role for groups in (["staff"], ["money"])] == ["member", "finance"]
