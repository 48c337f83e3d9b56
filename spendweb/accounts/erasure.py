"""Erasing a person. Everything that names them goes. Their account stays without a name, and so do its totals."""

from datetime import date, datetime

from django.contrib.admin.models import LogEntry
from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.db.models import SET_NULL, ForeignKey, ForeignObjectRel, Q

from ingest.uploads.people import follow_up
from pricing.book.revisions import revising
from pricing.plans.models import BillingRule, Seat
from spendweb.accounts import addresses, people
from spendweb.accounts.models import ErasedAddress, Membership, Organisation, Role, User
from spendweb.audit.log import record
from spendweb.audit.models import Entry
from spendweb.audit.redaction import forget
from spendweb.cost_centres.models import Allocation

# Past figures depend on these, so they stay with the account of a person who is erased or merged.
DATED_BY_DAY = (Membership, Allocation)
HISTORY = (*DATED_BY_DAY, Seat, BillingRule)


def erase(user: User, *, now: datetime, actor: User | None) -> None:
    """A background job counts the uploads that still wait, and then strips the usage of its details."""
    if user == actor:
        raise ValidationError("You cannot erase yourself. Ask another admin.")
    with revising():
        if User.objects.filter(pk=user.pk, is_erased=True).exists():
            raise ValidationError("This person has been merged or erased meanwhile. Reload the page.")
        people.refuse_if_last_admin(user)
        known_addresses, known_names = _ever_known_as(user)
        for address in known_addresses:
            ErasedAddress.objects.update_or_create(digest=addresses.keyed_digest(address), defaults={"erased_at": now})
            LogEntry.objects.filter(object_repr__icontains=address).delete()
        people.end_browser_sign_ins(user)
        record(actor, "people", "erase", user)
        for link in own_rows():
            rows = link.field.model._base_manager.filter(**{link.field.name: user})
            if link.on_delete is SET_NULL:
                rows.update(**{link.field.name: None})
            else:
                rows.delete()
        end_history(user, now.astimezone(Organisation.current().zone).date(), now)
        anonymise(user, "Erased person")
        forget(known_addresses, known_names)
        follow_up({user.pk})


def own_rows() -> list[ForeignObjectRel]:
    """The columns that point at a user, except in their history, in the ledger, and in tables derived from it."""
    return [
        link
        for link in User._meta.get_fields(include_hidden=True)
        if isinstance(link, ForeignObjectRel)
        and link.field.model._meta.app_label not in ("ledger", "uploads")
        and link.field.model not in HISTORY
        and isinstance(link.field, ForeignKey)
        and link.field.db_constraint  # type: ignore[attr-defined]
    ]


def end_history(user: User, last_day: date, seats_until: datetime) -> None:
    for model in DATED_BY_DAY:
        rows = model.objects.filter(user=user)
        rows.filter(first_day__gt=last_day).delete()
        rows.filter(Q(last_day=None) | Q(last_day__gt=last_day)).update(last_day=last_day)
    user.seats.filter(valid_from__gte=seats_until).delete()
    user.seats.filter(Q(valid_to=None) | Q(valid_to__gt=seats_until)).update(valid_to=seats_until)


def anonymise(user: User, label: str) -> None:
    """The account is then in no list of people, and nobody can sign in to it or send usage for it."""
    User.objects.filter(pk=user.pk).update(
        email=f"former-{user.pk}@spendweb.invalid",
        name=label,
        role=Role.MEMBER,
        is_erased=True,
        is_active=False,
        wants_weekly_mail=False,
        password=make_password(None),
        invitation="",
        last_login=None,
        last_sync_at=None,
    )


def _ever_known_as(user: User) -> tuple[set[str], set[str]]:
    """Their addresses and names, with the earlier ones that only the audit trail remembers."""
    found, names = set(addresses.addresses_of(user)), {user.name}
    unread = set(found)
    while unread:
        entries = Entry.objects.filter(area="people", subject__in=unread)
        facts = [side for sides in entries.values_list("before", "after") for side in sides if side]
        names |= {fact.get("name") or "" for fact in facts}
        former = {fact["address"] for fact in facts if "address" in fact} - found
        unread = {address for address in former if addresses.owner_of(address) is None}
        found |= unread
    return found, names - {""}
