"""One trigger keeps the rollups and notes each changed person and day. Stored usage is left to a background job.

After each statement on the requests, the trigger adds the new rows to the rollups and takes the old rows away, so no
writer needs to know of them. Rollups hold 0 where a request holds null.
"""

from typing import Any

from django.db import migrations

PERSON_DAY_KEY = "former_user_id, place_id, col, priced_by, reason"
DAY_KEY = f"{PERSON_DAY_KEY}, agent, provider, model, card_id, tag_set_id"
QUARTER_KEY = f"{DAY_KEY}, session_id, branch"
AMOUNTS = ("requests", "input", "cache_read", "cache_write", "cache_write_long", "output", "cost_usd", "list_value_usd")
TOTALS = (*AMOUNTS, "entries")
SUMS = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in TOTALS)
EVENTS = {"INSERT": {"NEW": "+"}, "DELETE": {"OLD": "-"}, "UPDATE": {"NEW": "+", "OLD": "-"}}


def upsert(table: str, time: str, key: str) -> str:
    hashed = ", ".join(f"{column}::text" for column in key.split(", "))
    return f"""
        INSERT INTO {table} AS r (user_id, {time}, {key}, {", ".join(TOTALS)})
        SELECT user_id, {time}, {key}, {SUMS} FROM change GROUP BY user_id, {time}, {key}
        ON CONFLICT (user_id, {time}, hash_array_extended(ARRAY[{hashed}], 0))
        DO UPDATE SET {", ".join(f"{name} = r.{name} + excluded.{name}" for name in TOTALS)} RETURNING id, entries
    """


def trigger(event: str) -> str:
    signed = " UNION ALL ".join(
        f"SELECT user_id, date_bin('15 minutes', occurred_at, timestamptz '2000-01-01 00:00Z') AS occurred_at,"
        f" {QUARTER_KEY}, {', '.join(f'{sign}{name} AS {name}' for name in AMOUNTS)}, {sign}1 AS entries,"
        f" occurred_at AS since FROM {side}_rows"
        for side, sign in EVENTS[event].items()
    )
    return f"""
    CREATE OR REPLACE FUNCTION ledger_roll_{event}() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE
        zone text := coalesce((SELECT name FROM ledger_rollupzone), 'UTC');
        is_noted boolean := current_setting('spendweb.dropping_detail', true) IS DISTINCT FROM 'on';
        empty_quarters bigint[];
        empty_days bigint[];
        empty_person_days bigint[];
    BEGIN
        WITH change AS (
            SELECT *, (occurred_at AT TIME ZONE zone)::date AS day, card_id IS NOT NULL AS valued FROM (
                SELECT user_id, occurred_at, {QUARTER_KEY}, {SUMS}, min(since) AS since FROM ({signed}) signed
                GROUP BY user_id, occurred_at, {QUARTER_KEY}
            ) summed WHERE {" OR ".join(f"{name} <> 0" for name in TOTALS)}
        ), noted AS (
            INSERT INTO ledger_ledgerchange (user_id, day, session_id, since)
            SELECT user_id, day, session_id, min(since) FROM change WHERE is_noted GROUP BY 1, 2, 3
        ),
        quarters AS ({upsert("ledger_quarterhourrollup", "occurred_at", QUARTER_KEY)}),
        days AS ({upsert("ledger_dayrollup", "day", DAY_KEY)}),
        person_days AS ({upsert("ledger_persondayrollup", "day", f"{PERSON_DAY_KEY}, valued")})
        SELECT ARRAY(SELECT id FROM quarters WHERE entries = 0), ARRAY(SELECT id FROM days WHERE entries = 0),
            ARRAY(SELECT id FROM person_days WHERE entries = 0)
        INTO empty_quarters, empty_days, empty_person_days;
        IF cardinality(empty_quarters || empty_days || empty_person_days) > 0 THEN
            DELETE FROM ledger_quarterhourrollup WHERE id = ANY(empty_quarters);
            DELETE FROM ledger_dayrollup WHERE id = ANY(empty_days);
            DELETE FROM ledger_persondayrollup WHERE id = ANY(empty_person_days);
        END IF;
        RETURN NULL;
    END $$;
    """


def keep_former_names(apps: Any, schema_editor: Any) -> None:
    """The first release forgot a name at the second rename. Places still show which project had it."""
    schema_editor.execute(
        """INSERT INTO ledger_formername (name, project_id)
        SELECT name, min(project_id) FROM (
            SELECT coalesce(nullif(given_name, ''), nullif(remote, ''), substring(folder FROM '([^/\\\\]+)[/\\\\]*$'))
                AS name, project_id
            FROM ledger_place place WHERE given_name <> '' OR remote <> '' OR NOT EXISTS (
                SELECT FROM ledger_place WHERE user_id = place.user_id AND folder = place.folder AND remote <> '')
        ) used
        WHERE name <> '' AND NOT EXISTS (SELECT FROM ledger_project p WHERE used.name IN (p.key, p.name))
            AND NOT EXISTS (SELECT FROM ledger_projectrule WHERE project_id = used.project_id)
        GROUP BY name"""
    )


def start_upgrade(apps: Any, schema_editor: Any) -> None:
    requests = apps.get_model("ledger", "Request")
    if requests.objects.exists():
        apps.get_model("ledger", "Job").objects.create(kind="upgrade")
        return
    for index in requests._meta.indexes:
        schema_editor.add_index(requests, index)
    schema_editor.execute("DROP INDEX request_session")


class Migration(migrations.Migration):
    dependencies = [("ledger", "0003_corrections_and_jobs")]
    operations = [
        migrations.RunSQL([trigger(event) for event in EVENTS]),
        migrations.RunPython(start_upgrade),
        migrations.RunPython(keep_former_names),
    ]
