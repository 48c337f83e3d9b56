"""Adds pull requests, and replaces the derived tables, which the background refresh then fills again."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import ingest.ledger.models
import spendweb.encryption

TRIGGER_FUNCTIONS = [
    *(
        f"insights_{table}_{event}"
        for table in ("ledger_request", "book_card")
        for event in ("insert", "update", "delete")
    ),
    *("insights_ledger_sessionmark_insert", "insights_ledger_sessionmark_update"),
    *("insights_ledger_agentsession_update", "insights_zone"),
]


class Migration(migrations.Migration):
    dependencies = [("insights", "0002_change_triggers")]
    operations = [
        migrations.RunSQL(f"DROP FUNCTION IF EXISTS {', '.join(TRIGGER_FUNCTIONS)} CASCADE"),
        migrations.DeleteModel("Change"),
        migrations.DeleteModel("Measure"),
        migrations.DeleteModel("Profile"),
        migrations.CreateModel(
            name="PullRequestWebhook",
            fields=[
                (
                    "service",
                    models.CharField(
                        choices=[("github", "GitHub"), ("gitlab", "GitLab")],
                        max_length=10,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("secret", spendweb.encryption.EncryptedTextField()),
                ("last_event_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="RefreshBasis",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("time_zone", models.TextField()),
                ("price_stamp", models.UUIDField(null=True)),
                ("prices", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="SessionProfile",
            fields=[
                (
                    "session",
                    models.OneToOneField(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="ledger.agentsession",
                    ),
                ),
                ("day", models.DateField(db_index=True)),
                ("active_seconds", models.FloatField(null=True)),
                ("prefix", models.BigIntegerField(null=True)),
                ("growth", models.BigIntegerField(null=True)),
                ("turns", models.BigIntegerField(null=True)),
                ("output", models.BigIntegerField(null=True)),
                ("usual_call", models.JSONField(null=True)),
                ("model_count", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="PullRequest",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("repository", models.TextField()),
                ("fork", models.TextField(default="")),
                ("number", models.BigIntegerField()),
                ("branch", models.TextField()),
                ("default_branch", models.TextField(default="")),
                (
                    "state",
                    models.CharField(
                        choices=[("open", "Open"), ("merged", "Merged"), ("closed", "Closed")], max_length=10
                    ),
                ),
                ("ended_at", models.DateTimeField(db_index=True, null=True)),
                ("updated_at", models.DateTimeField()),
                ("needs_split", models.BooleanField(default=False)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["branch"], name="pull_request_branch"),
                    models.Index(
                        condition=models.Q(("needs_split", True)), fields=["id"], name="pull_request_to_split"
                    ),
                ],
                "constraints": [models.UniqueConstraint(fields=("repository", "number"), name="pull_request_once")],
            },
        ),
        migrations.CreateModel(
            name="BranchUsage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "column",
                    models.TextField(
                        choices=[
                            ("measured", "Measured"),
                            ("estimated", "Estimated"),
                            ("subscription", "Subscription"),
                            ("unpriced", "Unpriced"),
                        ],
                        db_column="col",
                    ),
                ),
                (
                    "priced_by",
                    models.TextField(
                        choices=[("exact", "Exact"), ("listed", "Listed"), ("estimate", "Estimate"), ("none", "None")]
                    ),
                ),
                ("reason", models.TextField(choices=ingest.ledger.models.reason_choices)),
                ("requests", models.BigIntegerField()),
                ("input", models.BigIntegerField()),
                ("cache_read", models.BigIntegerField()),
                ("cache_write", models.BigIntegerField()),
                ("cache_write_long", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("cost_usd", models.DecimalField(decimal_places=20, max_digits=40, null=True)),
                ("list_value_usd", models.DecimalField(decimal_places=20, max_digits=40, null=True)),
                ("agent", models.TextField()),
                ("provider", models.TextField()),
                ("model", models.TextField()),
                ("card_id", models.BigIntegerField(null=True)),
                ("segment_at", models.DateTimeField()),
                ("day", models.DateField()),
                ("branch", models.TextField()),
                ("tag_set_id", models.BigIntegerField(null=True)),
                ("former_user_id", models.BigIntegerField(null=True)),
                ("first_at", models.DateTimeField()),
                ("last_at", models.DateTimeField()),
                ("next_branch", models.TextField()),
                ("moved_at", models.DateTimeField(null=True)),
                (
                    "place",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ledger.place",
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ledger.agentsession",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["session", "segment_at"], name="branch_usage_segment"),
                    models.Index(fields=["day"], name="branch_usage_day"),
                    models.Index(fields=["branch"], name="branch_usage_branch"),
                    models.Index(fields=["next_branch"], name="branch_usage_next"),
                ],
            },
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user_id", models.BigIntegerField()),
                ("segment_at", models.DateTimeField()),
                ("day", models.DateField()),
                ("summary", models.BinaryField()),
                (
                    "session",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ledger.agentsession",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["session", "segment_at"], name="checkpoint_segment")],
            },
        ),
        migrations.CreateModel(
            name="Measure",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "column",
                    models.TextField(
                        choices=[
                            ("measured", "Measured"),
                            ("estimated", "Estimated"),
                            ("subscription", "Subscription"),
                            ("unpriced", "Unpriced"),
                        ],
                        db_column="col",
                    ),
                ),
                (
                    "priced_by",
                    models.TextField(
                        choices=[("exact", "Exact"), ("listed", "Listed"), ("estimate", "Estimate"), ("none", "None")]
                    ),
                ),
                ("reason", models.TextField(choices=ingest.ledger.models.reason_choices)),
                ("requests", models.BigIntegerField()),
                ("input", models.BigIntegerField()),
                ("cache_read", models.BigIntegerField()),
                ("cache_write", models.BigIntegerField()),
                ("cache_write_long", models.BigIntegerField()),
                ("output", models.BigIntegerField()),
                ("cost_usd", models.DecimalField(decimal_places=20, max_digits=40, null=True)),
                ("list_value_usd", models.DecimalField(decimal_places=20, max_digits=40, null=True)),
                ("agent", models.TextField()),
                ("provider", models.TextField()),
                ("model", models.TextField()),
                ("card_id", models.BigIntegerField(null=True)),
                ("segment_at", models.DateTimeField()),
                ("day", models.DateField()),
                ("branch", models.TextField()),
                ("tag_set_id", models.BigIntegerField(null=True)),
                ("former_user_id", models.BigIntegerField(null=True)),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("usage", "Tokens at the price list's rates"),
                            ("unsplit", "Tokens of which the cached part is unknown"),
                            ("cache_saving", "What caching saved"),
                            ("uncached", "Context sent again with no cache"),
                            ("idle", "Cache rewritten after a pause"),
                            ("switch", "Cache rewritten after a change of model"),
                            ("longer_cache", "What the longer cache lifetime would save"),
                            ("shorter_cache", "What the shorter cache lifetime would save"),
                            ("long_session", "Old context in long sessions"),
                            ("prefix", "Large starting prompts"),
                            ("band", "The surcharge for long prompts"),
                            ("fast", "The surcharge for fast mode"),
                        ]
                    ),
                ),
                ("above_tokens", models.BigIntegerField()),
                (
                    "place",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ledger.place",
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="ledger.agentsession",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["session", "segment_at"], name="measure_segment"),
                    models.Index(fields=["day", "kind"], name="measure_day"),
                ],
            },
        ),
    ]
