from django.conf import settings
from django.db import models


class WeeklyMail(models.Model):
    """One person's weekly email for one week. It is stored first and marked once the mail server has taken it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    week = models.DateField()  # The Monday that starts the week it covers.
    sent_at = models.DateTimeField(null=True)
    refusal_code = models.PositiveSmallIntegerField(null=True)  # The mail server's latest SMTP code, if it refused.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "week"], name="weekly_mail_once")]

    def __str__(self) -> str:
        return str(self.week)
