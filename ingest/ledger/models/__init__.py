"""The ledger's tables. Only ingest.ledger writes them, under the locks in `lock.py`."""

from ingest.ledger.models.fields import Column, PricedBy, Reason, reason_choices
from ingest.ledger.models.jobs import Job, JobItem, LedgerChange, Void
from ingest.ledger.models.kinds import KIND_FIELDS, RequestKind
from ingest.ledger.models.projects import FormerName, Place, Project, ProjectRule
from ingest.ledger.models.requests import (
    Amounts,
    ExcludedRequest,
    Link,
    PersonMerge,
    Request,
    RequestColumns,
    RequestKey,
    TagSet,
)
from ingest.ledger.models.rollups import (
    DayRollup,
    Figures,
    ModelDayRollup,
    PersonDayRollup,
    QuarterHourRollup,
    Rollup,
    RollupZone,
)
from ingest.ledger.models.sessions import AgentSession, PlanWindow, RunningTotal, SessionMark

__all__ = [
    "KIND_FIELDS",
    "AgentSession",
    "Amounts",
    "Column",
    "DayRollup",
    "ExcludedRequest",
    "Figures",
    "FormerName",
    "Job",
    "JobItem",
    "LedgerChange",
    "Link",
    "ModelDayRollup",
    "PersonDayRollup",
    "PersonMerge",
    "Place",
    "PlanWindow",
    "PricedBy",
    "Project",
    "ProjectRule",
    "QuarterHourRollup",
    "Reason",
    "Request",
    "RequestColumns",
    "RequestKey",
    "RequestKind",
    "Rollup",
    "RollupZone",
    "RunningTotal",
    "SessionMark",
    "TagSet",
    "Void",
    "reason_choices",
]
