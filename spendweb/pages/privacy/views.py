from django.conf import settings
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_GET

from ingest.records import Observation, SessionFacts
from ingest.sources.registry import SOURCES, allowed_fields
from spendweb.audit.log import record
from spendweb.audit.models import Entry
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.privacy.catalogue import NOBODY, tables
from spendweb.pages.privacy.export import export_lines
from spendweb.pages.ui.viewer import viewer_of
from spendweb.pages.ui.zone import organisation_of
from spendweb.visibility import GROUP_SIZE_IN_WORDS


def privacy(request: HttpRequest) -> HttpResponse:
    context = {
        "stored": _stored(request),
        "observed_fields": Observation.__struct_fields__,
        "session_facts": SessionFacts.__struct_fields__,
        "allow_lists": [(SOURCES[name], fields) for name, fields in allowed_fields().items()],
        "switches": [(entry, entry.action == "hide people") for entry in Entry.objects.filter(area="privacy")],
        "group_size": GROUP_SIZE_IN_WORDS,
    }
    return render(request, "privacy/privacy.html", context)


def _stored(request: HttpRequest) -> list[tuple[str, list[str], str, str]]:
    """What is stored, its fields, who sees it and how long it is kept."""
    by_day = ", by day only" if viewer_of(request).hides_people else ""
    return [
        *(
            (table.title, [str(field.verbose_name) for field in table.fields], table.seen_by, table.kept)
            for table in tables(organisation_of(request))
        ),
        (
            "Audit trail",
            [str(field.verbose_name) for field in Entry._meta.fields],
            f"Admins{by_day}. You see the entries about you.",
            "Permanently. When you are erased, your name and email addresses are removed.",
        ),
        (
            "Browser sign-ins",
            ["user", "time and method of signing in", "expiry"],
            NOBODY,
            f"{settings.SESSION_COOKIE_AGE // 86400} days, or until you sign out.",
        ),
        ("Sign-in attempts", ["IP address", "a hash of the email address", "times"], NOBODY, "About an hour."),
    ]


@require_GET
@never_cache
@gzip_page
def export(request: HttpRequest) -> StreamingHttpResponse:
    user = signed_in(request)
    record(user, "exports", "exported", "Their own data")
    download = {"Content-Disposition": 'attachment; filename="my-spendweb-data.jsonl"'}
    return StreamingHttpResponse(export_lines(user), content_type="application/jsonl", headers=download)
