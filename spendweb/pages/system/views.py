from importlib.metadata import version

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from ingest.ledger.models import Job
from spendweb.jobs import status
from spendweb.pages.accounts.guards import admin_required

TABLES_SHOWN, JOBS_SHOWN = 6, 20
DUTIES = {
    "uploads-worker": ("Uploads worker", "Turns uploads into figures"),
    "jobs-worker": ("Jobs worker", "Applies price changes and corrections, checks budgets, and sends alerts and email"),
    "scheduler": ("Scheduler", "Starts regular work and picks up what was missed"),
}


@require_safe
@admin_required
def system(request: HttpRequest) -> HttpResponse:
    now = timezone.now()
    processes, backlog, storage = status.processes(now), status.backlog(now), status.storage()
    heartbeats = [(*DUTIES[each.role], each) for each in processes.heartbeats] if processes else []
    stopped = [name for name, _, heartbeat in heartbeats if not heartbeat.hosts]
    jobs = list(Job.objects.order_by("pk")[:JOBS_SHOWN])
    failing_jobs = [job for job in jobs if job.error]
    problems = (stopped, failing_jobs, backlog.is_slow, backlog.uploads_failed, backlog.alerts_failed)
    largest = storage.tables[:TABLES_SHOWN]
    context = {
        "is_healthy": processes is not None and not any(problems),
        "processes": processes,
        "heartbeats": heartbeats,
        "stopped": stopped,
        "backlog": backlog,
        "jobs": jobs,
        "failing_jobs": failing_jobs,
        "storage": storage,
        "tables": largest,
        "other_bytes": storage.database_bytes - sum(table.size_bytes for table in largest),
        "version": version("spendweb"),
        "public_url": settings.PUBLIC_URL,
        "mail_enabled": settings.MAIL_ENABLED,
    }
    return render(request, "system/system.html", context)
