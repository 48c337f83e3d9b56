"""Voids and held usage as an admin may see them. The pages and the API share this."""

from datetime import datetime

from django.db import connection
from django.db.models import F, QuerySet
from django.db.models.functions import TruncDate

from ingest.ledger.models import Void
from ingest.uploads import voids
from ingest.uploads.models import UploadChunk
from spendweb.accounts.models import Token, User
from spendweb.reports.figures import Figures
from spendweb.reports.periods import EARLIEST_DAY, LATEST_DAY, Period
from spendweb.reports.query import run_report
from spendweb.reports.spec import ReportQuery, Table
from spendweb.visibility import Viewer


def may_preview(void: Void, viewer: Viewer) -> bool:
    """Whether the viewer may see the usage of everybody whom the void can match."""
    people = [void.user_id] if void.user_id else []
    if void.token_id and not people:
        people = list(Token.objects.filter(pk=void.token_id, is_collector=False).values_list("user_id", flat=True))
    if void.upload_id and not people:
        people = list(UploadChunk.objects.filter(upload_id=void.upload_id).values_list("user_id", flat=True).distinct())
    return viewer.sees_in_full({"user": people} if people else {})


def preview(void: Void, viewer: Viewer) -> tuple[Figures, Figures]:
    """What would leave the figures, and what is held and would be voided too. Ask `may_preview` first."""
    counted, excluded = voids.matching(void, viewer.zone)
    return figures_of(counted), figures_of(excluded.filter(void_ids=[]))


def create(void: Void, viewer: Viewer, *, now: datetime, actor: User) -> Void:
    """That nothing matches is a figure too, so a void of hidden people's usage is accepted either way."""
    return voids.create(void, viewer.zone, now=now, actor=actor, must_match=may_preview(void, viewer))


def figures_of(requests: QuerySet) -> Figures:
    """The report query's sums over exactly these requests."""
    system = Viewer.system()
    rows = requests.annotate(day=TruncDate("occurred_at"), col=F("column"))
    sql = connection.ops.compose_sql(*rows.query.sql_with_params())  # type: ignore[attr-defined]
    start, end = Period(EARLIEST_DAY, LATEST_DAY).bounds(system.zone)
    query = ReportQuery(start, end, system.zone, table=Table(sql.replace("%", "%%")))
    return run_report(query, system, labels=False).totals
