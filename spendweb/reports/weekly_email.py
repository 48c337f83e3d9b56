"""The weekly email: last week's review, as its reader may see it, sent once to each person who asked for it."""

import logging
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from smtplib import SMTPDataError, SMTPRecipientsRefused

from django.conf import settings
from django.core.mail import send_mail
from django.db import transaction
from django.template.loader import render_to_string

from ingest.uploads.pending import pending_jobs
from spendweb.accounts.models import Organisation, User
from spendweb.reports import wording
from spendweb.reports.columns import COLUMNS, ESTIMATED, MEASURED, first_used
from spendweb.reports.comparison import Comparison, compare
from spendweb.reports.coverage import coverage, held_count
from spendweb.reports.figures import Figures
from spendweb.reports.models import WeeklyMail
from spendweb.reports.periods import Period, midnight
from spendweb.reports.spec import ReportQuery
from spendweb.visibility import TOO_FEW_PEOPLE, TooFewPeople, Viewer

log = logging.getLogger(__name__)

SENDING_HOUR = 8
LATE_AT_MOST = timedelta(days=2)  # After an outage it still goes out, but not so late that it is stale.
FIRST_PERMANENT_CODE = 500  # SMTP codes below it mean "try again later".
MOST_PROJECTS = 5
MOST_MOVERS = 3


@dataclass
class WeeklyEmail:
    title: str
    subject: str
    url: str
    summary: str = ""
    columns: list[tuple[str, str, str, str]] = field(default_factory=list)  # Label, meaning, amount and change.
    sections: dict[str, list[tuple[str, str]]] = field(default_factory=dict)  # By heading: a name and its figures.
    notes: list[str] = field(default_factory=list)

    @property
    def settings_url(self) -> str:
        return f"{settings.PUBLIC_URL}/weekly-mail"


def set_wanted(user: User, wanted: bool) -> None:
    user.wants_weekly_mail = wanted
    user.save(update_fields=["wants_weekly_mail"])


def send_due(now: datetime) -> None:
    """Safe to call at any time, from any number of workers. An email that fails is tried again at the next call."""
    zone = Organisation.current().zone
    this_week = Period.around(now.astimezone(zone).date(), "week")
    opens = midnight(this_week.first, zone).replace(hour=SENDING_HOUR)
    if not (settings.MAIL_ENABLED and opens <= now < opens + LATE_AT_MOST):
        return
    week = this_week.previous().first
    readers = User.objects.filter(wants_weekly_mail=True, is_active=True, is_bot=False, is_erased=False)
    WeeklyMail.objects.bulk_create([WeeklyMail(user=user, week=week) for user in readers], ignore_conflicts=True)
    unsent = WeeklyMail.objects.filter(week=week, sent_at=None, user__in=readers)
    unsent = unsent.exclude(refusal_code__gte=FIRST_PERMANENT_CODE)
    for pk in unsent.values_list("pk", flat=True):
        try:
            with transaction.atomic():
                if mail := unsent.select_for_update(skip_locked=True).filter(pk=pk).first():
                    _send(mail, now)
        except OSError as problem:  # Every SMTP error is one.
            log.warning("The weekly email was not sent, and will be tried again: %s", type(problem).__name__)
            return  # The server is away, and each further try would hold the worker until it timed out.


def _send(mail: WeeklyMail, now: datetime) -> None:
    email = compose(mail.user, now)
    text, html = (render_to_string(f"review/weekly_email.{kind}", {"email": email}) for kind in ("txt", "html"))
    try:
        send_mail(email.subject, text, None, [mail.user.email], html_message=html)
        mail.sent_at, mail.refusal_code = now, None
    except SMTPRecipientsRefused as refusal:
        mail.refusal_code = max(code for code, _ in refusal.recipients.values())
    except SMTPDataError as refusal:
        mail.refusal_code = max(refusal.smtp_code, 0)
    mail.save(update_fields=["sent_at", "refusal_code"])


def compose(user: User, now: datetime) -> WeeklyEmail:
    viewer = Viewer.of(user)
    today = now.astimezone(viewer.zone).date()
    week = Period.around(today, "week").previous()
    whose = "Agent spend" if viewer.reads_everything else "Your agent spend"
    title = f"{whose}, {wording.days(week.first, week.last)}"
    path = "/" if viewer.reads_everything else "/me"
    email = WeeklyEmail(title, title, f"{settings.PUBLIC_URL}{path}?period=week&on={week.first}")
    if pending_jobs():
        email.notes.append("Some usage is still being processed, so these figures may change.")
    try:
        _add_figures(email, week, viewer, today)
    except TooFewPeople:
        email.notes.append(TOO_FEW_PEOPLE)
    if held := held_count(ReportQuery.over(week, viewer.zone), viewer):
        email.notes.append(f"Requests too large to be real, held until an admin checks them: {held:,}.")
    if people := coverage(week, viewer, now):
        silent = f" Stopped reporting: {', '.join(people.silent_names)}." if people.silent_names else ""
        email.notes.append(f"People reporting: {people.reporting:,} of {people.people:,}.{silent}")
    return email


def _add_figures(email: WeeklyEmail, week: Period, viewer: Viewer, today: date) -> None:
    comparison = compare(week, {}, viewer, today, "project")
    report, totals = comparison.report, comparison.totals
    email.subject += f": {_in_words(totals) or 'no usage'}"
    for column in COLUMNS.values():
        amount = column.text(totals) + (" tokens" if column.unit == "tokens" else "")
        if not column.is_used(totals):
            amount = "Hidden" if column.key in report.withheld else wording.UNKNOWN
        email.columns.append((column.label, column.meaning, amount, comparison.change(column)))
    if comparison.had_usage:
        email.summary = comparison.summary
        _add_movement(email, comparison)
    if projects := comparison.reports["project",].rows[:MOST_PROJECTS]:
        email.sections["Top projects"] = [(row.labels["project"], _in_words(row.figures)) for row in projects]
    if report.omissions:
        email.notes.append(report.omissions)
    if totals.subscription_tokens and totals.known_list_value_usd is not None:
        value = ("at least " if totals.subscription_unvalued_tokens else "") + wording.usd(totals.known_list_value_usd)
        email.notes.append(f"At list prices, the subscription tokens would cost {value}. That is not charged.")
    if unknown := totals.unknown_billing_tokens:
        email.notes.append(f"It is not known how {wording.tokens(unknown)} tokens are paid for.")
    if without_price := totals.unpriced_tokens - totals.unknown_billing_tokens:
        email.notes.append(f"{wording.tokens(without_price)} tokens have no price.")
    if totals.uncounted_requests:
        email.notes.append(f"Requests that came without token counts: {totals.uncounted_requests:,}.")


def _add_movement(email: WeeklyEmail, comparison: Comparison) -> None:
    if causes := [cause for cause in comparison.causes() if cause.usd]:
        email.sections["Why spend moved"] = [
            (f"{cause.name} ({cause.facts})", wording.signed_usd(cause.usd)) for cause in causes
        ]
    shown = first_used(comparison.totals)
    columns = (MEASURED, ESTIMATED) if shown.unit == "usd" else (shown,)
    for mover in comparison.movers(shown)[:MOST_MOVERS]:
        changes = [(column, change) for column in columns if (change := mover.change(column))]
        words = (f"{column.difference(change)} {column.noun}" for column, change in changes)
        email.sections.setdefault("Largest changes", []).append((mover.label, ", ".join(words)))


def _in_words(figures: Figures) -> str:
    amounts = [f"{column.text(figures)} {column.noun}" for column in COLUMNS.values() if column.is_used(figures)]
    return ", ".join(amounts) or ("requests without token counts" if figures.uncounted_requests else "")
