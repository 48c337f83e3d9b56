"""Adds filters and new kinds of alert, gives three tables plain names, and encrypts the channels' secrets."""

from typing import Any

import django.contrib.postgres.fields
from django.db import migrations, models

import spendweb.budgets.models
import spendweb.encryption

RELEASED_KINDS = ["threshold", "forecast", "runaway", "unpriced_model", "seat_on_api_key"]
NEW_KINDS = ["held_usage", "format_drift", "bill_gap", "connection"]


def upgrade_channels(apps: Any, schema_editor: Any) -> None:
    """In SQL, because the model would now try to decrypt the plain text."""
    with schema_editor.connection.cursor() as cursor:
        cursor.execute("SELECT id, destination, signing_secret FROM budgets_channel")
        for pk, *secrets in cursor.fetchall():
            cursor.execute(
                "UPDATE budgets_channel SET destination = %s, signing_secret = %s WHERE id = %s",
                [*map(spendweb.encryption.encrypt, secrets), pk],
            )
        # A channel that took every kind of alert goes on doing so.
        cursor.execute(
            "UPDATE budgets_channel SET alert_kinds = alert_kinds || %s::varchar[] WHERE alert_kinds @> %s::varchar[]",
            [NEW_KINDS, RELEASED_KINDS],
        )


class Migration(migrations.Migration):
    dependencies = [("budgets", "0001_initial")]
    operations = [
        migrations.RenameModel("Lift", "BudgetOverride"),
        migrations.RenameModel("Watch", "AlertSchedule"),
        migrations.RenameModel("Latch", "AlertState"),
        migrations.RenameField("AlertState", "watch", "schedule"),
        migrations.RemoveField(
            model_name="alert",
            name="is_finer_than_a_day",
        ),
        migrations.AddField(
            model_name="alert",
            name="key",
            field=models.TextField(null=True, unique=True),
        ),
        migrations.AddField(
            model_name="budget",
            name="filters",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="budget",
            name="runs_out_on",
            field=models.DateField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="delivery",
            name="reached",
            field=django.contrib.postgres.fields.ArrayField(base_field=models.TextField(), default=list, size=None),
        ),
        migrations.AlterField(
            model_name="alert",
            name="kind",
            field=models.CharField(
                choices=[
                    ("threshold", "Budget threshold"),
                    ("forecast", "Budget forecast"),
                    ("runaway", "Runaway session or bot"),
                    ("unpriced_model", "New model without a price"),
                    ("seat_on_api_key", "Seat holder on an API key"),
                    ("held_usage", "Usage held for review"),
                    ("format_drift", "An agent changed its file format"),
                    ("bill_gap", "Difference from a provider's bill"),
                    ("connection", "A device or connector has a problem"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="alertstate",
            name="schedule",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="states", to="budgets.alertschedule"
            ),
        ),
        migrations.AlterField(
            model_name="budgetoverride",
            name="budget",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="overrides", to="budgets.budget"
            ),
        ),
        migrations.AlterField(
            model_name="channel",
            name="alert_kinds",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(
                    choices=[
                        ("threshold", "Budget threshold"),
                        ("forecast", "Budget forecast"),
                        ("runaway", "Runaway session or bot"),
                        ("unpriced_model", "New model without a price"),
                        ("seat_on_api_key", "Seat holder on an API key"),
                        ("held_usage", "Usage held for review"),
                        ("format_drift", "An agent changed its file format"),
                        ("bill_gap", "Difference from a provider's bill"),
                        ("connection", "A device or connector has a problem"),
                    ],
                    max_length=20,
                ),
                default=spendweb.budgets.models.every_alert_kind,
                size=None,
            ),
        ),
        migrations.AlterField(
            model_name="channel",
            name="destination",
            field=spendweb.encryption.EncryptedTextField(),
        ),
        migrations.AlterField(
            model_name="channel",
            name="kind",
            field=models.CharField(
                choices=[("mail", "Email"), ("apprise", "Slack, Teams and others"), ("webhook", "Signed webhook")],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="channel",
            name="signing_secret",
            field=spendweb.encryption.EncryptedTextField(default=""),
        ),
        migrations.RunPython(upgrade_channels),
    ]
