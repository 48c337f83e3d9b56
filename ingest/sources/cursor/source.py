"""Cursor as an entry of the source registry."""

from ingest.sources.base import Csv, Source
from ingest.sources.cursor import reduce
from ingest.sources.cursor.normalise import normalise
from ingest.sources.recipes import Recipe


def recipe(url: str, token: str) -> Recipe:
    upload = 'curl -f -H "Authorization: Bearer {}" --data-binary @{}.csv {}/api/v1/uploads'
    return Recipe(
        "Cursor",
        "",
        "An admin can connect the whole team with Cursor’s Admin API key, under Settings, Connectors. "
        "Otherwise, export the CSV file from the Usage page of Cursor’s dashboard. Exports may overlap.",
        (
            ("Upload your own export", upload.format(token, "usage-events", url)),
            (
                "Upload a team’s export with a collector access token, so that each row goes to its person",
                upload.format("COLLECTOR_TOKEN", "team-usage-events", url),
            ),
        ),
    )


SOURCE = Source(
    name=reduce.NAME,
    title="Cursor",
    version=reduce.VERSION,
    row=reduce.Event,
    other_fields=("the person’s email address",),
    normalise=normalise,
    formats=(Csv(("Kind", "Model", reduce.WRITTEN), reduce.reduce_csv),),
    location="The CSV export on the Usage page of its dashboard",
    recipe=recipe,
)
