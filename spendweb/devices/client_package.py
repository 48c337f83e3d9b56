"""The client's wheel, which client/build.py puts here when the server is built."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.urls import reverse

DIST = Path(__file__).parent / "dist"
NOT_BUILT = "This server was installed without the client. Run `make client` in its checkout."


class ClientPackage(NamedTuple):
    file: Path
    version: str
    sha256: str

    @property
    def path(self) -> str:
        return reverse("client-wheel", args=[self.file.name])

    @property
    def url(self) -> str:
        """pip checks the download against the hash in it."""
        return f"{settings.PUBLIC_URL}{self.path}#sha256={self.sha256}"


def current() -> ClientPackage | None:
    return next(map(_read, DIST.glob("spendweb_push-*.whl")), None)


@lru_cache(maxsize=1)
def _read(file: Path) -> ClientPackage:
    return ClientPackage(file, file.name.split("-")[1], hashlib.sha256(file.read_bytes()).hexdigest())
