"""Slack, Teams and the other services of Apprise."""

import logging
import re

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyType
from apprise.plugins.workflows import NotifyWorkflows
from django.core.exceptions import ValidationError

from spendweb.budgets.channels.message import TIMEOUT_SECONDS, Message, NotSent, refusal

# Their warnings quote URLs, which are the secret.
for library in ("apprise", "urllib3"):
    logging.getLogger(library).propagate = False

# Each service has its own markup and escapes, but none gives a meaning to these look-alikes.
LOOK_ALIKES = str.maketrans("@<>&*_~`[]{}#|\\!", "＠‹›＆∗＿∼ˋ［］｛｝＃∣＼ǃ")
BEFORE_A_DOMAIN = re.compile(r"(?<=\w)\.(?=[^\W\d])")
BEFORE_A_LINK_OR_EMOJI = re.compile(r":(?=\S)")
# Slack takes 3,000 characters in a block. Teams takes 28 KB, and JSON may spend 12 bytes on one character.
LONGEST_TEXT = 2000


def inert(text: str) -> str:
    """Text in which no name can mention anyone, format anything or become a link."""
    text = BEFORE_A_DOMAIN.sub("\N{ONE DOT LEADER}", text.translate(LOOK_ALIKES))
    return BEFORE_A_LINK_OR_EMOJI.sub("\N{RATIO}", text)


def _service(destination: str) -> NotifyBase | None:
    asset = AppriseAsset(app_id="Spendweb", app_desc="Spendweb", async_mode=False, image_url_mask="", image_url_logo="")
    service = Apprise.instantiate(destination, asset=asset)
    if service is not None:
        service.redirects = False  # Set here, since an option in the URL would beat the asset's.
    return service


def describe(destination: str) -> str:
    if re.search(r"[?&;]template=", destination, re.IGNORECASE):
        raise ValidationError("The template option is not allowed, because it reads files on the server.")
    service = None if len(destination.split()) > 1 else _service(destination)
    if service is None:
        raise ValidationError("This URL is not recognised. Paste one Slack or Teams webhook URL, or an Apprise URL.")
    return str(service.service_name)


def send(message: Message, destination: str) -> None:
    service = _service(destination)
    if service is None:
        raise NotSent("This URL is no longer supported. Edit the channel and paste a new one.")
    title, body = inert(message.title), inert(message.body)
    if isinstance(service, NotifyWorkflows):  # Teams cuts a card's title off after one line.
        title, body = "", f"{title}\n\n{body}"
    # The link must survive. Teams needs an empty line to break a line.
    room = max(min(service.body_maxlen, LONGEST_TEXT) - len(message.url) - 2, 0)
    body = body if len(body) <= room else body[: max(room - 1, 0)] + "…"
    # No format is named: the text is inert already, and Apprise's escapes for Markdown would break the link in Teams.
    with Apprise(service).notify(
        title=title[: service.title_maxlen or None],
        body=f"{body}\n\n{message.url}",
        notify_type=NotifyType.WARNING,
        timeout=4 * TIMEOUT_SECONDS,
    ) as result:
        if result:
            return
        # Apprise gives the status only in its log.
        status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
    raise refusal(int(status[1])) if status else NotSent(f"{service.service_name} could not be reached, or refused.")
