"""Every table that holds something of a person, with who sees it and for how long. The fields come from the models."""

from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.db.models import Field, Model

from ingest.ledger.models import RequestColumns, RequestKind
from spendweb.accounts.models import Organisation, User
from spendweb.budgets.alerts.outbox import KEPT as ALERTS_KEPT
from spendweb.encryption import EncryptedTextField
from spendweb.visibility import Viewer

UNTIL_ERASED = "Until you are erased."
ANONYMOUS = "Permanently. When you are erased, it stays without your name, sessions, folders and branches."
NOBODY = "Nobody, on any page."
ADMINS = "You and admins."
LEADS = "You, leads and admins."
SECRETS = ("password", "digest", "data")  # Fields that an export leaves out, besides the encrypted ones.


@dataclass(frozen=True)
class Table:
    label: str  # The model's.
    title: str
    seen_by: str
    kept: str = UNTIL_ERASED
    owner: str = "user"  # The path from a row to its person.

    @property
    def model(self) -> type[Model]:
        return apps.get_model(self.label)

    @property
    def fields(self) -> list["Field[Any, Any]"]:
        """A request's include those of its kind."""
        own = [field for field in self.model._meta.fields if field.concrete]
        if not issubclass(self.model, RequestColumns):
            return own
        shared = (field for field in RequestKind._meta.fields if not field.primary_key)
        return [*(field for field in own if field.related_model is not RequestKind), *shared]

    @property
    def exported_fields(self) -> list["Field[Any, Any]"]:
        return [each for each in self.fields if each.name not in SECRETS and not isinstance(each, EncryptedTextField)]


def tables(organisation: Organisation) -> list[Table]:
    """A table that points at a person and is not described is still listed and exported."""
    installed = {model._meta.label: model for model in apps.get_models()}
    listed = {table.label: table for table in described(organisation) if table.label in installed}
    for label, model in installed.items():
        owners = [field.name for field in model._meta.fields if field.related_model is User]
        if owners and label not in listed:
            listed[label] = Table(label, str(model._meta.verbose_name_plural).capitalize(), LEADS, owner=owners[0])
    return list(listed.values())


def described(organisation: Organisation) -> list[Table]:
    if Viewer.lead(organisation).sees_people:
        usage = totals = seats = LEADS
        account, tokens = "You and admins. Leads see your name, email address, team and last sync.", ADMINS
        devices = LEADS
    else:
        usage, totals = "Only you.", "Only you. Leads and admins see the totals of groups, as described above."
        seats = "You and admins, who do not see how much you use it. Leads see the totals of groups."
        account = "You and admins, who do not see when you sign in or sync."
        tokens = "You and admins, who do not see when it was used."
        devices = "You. Admins see its set-up and status, but not its agents, problems or last sync."
    months = organisation.request_retention_months
    requests = f"{months} months, and then only daily totals. Erasing you removes your name." if months else ANONYMOUS
    uploads = f"{organisation.upload_retention_days} days, or until a failed one has been processed."
    alerts = f"{ALERTS_KEPT.days} days."
    dated = "Permanently. When you are erased, it stays without your name, so that past totals do not change."
    return [
        Table("accounts.User", "Your account", account, owner="pk"),
        Table("account.EmailAddress", "Your email addresses", ADMINS, "Until you are erased; then only a keyed hash."),
        Table("accounts.DirectoryUser", "What your company’s directory sent about you", ADMINS),
        Table("accounts.Membership", "Your teams", LEADS, dated),
        Table("accounts.Token", "Access tokens", tokens),
        Table("accounts.SignInLink", "Sign-in links", NOBODY, "Until used or expired."),
        Table("mfa.Authenticator", "Two-factor authentication", "You. Admins see whether it is on."),
        Table("socialaccount.SocialAccount", "Single sign-on: a hash of your id there", NOBODY),
        Table("ledger.Request", "Requests", usage, requests),
        Table("ledger.ExcludedRequest", "Requests that are voided or held", usage, ANONYMOUS),
        Table("ledger.QuarterHourRollup", "Totals by quarter hour", usage, requests),
        Table("ledger.DayRollup", "Totals by day", totals, ANONYMOUS),
        Table("ledger.PersonDayRollup", "Totals by day, without models", totals, ANONYMOUS),
        Table("ledger.ModelDayRollup", "Totals by day, without projects", totals, ANONYMOUS),
        Table("ledger.LedgerChange", "Days whose usage changed", NOBODY, "Until findings are updated.", "user_id"),
        Table("ledger.Place", "Folders and git remotes", f"{usage} Their project’s name appears in reports."),
        Table("ledger.AgentSession", "Agent sessions", usage, "Until you are erased; then only the agent’s id for it."),
        Table("ledger.SessionMark", "Turns and compactions", usage, owner="session__user"),
        Table("ledger.RunningTotal", "Sessions’ running totals", usage, owner="session__user"),
        Table("ledger.PlanWindow", "How much of your plan’s limits is used", usage, "Until the next reading."),
        Table("ledger.Void", "Voids of your usage", "Admins.", dated),
        Table("ledger.PersonMerge", "Accounts that were merged into yours", NOBODY, dated, "into"),
        Table("insights.Attempt", "Tasks and their outcomes", totals),
        Table("insights.SessionProfile", "Sessions’ elapsed time, active time and size", totals, owner="session__user"),
        Table("insights.Measure", "Totals behind the findings", totals, ANONYMOUS),
        Table("insights.BranchUsage", "Usage by branch, for the cost of pull requests", totals),
        Table("insights.Checkpoint", "Progress of the findings in long sessions", NOBODY, owner="user_id"),
        Table("devices.Device", "Your devices", devices, owner="token__user"),
        Table("devices.Checkpoint", "How many uploads each device has made", NOBODY, owner="token__user"),
        Table("devices.DeviceAuthorization", "Device sign-ins", "Only you.", "About an hour.", "approved_by"),
        Table("uploads.Upload", "Upload receipts", usage, uploads),
        Table(
            "uploads.UploadChunk", "Uploads, reduced to the fields below", f"{usage} Pages show the receipt.", uploads
        ),
        Table("plans.Seat", "Seats", seats, dated),
        Table("plans.BillingRule", "Rules on how your usage is paid for", ADMINS, dated),
        Table("cost_centres.Allocation", "Your cost centres", "Finance and admins.", dated),
        Table("budgets.Budget", "Budgets for you", f"You, leads and admins see the limit. Its use: {usage.lower()}"),
        Table("budgets.BudgetOverride", "Temporary overrides of a budget", LEADS),
        Table("budgets.Alert", "Alerts about you", usage, alerts),
        Table("budgets.Delivery", "Alerts emailed to you", usage, alerts),
        Table("reports.WeeklyMail", "Weekly emails sent to you", "You see whether the latest was refused."),
        Table("admin.LogEntry", "Your edits in the data admin", "Admins."),
    ]
