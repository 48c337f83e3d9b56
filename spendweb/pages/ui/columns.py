"""The four cost types as table cells. Tables have many, which are quicker to join here than in a template."""

from html import escape

from django.utils.html import format_html_join
from django.utils.safestring import SafeString

from spendweb.reports import wording
from spendweb.reports.columns import COLUMNS, UNPRICED, Column
from spendweb.reports.figures import Figures

UNITS = {"usd": "USD", "tokens": "tokens"}
NOTHING = f'<span class="muted">{wording.UNKNOWN}</span>'


def heads() -> SafeString:
    labels = ((column.label, UNITS[column.unit]) for column in COLUMNS.values())
    return format_html_join("", '<th scope="col" class="num">{} <small>{}</small></th>', labels)


def cells(figures: Figures, evidence_url: str = "") -> SafeString:
    """With a URL that has a query string, each amount links to it with its column added."""
    url = escape(evidence_url)
    return SafeString("".join(f'<td class="num">{_content(each, figures, url)}</td>' for each in COLUMNS.values()))


def _content(column: Column, figures: Figures, escaped_url: str) -> str:
    text = escape(column.text(figures)) if column.is_used(figures) else ""
    if column is UNPRICED and figures.uncounted_requests:
        text += f" <small>{'+ ' if text else ''}{figures.uncounted_requests:,} without counts</small>"
    if text and escaped_url:
        # The row's name is the stop for the keyboard: five to a row would make a table slow to cross.
        return f'<a href="{escaped_url}&amp;column={column.key}" tabindex="-1">{text}</a>'
    return text or NOTHING
