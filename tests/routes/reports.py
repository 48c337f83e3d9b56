from ingest.ledger import projects
from ingest.ledger.models import AgentSession, Project, Request
from tests.routes import ADMINS, LEADS, SIGNED_IN, TOKENS

TABLE = [
    (TOKENS, "api-spend"),
    (SIGNED_IN, "review review-csv me model sessions requests weekly-mail privacy account-export"),
    (SIGNED_IN - {"finance"}, "team project"),  # Others know only those that they work in, and finance has no usage.
    (LEADS, "coverage"),
    (ADMINS, "settings-project*"),
]
PERSONAL = [(LEADS, "person session request")]


def examples(organisation):
    project = Project.objects.get(name="shop")
    return {
        "person": organisation.vera,
        "team": organisation.team,
        **dict.fromkeys(("project", "settings-project"), project),
        "settings-project-rule": projects.add_rule("other/*", project),
        "session": AgentSession.objects.get(),
        "request": Request.objects.get(user=organisation.vera),
        "model": {"name": "claude-sonnet-4-6"},
    }
