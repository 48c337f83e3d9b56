"""People, teams, access tokens and the organisation. A person's email addresses are allauth's EmailAddress rows."""

from datetime import datetime
from typing import ClassVar, Self
from uuid import uuid4
from zoneinfo import ZoneInfo

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.postgres.constraints import ExclusionConstraint
from django.contrib.postgres.fields import DateRangeField, RangeBoundary, RangeOperators
from django.db import models
from django.db.models.functions import Lower

from ingest.records import Billing


class Role(models.TextChoices):
    """Not a ranking: finance and lead each may do things that the other may not. Compare with `includes`."""

    MEMBER = "member"
    FINANCE = "finance"
    LEAD = "lead"
    ADMIN = "admin"

    def includes(self, other: str) -> bool:
        """Whether this role may do everything that the other may."""
        return self in (other, Role.ADMIN) or other == Role.MEMBER


class TokenScope(models.TextChoices):
    """An API view refuses every scope but the first, unless it lists the scope in `token_scopes`."""

    ROLE = "role", "Whatever its role may do"
    SEND = "send", "Sending usage and checking budgets"
    SCIM = "scim", "Directory sync"


class Invitation(models.TextChoices):
    NONE = "", "Not invited by email"
    WAITING = "waiting", "Invitation being sent"
    SENT = "sent", "Invited"
    FAILED = "failed", "Invitation could not be sent"


class User(AbstractBaseUser):
    """A person or a bot."""

    email = models.EmailField(unique=True)  # The main address, in lower case.
    name = models.CharField(max_length=200, blank=True)
    role = models.CharField(max_length=10, choices=Role, default=Role.MEMBER)
    is_bot = models.BooleanField(default=False)
    is_active = models.BooleanField(default=True)
    is_erased = models.BooleanField(default=False)  # What is left of an erased or merged person, for past totals.
    usage_ignored_until = models.DateTimeField(null=True, blank=True)  # Set where this address was erased before.
    last_sync_at = models.DateTimeField(null=True, blank=True)
    wants_weekly_mail = models.BooleanField(default=False)
    invitation = models.CharField(max_length=10, choices=Invitation, blank=True, db_default="")
    created_at = models.DateTimeField(auto_now_add=True, null=True)  # Unknown for accounts from the first release.

    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()
    USERNAME_FIELD = "email"

    class Meta:
        verbose_name = "person"
        verbose_name_plural = "people"

    def __str__(self) -> str:
        return self.email

    @property
    def display_name(self) -> str:
        return self.name or self.email

    def has_role(self, role: str) -> bool:
        return self.is_active and Role(self.role).includes(role)

    @property
    def is_admin(self) -> bool:
        return self.has_role(Role.ADMIN)

    @property
    def reads_finance(self) -> bool:
        return self.has_role(Role.FINANCE)

    @property
    def reads_everything(self) -> bool:
        return self.has_role(Role.LEAD)

    # Django's admin asks these. Spendweb has no permissions other than roles.

    @property
    def is_staff(self) -> bool:
        return self.is_admin

    def has_perm(self, perm: str, obj: object = None) -> bool:
        return self.is_admin

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_admin


class Team(models.Model):
    name = models.CharField(max_length=200, unique=True)
    is_active = models.BooleanField(default=True, db_default=True)  # A deactivated team keeps its past.

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="team_name_once")]

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    """A person is in at most one team on a day of the organisation's zone."""

    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    first_day = models.DateField()
    last_day = models.DateField(null=True, blank=True)

    class Meta:
        constraints = [
            # Two teams on one day would count that day's spend twice.
            ExclusionConstraint(
                name="one_team_a_day",
                expressions=[
                    ("user", RangeOperators.EQUAL),
                    (
                        models.Func(
                            "first_day",
                            "last_day",
                            RangeBoundary(inclusive_upper=True),
                            function="daterange",
                            output_field=DateRangeField(),
                        ),
                        RangeOperators.OVERLAPS,
                    ),
                ],
            )
        ]

    def __str__(self) -> str:
        return f"{self.user} in {self.team}"


class Token(models.Model):
    """An access token for the API."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)  # SHA-256 of the secret, which is not kept.
    hint = models.CharField(max_length=4)  # The secret's last characters, to tell tokens apart.
    role = models.CharField(max_length=10, choices=Role, default=Role.MEMBER)
    scope = models.CharField(max_length=10, choices=TokenScope, default=TokenScope.ROLE, db_default=TokenScope.ROLE)
    billing = models.CharField(max_length=20, default=Billing.UNKNOWN.value)
    is_collector = models.BooleanField(default=False)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)
    last_used_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return f"{self.kind} token …{self.hint}"

    @property
    def kind(self) -> str:
        if self.is_collector:
            return "collector"
        if self.scope != TokenScope.ROLE:
            return "send-only" if self.scope == TokenScope.SEND else "SCIM"
        return "push" if self.role == Role.MEMBER else str(self.role)

    @property
    def effective_role(self) -> Role:
        """What both the token and its owner may do, so that demoting a person demotes their tokens."""
        own, owners = Role(self.role), Role(self.user.role)
        return own if owners.includes(own) else owners if own.includes(owners) else Role.MEMBER

    def is_live(self, now: datetime) -> bool:
        return self.revoked_at is None and (self.expires_at is None or now < self.expires_at)


class SignInLink(models.Model):
    """A one-time link that sets a person's password or, with no person, creates the first admin."""

    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"link for {self.user or 'the first admin'}"


class DirectoryUser(models.Model):
    """A person as the company's directory knows them through SCIM."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    user = models.ForeignKey(User, models.CASCADE, related_name="directory_entries")
    lookup_name = models.TextField(unique=True)  # Its userName, in lower case.
    attributes = models.JSONField()  # Only those that Spendweb uses, as they were sent.

    def __str__(self) -> str:
        return self.lookup_name


class DirectoryGroup(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid4)
    lookup_name = models.TextField(unique=True)  # Its displayName, in lower case.
    attributes = models.JSONField()
    members = models.ManyToManyField(DirectoryUser, related_name="groups")
    team = models.ForeignKey(Team, models.SET_NULL, null=True, related_name="+")  # None for a group that gives a role.

    def __str__(self) -> str:
        return self.lookup_name


class ErasedAddress(models.Model):
    """Recognises an erased address without holding it, so that old files sent again bring nothing back."""

    digest = models.CharField(max_length=64, primary_key=True)  # Keyed with the secret key.
    erased_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.digest


class Organisation(models.Model):
    name = models.CharField(max_length=200, blank=True)
    time_zone = models.CharField(max_length=64, default="UTC")
    people_visible = models.BooleanField(default=True)
    people_visible_changed_at = models.DateTimeField(null=True, blank=True)
    upload_retention_days = models.PositiveIntegerField(default=90)
    request_retention_months = models.PositiveIntegerField(null=True, blank=True)  # None keeps every request.
    # Whether an admin has said which plans charge for usage on top of the seat price.
    plan_question_answered = models.BooleanField(default=False, db_default=False)

    def __str__(self) -> str:
        return self.name or "Organisation"

    @classmethod
    def current(cls) -> "Organisation":
        return cls.objects.get_or_create(pk=1)[0]

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)
