"""Reading a page or a download as a person would."""

import csv
import io
from html import unescape

from django.utils.html import strip_tags


def words(reply):
    """The page's text, with one space between words."""
    return " ".join(unescape(strip_tags(reply.text.replace("<", " <"))).split())


def rows_of(reply):
    return list(csv.DictReader(io.StringIO(reply.getvalue().decode("utf-8-sig"))))
