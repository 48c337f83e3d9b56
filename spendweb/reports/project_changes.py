"""An admin's changes to how usage is grouped into projects, each with its entry in the audit trail."""

from django.db import transaction

from ingest.ledger import projects
from ingest.ledger.models import Project, ProjectRule
from spendweb.accounts.models import User
from spendweb.audit.log import record


@transaction.atomic
def rename(project: Project, name: str, actor: User) -> None:
    before = project.name
    projects.rename(project, name)
    record(actor, "projects", "rename", project, {"name": before}, {"name": project.name})


@transaction.atomic
def merge(source: Project, target: Project, actor: User) -> None:
    source.allocations.all().delete()  # They could overlap the target's cost centre rules, and would move its past.
    projects.merge(source, target)
    record(actor, "projects", "merge", source, after={"merged_into": target.name})


@transaction.atomic
def add_rule(pattern: str, project: Project, actor: User) -> None:
    rule = projects.add_rule(pattern, project)
    record(actor, "projects", "add rule", rule.project, after={"pattern": rule.pattern})


@transaction.atomic
def remove_rule(rule: ProjectRule, actor: User) -> None:
    record(actor, "projects", "remove rule", rule.project, before={"pattern": rule.pattern})
    projects.remove_rule(rule)
