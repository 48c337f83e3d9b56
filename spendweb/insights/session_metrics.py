"""For each kind of finding, the tokens that it concerns in a session's requests, and what they cost."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from msgspec.structs import replace

from pricing.engine import spellings
from pricing.engine.book import Book
from pricing.engine.tariff import Price, Usage
from spendweb.insights.calls import Call, held_to
from spendweb.insights.models import Kind
from spendweb.insights.summary import Thread

SMALLEST_CACHE_TOKENS = 1024  # Providers do not cache less.
LONG_SESSION_TURNS, LONG_SESSION_RESENT_SHARE, LONG_CONTEXT_TOKENS = 40, 0.8, 100_000
LARGE_PREFIX_TURNS, LARGE_PREFIX_TOKENS = 3, 30_000
SAME_CONTEXT_SHARE = 0.8  # A prompt that shrank below this was compacted or cleared, so it is new text.
LIFETIMES = (timedelta(minutes=5), timedelta(hours=1))
OPENAI_LIFETIMES = (timedelta(minutes=30), timedelta(hours=12))  # Of its models that charge for writes.

_FREE = Price(list_usd=Decimal(0), cost_usd=Decimal(0))
_FRONT = ("cache_read", "cache_write_long", "cache_write", "input")  # The order of the classes within a prompt.


class Priced:
    """A call with its tariff."""

    def __init__(self, call: Call, book: Book) -> None:
        self.call, self.usage, self.prompt = call, call.usage, call.prompt
        at = call.occurred_at
        self.tariff = book.tariff(call.provider, call.reported_model, at, call.tier, call.speed, call.geo)
        self.price = self.tariff.price(self.usage, at, banded=call.requests == 1)
        self.card = self.price.card
        self._own_band = held_to(self.tariff, self.card) if self.card else self.tariff

    def price_of(self, usage: Usage) -> Price:
        return self._own_band.price(usage, self.call.occurred_at, banded=False)

    def less(self, kind: Kind, tokens: Usage, otherwise: Usage) -> "Amount":
        """How much more it cost than it would have with the other counts."""
        return Amount(kind, self, tokens, self.price, self.price_of(otherwise))

    def part(self, kind: Kind, tokens: Usage) -> "Amount":
        return Amount(kind, self, tokens, self.price_of(tokens), _FREE)


class Amount(NamedTuple):
    """One price minus another. It is unknown if either price is."""

    kind: Kind
    source: Priced
    tokens: Usage
    price: Price
    less: Price
    above_tokens: int = 0


def amounts(
    calls: Iterable[Call], book: Book, bands: Sequence[int], threads: dict[str, Thread], *, is_fork: bool
) -> Iterator[Amount]:
    """For one segment's calls in order of time, which it adds to `threads`. `bands` is sorted and starts at 0."""
    new_turns: dict[str, list[Priced]] = defaultdict(list)
    for call in calls:
        priced = Priced(call, book)
        yield from _alone(priced, book, bands)
        if call.session_id and call.is_turn:
            new_turns[call.subagent].append(priced)
    for subagent, turns in new_turns.items():
        thread = threads[subagent] = threads.pop(subagent, Thread())
        prompt_before = thread.last_prompt
        thread.add([turn.call for turn in turns])
        yield from _cache([turn for turn in turns if turn.call.has_cache_split], thread)
        yield from _old_context(turns, thread, prompt_before)
        if subagent or not is_fork:  # A fork starts with its parent's whole conversation.
            yield from _large_prefix(turns, thread)


def _alone(priced: Priced, book: Book, bands: Sequence[int]) -> Iterator[Amount]:
    call, usage, card, at = priced.call, priced.usage, priced.card, priced.call.occurred_at
    if not call.has_cache_split:
        yield Amount(Kind.UNSPLIT, priced, usage, Price(), _FREE)
    else:
        band = bands[max(bisect_left(bands, priced.prompt) - 1, 0)] if call.requests == 1 else 0
        yield Amount(Kind.USAGE, priced, usage, priced.price, _FREE, band)
        if call.input < priced.prompt:
            uncached = priced.price_of(Usage(input=priced.prompt, output=call.output))
            yield Amount(Kind.CACHE_SAVING, priced, Usage(cache_read=call.cache_read), uncached, priced.price)
    if card and card.above_tokens:
        yield Amount(Kind.BAND, priced, usage, priced.price, priced.tariff.price(usage, at, banded=False))
    tier, speed = (card.tier, card.speed) if card else spellings.service(call.provider, call.tier, call.speed)
    if speed or tier == "priority":
        standard = Price()
        if card:
            cards = book.tariff(card.provider, card.model, at, "" if tier == "priority" else tier).cards
            standard = replace(priced.tariff, cards=cards).price(usage, at, banded=call.requests == 1)
        yield Amount(Kind.FAST, priced, usage, priced.price, standard)


def _cache(turns: list[Priced], thread: Thread) -> Iterator[Amount]:
    for turn in turns:
        call, usage, before = turn.call, turn.usage, thread.last_with_cache_counts
        charges_writes = bool(turn.card and turn.card.cache_write is not None)
        short, long = OPENAI_LIFETIMES if charges_writes and call.provider in ("openai", "azure") else LIFETIMES
        pause = call.occurred_at - before.occurred_at if before else timedelta(0)
        same_model = before is not None and before.model == call.model
        lost = _lost_tokens(before, turn) if before else 0
        rewritten = _take(usage, lost, _FRONT[1:])
        kept = _as_read(usage, rewritten)
        expired = bool(lost) and same_model and pause > (long if thread.has_long_cache else short)

        if lost and not thread.uses_cache:
            if same_model and pause <= short:
                cached = replace(kept, input=0, cache_write=kept.input) if charges_writes else kept
                yield turn.less(Kind.UNCACHED, rewritten, cached)
        elif lost and not same_model:
            yield turn.less(Kind.SWITCH, rewritten, kept)
        elif expired:
            yield turn.less(Kind.IDLE, rewritten, kept)

        if call.cache_write or call.cache_write_long:
            thread.has_long_cache = call.cache_write_long > call.cache_write
        # Where a source counts writes as plain input, the cost of longer ones cannot be worked out.
        if thread.counts_writes and charges_writes and turn.card and turn.card.cache_write_long is not None:
            if thread.has_long_cache:
                yield _with_short_cache(turn, expires=same_model and pause > short)
            elif expired and pause <= long:
                yield _with_long_cache(turn, kept, rewritten)
            else:
                yield _with_long_cache(turn, usage, Usage())
        thread.last_with_cache_counts = call


def _lost_tokens(before: Call, turn: Priced) -> int:
    """How much of the last prompt was sent again and not read from the cache, where that is most of it."""
    if turn.prompt < SAME_CONTEXT_SHARE * before.prompt:
        return 0
    # Where writes are counted, plain input was never in the cache.
    wrote = before.cache_write or before.cache_write_long
    cached = min(before.prompt - (before.input if wrote else 0), turn.prompt)
    lost = cached - turn.call.cache_read
    return lost if lost >= max(SMALLEST_CACHE_TOKENS, cached / 2) else 0


def _with_long_cache(turn: Priced, usage: Usage, spared: Usage) -> Amount:
    written = usage.cache_write + usage.cache_write_long
    return turn.less(Kind.LONGER_CACHE, spared, replace(usage, cache_write=0, cache_write_long=written))


def _with_short_cache(turn: Priced, *, expires: bool) -> Amount:
    usage = turn.usage
    read = 0 if expires else usage.cache_read
    otherwise = Usage(usage.input, read, turn.prompt - usage.input - read, 0, usage.output)
    return turn.less(Kind.SHORTER_CACHE, Usage(cache_write_long=usage.cache_write_long), otherwise)


def _old_context(turns: list[Priced], thread: Thread, prompt_before: int) -> Iterator[Amount]:
    if thread.turns < LONG_SESSION_TURNS or thread.resent_tokens < LONG_SESSION_RESENT_SHARE * thread.tokens:
        return
    for turn in turns:
        if (excess := min(prompt_before, turn.prompt) - LONG_CONTEXT_TOKENS) > 0:
            yield turn.part(Kind.LONG_SESSION, _take(turn.usage, excess, _FRONT))
        prompt_before = turn.prompt


def _large_prefix(turns: list[Priced], thread: Thread) -> Iterator[Amount]:
    """What every turn carries is at most the smallest prompt."""
    excess = thread.smallest_prompt - LARGE_PREFIX_TOKENS
    if excess > 0 and thread.turns >= LARGE_PREFIX_TURNS:
        for turn in turns:
            yield turn.part(Kind.PREFIX, _take(turn.usage, excess, _FRONT))


def _take(usage: Usage, tokens: int, classes: Sequence[str]) -> Usage:
    """That many of its tokens, taken from the classes in the given order."""
    taken = {}
    for name in classes:
        taken[name] = min(getattr(usage, name), tokens)
        tokens -= taken[name]
    return Usage(**taken)


def _as_read(usage: Usage, part: Usage) -> Usage:
    return Usage(
        usage.input - part.input,
        usage.cache_read + part.input + part.cache_write + part.cache_write_long,
        usage.cache_write - part.cache_write,
        usage.cache_write_long - part.cache_write_long,
        usage.output,
    )
