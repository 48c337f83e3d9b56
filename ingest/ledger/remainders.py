"""The part of a session's running totals that no request explains, dated when it was reported. No Django."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby

from ingest.records import Billing, Channel, Counted, Observation, SessionFacts, SessionTotal
from ingest.sources import keys, providers
from ingest.sources.values import MAX_SEARCHES

# Cache writes are one class here, as metrics do not split them. "long_writes" is a part of "writes".
CLASSES = ("input", "cache_read", "writes", "output", "web_searches")
Amounts = dict[str, Counter[str]]  # Each class by model.

CLOCK_SKEW = timedelta(minutes=2)  # A request may be dated this long after a total that includes it.

# Totals name the model that was asked for, and requests the one that answered.
_DECORATION = re.compile(r"\A.*anthropic[./]|\[1m\]|-v\d+(:\d+)?|[-@]\d{8}|@default|-\d{4}-\d\d-\d\d")


def remainders(
    facts: SessionFacts, totals: list[SessionTotal], itemised: list[Observation], parent_totals: list[SessionTotal]
) -> list[Observation]:
    """One observation for each quarter of an hour and model in which something was left over.

    Each depends only on what happened up to its own time, so resuming a session leaves earlier days as they were.
    What cannot be known is left out.
    """
    account, found = _Account(facts, parent_totals), []
    waiting = deque(sorted(itemised, key=lambda request: (request.occurred_at, _is_main_turn(request))))
    for step in _steps(totals):
        # Sub-agents and side calls can run on after the main agent's last row, which dates a transcript's total.
        while waiting and (waiting[0].occurred_at < _cut_off(step) or not _is_main_turn(waiting[0])):
            account.add_request(waiting.popleft())
        for total in step:
            account.add_total(total)
        growth = account.take_growth()
        families = sorted({family for name in CLASSES for family in growth[name]})
        found += [account.observation(family, growth, step) for family in families]
    return found


def cut_offs(totals: list[SessionTotal]) -> list[datetime]:
    """The times at which `remainders` must be able to tell earlier requests from later ones."""
    return [_cut_off(step) for step in _steps(totals)]


def quarter_of(at: datetime) -> int:
    return int(at.timestamp()) // 900


@lru_cache(maxsize=1000)
def model_family(model: str) -> str:
    return _DECORATION.sub("", model.lower()).replace(".", "-")


def _steps(totals: list[SessionTotal]) -> Iterator[list[SessionTotal]]:
    in_order = sorted(totals, key=lambda total: quarter_of(total.occurred_at))
    return (list(step) for _, step in groupby(in_order, lambda total: quarter_of(total.occurred_at)))


def _cut_off(step: list[SessionTotal]) -> datetime:
    return max(total.occurred_at for total in step) + CLOCK_SKEW


def _is_main_turn(request: Observation) -> bool:
    return not request.subagent and not request.purpose


class _Account:
    """A session's totals and requests up to some time, and how much has been counted as left over so far."""

    def __init__(self, facts: SessionFacts, parent_totals: list[SessionTotal]) -> None:
        self.facts = facts
        self.parent_totals = sorted((t for t in parent_totals if not _adds_up(t)), key=_size, reverse=True)
        self.largest: SessionTotal | None = None
        self.counters: dict[str, SessionTotal] = {}
        # Both by whether they cover only the main agent.
        self.increments: dict[bool, Amounts] = {}
        self.explained: dict[bool, Amounts] = {False: _nothing(), True: _nothing()}
        self.taken = _nothing()
        self.names = defaultdict[str, set[tuple[str, str]]](set)
        self.billers = defaultdict[str, set[str]](set)

    def add_request(self, r: Observation) -> None:
        counts = [(r.model, (r.input, r.cache_read, r.cache_write, r.cache_write_long, r.output, r.web_searches))]
        _add(self.explained[False], counts)
        if not r.subagent:
            _add(self.explained[True], counts)
        self.billers[model_family(r.model)].add(r.provider)

    def add_total(self, total: SessionTotal) -> None:
        for model, _ in total.by_model:
            self.names[model_family(model)].add((model, total.provider))
        if not _adds_up(total):
            self.largest = max(total, self.largest or total, key=_size)
        elif (earlier := self.counters.get(total.key)) is None or earlier.tokens < total.tokens:
            self.counters[total.key] = total
            amounts = self.increments.setdefault(total.main_agent_only, _nothing())
            _add(amounts, total.by_model)
            _add(amounts, earlier.by_model if earlier else (), sign=-1)

    def take_growth(self) -> Amounts:
        kinds = [_left(amounts, self.explained[only_main]) for only_main, amounts in sorted(self.increments.items())]
        if self.largest:
            explained = self.explained[self.largest.main_agent_only]
            kinds.insert(0, _left(self._own_share(self.largest, explained), explained))
        # All kinds of total cover the same calls, so the largest of each class counts, and never their sum.
        left = {name: max((kind[name] for kind in kinds), key=Counter.total) for name in (*CLASSES, "long_writes")}
        growth = _left(left, self.taken)
        for name, by_family in growth.items():
            self.taken[name].update(by_family)
        return growth

    def _own_share(self, total: SessionTotal, explained: Amounts) -> Amounts:
        """A fork's total starts from one of its parent's: the largest that fits beside the fork's own requests."""
        whole = _add(_nothing(), total.by_model)
        if not self.facts.forked_from:
            return whole
        for candidate in self.parent_totals:
            start = _add(_nothing(), candidate.by_model)
            # One from before the fork need not leave room: the fork may have requests after its last total.
            is_earlier = self.facts.first_at is not None and candidate.occurred_at <= self.facts.first_at
            needed = (start[name].total() + (0 if is_earlier else explained[name].total()) for name in CLASSES)
            if all(amount <= whole[name].total() for name, amount in zip(CLASSES, needed, strict=True)):
                return _left(whole, start)
        return _nothing()

    def observation(self, family: str, growth: Amounts, step: list[SessionTotal]) -> Observation:
        facts, named = self.facts, sorted(self.names[family])
        model, at = named[0][0], max(total.occurred_at for total in step)
        billers = [*sorted(self.billers[family]), *(name for _, name in named), providers.provider_of_model(model)]
        writes = growth["writes"][family]
        long_writes = min(growth["long_writes"][family], writes)
        return Observation(
            keys=(keys.in_session(facts.agent, facts.key, "remainder", family, quarter_of(at)),),
            channel=max(total.channel for total in step),
            agent=facts.agent,
            occurred_at=at,
            provider=min(billers, key=lambda name: (name in providers.ASSUMED, name in ("", providers.UNKNOWN))),
            model=model,
            input=growth["input"][family],
            cache_read=growth["cache_read"][family],
            cache_write=writes - long_writes,
            cache_write_long=long_writes,
            output=growth["output"][family],
            web_searches=min(growth["web_searches"][family], MAX_SEARCHES),
            counted=Counted.REMAINDER,
            session=facts.key,
            declared=next((t.declared for t in step if t.declared is not Billing.UNKNOWN), Billing.UNKNOWN),
            evidence=Billing.agreed(total.evidence for total in step) if len(facts.sign_ins) < 2 else Billing.UNKNOWN,
            tags=next((total.tags for total in step if total.tags), ()),
        )


def _adds_up(total: SessionTotal) -> bool:
    return total.is_increment or total.channel is Channel.OTLP_METRIC


def _size(total: SessionTotal) -> tuple[int, str]:
    return total.tokens, total.key


def _nothing() -> Amounts:
    return defaultdict(Counter)


def _add(amounts: Amounts, by_model: Iterable[tuple[str, tuple[int, ...]]], sign: int = 1) -> Amounts:
    for model, (uncached, read, short, long, output, searches) in by_model:
        family = model_family(model)
        counts = (uncached, read, short + long, output, searches, long)
        for name, count in zip((*CLASSES, "long_writes"), counts, strict=True):
            amounts[name][family] += sign * count
    return amounts


def _left(whole: Amounts, explained: Amounts) -> Amounts:
    """How much is left is decided over all models. It then goes to the models with the largest gaps."""
    left = _nothing()
    for name, by_family in whole.items():
        rest = by_family.total() - explained[name].total()
        for family, gap in sorted((by_family - explained[name]).items(), key=lambda item: (-item[1], item[0])):
            if rest > 0:
                left[name][family] = min(gap, rest)
                rest -= gap
    return left
