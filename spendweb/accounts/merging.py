"""Making one person of two. It changes whose name the usage has, and no team's, project's or cost centre's total."""

from copy import copy
from datetime import date, datetime, time, timedelta

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import Max, Model, Q
from django.utils import timezone

from ingest.ledger.models import PersonDayRollup, PersonMerge
from ingest.uploads.people import follow_up
from pricing.book.revisions import revising
from pricing.plans.models import BillingRule, Seat
from spendweb.accounts import people
from spendweb.accounts.erasure import DATED_BY_DAY, anonymise, end_history, own_rows
from spendweb.accounts.models import Organisation, SignInLink, User
from spendweb.audit.log import record
from spendweb.visibility import may_reassign_usage

ONE_DAY = timedelta(days=1)


def merge(source: User, target: User, *, actor: User | None, now: datetime | None = None) -> None:
    """Move all that is the source's to the target. Where they disagree, the target's stands.

    The source's account stays, without a name, for its past teams and seats. A background job moves the usage.
    """
    zone = Organisation.current().zone
    today = (now or timezone.now()).astimezone(zone).date()
    with revising():
        check(source, target, actor)
        record(actor, "people", "merge", target, before={"address": source.email, "name": source.name or None})
        people.end_browser_sign_ins(source)
        SignInLink.objects.filter(user=source).delete()
        _merge_own_fields(source, target)
        EmailAddress.objects.update_or_create(
            user=source, email=source.email, defaults={"primary": False, "verified": True}
        )
        for link in own_rows():
            _move(link.field.model, link.field.name, source, target)
        PersonMerge.objects.create(
            former=source,
            into=target,
            last_rule_id=BillingRule.objects.aggregate(pk=Max("pk", default=0))["pk"],
            last_seat_id=Seat.objects.aggregate(pk=Max("pk", default=0))["pk"],
        )
        first_day = _first_free_day(target, today)
        for model in DATED_BY_DAY:
            _fill_gaps(model, source, target, first_day)
        seats_from = datetime.combine(max(first_day, today), time(), zone)
        _continue_billing(source, target, seats_from)
        end_history(source, today, seats_from)
        anonymise(source, "Merged account")
        follow_up({source.pk})


def check(source: User, target: User, actor: User | None) -> None:
    if source == target:
        raise ValidationError("Choose two different people.")
    if User.objects.filter(pk__in=(source.pk, target.pk), is_erased=True).exists():
        raise ValidationError("One of these people has been merged or erased meanwhile. Reload the page.")
    if source == actor:
        raise ValidationError("This would remove the account that you are using. Merge the other way round.")
    if source.is_active and not target.is_active:
        raise ValidationError(f"{target} is deactivated. Reactivate them, or merge the other way round.")
    if not may_reassign_usage(source, to_bot=target.is_bot, to_actor=target == actor):
        raise ValidationError("While people are hidden, a person cannot be merged into a bot or into your own account.")
    people.refuse_if_last_admin(source)


def _merge_own_fields(source: User, target: User) -> None:
    target.name = target.name or source.name
    target.wants_weekly_mail |= source.wants_weekly_mail
    for name in ("last_sync_at", "usage_ignored_until"):
        setattr(target, name, max(filter(None, (getattr(source, name), getattr(target, name))), default=None))
    # A password and its two-factor authentication stay together.
    takes_password = source.is_active and source.has_usable_password() and not target.has_usable_password()
    if takes_password:
        target.password = source.password
    if not takes_password or Authenticator.objects.filter(user=target).exists():
        Authenticator.objects.filter(user=source).delete()
    target.save(update_fields=["name", "wants_weekly_mail", "last_sync_at", "usage_ignored_until", "password"])


def _move(model: type[Model], name: str, source: User, target: User) -> None:
    rows = model._base_manager.filter(**{name: source})
    try:
        with transaction.atomic():
            rows.update(**{name: target})
    except IntegrityError:
        # The table allows a person one such row, and both have it.
        for pk in list(rows.values_list("pk", flat=True)):
            try:
                with transaction.atomic():
                    rows.filter(pk=pk).update(**{name: target})
            except IntegrityError:
                rows.filter(pk=pk).delete()


def _first_free_day(target: User, today: date) -> date:
    """From this day on, the target has no usage or seat fee that a new team or cost centre would move."""
    if target.seats.exists():
        return today + ONE_DAY
    last_day = PersonDayRollup.objects.filter(user=target).aggregate(day=Max("day"))["day"]
    return last_day + ONE_DAY if last_day else date.min


def _fill_gaps(model: type[Model], source: User, target: User, first_day: date) -> None:
    """After the target's own last team or cost centre, the source's apply."""
    ends = [last or date.max for last in model._base_manager.filter(user=target).values_list("last_day", flat=True)]
    if date.max in ends:
        return
    first_day = max([first_day, *(last + ONE_DAY for last in ends)])
    for row in model._base_manager.filter(Q(last_day=None) | Q(last_day__gte=first_day), user=source):
        later = max(first_day, row.first_day or date.min)  # type: ignore[attr-defined]
        _copy_to(target, row, first_day=None if later == date.min else later)


def _continue_billing(source: User, target: User, start: datetime) -> None:
    running = Q(valid_to=None) | Q(valid_to__gt=start)
    ruled = list(target.billing_rules.filter(running).values_list("agent", flat=True))
    rules = source.billing_rules.filter(running).exclude(agent__in=ruled)
    rows: list[Seat | BillingRule] = [*source.seats.filter(running).order_by("pk"), *rules.order_by("pk")]
    for row in rows:
        _copy_to(target, row, valid_from=max(start, row.valid_from or start))


def _copy_to(target: User, row: Model, **changes: object) -> None:
    new = copy(row)
    for name, value in {"pk": None, "user": target, **changes}.items():
        setattr(new, name, value)
    new.save(force_insert=True)
