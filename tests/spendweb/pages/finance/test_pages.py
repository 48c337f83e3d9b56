import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.template import RequestContext, Template

from spendweb.finance.models import AdminKey, BillImport, GapAlert, InvoiceLine
from tests.factories import person, sonnet_card
from tests.support.bills import JUNE, cost_csv, imported, spend, usage_csv
from tests.support.forms import browser_of, confirm, save, submit
from tests.support.seats import hide_people

BILLS, STATEMENT = "/month-end/bills?month=2026-06", "/month-end?month=2026-06"
RECONCILIATION = "/month-end/reconciliation?month=2026-06"


@pytest.fixture
def admin(db):
    sonnet_card()
    return browser_of(person("admin@example.com", "admin"))


def upload(client, *files):
    return submit(client, BILLS, "upload", uploads=[SimpleUploadedFile("bill.csv", data) for data in files])


def test_an_import_shows_old_beside_new_and_can_be_removed(admin):
    upload(admin, cost_csv((1, "1.25")))
    url = upload(admin, cost_csv((1, "2.75"))).url
    assert all(text in admin.get(url).text for text in ("$1.25", "$2.75", "Changed"))
    submit(admin, url, "remove")
    assert "$1.25" in admin.get(BILLS).text


def test_an_unknown_file_gets_its_cause(admin):
    reply = upload(admin, b"name\nAnn")
    assert (reply.status_code, "not a bill" in reply.text, BillImport.objects.count()) == (400, True, 0)


def test_an_invoice_line_is_added_and_removed(admin):
    submit(admin, BILLS, "add_line", provider="cursor", kind="credit", usd="12.50")
    assert "Credit −$12.50" in admin.get(BILLS).text
    submit(admin, BILLS, "remove_line")
    assert not InvoiceLine.objects.exists()


def test_a_key_is_never_shown_again_even_after_an_error(admin):
    refused = submit(admin, "/month-end/fetching", "save_key", secret="made up secret")
    submit(admin, "/month-end/fetching", "save_key", secret="made-up-secret")
    assert AdminKey.objects.get().secret == "made-up-secret"
    AdminKey.objects.update(error="Anthropic answered 401.")
    pages = [refused.text, admin.get("/month-end/fetching").text, admin.get(BILLS).text]
    assert not any("up-secret" in text or "up secret" in text for text in pages)
    assert all("Anthropic answered 401." in text for text in pages[1:])


def test_the_gap_that_alerts_can_be_set(admin):
    for percent in ("2.5", "3"):
        submit(admin, "/month-end/fetching", "gap", percent=percent)
    assert GapAlert.current().percent == 3


def test_a_rule_is_previewed_before_it_moves_money(admin):
    spend(3)
    preview = submit(admin, "/month-end/cost-centres", kind="user", name="Ann@example.com", cost_centre="<b>R&D")
    assert all(text in preview.text for text in ("+$3.00", "−$3.00"))
    assert "R&amp;D" not in admin.get(STATEMENT).text
    confirm(preview)
    assert "&lt;b&gt;R&amp;D" in admin.get(STATEMENT).text
    save(admin, f"/month-end/cost-centres/{person().allocations.get().pk}", "end", last_day="2026-05-31")
    assert "Unallocated" in admin.get(STATEMENT).text


def test_a_month_is_closed_after_its_checklist_and_reopened_with_a_reason(admin):
    spend(3)
    assert "There is no bill from Anthropic." in admin.get("/month-end/close?month=2026-06").text
    submit(admin, "/month-end/close?month=2026-06", "close")
    spend(6)
    assert "+$6.00" in admin.get("/month-end?month=2026-07").text
    submit(admin, "/month-end/reopen?month=2026-06", "reopen", reason="A late laptop")
    assert all(text in admin.get(STATEMENT).text for text in ("$9.00", "A late laptop"))
    assert "$9.00" not in admin.get(f"{STATEMENT}&version=1").text
    assert "statement-2026-06-v1.csv" in admin.get(f"{STATEMENT}&version=1&format=csv")["Content-Disposition"]


def test_the_reconciliation_shows_keys_to_admins_and_only_totals_while_people_are_hidden(admin):
    for name in "abcde":
        spend(3, 1, name)
    imported(cost_csv((1, "15.00"), (1, "6.00", "bobs-app")), usage_csv((1, 5_000_000), (1, 2_000_000, "bobs-app")))
    assert all(text in admin.get(f"{RECONCILIATION}&day=2026-06-01").text for text in ("bobs-app", "+$6.00", "$21.00"))
    for_finance = browser_of(person("finance@example.com", "finance")).get(RECONCILIATION).text
    assert ("By day" in for_finance, "bobs-app" in for_finance) == (True, False)
    hide_people()
    assert all(text in admin.get(STATEMENT).text for text in ("at least what its own row shows", "$21.00"))
    hidden = admin.get(RECONCILIATION).text
    assert ("+$6.00" in hidden, "By day" in hidden, "bobs-app" in hidden) == (True, False, False)


def test_the_review_line_is_for_whole_months_with_a_bill(admin):
    spend(30, 1)
    imported(cost_csv((1, "30.09")))
    line, request = Template("{% load finance_tags %}{% bill_check period %}"), admin.get(BILLS).wsgi_request
    assert "Checked against the bill: within 0.3%" in " ".join(
        line.render(RequestContext(request, {"period": JUNE})).split()
    )
    assert not line.render(RequestContext(request, {"period": JUNE.next()})).strip()


@pytest.mark.parametrize("query", ["month=June", "month=9999-01", "month=2026-06&version=x"])
def test_a_bad_address_is_refused(admin, query):
    assert admin.get(f"/month-end?{query}").status_code == 400
