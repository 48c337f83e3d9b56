"""The one change that the audit trail allows: blanking an erased person's names and addresses."""

import re
from collections.abc import Collection

from django.contrib.auth import get_user_model
from django.db import connection, transaction

from spendweb.audit.log import map_text
from spendweb.audit.models import Entry
from spendweb.audit.search import matching_any

MARK = "[erased]"  # The table's trigger lets an update put in this mark and nothing else.
TEXT_FIELDS = ("actor", "subject", "before", "after")


@transaction.atomic
def forget(addresses: Collection[str], names: Collection[str]) -> None:
    """Blank the addresses everywhere, and the names wherever they must mean this person.

    A one-word name may also be a plan's or a model's, and a full name may be someone else's too. Such names are blanked
    only in entries about one of the addresses.
    """
    others = get_user_model()._default_manager.exclude(email__in=addresses)
    full_names = [name for name in names if " " in name and not others.filter(name__icontains=name).exists()]
    # The ends keep ann@example.com from matching in joann@example.com or ann@example.com.au.
    address = rf"(?<![\w.+-])(?:{_either(addresses)})(?![\w-]|\.\w)"
    anywhere = re.compile(rf"{address}|{_as_words(full_names)}", re.IGNORECASE)
    about_them = re.compile(rf"{address}|{_as_words(names)}", re.IGNORECASE)
    _allow_updates("on")
    for entry in matching_any([*addresses, *full_names]).iterator():
        if re.search(address, f"{entry.subject} {entry.before} {entry.after}"):
            _blank(entry, about_them)
        else:  # An entry about another address may hold a name that its owner once had.
            _blank(entry, re.compile(address, re.IGNORECASE) if "@" in entry.subject else anywhere)
    _allow_updates("off")


def _blank(entry: Entry, pattern: re.Pattern[str]) -> None:
    blanked = {name: map_text(getattr(entry, name), lambda text: pattern.sub(MARK, text)) for name in TEXT_FIELDS}
    if changed := {name: value for name, value in blanked.items() if value != getattr(entry, name)}:
        Entry.objects.filter(pk=entry.pk).update(**changed)


def _as_words(names: Collection[str]) -> str:
    return rf"(?<![\w@.\[-])(?:{_either(names)})(?![\w@-]|\.\w)"


def _either(texts: Collection[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def _allow_updates(state: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT set_config('spendweb.erasing', %s, true)", [state])
