"""Importing bills, typing in the rest of an invoice, and one import's days beside those that it replaced."""

from collections.abc import Callable
from functools import wraps

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone
from django.views.decorators.http import require_safe

from spendweb.finance import bills, invoices, months, providers
from spendweb.finance.fetching import stored_keys
from spendweb.finance.models import DEFAULT_ACCOUNT, MAX_ACCOUNT_LENGTH, BillImport, InvoiceLine
from spendweb.finance.monthly_bill import monthly_bills
from spendweb.finance.readers import MAX_BYTES, BillError
from spendweb.finance.statements import stored
from spendweb.jobs.wake import wake
from spendweb.pages.accounts.guards import finance_required, signed_in
from spendweb.pages.finance.frame import chosen_month, month_context, month_url
from spendweb.pages.ui.changes import Change, change_page, saves_changes
from spendweb.pages.ui.forms import RowField
from spendweb.pages.ui.viewer import viewer_of
from spendweb.reports.query import ReportQuery, run_report
from spendweb.visibility import Viewer

LIMIT = f"{MAX_BYTES // 2**20} MB"


def _finance_may_read(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Only admins may send the page's forms."""

    @finance_required
    @wraps(view)
    def guarded(request: HttpRequest, **parameters: str) -> HttpResponse:
        return (view if signed_in(request).is_admin else require_safe(view))(request, **parameters)

    return guarded


class AccountField(forms.CharField):
    def __init__(self) -> None:
        help_text = "Leave this as it is unless you have several accounts with one provider."
        super().__init__(max_length=MAX_ACCOUNT_LENGTH, required=False, initial=DEFAULT_ACCOUNT, help_text=help_text)


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class ImportBills(Change):
    button = "Import"
    uploads = forms.Field(
        label="Files",
        widget=_FilesInput({"accept": ".csv,.tsv,.txt,.json,.gz"}),
        help_text=f"Up to {LIMIT} in all. Choose all pages or parts of one export together.",
        error_messages={"required": f"Choose one or more files, of at most {LIMIT} in all."},
    )
    account = AccountField()

    def apply(self) -> HttpResponse:
        files = [file.read() for file in self.cleaned_data["uploads"]]
        try:
            imported = bills.import_files(files, self.cleaned_data["account"], now=timezone.now(), actor=self.actor)
        except BillError as error:
            raise ValidationError(str(error)) from None
        wake("finance.check")
        first, *others = {stored.pk: stored for stored, _ in imported}.values()
        if others:
            return self.done(f"Imported {len(files)} files.", month_url("bills", months.of(first.last_day)))
        return self.done("Imported.", "bill", first.pk)


class AddInvoiceLine(Change):
    button = "Add line"
    provider = forms.ChoiceField()
    kind = forms.ChoiceField(label="Line", choices=InvoiceLine.Kind.choices)
    usd = forms.DecimalField(label="Amount (USD)", max_digits=11, decimal_places=2)
    note = forms.CharField(max_length=200, required=False, widget=forms.TextInput({"placeholder": "Invoice number"}))

    def prepare(self) -> None:
        used = run_report(ReportQuery.over(self.subject, viewer_of(self.request).zone, "provider"), Viewer.system())
        names = dict.fromkeys((*providers.NAMES, *(row.group["provider"] for row in used.rows)))
        self.fields["provider"] = forms.ChoiceField(choices=[(name, providers.name(name)) for name in names if name])

    def apply(self) -> str:
        line = invoices.add_line(month=self.subject.first, actor=self.actor, **self.cleaned_data)
        return f"Added: {line}."


class RemoveInvoiceLine(Change):
    line = RowField()

    def apply(self) -> str:
        if line := InvoiceLine.objects.filter(pk=self.cleaned_data["line"]).first():
            invoices.remove_line(line, actor=self.actor)
        return "The line is removed."


class RemoveImport(Change):
    button = "Remove this import"
    style = "danger"

    def apply(self) -> HttpResponse:
        bills.remove(self.subject, actor=self.actor)
        return self.done("The import is removed.", month_url("bills", months.of(self.subject.last_day)))


@_finance_may_read
@saves_changes
def bills_page(request: HttpRequest) -> HttpResponse:
    month = chosen_month(request)
    in_use = {day.bill_id for day in bills.current_days().filter(day__range=(month.first, month.last)).defer("content")}
    # Daily fetches that were replaced would soon fill the list.
    imports = BillImport.objects.filter(Q(is_fetched=False) | Q(pk__in=in_use))
    context = {
        "bills": monthly_bills(month),
        "imports": imports.filter(first_day__lte=month.last, last_day__gte=month.first).order_by("-pk"),
        "in_use": in_use,
        "incomplete": bills.incomplete(month),
        "is_closed": stored.closed().filter(month=month.first).exists(),
        "failing_keys": stored_keys().exclude(error=""),
    }
    changes = {"upload": ImportBills, "add_line": AddInvoiceLine, "remove_line": RemoveInvoiceLine}
    return change_page(request, "finance/bills.html", context | month_context(month), month, **changes)


@_finance_may_read
@saves_changes
def import_page(request: HttpRequest, pk: str) -> HttpResponse:
    bill = get_object_or_404(BillImport, pk=pk)
    days = bills.changes(bill)
    tables = [
        {"is_money": is_money, "days": chosen, "total": sum(day.after for day in chosen)}
        for is_money in (True, False)
        if (chosen := [day for day in days if day.is_money == is_money])
    ]
    context = {"bill": bill, "tables": tables, "is_incomplete": bill in bills.incomplete()}
    context |= month_context(months.of(bill.last_day))
    return change_page(request, "finance/import.html", context, bill, remove=RemoveImport)
