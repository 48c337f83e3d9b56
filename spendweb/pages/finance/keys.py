"""The admin keys with which bills are fetched, and the size of gap that raises an alert."""

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from spendweb.audit.log import record
from spendweb.finance import fetching, providers
from spendweb.finance.models import AdminKey, GapAlert
from spendweb.finance.readers import BillError
from spendweb.jobs.wake import wake
from spendweb.pages.accounts.guards import admin_required
from spendweb.pages.finance.bills import AccountField
from spendweb.pages.finance.frame import chosen_month, month_context
from spendweb.pages.ui.changes import Change, change_page, saves_changes
from spendweb.pages.ui.forms import RowField


class SaveKey(Change):
    button = "Save key"
    provider = forms.ChoiceField(choices=[(name, providers.name(name)) for name in fetching.REPORTS])
    secret = forms.CharField(
        label="Admin key",
        max_length=500,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="It is stored encrypted and never shown again. It replaces this account’s earlier key.",
    )
    account = AccountField()

    def apply(self) -> str:
        try:
            fetching.save_key(now=timezone.now(), actor=self.actor, **self.cleaned_data)
        except BillError as error:
            raise ValidationError({"account": str(error)}) from None
        wake("finance.fetch")
        return "The key is saved, and the first fetch has started. Reload this page in a minute to see the result."


class _KeyButton(Change):
    key = RowField()

    def clean_key(self) -> AdminKey:
        if key := fetching.stored_keys().filter(pk=self.cleaned_data["key"]).first():
            return key
        raise ValidationError("This key was removed or replaced.")


class FetchNow(_KeyButton):
    button = "Fetch now"

    def apply(self) -> str:
        fetching.fetch_soon(self.cleaned_data["key"], now=timezone.now(), actor=self.actor)
        wake("finance.fetch")
        return "The fetch has started. Reload this page in a minute to see the result."


class RemoveKey(_KeyButton):
    def apply(self) -> str:
        fetching.remove_key(self.cleaned_data["key"], actor=self.actor)
        return "The key is removed. The bills that it fetched are kept."


class SetGapAlert(Change, forms.ModelForm):
    class Meta:
        model = GapAlert
        fields = ["percent"]

    def current(self) -> dict[str, object]:
        return {"percent": f"{self.subject.percent:.1f}"}

    def apply(self) -> str:
        self.instance.save()
        record(
            self.actor,
            "bills",
            "changed",
            "Alert on a difference from the bill",
            self.current(),
            {"percent": self.instance.percent},
        )
        return "Saved."


@admin_required
@saves_changes
def fetching_page(request: HttpRequest) -> HttpResponse:
    context = {"keys": fetching.stored_keys(), "days_back": fetching.DAYS_BACK} | month_context(chosen_month(request))
    changes = {"save_key": SaveKey, "fetch": FetchNow, "remove_key": RemoveKey, "gap": SetGapAlert}
    return change_page(request, "finance/fetching.html", context, GapAlert.current(), **changes)
