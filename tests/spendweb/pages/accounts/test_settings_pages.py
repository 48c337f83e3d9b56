import re
from datetime import UTC, datetime

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from ingest.records import Billing
from spendweb.accounts import addresses, organisation, teams, tokens
from spendweb.accounts.models import Organisation, Team, Token, User
from spendweb.audit.models import Entry
from spendweb.pages.accounts.person import CHANGES
from tests.factories import JUNE, finish_jobs, person, sonnet_card
from tests.support.forms import OpenForm, browser_of, confirm, save, submit
from tests.support.seats import hide_people, use

pytestmark = pytest.mark.django_db
NEW_TOKEN = {"action": "token", "name": "Laptop", "role": "member", "billing": "metered", "days": 30}


@pytest.fixture
def admin():
    return browser_of(person("root@example.com", "admin"))


def secret_in(reply):
    assert reply["Cache-Control"] == "no-store"
    return re.search(r'id="secret"[^>]*>([^<]+)', reply.text)[1]


def test_a_member_makes_and_revokes_only_push_tokens_of_their_own():
    ann, (bobs, _) = browser_of(person()), tokens.issue(person("bob@example.com"), now=JUNE)
    assert ann.post("/account/tokens", NEW_TOKEN | {"role": "admin"}).status_code == 400
    secret = secret_in(ann.post("/account/tokens", NEW_TOKEN))
    token = tokens.authenticate(secret, timezone.now())
    assert (token.billing, (token.expires_at - token.created_at).days) == ("metered", 30)
    assert secret not in ann.get("/account/tokens").text
    assert ann.post("/account/tokens", {"action": "revoke", "token": bobs.pk}).status_code == 404
    ann.post("/account/tokens", {"action": "revoke", "token": token.pk})
    assert tokens.authenticate(secret, timezone.now()) is None


def test_a_person_opts_in_to_the_weekly_mail_and_sees_what_admins_did_in_their_name(admin):
    ann = browser_of(person())
    submit(ann, "/account", name="Ann", wants_weekly_mail="on", role="admin")
    assert (person().name, person().wants_weekly_mail, person().role) == ("Ann", True, "member")
    admin.post(f"/settings/people/{person().pk}", NEW_TOKEN)
    assert re.search(r"root@example.com</td>\s*<td[^>]*>\s*Create token", ann.get("/account").text)


def test_an_admin_invites_into_a_team_and_makes_a_collector_token(admin):
    admin.post("/settings/teams", {"action": "create", "name": "Web"})
    form = {"action": "add", "email": "bob@example.com", "role": "lead", "kind": "password"}
    link = secret_in(admin.post("/settings/people", form | {"team": Team.objects.get().pk}))
    assert "bob@example.com" in Client().get(link.removeprefix("http://127.0.0.1:8000")).text
    assert teams.history_of(User.objects.get(role="lead")) == ["Web"]
    secret = secret_in(admin.post("/settings/tokens", NEW_TOKEN | {"email": "otel@example.com"}))
    token = tokens.authenticate(secret, timezone.now())
    assert (token.is_collector, token.user.is_bot, token.effective_role) == (True, True, "member")


def test_merging_and_erasing_name_the_people_and_show_their_figures_first(admin):
    sonnet_card()
    ann, bob = person(name="Ann Lee"), person("bob@example.com")
    use("ann", 3, billing=Billing.METERED), use("bob", 12, billing=Billing.METERED)
    preview = submit(admin, f"/settings/people/{bob.pk}", "merge", target="ANN@example.com")
    assert all(text in preview.text for text in ("Ann Lee (ann@example.com) stays", "$3.00", "$12.00"))
    assert addresses.owner_of("bob@example.com") == bob
    page = confirm(preview, "merge").url
    finish_jobs()
    assert "To erase them, type" in submit(admin, page, "erase", confirmation="yes").text
    assert addresses.owner_of("bob@example.com") == ann
    preview = submit(admin, page, "erase", confirmation=ann.email)
    assert "$15.00" in preview.text
    confirm(preview, "erase")
    assert addresses.owner_of("bob@example.com") is None
    assert admin.get(page).status_code == 404


def test_a_preview_of_a_hidden_persons_transfer_or_erasure_has_no_figures(admin):
    sonnet_card(), hide_people(), use("ann", 3, billing=Billing.METERED)
    page, team = f"/settings/people/{person().pk}", teams.create("Web", actor=None)
    for action, values in (("transfer", {"team": team.pk}), ("erase", {"confirmation": person().email})):
        preview = submit(admin, page, action, **values).text
        assert ("figures are not shown" in preview, "$3" in preview) == (True, False)


def test_a_transfer_is_moved_to_a_later_day_and_a_mistaken_one_is_removed(admin):
    page, (web, data) = f"/settings/people/{person().pk}", (teams.create(n, actor=None) for n in ("Web", "Data"))
    save(admin, page, "transfer", team=web.pk)
    save(admin, page, "transfer", team=data.pk, first_day="2026-06-01")
    save(admin, page, "transfer", team=data.pk, first_day="2026-07-01")
    assert teams.history_of(person()) == ["Web until 2026-06-30", "Data from 2026-07-01"]
    save(admin, page, "remove_membership")
    assert teams.history_of(person()) == ["Web until 2026-06-30"]


def test_an_old_settings_tab_does_not_make_hidden_people_visible_again(admin):
    page = admin.get("/settings")
    submit(admin, "/settings", "save", people="hidden")
    confirm(OpenForm(page, "retention").send(upload_retention_days=30, request_retention_months=13), "retention")
    assert OpenForm(page, "save").send(organisation_name="Acme").status_code == 409
    current = Organisation.current()
    assert (current.people_visible, current.upload_retention_days, current.request_retention_months) == (False, 30, 13)


def test_fixing_a_name_in_an_old_tab_does_not_restore_a_role(admin):
    page = f"/settings/people/{person(role='lead').pk}"
    old_tab = OpenForm(admin.get(page), "save")
    submit(admin, page, "save", role="member")
    OpenForm(old_tab.send(name="Ann"), "save").send()
    assert (person().name, person().role) == ("Ann", "member")


def test_a_double_click_makes_one_access_token():
    form = OpenForm(browser_of(person()).get("/account/tokens"), "token")
    assert secret_in(form.send(name="Laptop")) == secret_in(form.send(name="Laptop"))
    assert Token.objects.count() == 1


def test_a_team_is_deleted_only_after_a_warning(admin):
    page = f"/settings/teams/{teams.create('Web', actor=None).pk}"
    preview = submit(admin, page, "delete")
    assert ("deactivate the team instead" in preview.text, Team.objects.count()) == (True, 1)
    confirm(preview, "delete")
    assert not Team.objects.exists()


@pytest.mark.parametrize("value", ["", "a\0", "9" * 5000, "0001-01-01"], ids=["empty", "nul", "huge", "year 1"])
def test_bad_input_in_any_form_is_never_a_server_error(admin, value):
    fields = ("name", "role", "email", "team", "first_day", "last_day", "membership", "token", "target", "days", "q")
    form = dict.fromkeys(fields, value)
    statuses = {
        admin.post(f"/settings/people/{person().pk}", form | {"action": a}).status_code for a in [*CHANGES, "x"]
    }
    statuses |= {admin.get(path, form | {"page": value}).status_code for path in ("/audit", "/settings/people")}
    assert statuses <= {200, 302, 400, 409}


def test_an_import_is_previewed_and_then_confirmed(admin):
    sheet = SimpleUploadedFile("staff.csv", "email,name\nzoe@example.com,<b>Zoë</b>\n".encode())
    preview = admin.post("/settings/people/import", {"file": sheet})
    assert "New person: &lt;b&gt;Zoë&lt;/b&gt;, member" in preview.text
    assert addresses.owner_of("zoe@example.com") is None
    confirm(preview)
    assert addresses.owner_of("zoe@example.com").name == "<b>Zoë</b>"
    assert Entry.objects.filter(action="import", actor="root@example.com").exists()
    assert "Choose a file" in admin.post("/settings/people/import").text


def test_the_audit_trail_is_searched_and_its_export_is_audited(admin):
    submit(admin, f"/settings/people/{person().pk}", "save", role="lead")
    admin.post("/settings/teams", {"action": "create", "name": "=1+1"}, follow=True)
    found = admin.get("/audit", {"q": "ann role", "area": "people"}).text
    assert ("Role: member → lead" in found, "=1+1" in found) == (True, False)
    assert ",'=1+1," in b"".join(admin.get("/audit?format=csv").streaming_content).decode()
    assert Entry.objects.first().area == "exports"


def test_with_people_hidden_no_admin_page_tells_when_a_person_worked(admin):
    ann, bot = person(), person("ci@example.com", is_bot=True)
    for user, hour in ((ann, 23), (bot, 4)):
        at = datetime(2026, 3, 1, hour, 47, tzinfo=UTC)
        tokens.issue(user, now=JUNE)
        Token.objects.filter(user=user).update(last_used_at=at)
        User.objects.filter(pk=user.pk).update(last_sync_at=at)
    Entry.objects.create(at=datetime(2026, 3, 2, 23, 47, tzinfo=UTC), actor=ann.email, area="exports")
    paths = ("/settings/people", f"/settings/people/{ann.pk}", "/settings/tokens", "/audit", "/audit?format=csv")

    def showing(text):
        return [path for path in paths if text.encode() in admin.get(path).getvalue()]

    assert showing("23:47") == list(paths)
    organisation.update({"people_visible": False}, now=JUNE, actor=None)
    assert showing("23:47") == []
    assert showing("04:47") == ["/settings/people", "/settings/tokens"]
    assert "23:47" in browser_of(ann).get("/account/tokens").text


@pytest.mark.parametrize("path", ["/settings/people", "/settings/tokens", "/settings/teams", "/audit"])
def test_the_number_of_queries_does_not_grow_with_the_rows(admin, path):
    def queries_with(numbers):
        for n in numbers:
            user = person(f"{n}@example.com")
            tokens.issue(user, now=JUNE, actor=person())
            teams.assign(user, teams.create(str(n), actor=None), today=JUNE.date(), actor=None)
        admin.get(path)
        with CaptureQueriesContext(connection) as queries:
            assert admin.get(path).status_code == 200
        return len(queries)

    assert queries_with([0]) == queries_with([1, 2, 3])
