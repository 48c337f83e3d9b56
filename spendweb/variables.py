"""Reads the SPENDWEB_ variables for the settings. A missing or bad value stops start-up with its name."""

from collections.abc import Callable
from email.utils import parseaddr
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlencode, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured

Value = TypeVar("Value")
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")

_env = environ.FileAwareEnv()  # NAME_FILE names a file that holds the value.


def read(name: str, parse: Callable[[str], Value], default: str | None = None) -> Value:
    """An empty variable counts as unset. The message never quotes the value, which may hold a password."""
    try:
        text = _env.ENVIRON.get(f"SPENDWEB_{name}", "").strip() or default
    except OSError as error:
        raise ImproperlyConfigured(f"SPENDWEB_{name}_FILE cannot be read: {error.strerror}.") from None
    if text is None:
        raise ImproperlyConfigured(f"SPENDWEB_{name} is not set.")
    try:
        return parse(text)
    except (ValueError, KeyError):
        raise ImproperlyConfigured(f"SPENDWEB_{name} must be {EXPECTED[parse]}.") from None


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def count(text: str) -> int:
    _require(int(text) >= 0)
    return int(text)


def positive(text: str) -> int:
    _require(int(text) > 0)
    return int(text)


def boolean(text: str) -> bool:
    return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}[text.lower()]


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def encryption_keys(text: str) -> list[str]:
    _require(all(len(key) >= 32 for key in words(text)))
    return words(text)


def domains(text: str) -> list[str]:
    names = [word.lower().removeprefix("@") for word in words(text)]
    _require(names and all(name.replace(".", "").replace("-", "").isalnum() for name in names))
    return names


def origin(text: str) -> str:
    """As a browser writes it in the Origin header: in lower case, without a default port."""
    url = urlsplit(text.lower())
    _require(url.scheme in ("http", "https") and url.hostname and url.port != 0 and " " not in url.netloc)
    _require(not (url.path.strip("/") or url.query or url.fragment or url.username))
    return f"{url.scheme}://{url.netloc.removesuffix(':443' if url.scheme == 'https' else ':80')}"


def issuer(text: str) -> str:
    """TLS is what proves that an identity came from the provider."""
    url = urlsplit(text)
    _require(
        not text
        or (url.scheme == "https" and url.hostname)
        or (url.scheme == "http" and url.hostname in LOOPBACK_HOSTS)
    )
    return text.rstrip("/")


def postgres(text: str) -> dict[str, Any]:
    if not text:
        return {}
    _require(urlsplit(text).scheme in ("postgres", "postgresql"))
    return dict(environ.Env.db_url_config(text))


def redis(text: str) -> str:
    """In the one spelling that redis-py and Celery read alike. Celery checks no certificate unless the URL says so."""
    url = urlsplit(text)
    _require(url.scheme in ("redis", "rediss", "unix") and url.port != 0)
    if url.scheme == "unix":
        return text
    options = dict(parse_qsl(url.query))
    database = count(options.pop("db", url.path.strip("/") or "0"))
    if url.scheme == "rediss":
        checks = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
        _require(checks in ("required", "optional", "none"))
        options["ssl_cert_reqs"] = checks
    return url._replace(path=f"/{database}", query=urlencode(options)).geturl()


def smtp(text: str) -> dict[str, Any]:
    if not text:
        return {}
    url = urlsplit(text)
    default_port = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}[url.scheme]
    _require(url.hostname)
    return dict(environ.Env.email_url_config(text)) | {"EMAIL_PORT": url.port or default_port}


def sender(text: str) -> str:
    _require("@" in parseaddr(text)[1] and text.isprintable())
    return text


EXPECTED: dict[Callable[[str], object], str] = {
    boolean: "true or false",
    count: "a whole number, 0 or more",
    positive: "a whole number, 1 or more",
    encryption_keys: "a list of keys, each of 32 or more random characters, with the newest first",
    domains: "a list of mail domains, such as example.com,example.org",
    origin: "an http:// or https:// address without a path, such as https://spend.example.com",
    issuer: "an https:// address",
    postgres: "a postgres:// URL",
    redis: "a redis://, rediss:// or unix:// URL",
    smtp: "an smtp://, smtp+tls:// or smtp+ssl:// URL with a host",
    sender: "a mail address",
}
