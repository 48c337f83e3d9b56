"""One trigger keeps the rollups and notes each changed person and day. Stored usage is left to a background job.

After each statement on the requests, the trigger adds the new rows to the rollups and takes the old rows away, so no
writer needs to know of them. Rollups hold 0 where a request holds null. Postgres reads a trigger's body when
it first fires, so it can name the two tables that the next migration adds.
"""

from typing import Any

from django.db import migrations

PERSON_DAY_KEY = "former_user_id, place_id, col, priced_by, reason"
DAY_KEY = f"{PERSON_DAY_KEY}, agent, provider, model, card_id, tag_set_id"
QUARTER_KEY = f"{DAY_KEY}, session_id, branch"
OWN_KEY = "user_id, former_user_id, place_id, tag_set_id, session_id, branch, kind_id"
MODEL_DAY_KEY = "former_user_id, col, priced_by, reason, agent, provider, model, card_id"
ROLLUPS = {
    "quarterhour": ("occurred_at", QUARTER_KEY),
    "day": ("day", DAY_KEY),
    "personday": ("day", f"{PERSON_DAY_KEY}, valued"),
    "modelday": ("day", MODEL_DAY_KEY),
}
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
    """It sums a statement's rows by kind before it looks up their names."""
    signed = " UNION ALL ".join(
        f"""SELECT {OWN_KEY}, date_bin('15 minutes', occurred_at, timestamptz '2000-01-01 00:00Z') AS quarter,
            {", ".join(f"{sign}sum({name}) AS {name}" for name in AMOUNTS)}, {sign}count(*) AS entries,
            min(occurred_at) AS since
        FROM {side}_rows GROUP BY {OWN_KEY}, quarter"""
        for side, sign in EVENTS[event].items()
    )
    upserts = (f"{name} AS ({upsert(f'ledger_{name}rollup', *key)})" for name, key in ROLLUPS.items())
    return f"""
    CREATE OR REPLACE FUNCTION ledger_roll_{event}() RETURNS trigger LANGUAGE plpgsql AS $$
    DECLARE
        zone text := coalesce((SELECT name FROM ledger_rollupzone), 'UTC');
        is_noted boolean := current_setting('spendweb.dropping_detail', true) IS DISTINCT FROM 'on';
        {" ".join(f"empty_{name} bigint[];" for name in ROLLUPS)}
    BEGIN
        WITH change AS (
            SELECT *, (occurred_at AT TIME ZONE zone)::date AS day, card_id IS NOT NULL AS valued FROM (
                SELECT user_id, quarter AS occurred_at, {QUARTER_KEY}, {SUMS}, min(since) AS since
                FROM ({signed}) signed JOIN ledger_requestkind USING (kind_id)
                GROUP BY user_id, quarter, {QUARTER_KEY}
            ) summed WHERE {" OR ".join(f"{name} <> 0" for name in TOTALS)}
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
