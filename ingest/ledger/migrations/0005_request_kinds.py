"""Moves the names and labels of requests into a table of kinds, and adds a rollup by model.

Postgres writes each table of requests anew, once.
"""

from importlib import import_module
from typing import Any

from django.conf import settings
from django.db import migrations, models
from django.db.models.functions import Cast

from ingest.ledger.models import reason_choices

before = import_module("ingest.ledger.migrations.0004_triggers_and_upgrade")

TEXTS = (
    "billing",
    "billing_basis",
    "evidence",
    "declared",
    "reported_model",
    "tier",
    "speed",
    "geo",
    "counted",
    "purpose",
)
FLAGS = ("media", "no_plan_sign_in", "client_usd_is_exact")
MOVED = ("column", "priced_by", "reason", "agent", "provider", "model", "card_id", *TEXTS, *FLAGS)
COLUMNS = ("col", *MOVED[1:])
KIND_ID = f"hash_record_extended(ROW({', '.join(COLUMNS)}), 0)"
MODEL_DAY_FIELDS = ("former_user", "column", "priced_by", "reason", "agent", "provider", "model", "card_id")
MODEL_DAY_HASH = models.Func(
    *(Cast(field, models.TextField()) for field in MODEL_DAY_FIELDS),
    template="hash_array_extended(ARRAY[%(expressions)s], 0)",
    output_field=models.BigIntegerField(),
)
KEY = before.MODEL_DAY_KEY
FILL_MODEL_DAYS = f"""
INSERT INTO ledger_modeldayrollup (user_id, day, {KEY}, {", ".join(before.TOTALS)})
SELECT user_id, day, {KEY}, {before.SUMS} FROM ledger_dayrollup GROUP BY user_id, day, {KEY}
ORDER BY day
"""


def unchecked_reference(model: str, *, null: bool = False) -> "models.ForeignKey":
    return models.ForeignKey(model, models.DO_NOTHING, null=null, db_constraint=False, db_index=False, related_name="+")


def choices(*values: str) -> list[tuple[str, str]]:
    return [(value, value.title()) for value in values]


def move_to_kinds(model: str) -> migrations.SeparateDatabaseAndState:
    table, columns = f"ledger_{model}", ", ".join(COLUMNS)
    return migrations.SeparateDatabaseAndState(
        database_operations=[
            migrations.RunSQL(
                f"""INSERT INTO ledger_requestkind (kind_id, {columns})
                SELECT {KIND_ID}, {columns} FROM {table} GROUP BY {columns} ON CONFLICT DO NOTHING;
                ALTER TABLE {table} ADD kind_id bigint;
                ALTER TABLE {table} ALTER kind_id TYPE bigint USING {KIND_ID}, ALTER kind_id SET NOT NULL,
                    {", ".join(f"DROP {column}" for column in COLUMNS)};
                ANALYZE {table}, ledger_requestkind"""
            )
        ],
        state_operations=[
            migrations.AddField(model, "kind", unchecked_reference("ledger.RequestKind")),
            *(migrations.RemoveField(model, name) for name in MOVED),
        ],
    )


def model_and_price() -> list[tuple[str, Any]]:
    return [
        (
            "column",
            models.TextField(choices=choices("measured", "estimated", "subscription", "unpriced"), db_column="col"),
        ),
        ("priced_by", models.TextField(choices=choices("exact", "listed", "estimate", "none"))),
        ("reason", models.TextField(choices=reason_choices)),
        *((name, models.TextField()) for name in ("agent", "provider", "model")),
        ("card_id", models.BigIntegerField(null=True)),
    ]


# Format version 1 hashed personal keys in another way. Only a ledger with this key has to look for those too.
MARK_AS_UPGRADED = """
INSERT INTO ledger_requestkey SELECT 0, '00000000-0000-0000-0000-000000000000' WHERE EXISTS (TABLE ledger_link)
"""


class Migration(migrations.Migration):
    dependencies = [("ledger", "0004_triggers_and_upgrade")]
    operations = [
        migrations.CreateModel(
            name="RequestKind",
            fields=[
                ("id", models.BigIntegerField(db_column="kind_id", primary_key=True, serialize=False)),
                *model_and_price(),
                *((name, models.TextField()) for name in TEXTS),
                *((name, models.BooleanField()) for name in FLAGS),
            ],
            options={"abstract": False},
        ),
        move_to_kinds("request"),
        move_to_kinds("excludedrequest"),
        migrations.CreateModel(
            name="ModelDayRollup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("user", unchecked_reference(settings.AUTH_USER_MODEL)),
                ("former_user", unchecked_reference(settings.AUTH_USER_MODEL, null=True)),
                *((name, models.BigIntegerField()) for name in before.TOTALS if not name.endswith("usd")),
                ("day", models.DateField()),
                *model_and_price(),
                *(
                    (name, models.DecimalField(max_digits=40, decimal_places=20, null=True))
                    for name in ("cost_usd", "list_value_usd")
                ),
            ],
        ),
        migrations.RunSQL(FILL_MODEL_DAYS),
        migrations.AddIndex("modeldayrollup", models.Index(fields=["day"], name="model_day_day")),
        migrations.AddConstraint(
            "modeldayrollup", models.UniqueConstraint("user", "day", MODEL_DAY_HASH, name="model_day_once")
        ),
        migrations.RunSQL(MARK_AS_UPGRADED),
        migrations.AddField("agentsession", "has_count_joins", models.BooleanField(db_default=True)),
    ]
