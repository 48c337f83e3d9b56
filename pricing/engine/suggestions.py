"""Finds the known model that an unknown name most likely means. It is only ever shown to an admin as a suggestion."""

import re
from datetime import datetime
from difflib import SequenceMatcher

from pricing.engine import spellings
from pricing.engine.book import Book

MIN_SIMILARITY = 0.75
_NOISE = re.compile(r"20\d\d-?\d\d-?\d\d|-v\d+(?::\d+)?$|-(?:latest|preview)\b")


def closest_model(book: Book, provider: str, reported: str, at: datetime) -> tuple[str, str] | None:
    """A provider and its model. The reporting provider's own models are preferred to the makers'."""
    wanted = SequenceMatcher(b=_comparable(reported[:200]), autojunk=False)
    best, best_score = None, MIN_SIMILARITY
    for seller in dict.fromkeys((provider, *spellings.MAKERS)):
        for name in book.names(seller):
            wanted.set_seq1(_comparable(name))
            if wanted.real_quick_ratio() <= best_score or wanted.quick_ratio() <= best_score:
                continue
            if (score := wanted.ratio()) > best_score and (cards := book.tariff(seller, name, at).cards):
                best, best_score = (cards[0].provider, cards[0].model), score
    return best


def _comparable(name: str) -> str:
    """Its words in alphabetical order and then its numbers, without a route, a date or punctuation."""
    bare = _NOISE.sub("", name.lower().rpartition("/")[2])
    return " ".join([*sorted(re.findall(r"[a-z]+", bare)), *re.findall(r"\d+", bare)])
