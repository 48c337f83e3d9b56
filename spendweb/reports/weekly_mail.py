"""The Monday mail: last week's review, as its reader may see it, sent once to each who asked for it."""

import logging
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from smtplib import SMTPDataError, SMTPRecipientsRefused

from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction
from django.template.loader import render_to_string

from spendweb.accounts.models import Organisation, User
from spendweb.reports import wording
from spendweb.reports.anonymity import SMALLEST_GROUP, TooFewPeople
from spendweb.reports.columns import COLUMNS, ESTIMATED, MEASURED, first_used
from spendweb.reports.comparison import Comparison, compare
from spendweb.reports.coverage import coverage
from spendweb.reports.figures import Figures
from spendweb.reports.models import WeeklyMail
from spendweb.reports.pending import pending_jobs
from spendweb.reports.periods import Period, midnight
from spendweb.visibility import Viewer

log = logging.getLogger(__name__)

SENDING_HOUR = 8
LATE_AT_MOST = timedelta(days=2)  # After an outage it still goes out, but not so late that it is stale.
MOST_PROJECTS = 5


@dataclass
class Letter:
    title: str
    subject: str
    url: str
    columns: list[tuple[str, str, str]] = field(default_factory=list)  # Label, amount, remark.
    sections: dict[str, list[tuple[str, str]]] = field(default_factory=dict)  # By heading: a name and its figures.
    notes: list[str] = field(default_factory=list)

    @property
    def settings_url(self) -> str:
        return f"{settings.PUBLIC_URL}/weekly-mail"


def set_wanted(user: User, wanted: bool) -> None:
    user.wants_weekly_mail = wanted
    user.save(update_fields=["wants_weekly_mail"])


def send_due(now: datetime) -> None:
    """Safe to call at any time, from any number of workers. A mail that fails is tried again at the next call."""
    zone = Organisation.current().zone
    this_week = Period.around(now.astimezone(zone).date(), "week")
    opens = midnight(this_week.first, zone).replace(hour=SENDING_HOUR)
    if not (settings.MAIL_ENABLED and opens <= now < opens + LATE_AT_MOST):
        return
    week = this_week.previous().first
    readers = User.objects.filter(wants_weekly_mail=True, is_active=True, is_bot=False, is_erased=False)
    WeeklyMail.objects.bulk_create([WeeklyMail(user=user, week=week) for user in readers], ignore_conflicts=True)
    unsent = WeeklyMail.objects.filter(week=week, sent_at=None, user__in=readers)
    for pk in unsent.values_list("pk", flat=True):
        try:
            with transaction.atomic():
                if mail := unsent.select_for_update(skip_locked=True).filter(pk=pk).first():
                    _send(mail, now)
        except OSError as problem:  # Every SMTP error is one.
            log.warning("A Monday mail was not sent, and will be tried again: %s", type(problem).__name__)
            if not isinstance(problem, SMTPRecipientsRefused | SMTPDataError):
                return  # The server is away, and each further try would hold the worker until it timed out.


def _send(mail: WeeklyMail, now: datetime) -> None:
    letter = compose(mail.user, now)
    text, html = (render_to_string(f"review/letter.{kind}", {"letter": letter}) for kind in ("txt", "html"))
    send_mail(letter.subject, text, None, [mail.user.email], html_message=html)
    mail.sent_at = now
    mail.save(update_fields=["sent_at"])


def compose(user: User, now: datetime) -> Letter:
    viewer = Viewer.of(user)
    today = now.astimezone(viewer.zone).date()
    week = Period.around(today, "week").previous()
    whose = "Agent spend" if viewer.reads_everything else "Your agent spend"
    title = f"{whose}, {wording.days(week.first, week.last)}"
    path = "/" if viewer.reads_everything else "/me"
    letter = Letter(title, title, f"{settings.PUBLIC_URL}{path}?period=week&on={week.first}")
    if waiting := pending_jobs():
        letter.notes.append(f"Uploads or repricings not in these figures yet: {waiting:,}.")
    try:
        _add_figures(letter, week, viewer, today)
    except TooFewPeople as refusal:
        letter.notes.append(str(refusal))
    people = coverage(week, viewer, now)
    if viewer.reads_everything and (viewer.people_visible or people.people >= SMALLEST_GROUP):
        silent = f" Gone silent: {', '.join(people.silent_names)}." if people.silent_names else ""
        letter.notes.append(f"People reporting: {people.reporting:,} of {people.people:,}.{silent}")
    return letter


def _add_figures(letter: Letter, week: Period, viewer: Viewer, today: date) -> None:
    comparison = compare(week, {}, viewer, today, "project")
    totals, earlier = comparison.totals, comparison.earlier_totals
    letter.subject += f": {_in_words(totals) or 'no usage'}"
    for column in COLUMNS.values():
        remark = ""
        if earlier and column.is_used(earlier):
            remark = f"{wording.change(column.amount(totals), column.amount(earlier))}, was {column.text(earlier)}"
        unit = " tokens" if column.unit == "tokens" and column.is_used(totals) else ""
        letter.columns.append((column.label, column.text(totals) + unit, remark))
    _add_movement(letter, comparison)
    if projects := comparison.reports["project",].rows[:MOST_PROJECTS]:
        letter.sections["Top projects"] = [(row.labels["project"], _in_words(row.figures)) for row in projects]
    if totals.subscription_tokens and totals.known_list_value_usd is not None:
        value = wording.usd(totals.known_list_value_usd)
        letter.notes.append(f"Subscription tokens have a list value of {value}, which is not charged.")
    if totals.unknown_billing_tokens:
        letter.notes.append(f"It is not known how {wording.tokens(totals.unknown_billing_tokens)} tokens are billed.")
    if without_rate := totals.unpriced_tokens - totals.unknown_billing_tokens:
        letter.notes.append(f"{wording.tokens(without_rate)} tokens have no price.")
    if totals.uncounted_requests:
        letter.notes.append(f"Requests that came without token counts: {totals.uncounted_requests:,}.")


def _add_movement(letter: Letter, comparison: Comparison) -> None:
    if split := comparison.split():
        parts = {**split.parts_usd, "Change in measured and estimated": split.change_usd}
        letter.sections["Why it moved"] = [(name, wording.signed_usd(usd)) for name, usd in parts.items()]
    shown = first_used(comparison.totals)
    columns = (MEASURED, ESTIMATED) if shown.unit == "usd" else (shown,)
    for mover in comparison.movers(shown)[:3]:
        changes = [(column, change) for column in columns if (change := mover.change(column))]
        words = (f"{column.difference(change)} {column.noun}" for column, change in changes)
        letter.sections.setdefault("Top movers", []).append((mover.label, ", ".join(words)))


def _in_words(figures: Figures) -> str:
    return ", ".join(f"{column.text(figures)} {column.noun}" for column in COLUMNS.values() if column.is_used(figures))
