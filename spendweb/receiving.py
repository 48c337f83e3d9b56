"""Takes an upload from any route, finds whose usage each part is, and commits it."""

from collections.abc import Iterable, Iterator

from django.core.exceptions import ValidationError
from django.utils import timezone
from msgspec.structs import replace

from ingest.drift.log import record_drift
from ingest.records import Billing
from ingest.sources.parts import Part, Refused, Skipped
from ingest.uploads.models import Upload
from ingest.uploads.store import Owner, refuse, store_upload
from spendweb.accounts import addresses
from spendweb.accounts.models import Token, User
from spendweb.accounts.people import find_or_create


class Interrupted(Refused):
    """The connection broke before the whole body arrived. Nothing is wrong with the content."""


def receive(
    sender: User,
    parts: Iterable[Part],
    skipped: Skipped,
    *,
    route: str,
    token: Token | None = None,
    declared: Billing = Billing.UNKNOWN,
    name: str = "",
    is_collector: bool = False,
) -> Upload:
    """Commit the parts. If reading them is refused, note the refusal and raise it.

    Only a collector is believed about the person that a part names: a collector token, or `is_collector` without one.
    """
    if token:
        is_collector = token.is_collector
        declared = Billing(token.billing) if declared is Billing.UNKNOWN else declared
    own = Owner(sender.pk, sender.usage_ignored_until, sender.pk if is_collector else None, is_unclaimed=is_collector)
    try:
        upload = store_upload(
            sender.pk,
            _declared(parts, declared, keeps_email=is_collector),
            skipped,
            route=route,
            now=timezone.now(),
            name=name,
            token_id=token.pk if token else None,
            owner_of=lambda email: (_named_owner(email, sender) if email else None) or own,
        )
    except Refused as refusal:
        refuse(sender.pk, route, str(refusal), name, was_interrupted=isinstance(refusal, Interrupted))
        raise
    record_drift(skipped.drift, upload.received_at)
    return upload


def _declared(parts: Iterable[Part], declared: Billing, *, keeps_email: bool) -> Iterator[Part]:
    for part in parts:
        billing = declared if part.declared is Billing.UNKNOWN else part.declared
        yield replace(part, declared=billing, email=part.email if keeps_email else "")


def _named_owner(email: str, collector: User) -> Owner | None:
    """None for a name that is not an address. Its usage is still spend, and stays with the collector."""
    try:
        address = addresses.clean(email)
    except ValidationError:
        return None
    # An old export must not bring an erased person back.
    if addresses.owner_of(address) is None and (erased_at := addresses.erased_at(address)):
        return Owner(collector.pk, erased_at, collector.pk, is_unclaimed=True)
    person = find_or_create(address)
    return Owner(person.pk, person.usage_ignored_until, collector.pk)
