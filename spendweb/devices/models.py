"""The tables of devices, enrolment keys and browser sign-ins."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from spendweb.accounts.models import Token, User


class EnrolmentKey(models.Model):
    """A secret for device management to hand out. It gets a send-only access token for any address in its domains."""

    name = models.CharField(max_length=100)
    domains = ArrayField(models.CharField(max_length=253))
    digest = models.CharField(max_length=64, unique=True)  # SHA-256 of the key, which is not kept.
    hint = models.CharField(max_length=4)  # The key's last characters.
    created_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"enrolment key “{self.name}”"


class Device(models.Model):
    """The machine that holds an access token, as it last described itself."""

    token = models.OneToOneField(Token, models.CASCADE, related_name="device")
    enrolment_key = models.ForeignKey(EnrolmentKey, models.SET_NULL, null=True, related_name="devices")
    name = models.CharField(max_length=100)
    system = models.CharField(max_length=100, default="")
    client_version = models.CharField(max_length=100, default="")
    is_job = models.BooleanField(default=False)  # CI or a container: its token is in a variable, and it runs at times.
    agents = models.JSONField(default=list)  # The names of those with files on the machine.
    hooks = models.JSONField(default=list)  # The agents whose hooks sync.
    blocking = models.JSONField(default=list)  # The agents whose hooks check budgets.
    scheduler = models.CharField(max_length=100, default="")
    excludes_folders = models.BooleanField(default=False)  # Shown to nobody. Connect then offers no telemetry.
    problems = models.JSONField(default=list)  # Sentences from the client.
    last_sync_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class Checkpoint(models.Model):
    """How many uploads one installation of the client has made. A restored database has a lower count."""

    token = models.ForeignKey(Token, models.CASCADE, related_name="+", db_index=False)
    installation = models.UUIDField()  # Several machines can share a token.
    number = models.BigIntegerField(default=0)
    updated_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["token", "installation"], name="one_checkpoint")]

    def __str__(self) -> str:
        return f"checkpoint {self.number}"


class DeviceAuthorization(models.Model):
    """A sign-in through the browser (RFC 8628), from its start until the device collects its token."""

    digest = models.CharField(max_length=64, unique=True)  # SHA-256 of the device code.
    user_code = models.CharField(max_length=8, unique=True)
    name = models.CharField(max_length=100)
    address = models.GenericIPAddressField()
    expires_at = models.DateTimeField()
    polled_at = models.DateTimeField(null=True)
    approved_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    is_denied = models.BooleanField(default=False)

    def __str__(self) -> str:
        return self.name
