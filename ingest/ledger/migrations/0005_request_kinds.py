"""Moves the names and labels of requests into a table of kinds, and adds a rollup by model.

Postgres writes each table of requests anew, once.
"""

from importlib import import_module
from typing import Any

from django.conf import settings
from django.db import migrations, models

from ingest.ledger.models import Column, PricedBy, reason_choices
from ingest.ledger.models.fields import hash_of, unchecked_reference, usd_field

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
OWN_KEY = "user_id, former_user_id, place_id, tag_set_id, session_id, branch, kind_id"
MODEL_DAY_FIELDS = ("former_user", "column", "priced_by", "reason", "agent", "provider", "model", "card_id")
MODEL_DAY_KEY = "former_user_id, col, priced_by, reason, agent, provider, model, card_id"
ROLLUPS = {
    "quarterhour": ("occurred_at", before.QUARTER_KEY),
    "day": ("day", before.DAY_KEY),
    "personday": ("day", f"{before.PERSON_DAY_KEY}, valued"),
    "modelday": ("day", MODEL_DAY_KEY),
}
FILL_MODEL_DAYS = f"""
INSERT INTO ledger_modeldayrollup (user_id, day, {MODEL_DAY_KEY}, {", ".join(before.TOTALS)})
SELECT user_id, day, {MODEL_DAY_KEY}, {before.SUMS} FROM ledger_dayrollup GROUP BY user_id, day, {MODEL_DAY_KEY}
ORDER BY day
"""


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


def trigger(event: str) -> str:
    """It sums a statement's rows by kind before it looks up their names."""
    signed = " UNION ALL ".join(
        f"""SELECT {OWN_KEY}, date_bin('15 minutes', occurred_at, timestamptz '2000-01-01 00:00Z') AS quarter,
            {", ".join(f"{sign}sum({name}) AS {name}" for name in before.AMOUNTS)}, {sign}count(*) AS entries,
            min(occurred_at) AS since
        FROM {side}_rows GROUP BY {OWN_KEY}, quarter"""
        for side, sign in before.EVENTS[event].items()
    )
    upserts = (f"{name} AS ({before.upsert(f'ledger_{name}rollup', *key)})" for name, key in ROLLUPS.items())
    return f"""
    CREATE OR REPLACE FUNCTION ledger_roll_{event}() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE
        zone text := coalesce((SELECT name FROM ledger_rollupzone), 'UTC');
        is_noted boolean := current_setting('spendweb.dropping_detail', true) IS DISTINCT FROM 'on';
        {" ".join(f"empty_{name} bigint[];" for name in ROLLUPS)}
    BEGIN
        WITH change AS (
            SELECT *, (occurred_at AT TIME ZONE zone)::date AS day, card_id IS NOT NULL AS valued FROM (
                SELECT user_id, quarter AS occurred_at, {before.QUARTER_KEY}, {before.SUMS}, min(since) AS since
                FROM ({signed}) signed JOIN ledger_requestkind USING (kind_id)
                GROUP BY user_id, quarter, {before.QUARTER_KEY}
            ) summed WHERE {" OR ".join(f"{name} <> 0" for name in before.TOTALS)}
        ), noted AS (
            INSERT INTO ledger_ledgerchange (user_id, day, session_id, since)
            SELECT user_id, day, session_id, min(since) FROM change WHERE is_noted GROUP BY 1, 2, 3
        ), {", ".join(upserts)}
        SELECT {", ".join(f"ARRAY(SELECT id FROM {name} WHERE entries = 0)" for name in ROLLUPS)}
        INTO {", ".join(f"empty_{name}" for name in ROLLUPS)};
        IF cardinality({" || ".join(f"empty_{name}" for name in ROLLUPS)}) > 0 THEN
            {" ".join(f"DELETE FROM ledger_{name}rollup WHERE id = ANY(empty_{name});" for name in ROLLUPS)}
        END IF;
        RETURN NULL;
    END $$;
    """


def model_and_price() -> list[tuple[str, Any]]:
    return [
        ("column", models.TextField(choices=Column, db_column="col")),
        ("priced_by", models.TextField(choices=PricedBy)),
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
                *((name, usd_field(null=True)) for name in ("cost_usd", "list_value_usd")),
            ],
        ),
        migrations.RunSQL(FILL_MODEL_DAYS),
        migrations.AddIndex("modeldayrollup", models.Index(fields=["day"], name="model_day_day")),
        migrations.AddConstraint(
            "modeldayrollup", models.UniqueConstraint("user", "day", hash_of(*MODEL_DAY_FIELDS), name="model_day_once")
        ),
        migrations.RunSQL([trigger(event) for event in before.EVENTS]),
        migrations.RunSQL(MARK_AS_UPGRADED),
        migrations.AddField("agentsession", "has_count_joins", models.BooleanField(db_default=True)),
    ]
