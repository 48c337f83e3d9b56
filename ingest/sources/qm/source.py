"""QM as an entry of the source registry."""

from ingest.sources.base import Csv, JsonLines, Source
from ingest.sources.qm import reduce
from ingest.sources.qm.normalise import normalise
from ingest.sources.recipes import Recipe

# It leaves out `request` and the rest of `transport_json`, which hold prompts and headers.
EXPORT = """psql "$DATABASE_URL" -X --csv -c "
  SELECT id, session_id, turn_seq, step, model, scope_label, created_at, usage_json,
    transport_json::json->>'modelId' AS transport_model
  FROM session_llm_requests WHERE created_at > extract(epoch FROM now() - interval '2 days') * 1000
  ORDER BY created_at, id" > qm.csv"""


def recipe(url: str, token: str) -> Recipe:
    upload = f'curl -f -H "Authorization: Bearer COLLECTOR_TOKEN" --data-binary @qm.csv {url}/api/v1/uploads'
    return Recipe(
        "QM",
        "",
        "Ask an admin for a collector access token, so that each row goes to the person in its scope. "
        "Exports may overlap: each row counts once.",
        (("Run every hour where QM’s database can be reached", f"{EXPORT}\n{upload}"),),
    )


SOURCE = Source(
    name=reduce.NAME,
    title="QM",
    version=reduce.VERSION,
    row=reduce.Request,
    other_fields=("scope_label, if it is a person’s email address",),
    normalise=normalise,
    formats=(JsonLines(reduce.recognises, reduce.reduce_lines), Csv(reduce.REQUIRED, reduce.reduce_csv)),
    location="An export of its session_llm_requests table, as CSV or JSON lines",
    recipe=recipe,
)
