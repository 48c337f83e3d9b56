import html
import re

import pytest

from ingest.ledger.models import Request, Void
from spendweb.accounts.models import Organisation
from tests.factories import finish_jobs, observation, person, record, sonnet_card
from tests.support.forms import OpenForm, browser_of, confirm, submit
from tests.support.pages import words
from tests.support.uploads import send


@pytest.fixture
def admin(db):
    sonnet_card()
    return browser_of(person("root@example.com", "admin"))


def link(page, label):
    return html.unescape(re.search(rf'href="([^"]*)"\s*>{label}<', page.text)[1])


def test_an_upload_is_voided_from_its_receipt_after_a_preview_and_put_back(admin):
    send(person(), "a", "b")
    finish_jobs()
    preview = submit(admin, link(admin.get("/uploads"), "Void…"), reason="<b>A test run</b>")
    assert "2 requests and 200K tokens will leave the figures. Measured $0.60" in words(preview)
    assert not Void.objects.exists()

    twice = OpenForm(preview)
    twice.send()
    twice.send()
    assert "Voiding usage: 0% done" in words(admin.get("/corrections"))
    finish_jobs()
    assert (Void.objects.count(), Request.objects.count()) == (1, 0)
    assert "&lt;b&gt;A test run" in admin.get("/corrections").text

    submit(admin, "/corrections", "undo")
    finish_jobs()
    assert (Request.objects.count(), "Undone on" in words(admin.get("/corrections"))) == (2, True)


def test_a_void_without_a_filter_or_a_match_says_so(admin):
    assert "Say which usage to void" in words(submit(admin, "/corrections/void", reason="x"))
    assert "No usage matches" in words(submit(admin, "/corrections/void", reason="x", model="none"))


def test_held_usage_is_listed_and_accepted_or_voided_by_row(admin):
    record(person(), observation(input=10**9))
    record(person("bob@example.com"), observation(input=10**8))
    assert "2 requests are too large to be real" in words(admin.get("/corrections"))
    preview = submit(admin, link(admin.get("/corrections/held"), "Accept"))
    assert "1 held request will be added to the figures. Measured $3,000" in words(preview)
    confirm(preview)
    finish_jobs()
    confirm(submit(admin, link(admin.get("/corrections/held"), "Void"), reason="A bug"))
    finish_jobs()
    assert (Request.objects.get().user, "No usage is held" in words(admin.get("/corrections/held"))) == (person(), True)


def test_while_people_are_hidden_no_page_shows_their_figures(admin):
    record(person(), observation(input=10**9), observation(input=123_000))
    Organisation.objects.update_or_create(pk=1, defaults={"people_visible": False})
    held = words(admin.get("/corrections/held"))
    assert ("1 held request is not listed" in held, "ann@" in held) == (True, False)
    preview = submit(admin, "/corrections/void", reason="x", user="ann@example.com")
    assert "a preview shows no figures" in words(preview)
    confirm(preview)
    assert "Not shown while people are hidden" in words(admin.get("/corrections"))
