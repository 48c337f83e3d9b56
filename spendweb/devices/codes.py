"""Short codes that a person reads in a terminal and types in a browser."""

import re

LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # As RFC 8628 advises: without vowels they spell no words.
LENGTH = 8


def from_bytes(random: bytes) -> str:
    number = int.from_bytes(random)
    return "".join(LETTERS[number // len(LETTERS) ** place % len(LETTERS)] for place in range(LENGTH))


def clean(typed: str) -> str:
    return re.sub("[^A-Z]", "", typed.upper())


def display(code: str) -> str:
    return f"{code[:4]}-{code[4:]}"
