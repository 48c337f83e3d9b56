"""A model's long-prompt, batch and fast prices, which are separate from its standard price."""

from collections import defaultdict
from copy import copy
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from pricing.book import changes
from pricing.book.changes import Edit
from pricing.book.models import Card
from pricing.book.revisions import revising
from pricing.book.timeline import periods
from pricing.book.validation import LATEST, respell
from pricing.engine.rows import METERS, in_force


@dataclass
class SideEffects:
    """What a custom price leaves as it was, and what it hides."""

    unchanged: list[Card]  # The model's other prices.
    hidden: list[Card]  # Later built-in changes of the same price.


def save_with_related(card: Card, actor: object) -> list[Edit]:
    """Save a standard price, and change the model's other prices in the same proportion, for the same dates."""
    with revising():
        earlier = _by_variant(card)
        edits = changes.write(card, actor)
        new = edits[-1].after
        if isinstance(new, Card) and not new.variant and not new.shipped:
            standard = earlier.pop("", [])
            for cards in earlier.values():
                if related := _scaled(cards, standard, new):
                    edits += changes.write(related, actor)
        return changes.commit(edits, f"price for {new}")


def side_effects(edits: list[Edit]) -> SideEffects:
    written = [edit.after for edit in edits if isinstance(edit.after, Card) and not edit.after.shipped]
    if not written or written[0].withdrawn:
        return SideEffects([], [])
    card, variants = written[0], _by_variant(written[0])
    end = card.valid_to or card.next_start() or LATEST
    hidden = [each for each in variants[card.variant] if each.shipped and card.valid_from < each.valid_from < end]
    others = variants.keys() - {each.variant for each in written}
    spans = (_span(variants[name], card.valid_from, end) for name in sorted(others))
    return SideEffects([span[0] for span in spans if span], hidden)


def _by_variant(card: Card) -> dict[str, list[Card]]:
    named = copy(card)
    respell(named)
    variants = defaultdict(list)
    for each in Card.objects.filter(provider=named.provider, model=named.model, withdrawn=False).order_by("valid_from"):
        variants[each.variant].append(each)
    return variants


def _span(cards: list[Card], start: datetime, end: datetime) -> tuple[Card, datetime, datetime] | None:
    """The first of these prices that applies between two times, from when, and until when any of them applies."""
    within = [each for each in periods(cards) if each.start < end and (each.end or LATEST) > start]
    first = next((each for each in within if each.row), None)
    if first is None or not isinstance(first.row, Card):
        return None
    gap = next((each.start for each in within if each.row is None and each.start > first.start), end)
    return first.row, max(first.start, start), gap


def _scaled(cards: list[Card], standard: list[Card], new: Card) -> Card | None:
    if (span := _span(cards, new.valid_from, new.valid_to or new.next_start() or LATEST)) is None:
        return None
    current, start, end = span
    old = in_force(standard, start)
    rates = {meter: _rate(*(getattr(each, meter, None) for each in (current, old, new))) for meter in METERS}
    if all(rate == getattr(current, meter) for meter, rate in rates.items()):
        return None
    fields = dict(zip(Card.KEY, current.key, strict=True)) | rates | {"source": new.source}
    related = Card(**fields, valid_from=start, valid_to=None if end == LATEST else end, checked_on=new.checked_on)
    if not current.shipped and current.valid_from == start:
        related.pk = current.pk
    return related


def _rate(related: Decimal | None, old: Decimal | None, new: Decimal | None) -> Decimal | None:
    """A rate stays as it is where the standard price gives no proportion."""
    return round(related * new / old, 10) if related and old and new is not None else related
