import re
from pathlib import Path

from django.contrib import admin
from django.test import RequestFactory

from spendweb import pages
from tests.factories import person

PAGES = Path(pages.__file__).parent
READS_A_POST = re.compile(r"\.POST\b|\.FILES\b|request\.(method|body)\b|require_POST|def post\(")
EXCEPTIONS = {
    "ui/changes.py": "It is the mechanism.",
    "ui/change_once.py": "It is the mechanism.",
    "accounts/sign_in.py": "Nobody is signed in yet, and each link works once.",
    "uploads/sending.py": "It streams a file, and usage that is sent twice counts once.",
}


def test_no_page_reads_a_post_except_through_a_change():
    readers = {
        path.relative_to(PAGES).as_posix() for path in PAGES.rglob("*.py") if READS_A_POST.search(path.read_text())
    }
    assert "ui/changes.py" in readers
    assert readers - EXCEPTIONS.keys() == set(), "Save through spendweb.pages.ui.changes."


def test_djangos_admin_saves_nothing(db):
    request = RequestFactory().get("/admin/")
    request.user = person(role="admin")
    permissions = {
        model.__name__: (each.has_add_permission, each.has_change_permission, each.has_delete_permission)
        for model, each in admin.site._registry.items()
    }
    assert [name for name, checks in permissions.items() if any(check(request) for check in checks)] == []
