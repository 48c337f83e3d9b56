from django.db.models import QuerySet

from ingest.ledger.models import AgentSession, Request
from spendweb.visibility import Viewer

__all__ = ["Viewer", "visible_requests", "visible_sessions"]


def visible_requests(viewer: Viewer) -> QuerySet[Request]:
    return Request.objects.filter(viewer.owners())


def visible_sessions(viewer: Viewer) -> QuerySet[AgentSession]:
    return AgentSession.objects.filter(viewer.owners())
