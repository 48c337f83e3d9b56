"""Lets any area raise an alert once."""

from collections.abc import Mapping
from datetime import datetime
from hashlib import sha256

from django.db import IntegrityError, transaction

from spendweb.accounts.models import User
from spendweb.budgets.alerts.outbox import store
from spendweb.budgets.models import Alert, AlertKind
from spendweb.budgets.wording import one_line
from spendweb.visibility import Viewer

LONGEST_TITLE, LONGEST_BODY = 250, 2000


def raise_alert(
    kind: AlertKind,
    key: str,
    *,
    title: str,
    body: str,
    path: str,
    now: datetime,
    user: User | None = None,
    facts: Mapping[str, object] | None = None,
) -> bool:
    """Store an alert for delivery, unless one of this kind and key exists. Returns whether it is new.

    Give `user` if the text names one person or shows their usage, so that the visibility policy applies to it.
    `facts` are JSON values for the webhook.
    """
    digest = sha256(f"{kind}:{key}".encode(errors="replace")).hexdigest()
    stored = Alert.objects.filter(key=digest)
    if stored.exists():
        return False
    title, body = one_line(title, LONGEST_TITLE), one_line(body, LONGEST_BODY)
    alert = Alert(key=digest, kind=kind, title=title, body=body, path=path, facts=dict(facts or {}), user=user)
    try:
        with transaction.atomic():
            store(alert, Viewer.lead(), now)
    except IntegrityError:
        if stored.exists():  # Another worker raised it first.
            return False
        raise
    return True
