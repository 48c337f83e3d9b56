import os
import runpy
import secrets
import subprocess
import sys

import kombu
import pytest
import redis
from django.core.exceptions import ImproperlyConfigured

from spendweb import settings as settings_module
from spendweb.jobs.app import broker_url

OIDC = {"OIDC_ISSUER": "https://id.example.com", "OIDC_CLIENT_ID": "a", "OIDC_CLIENT_SECRET": "b"}


@pytest.fixture
def load(monkeypatch):
    def load(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"SPENDWEB_{name}", value)
        return runpy.run_path(settings_module.__file__)

    return load


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"SECRET_KEY": ""}, "SECRET_KEY"),
        ({"SECRET_KEY": "hunter2", "PUBLIC_URL": "https://example.com"}, "SECRET_KEY"),
        ({"SECRET_KEY_FILE": "/no/such/file"}, "SECRET_KEY_FILE"),
        ({"PUBLIC_URL": "spend.example.com"}, "PUBLIC_URL"),
        ({"PUBLIC_URL": "https://example.com/spend"}, "PUBLIC_URL"),
        ({"PUBLIC_URL": "https://example.com:port"}, "PUBLIC_URL"),
        ({"DATABASE_URL": "mysql://me:hunter2@localhost/db"}, "DATABASE_URL"),
        ({"REDIS_URL": "localhost:6379"}, "REDIS_URL"),
        ({"REDIS_URL": "redis://:hunter2@localhost?db=two"}, "REDIS_URL"),
        ({"ENCRYPTION_KEYS": "hunter2"}, "ENCRYPTION_KEYS"),
        ({"EMAIL_URL": "imap://me:hunter2@localhost"}, "EMAIL_URL"),
        ({"PROXY_COUNT": "yes"}, "PROXY_COUNT"),
        (OIDC, "OIDC_DOMAINS"),
        (OIDC | {"OIDC_ISSUER": "http://id.example.com"}, "OIDC_ISSUER"),
    ],
)
def test_a_bad_value_stops_start_up_by_name_and_is_not_quoted(load, variables, named):
    with pytest.raises(ImproperlyConfigured, match=f"SPENDWEB_{named} ") as refusal:
        load(**variables)
    assert "hunter2" not in str(refusal.value)


def test_the_public_address_is_spelt_as_browsers_send_it(load):
    loaded = load(PUBLIC_URL="HTTPS://Spend.Example.com:443/")
    assert (loaded["CSRF_TRUSTED_ORIGINS"], loaded["ALLOWED_HOSTS"][0]) == (
        ["https://spend.example.com"],
        "spend.example.com",
    )
    assert loaded["ALLAUTH_TRUSTED_PROXY_COUNT"] == 1


def test_the_mail_url_sets_the_server_and_its_encryption(load):
    loaded = load(EMAIL_URL="smtp+tls://me%40example.com:p%2Fw@mail.example.com")
    assert [loaded[f"EMAIL_{name}"] for name in ("HOST", "PORT", "HOST_USER", "HOST_PASSWORD", "USE_TLS")] == [
        *("mail.example.com", 587, "me@example.com", "p/w", True)
    ]


@pytest.mark.parametrize("url", ["redis://cache/2", "redis://cache?db=2", "rediss://cache?db=2"])
def test_celery_and_spendweb_use_the_same_redis_database(load, url):
    loaded = load(REDIS_URL=url)["REDIS_URL"]
    assert kombu.Connection(broker_url(loaded)).virtual_host == "2"
    assert redis.connection.parse_url(loaded)["db"] == 2


def test_celery_uses_the_chosen_database_of_a_unix_socket(settings):
    with kombu.Connection(broker_url(f"{settings.REDIS_URL}?db=2")) as broker:
        assert broker.channel().client.client_info()["db"] == 2


def test_an_https_address_passes_the_deployment_checks():
    variables = {"SPENDWEB_PUBLIC_URL": "https://spend.example.com", "SPENDWEB_SECRET_KEY": secrets.token_hex(32)}
    command = [sys.executable, "-m", "django", "check", "--deploy", "--fail-level", "WARNING"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
