"""Signing in: through the browser (RFC 8628), with an access token, or with an enrolment key."""

import os
import sys
import time
import webbrowser
from contextlib import suppress

import typer

from ingest.push import agents, billing, disk, exclusions, git, health, notices
from ingest.push import settings as saved
from ingest.push.changes import run
from ingest.push.problems import Problem, Rejected, Unreachable
from ingest.push.replies import Authorization, DeviceInfo, Enrolled, Grant
from ingest.push.server import Server
from ingest.push.settings import Login, Settings
from ingest.push.wording import plain
from ingest.records import Billing

CLIENT_ID = "spendweb-push"
GRANT_TYPE = "urn:ietf:params:oauth:grant-type:device_code"


def sign_in(address: str, token: str, billing_options: list[str], *, use_browser: bool) -> None:
    """A saved access token that still works is kept."""
    settings, answers = saved.load(), billing.from_options(billing_options)
    url = _server_url(address, settings)
    if token := token or os.environ.get("SPENDWEB_TOKEN", ""):
        login = Login(url, saved.clean_token(token))
    elif kept := _working_login(settings, url):
        login = kept
    elif use_browser:
        login = Login(url, _token_from_browser(url))
    else:
        raise Problem("There is no terminal. Add --browser to sign in from a browser, or set SPENDWEB_TOKEN.")
    info = _save_login(settings, login)

    found = agents.found()
    if sys.stdin.isatty() and not answers:
        answers = billing.ask(found, settings, info.billing)
    billing.apply(settings, answers)
    saved.save(settings)
    for name in health.unanswered(settings, found) if info.billing == Billing.UNKNOWN else ():
        print(f"{agents.title(name)} may show as unpriced. If so, run `spendweb-push login --billing {name}=metered`.")
    if info.confirm_url and not billing_options:
        print(plain(f"This machine can only send usage. To see your figures here, confirm it: {info.confirm_url}"))
        if use_browser:
            _open(info.confirm_url)
    exclusions.enforce(settings)


def enrol(address: str, email: str, billing_options: list[str]) -> None:
    """Device management runs this again and again, so a sign-in that works is kept."""
    settings, answers = saved.load(), billing.from_options(billing_options)
    url = _server_url(address, settings)
    _save_login(settings, _working_login(settings, url) or Login(url, _token_from_key(url, email)))
    if settings.withholds_usage:
        notices.add(exclusions.MANAGED)
    settings.managed = True
    billing.apply(settings, {name: way for name, way in answers.items() if name not in settings.asked_billing})
    saved.save(settings)
    exclusions.enforce(settings)


def sign_out() -> None:
    settings = saved.load()
    settings.token = ""
    saved.save(settings)
    print("Signed out. The access token itself works until you revoke it on the server’s Devices page.")


def _server_url(address: str, settings: Settings) -> str:
    if not (address := address or os.environ.get("SPENDWEB_URL") or settings.url):
        if not sys.stdin.isatty():
            raise Problem("Give the server’s address, as in `spendweb-push login https://spend.example.com`.")
        address = typer.prompt("The server’s address")
    return saved.server_url(address)


def _working_login(settings: Settings, url: str) -> Login | None:
    if not settings.token or url != settings.url:
        return None
    try:
        with Server(login := Login(url, settings.token)) as server:
            server.get("device", DeviceInfo)
    except Rejected as rejection:
        if rejection.status != 401:
            raise
        return None
    return login


def _save_login(settings: Settings, login: Login) -> DeviceInfo:
    with Server(login) as server:
        info = server.get("device", DeviceInfo)
    settings.managed = settings.managed and login.url == settings.url
    settings.url, settings.token = login.url, login.token
    saved.save(settings)
    print(plain(f"Signed in to {info.organisation or login.url} as {info.email}. Saved in {disk.settings_path()}."))
    return info


def _token_from_browser(url: str) -> str:
    with Server(Login(url)) as server:
        fields = {"client_id": CLIENT_ID, "device": health.machine_name()}
        started = server.post_form("device/authorization", Authorization, fields)
        print(plain(f"To sign in, open {started.verification_uri_complete}"))
        print(plain(f"and check that it shows the code {started.user_code}. Waiting…"), flush=True)
        _open(started.verification_uri_complete)
        fields = {"client_id": CLIENT_ID, "grant_type": GRANT_TYPE, "device_code": started.device_code}
        interval, deadline = started.interval, time.monotonic() + started.expires_in
        while time.monotonic() < deadline:
            time.sleep(interval)
            try:
                return server.post_form("device/token", Grant, fields).access_token
            except Unreachable:
                interval *= 2
            except Rejected as rejection:
                if rejection.code == "access_denied":
                    raise Problem("The sign-in was denied in the browser. Nothing was saved.") from rejection
                if rejection.code not in ("authorization_pending", "slow_down"):
                    break
                interval += 5 * (rejection.code == "slow_down")
    raise Problem("The code has expired. Run the command again for a new one.")


def _token_from_key(url: str, email: str) -> str:
    if not (key := os.environ.get("SPENDWEB_ENROLMENT_KEY", "").strip()):
        raise Problem("Set SPENDWEB_ENROLMENT_KEY to a key from the server’s Connect page.")
    candidates = [email] if (email := email or os.environ.get("SPENDWEB_EMAIL", "")) else _likely_addresses()
    refusal = "This user’s email address is not known."
    with Server(Login(url, saved.clean_token(key))) as server:
        for candidate in candidates:
            try:
                return server.post("enrol", Enrolled, {"email": candidate, "device": health.machine_name()}).token
            except Rejected as rejection:
                if rejection.status == 401:
                    raise Problem("The enrolment key is wrong or revoked. Ask an admin for a new one.") from rejection
                refusal = f"{candidate} was not enrolled. {rejection}"
    raise Problem(f"{refusal} Give the address in SPENDWEB_EMAIL.")


def _likely_addresses() -> list[str]:
    """The server takes only those in the key's domains."""
    directory_name = run("whoami", "/upn").stdout.strip() if sys.platform == "win32" else ""
    return [address for address in (directory_name, git.configured_email()) if "@" in address]


def _open(url: str) -> None:
    """Without a desktop, Python would start a text browser in this terminal."""
    has_desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()
    if has_desktop and url.startswith(("http://", "https://")):
        with suppress(webbrowser.Error):
            webbrowser.open(url)
