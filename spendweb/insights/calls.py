"""The fields of a request that findings and branch costs need."""

from datetime import datetime
from decimal import Decimal

from django.db.models import QuerySet
from msgspec import Struct
from msgspec.structs import replace

from ingest.ledger.models import Request
from ingest.records import Counted
from pricing.engine.rows import Card
from pricing.engine.tariff import Tariff, Usage

_NO_SPLIT = {Counted.NO_CACHE_SPLIT.value, Counted.MISSING.value}
_NO_PROMPT = {Counted.REMAINDER.value, Counted.MISSING.value}


class Call(Struct, frozen=True, gc=False):
    session_id: int | None
    occurred_at: datetime
    user_id: int
    former_user_id: int | None
    place_id: int | None
    tag_set_id: int | None
    branch: str
    agent: str
    provider: str
    model: str
    reported_model: str
    tier: str
    speed: str
    geo: str
    column: str
    priced_by: str
    reason: str
    counted: str
    subagent: str
    purpose: str
    duration_ms: int | None
    requests: int
    input: int
    cache_read: int
    cache_write: int
    cache_write_long: int
    output: int
    card_id: int | None
    cost_usd: Decimal | None
    list_value_usd: Decimal | None

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_long

    @property
    def usage(self) -> Usage:
        """Without web searches, whose fee no finding changes."""
        return Usage(self.input, self.cache_read, self.cache_write, self.cache_write_long, self.output)

    @property
    def has_cache_split(self) -> bool:
        return self.counted not in _NO_SPLIT

    @property
    def is_turn(self) -> bool:
        """Whether it is one step of a conversation, of known size. Titles, compactions and sums are not."""
        return self.requests == 1 and not self.purpose and self.counted not in _NO_PROMPT and self.prompt > 0


def calls_of(requests: QuerySet[Request], most: int | None = None) -> list[Call]:
    return [Call(*row) for row in requests.order_by("occurred_at", "id").values_list(*Call.__struct_fields__)[:most]]


def held_to(tariff: Tariff, card: Card) -> Tariff:
    """The tariff with only this card, so that a part or a sum of requests keeps their long-prompt price."""
    return replace(tariff, cards=(replace(card, above_tokens=0),)) if card.above_tokens else tariff
