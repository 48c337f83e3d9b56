import re
import time
from importlib import import_module

import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from django.apps import apps
from django.core.management import call_command
from django.utils import timezone

from spendweb import encryption
from spendweb.accounts import links, people
from spendweb.accounts.models import Organisation, User
from spendweb.audit.models import Entry
from tests.support.live import free_port

pytestmark = pytest.mark.django_db
PASSWORD = "a password for tests"


@pytest.fixture
def ann():
    ann = people.find_or_create("ann@example.com", role="admin")
    ann.set_password(PASSWORD)
    ann.save()
    return ann


def path_of(link):
    return link.removeprefix("http://127.0.0.1:8000")


def sign_in(client, email="ann@example.com", password=PASSWORD, **headers):
    return client.post("/login", {"login": email, "password": password}, headers=headers)


def is_signed_in(client):
    return client.get("/account").status_code == 200


def test_the_first_link_sets_everything_up_once(client):
    call_command("load_prices", verbosity=0)
    link, spare = (path_of(links.setup_link(timezone.now())) for _ in range(2))
    form = {"name": "Ann", "email": "ann@example.com", "password": PASSWORD, "organisation_name": "Acme"}
    form |= {"time_zone": "Europe/Berlin", "people": "hidden"}
    assert "too short" in client.post(link, form | {"password": "short"}).text

    assert client.post(link, form).url == "/"

    current = Organisation.current()
    assert (current.name, current.time_zone, current.people_visible) == ("Acme", "Europe/Berlin", False)
    assert not current.plan_question_answered
    assert client.get("/settings").status_code == 200
    assert [client.post(path, form | {"email": "eve@example.com"}).status_code for path in (link, spare)] == [404, 404]


def test_an_invitation_works_once_and_does_not_open_set_up(client):
    link = path_of(links.password_link(people.find_or_create("bob@example.com"), now=timezone.now(), actor=None))
    assert client.get(link.replace("join", "setup")).status_code == 404
    client.post(link, {"name": "Bob", "password": PASSWORD})
    assert is_signed_in(client)
    client.post("/logout")
    assert (is_signed_in(client), client.get(link).status_code) == (False, 404)
    sign_in(client, "Bob@Example.com")
    assert is_signed_in(client)


def test_changing_a_password_cancels_an_unused_sign_in_link(client, ann):
    link = path_of(links.password_link(ann, now=timezone.now(), actor=None))
    sign_in(client)
    new = "another password"
    client.post("/account/password", {"oldpassword": PASSWORD, "password1": new, "password2": new})
    assert client.get(link).status_code == 404


def test_a_bot_cannot_sign_in(client, ann):
    User.objects.update(is_bot=True)
    sign_in(client)
    assert not is_signed_in(client)


def test_djangos_admin_has_no_sign_in_form_of_its_own(client, ann):
    assert client.post("/admin/login/", {"username": ann.email, "password": PASSWORD}).url == "/login?next=/admin/"
    assert not is_signed_in(client)
    sign_in(client)
    listed = client.get("/admin/").text
    assert not any(
        f"/admin/{app}/" in listed for app in ("account", "accounts", "audit", "auth", "mfa", "socialaccount")
    )


def test_guessing_one_password_is_stopped_even_while_redis_is_away(client, ann, settings):
    away = settings.CACHES["redis"] | {"LOCATION": f"redis://127.0.0.1:{free_port()}"}
    settings.CACHES = settings.CACHES | {"redis": away}
    for _ in range(5):
        assert "not correct" in sign_in(client, password="wrong").text
    assert "Too many failed" in sign_in(client).text
    assert not is_signed_in(client)


@pytest.mark.parametrize(("proxies", "other_gets_in"), [(1, True), (0, False)])
def test_the_limit_follows_the_address_that_a_trusted_proxy_saw(client, ann, settings, proxies, other_gets_in):
    settings.ALLAUTH_TRUSTED_PROXY_COUNT = proxies
    for n in range(10):
        sign_in(client, f"{n}@example.com", x_forwarded_for=f"198.51.100.{n}, 192.0.2.1")
    assert "Too many failed" in sign_in(client, x_forwarded_for="198.51.100.99, 192.0.2.1").text
    sign_in(client, x_forwarded_for="192.0.2.2")
    assert is_signed_in(client) == other_gets_in


def test_a_reset_mail_goes_only_to_someone_with_a_password_and_works_once(client, ann, settings, mailoutbox):
    settings.MAIL_ENABLED = True
    people.find_or_create("bob@example.com")
    for email in ("bob@example.com", "nobody@example.com", ann.email):
        assert client.post("/reset", {"email": email}).url == "/reset/sent"
    (mail,) = mailoutbox
    link = path_of(re.search(r"http://127.0.0.1:8000/\S+", mail.body)[0])
    client.post(client.get(link).url, {"password1": "another password", "password2": "another password"})
    assert "This link has expired" in client.get(link, follow=True).text
    sign_in(client, password="another password")
    assert is_signed_in(client)


def test_a_mail_server_that_is_away_does_not_show_who_has_an_account(client, ann, settings):
    settings.MAIL_ENABLED, settings.EMAIL_HOST, settings.EMAIL_PORT = True, "127.0.0.1", free_port()
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    assert client.post("/reset", {"email": ann.email}).url == "/reset/sent"


def test_without_mail_the_reset_page_points_to_an_admin(client):
    assert "Ask an admin" in client.get("/reset").text


def test_a_two_factor_code_is_asked_for_after_a_password_and_after_a_link(client, ann):
    def code(steps=0):
        return format_hotp_value(hotp_value(secret, int(time.time()) // 30 + steps))

    sign_in(client)
    client.post("/account/confirm", {"password": PASSWORD})
    secret = client.get("/account/two-factor/activate").context["form"].secret
    assert "Unused codes" in client.post("/account/two-factor/activate", {"code": code()}, follow=True).text
    client.post("/logout")

    link = path_of(links.password_link(ann, now=timezone.now(), actor=None))
    assert client.post(link, {"name": "Ann", "password": PASSWORD}).url == "/login/code"
    assert sign_in(client).url == "/login/code"
    assert not is_signed_in(client)
    client.post("/login/code", {"code": code(1)})
    assert is_signed_in(client)

    call_command("sign_in_link", "--email", ann.email, "--remove-totp")
    client.post("/logout")
    assert sign_in(client).url == "/"


@pytest.mark.django_db(transaction=True)  # allauth sends its signals after the commit.
def test_two_factor_changes_are_audited_and_secrets_are_encrypted_and_rotated(client, ann, settings):
    sign_in(client)
    client.post("/account/confirm", {"password": PASSWORD})
    secret = client.get("/account/two-factor/activate").context["form"].secret
    client.post("/account/two-factor/activate", {"code": format_hotp_value(hotp_value(secret, int(time.time()) // 30))})
    assert secret not in str([*Authenticator.objects.values(), dict(client.session)])
    new_key = "n" * 50
    settings.ENCRYPTION_KEYS = [new_key, *settings.ENCRYPTION_KEYS]
    encryption.rotate()
    settings.ENCRYPTION_KEYS = [new_key]
    assert encryption.decrypt(Authenticator.objects.get(type="totp").data["secret"]) == secret
    client.post("/account/recovery-codes/new")
    client.post("/account/two-factor/deactivate")
    assert list(Entry.objects.filter(actor=ann.email).order_by("pk").values_list("action", flat=True)) == [
        "turn on two-factor authentication",
        "replace recovery codes",
        "turn off two-factor authentication",
    ]


def test_an_authenticator_from_the_first_release_works_after_the_upgrade(client, ann):
    secret = "JBSWY3DPEHPK3PXP"
    Authenticator.objects.create(user=ann, type="totp", data={"secret": secret})
    import_module("spendweb.accounts.migrations.0003_encrypt_two_factor_secrets").encrypt_secrets(apps, None)
    assert secret not in str(Authenticator.objects.get().data)
    sign_in(client)
    client.post("/login/code", {"code": format_hotp_value(hotp_value(secret, int(time.time()) // 30))})
    assert is_signed_in(client)
