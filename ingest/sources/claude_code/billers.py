"""Who bills a Claude Code request, and how the person was signed in."""

import re
from functools import lru_cache
from typing import NamedTuple

from ingest.records import Billing
from ingest.sources import providers
from ingest.sources.claude_code.rows import Message, Usage

_CREDENTIALS = {"login": Billing.SUBSCRIPTION, "key": Billing.METERED, "cloud": Billing.METERED}
_ID_PREFIXES = {"msg_bdrk_": "bedrock", "msg_vrtx_": "vertex", "gen-": "openrouter"}
_ISSUERS = tuple(_ID_PREFIXES)
_SNAPSHOT = re.compile(r"-\d{8}\Z")


class Routes:
    """Route rows list the routes used so far, so only a route's first appearance says when it began."""

    def __init__(self) -> None:
        self.sign_ins: set[Billing] = set()
        self.billing = Billing.UNKNOWN
        self.cloud = ""
        self._clouds: set[str] = set()
        self._credentials: set[str] = set()

    def add(self, provider: str, credential: str) -> None:
        cloud = name if (name := providers.provider(provider)) in providers.CLOUDS else ""
        self._clouds.add(cloud)
        self.cloud = cloud
        if credential not in self._credentials:
            self._credentials.add(credential)
            self.billing = _CREDENTIALS.get(credential, Billing.UNKNOWN)
            self.sign_ins.add(self.billing)

    def process_ended(self) -> None:
        """The next process may use any route seen so far, and the file would not show which."""
        if len(self.sign_ins) > 1:
            self.billing = Billing.UNKNOWN
        if len(self._clouds) > 1:
            self.cloud = ""


class Terms(NamedTuple):
    """What decides a request's price."""

    provider: str
    model: str
    evidence: Billing
    tier: str
    speed: str
    geo: str


def terms(message: Message, served: str, usage: Usage, asked: str | None, cloud: str) -> Terms:
    issuer = message.id[:9] if message.id and message.id.startswith(_ISSUERS) else ""
    return _terms(served, asked, issuer, cloud, usage.service_tier, usage.speed, usage.inference_geo)


@lru_cache(maxsize=256)
def _terms(served: str, asked: str | None, issuer: str, cloud: str, *modifiers: str | None) -> Terms:
    by_id = next((name for prefix, name in _ID_PREFIXES.items() if issuer.startswith(prefix)), "")
    by_asked = providers.provider_of_model(asked or "")
    provider = by_id or (by_asked if by_asked in providers.CLOUDS else cloud) or providers.provider_of_model(served)
    # Only the requested model's name shows a cloud's region. It is used unless a different model answered.
    as_asked = not served or (provider in providers.CLOUDS and _SNAPSHOT.sub("", served) in (asked or ""))
    model = (asked if as_asked else served) or providers.UNKNOWN
    return Terms(provider, model, providers.sign_in(provider), *map(providers.modifier, modifiers))
