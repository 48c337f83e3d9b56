"""Turns a file of docs/ into HTML whose links work on this server."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from django.conf import settings
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.token import Token

FOLDER: Path = settings.CONTENT_ROOT / "docs"
CONTENTS = "README"  # A code host shows this file as the folder's front page too.

_markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
_markdown.add_render_rule("table_open", lambda *_: '<div class="table-wrap"><table>')
_markdown.add_render_rule("table_close", lambda *_: "</table></div>")


@dataclass(frozen=True)
class Page:
    title: str
    html: SafeString


def names() -> set[str]:
    return {path.stem for path in FOLDER.glob("*.md")}


@cache
def page(name: str) -> Page:
    tokens = _markdown.parse((FOLDER / f"{name}.md").read_text(encoding="utf-8"))
    for token, following in pairwise(tokens):
        if token.type == "heading_open":
            token.attrSet("id", _anchor(following.content))
        for child in token.children or ():
            _drop_file_ending(child)
    return Page(tokens[1].content, mark_safe(_markdown.renderer.render(tokens, _markdown.options, {})))


def _anchor(heading: str) -> str:
    """As GitHub spells it, so that one link works in both places."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def _drop_file_ending(token: Token) -> None:
    if token.type == "link_open":
        token.attrSet("href", re.sub(r"^([\w-]+)\.md(?=#|$)", r"\1", str(token.attrGet("href"))))
