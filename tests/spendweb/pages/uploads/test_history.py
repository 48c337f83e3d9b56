import html
import re
from datetime import timedelta

import pytest

from ingest.ledger.models import Request
from ingest.otlp.reduce import JSON
from ingest.sources.parts import Skipped
from ingest.uploads.digest import digest_waiting
from ingest.uploads.models import Route, State, Upload
from ingest.uploads.store import refuse
from spendweb.accounts.models import Organisation
from spendweb.receiving import receive
from tests.factories import JUNE, person
from tests.support.exports import chat, reduced, traces
from tests.support.forms import browser_of, submit
from tests.support.pages import words

pytestmark = pytest.mark.django_db


@pytest.fixture
def failed():
    """Bo's failed upload. Bo also has a refusal."""
    bo = person("bo@example.com")
    upload = receive(bo, reduced(traces(chat()), JSON), Skipped(), route=Route.FILE, name="bos-file")
    upload.chunks.update(state=State.FAILED, error="KeyError in write.")
    refuse(bo.pk, Route.FILE, "The file is empty.", "bos-empty-file")
    Upload.objects.update(received_at=JUNE)
    return upload


def page_for(client, role, path="/uploads"):
    client.force_login(person(role=role))
    return client.get(path).text


@pytest.mark.parametrize(("role", "sees", "retries"), [("member", 0, 0), ("lead", 1, 0), ("admin", 1, 1)])
def test_leads_read_everyones_uploads_and_admins_retry_them(client, failed, role, sees, retries):
    page = page_for(client, role)
    assert [text in page for text in ("bo@example.com", "KeyError", "The file is empty.")] == [sees] * 3
    assert (f"/uploads/{failed.pk}/retry" in page) == retries
    assert client.post(f"/uploads/{failed.pk}/retry").status_code == (302 if retries else 404)
    digest_waiting()
    assert Request.objects.count() == retries


def test_a_member_retries_their_own(client, failed):
    client.force_login(failed.user)
    assert "Queued again" in client.post(f"/uploads/{failed.pk}/retry", follow=True).text
    digest_waiting()
    assert "1 new request" in client.get("/uploads").text


@pytest.mark.parametrize("role", ["lead", "admin"])
@pytest.mark.parametrize("show", ["all", "failed", "refused"])
def test_with_people_hidden_an_admin_sees_only_what_went_wrong(client, failed, role, show):
    Organisation.objects.update_or_create(pk=1, defaults={"people_visible": False})
    page = page_for(client, role, f"/uploads?show={show}")
    assert not [text for text in ("bo@example.com", "bos-", "12 Jun") if text in page]
    mending = ("KeyError", "The file is empty.", f"/uploads/{failed.pk}/retry")
    assert [text in page for text in mending] == [role == "admin"] * 3


def test_older_uploads_are_a_page_away(client):
    times = [JUNE - timedelta(microseconds=number) for number in range(51)]
    Upload.objects.bulk_create(
        Upload(user=person(), route=Route.PAGE, received_at=at, name=f"file-{number}")
        for number, at in enumerate(times)
    )
    first = page_for(client, "member")
    older = client.get("/uploads" + html.unescape(re.search(r'rel="next"\s+href="(.*?)"', first)[1])).text
    assert re.findall(r"file-(\d+)", first + older) == [str(number) for number in range(51)]


@pytest.mark.parametrize("query", ["show=%00", "before=soon", "before=0001-01-01T00:00%2B23:00", "before=9999-12-31"])
def test_a_senseless_choice_shows_the_newest(client, query):
    assert "Nothing has arrived yet" in page_for(client, "member", f"/uploads?{query}")


def test_known_requests_read_as_already_counted(client):
    parts = reduced(traces(chat()), JSON)
    for _ in range(2):
        receive(person(), parts, Skipped(), route=Route.FILE)
        digest_waiting()
    page = page_for(client, "member")
    assert "1 new request" in page and "1 request already counted" in page and "0 new" not in page


def test_an_admin_retries_all_failed_uploads_at_once(failed):
    other = receive(person(), reduced(traces(chat()), JSON), Skipped(), route=Route.FILE)
    other.chunks.update(state=State.FAILED, error="KeyError in write.")
    admin = browser_of(person("root@example.com", "admin"))
    submit(admin, "/uploads", "/uploads/retry")
    assert "Queued again: 2 uploads" in words(admin.get("/uploads"))
    assert {chunk.state for upload in (failed, other) for chunk in upload.chunks.all()} == {State.WAITING}


def test_an_upload_that_the_network_cut_is_interrupted_and_not_refused(client):
    client.force_login(person())
    body = b'{"type": "user"}'
    client.generic(
        "PUT",
        "/upload/file?billing=metered",
        body,
        CONTENT_LENGTH="",
        HTTP_TRANSFER_ENCODING="chunked",
        **{"wsgi.input": Cut()},
    )
    assert "Interrupted The connection closed" in words(client.get("/uploads"))
    assert "connection closed" not in words(client.get("/uploads?show=refused"))


class Cut:
    def read(self, *_):
        raise OSError

    readline = read
