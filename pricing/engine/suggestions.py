"""Finds the known model that an unknown name most likely means. It is only ever shown to an admin as a suggestion."""

import re
from datetime import datetime
from difflib import SequenceMatcher
from functools import lru_cache

from pricing.engine import spellings
from pricing.engine.book import Book

MIN_SIMILARITY = 0.7
_NOISE = re.compile(r"20\d\d-?\d\d-?\d\d|-v\d+(?::\d+)?$|-(?:latest|preview)\b")


def closest_model(book: Book, provider: str, reported: str, at: datetime) -> tuple[str, str] | None:
    """A provider and its model. The same version comes first, and then the reporting provider's own models."""
    words, version = _parts(reported[:200])
    matcher = SequenceMatcher(b=f"{words} {version}", autojunk=False)
    best, best_score = None, (False, MIN_SIMILARITY)
    for seller in dict.fromkeys((provider, *spellings.MAKERS)):
        for name in book.names(seller):
            known = _parts(name)
            matcher.set_seq1(" ".join(known))
            if matcher.quick_ratio() < MIN_SIMILARITY or (similarity := matcher.ratio()) < MIN_SIMILARITY:
                continue
            if (score := (known[1] == version, similarity)) > best_score and (
                cards := book.tariff(seller, name, at).cards
            ):
                best, best_score = (cards[0].provider, cards[0].model), score
    return best


@lru_cache(maxsize=4096)
def _parts(name: str) -> tuple[str, str]:
    """Its words in alphabetical order, and its numbers. A route, a date and punctuation are left out."""
    bare = _NOISE.sub("", name.lower().rpartition("/")[2])
    return " ".join(sorted(re.findall(r"[a-z]+", bare))), " ".join(re.findall(r"\d+", bare))
