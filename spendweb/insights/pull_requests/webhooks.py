"""The secrets of the two webhooks, and the checks that an event comes from GitHub or GitLab."""

import hmac
import secrets
from datetime import datetime

from spendweb.accounts.models import User
from spendweb.audit.log import record
from spendweb.insights.models import PullRequestWebhook

AREA = "pull requests"
GITHUB, GITLAB = "github", "gitlab"


def renew_secret(service: str, actor: User) -> PullRequestWebhook:
    fresh = {"secret": secrets.token_urlsafe(32), "last_event_at": None}
    webhook, is_new = PullRequestWebhook.objects.update_or_create(service=service, defaults=fresh)
    record(actor, AREA, "add webhook" if is_new else "renew webhook secret", webhook)
    return webhook


def remove(service: str, actor: User) -> None:
    if PullRequestWebhook.objects.filter(service=service).delete()[0]:
        record(actor, AREA, "remove webhook", PullRequestWebhook(service=service))


def accept(service: str, proof: str, body: bytes, now: datetime) -> bool:
    """`proof` is GitHub's signature of the body, or the secret token that GitLab sends."""
    webhooks = PullRequestWebhook.objects.filter(service=service)
    if not (expected := webhooks.values_list("secret", flat=True).first()):
        return False
    if service == GITHUB:
        expected = "sha256=" + hmac.digest(expected.encode(), body, "sha256").hex()
    is_genuine = hmac.compare_digest(expected.encode(), proof.encode(errors="replace"))
    if is_genuine:
        webhooks.update(last_event_at=now)
    return is_genuine
