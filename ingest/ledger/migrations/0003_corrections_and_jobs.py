import django.contrib.postgres.fields
import django.db.models.deletion
import django.db.models.functions.comparison
from django.conf import settings
from django.db import migrations, models

import ingest.ledger.models


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0002_rollup_triggers"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RenameModel("QuarterRollup", "QuarterHourRollup"),
        migrations.RenameModel("BriefRollup", "PersonDayRollup"),
        migrations.RenameField("runningtotal", "piece_id", "chunk_id"),
        # Building these takes minutes on a large ledger, so the next migration leaves that to a background job.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RemoveIndex(
                    model_name="request",
                    name="request_session",
                ),
                migrations.AddIndex(
                    model_name="request",
                    index=models.Index(fields=["user", "occurred_at"], name="request_by_user"),
                ),
                migrations.AddIndex(
                    model_name="request",
                    index=models.Index(
                        condition=models.Q(("session__isnull", False)),
                        fields=["session", "occurred_at"],
                        name="request_by_session",
                    ),
                ),
            ]
        ),
        migrations.CreateModel(
            name="ExcludedRequest",
            fields=[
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
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("occurred_at", models.DateTimeField(db_index=True)),
                ("token_id", models.IntegerField(null=True)),
                ("is_unclaimed", models.BooleanField(db_default=False)),
                ("reported_model", models.TextField()),
                ("tier", models.TextField()),
                ("speed", models.TextField()),
                ("geo", models.TextField()),
                ("web_searches", models.IntegerField()),
                ("counted", models.TextField()),
                ("summed", models.BooleanField(db_default=False)),
                ("media", models.BooleanField(db_default=False)),
                ("billing", models.TextField()),
                ("billing_basis", models.TextField()),
                ("evidence", models.TextField()),
                ("declared", models.TextField()),
                ("no_plan_sign_in", models.BooleanField()),
                ("client_usd", models.DecimalField(decimal_places=20, max_digits=40, null=True)),
                ("client_usd_is_exact", models.BooleanField()),
                ("branch", models.TextField()),
                ("subagent", models.TextField()),
                ("purpose", models.TextField()),
                ("duration_ms", models.BigIntegerField(null=True)),
                ("observed", models.BinaryField()),
                ("void_ids", django.contrib.postgres.fields.ArrayField(base_field=models.BigIntegerField(), size=None)),
                ("is_held", models.BooleanField()),
            ],
        ),
        migrations.CreateModel(
            name="FormerName",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("upgrade", "Upgrading stored usage"),
                            ("recount", "Recounting uploads"),
                            ("void", "Voiding usage"),
                            ("undo_void", "Putting voided usage back"),
                            ("accept", "Accepting held usage"),
                            ("merge", "Merging two people"),
                            ("erase", "Erasing a person"),
                        ]
                    ),
                ),
                ("arguments", models.JSONField(default=dict)),
                ("position", models.JSONField(default=dict)),
                ("done", models.BigIntegerField(default=0)),
                ("total", models.BigIntegerField(default=0)),
                ("error", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="JobItem",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "job_id", "request_id", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("job_id", models.BigIntegerField()),
                ("request_id", models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name="LedgerChange",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user_id", models.BigIntegerField()),
                ("day", models.DateField()),
                ("session_id", models.BigIntegerField(db_index=True, null=True)),
                ("since", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="PersonMerge",
            fields=[
                (
                    "former",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="merge",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("last_rule_id", models.BigIntegerField()),
                ("last_seat_id", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="RequestKey",
            fields=[
                ("hash", models.BigIntegerField(primary_key=True, serialize=False)),
                ("request_id", models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name="TagSet",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.BinaryField(unique=True)),
                ("tags", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Void",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("reason", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("undone_at", models.DateTimeField(null=True)),
                ("requests", models.BigIntegerField(default=0)),
                ("tokens", models.BigIntegerField(default=0)),
                ("upload_id", models.UUIDField(null=True)),
                ("token_id", models.IntegerField(null=True)),
                ("session", models.TextField(default="")),
                ("agent", models.TextField(default="")),
                ("model", models.TextField(default="")),
                ("first_day", models.DateField(null=True)),
                ("last_day", models.DateField(null=True)),
                ("only_held", models.BooleanField(default=False)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="dayrollup",
            name="day_once",
        ),
        migrations.RemoveConstraint(
            model_name="persondayrollup",
            name="brief_once",
        ),
        migrations.RemoveConstraint(
            model_name="quarterhourrollup",
            name="quarter_once",
        ),
        migrations.RemoveIndex(
            model_name="quarterhourrollup",
            name="quarter_user",
        ),
        migrations.AddField(
            model_name="agentsession",
            name="is_unclaimed",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="dayrollup",
            name="former_user",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="persondayrollup",
            name="former_user",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="place",
            name="former_user",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="quarterhourrollup",
            name="branch",
            field=models.TextField(db_default=""),
        ),
        migrations.AddField(
            model_name="quarterhourrollup",
            name="former_user",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="request",
            name="former_user",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="request",
            name="is_unclaimed",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="request",
            name="media",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="request",
            name="summed",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="request",
            name="token_id",
            field=models.IntegerField(null=True),
        ),
        migrations.AddField(
            model_name="runningtotal",
            name="token_id",
            field=models.IntegerField(null=True),
        ),
        migrations.AlterField(
            model_name="dayrollup",
            name="reason",
            field=models.TextField(choices=ingest.ledger.models.reason_choices),
        ),
        migrations.AlterField(
            model_name="persondayrollup",
            name="reason",
            field=models.TextField(choices=ingest.ledger.models.reason_choices),
        ),
        migrations.AlterField(
            model_name="quarterhourrollup",
            name="reason",
            field=models.TextField(choices=ingest.ledger.models.reason_choices),
        ),
        migrations.AlterField(
            model_name="request",
            name="reason",
            field=models.TextField(choices=ingest.ledger.models.reason_choices),
        ),
        migrations.AddIndex(
            model_name="persondayrollup",
            index=models.Index(fields=["day"], name="person_day_day"),
        ),
        migrations.AddConstraint(
            model_name="persondayrollup",
            constraint=models.UniqueConstraint(
                models.F("user"),
                models.F("day"),
                models.Func(
                    django.db.models.functions.comparison.Cast("former_user", models.TextField()),
                    django.db.models.functions.comparison.Cast("place", models.TextField()),
                    django.db.models.functions.comparison.Cast("column", models.TextField()),
                    django.db.models.functions.comparison.Cast("priced_by", models.TextField()),
                    django.db.models.functions.comparison.Cast("reason", models.TextField()),
                    django.db.models.functions.comparison.Cast("valued", models.TextField()),
                    output_field=models.BigIntegerField(),
                    template="hash_array_extended(ARRAY[%(expressions)s], 0)",
                ),
                name="person_day_once",
            ),
        ),
        migrations.AddField(
            model_name="excludedrequest",
            name="former_user",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="excludedrequest",
            name="place",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.place",
            ),
        ),
        migrations.AddField(
            model_name="excludedrequest",
            name="session",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.agentsession",
            ),
        ),
        migrations.AddField(
            model_name="excludedrequest",
            name="user",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="formername",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="former_names", to="ledger.project"
            ),
        ),
        migrations.AddField(
            model_name="personmerge",
            name="into",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="excludedrequest",
            name="tag_set",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.tagset",
            ),
        ),
        migrations.AddField(
            model_name="dayrollup",
            name="tag_set",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.tagset",
            ),
        ),
        migrations.AddField(
            model_name="quarterhourrollup",
            name="tag_set",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.tagset",
            ),
        ),
        migrations.AddField(
            model_name="request",
            name="tag_set",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="ledger.tagset",
            ),
        ),
        migrations.AddIndex(
            model_name="dayrollup",
            index=models.Index(fields=["day"], name="day_rollup_day"),
        ),
        migrations.AddIndex(
            model_name="quarterhourrollup",
            index=models.Index(fields=["occurred_at"], name="quarter_time"),
        ),
        migrations.AddConstraint(
            model_name="dayrollup",
            constraint=models.UniqueConstraint(
                models.F("user"),
                models.F("day"),
                models.Func(
                    django.db.models.functions.comparison.Cast("former_user", models.TextField()),
                    django.db.models.functions.comparison.Cast("place", models.TextField()),
                    django.db.models.functions.comparison.Cast("column", models.TextField()),
                    django.db.models.functions.comparison.Cast("priced_by", models.TextField()),
                    django.db.models.functions.comparison.Cast("reason", models.TextField()),
                    django.db.models.functions.comparison.Cast("agent", models.TextField()),
                    django.db.models.functions.comparison.Cast("provider", models.TextField()),
                    django.db.models.functions.comparison.Cast("model", models.TextField()),
                    django.db.models.functions.comparison.Cast("card_id", models.TextField()),
                    django.db.models.functions.comparison.Cast("tag_set", models.TextField()),
                    output_field=models.BigIntegerField(),
                    template="hash_array_extended(ARRAY[%(expressions)s], 0)",
                ),
                name="day_rollup_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="quarterhourrollup",
            constraint=models.UniqueConstraint(
                models.F("user"),
                models.F("occurred_at"),
                models.Func(
                    django.db.models.functions.comparison.Cast("former_user", models.TextField()),
                    django.db.models.functions.comparison.Cast("place", models.TextField()),
                    django.db.models.functions.comparison.Cast("column", models.TextField()),
                    django.db.models.functions.comparison.Cast("priced_by", models.TextField()),
                    django.db.models.functions.comparison.Cast("reason", models.TextField()),
                    django.db.models.functions.comparison.Cast("agent", models.TextField()),
                    django.db.models.functions.comparison.Cast("provider", models.TextField()),
                    django.db.models.functions.comparison.Cast("model", models.TextField()),
                    django.db.models.functions.comparison.Cast("card_id", models.TextField()),
                    django.db.models.functions.comparison.Cast("tag_set", models.TextField()),
                    django.db.models.functions.comparison.Cast("session", models.TextField()),
                    django.db.models.functions.comparison.Cast("branch", models.TextField()),
                    output_field=models.BigIntegerField(),
                    template="hash_array_extended(ARRAY[%(expressions)s], 0)",
                ),
                name="quarter_hour_once",
            ),
        ),
        migrations.AddField(
            model_name="void",
            name="created_by",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="void",
            name="user",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddIndex(
            model_name="excludedrequest",
            index=models.Index(fields=["user", "occurred_at"], name="excluded_by_user"),
        ),
        migrations.AddIndex(
            model_name="excludedrequest",
            index=models.Index(fields=["session"], name="excluded_by_session"),
        ),
        migrations.AddIndex(
            model_name="excludedrequest",
            index=models.Index(
                condition=models.Q(("is_held", True), ("void_ids", [])), fields=["occurred_at"], name="excluded_held"
            ),
        ),
    ]
