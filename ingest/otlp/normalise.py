"""Turns stored telemetry rows into requests, running totals and sessions."""

from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import replace

from ingest.otlp.rows import Row
from ingest.records import Counted, Normalised, Observation, SessionFacts


def normalise_rows(rows: Iterable[Row]) -> Normalised:
    found = Normalised()
    sessions: dict[tuple[str, str, str, str], tuple[Row, datetime, datetime]] = {}
    for row in rows:
        if (usage := row.usage()) is None:
            continue
        project = row.project
        if row.tags:
            usage = replace(usage, tags=row.tags)
        if isinstance(usage, Observation):
            if row.lacks_a_count:
                usage = replace(usage, counted=Counted.INCOMPLETE if usage.tokens else Counted.MISSING)
            if project or row.remote:
                usage = replace(usage, project=project, remote="" if usage.session else row.remote)
            found.observations.append(usage)
        else:
            found.totals.append(usage)
        if usage.session:
            place, began_at = (usage.agent, usage.session, row.remote, project), row.began_at
            _, first, last = sessions.get(place, (row, began_at, usage.occurred_at))
            sessions[place] = row, min(first, began_at), max(last, usage.occurred_at)
    found.sessions = [
        SessionFacts(agent, key, first, last, remote=remote, project=project, client_version=row.client_version())
        for (agent, key, remote, project), (row, first, last) in sessions.items()
    ]
    return found
