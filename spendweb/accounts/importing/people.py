"""The columns that describe the person: email addresses, name, role and whether it is a bot."""

import re
from contextlib import suppress
from typing import Any

from django.core.exceptions import ValidationError

from spendweb.accounts import addresses, people
from spendweb.accounts.importing.columns import Note, warning
from spendweb.accounts.models import Role, User
from spendweb.sheets import Row, SheetError

ROLES = {role: role for role in Role.values}


class PeopleImport:
    def __init__(self, rows: list[Row], actor: User | None) -> None:
        """Creates all the new people at once. A row that cannot be read is reported by `read`."""
        self.actor = actor
        readable = []
        for row in rows:
            with suppress(SheetError):
                readable.append((_emails_in(row), _facts_in(row)))
        emails = {email for row_emails, _ in readable for email in row_emails}
        self.owners = addresses.owners_of(emails)
        self.erased = addresses.erased_among(emails - self.owners.keys())
        self.new: dict[str, User] = {}
        self.earlier_names: dict[User, str] = {}
        taken = {*self.owners, *self.erased}
        for (email, *others), facts in readable:
            if email not in taken:
                self.new[email] = User(email=email, **{key: value for key, value in facts.items() if value})
            taken |= {email, *others}
        people.create_many(list(self.new.values()), actor=actor)
        self.owners |= self.new

    @property
    def users(self) -> set[User]:
        return set(self.owners.values())

    def read(self, row: Row) -> tuple[User | None, list[Note]]:
        (email, *others), facts = _emails_in(row), _facts_in(row)
        if (user := self.owners.get(email)) is None:
            return None, [
                warning("Skipped, as this person was erased. To bring them back, add them on the People page.")
            ]
        notes = []
        if self.new.pop(email, None):
            notes.append(Note(f"New {'bot' if user.is_bot else 'person'}: {user.display_name}, {user.role}"))
        if changed := {key: value for key, value in facts.items() if value not in (None, getattr(user, key))}:
            notes += [Note(_described(key, getattr(user, key), value)) for key, value in changed.items()]
            if name := changed.pop("name", None):
                self.earlier_names.setdefault(user, user.name)
                user.name = name
            if changed:
                people.update(user, actor=self.actor, **changed)
        for other in others:
            if self.owners.get(other) != user:
                addresses.add_address(user, other, actor=self.actor)
                self.owners[other] = user
                notes.append(Note(f"Another email address: {other}"))
        return user, notes

    def save(self) -> None:
        people.rename_many(self.earlier_names, actor=self.actor)


def _facts_in(row: Row) -> dict[str, Any]:
    name = row.text("name") or f"{row.text('first_name', 99)} {row.text('last_name', 99)}".strip()
    return {"name": name or None, "role": row.choice("role", ROLES), "is_bot": row.flag("bot")}


def _described(key: str, old: object, new: object) -> str:
    if key == "is_bot":
        return "Becomes a bot" if new else "Becomes a person"
    return f"{key.capitalize()}: {old or 'none'} → {new}"


def _emails_in(row: Row) -> list[str]:
    """The main address, then the others."""
    others = filter(None, re.split(r"[\s,;|]+", row.text("other_emails", 2000)))
    return [_email(row, "email", row.text("email", 300)), *(_email(row, "other_emails", text) for text in others)]


def _email(row: Row, column: str, text: str) -> str:
    try:
        return addresses.clean(text.removeprefix("mailto:"))
    except ValidationError:
        raise row.error(column, "is not an email address") from None
