"""Changes to channels and to the runaway rule. A stored URL is never put back into a page."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from spendweb.budgets.channels import editing, transports
from spendweb.budgets.channels.message import NotSent
from spendweb.budgets.editing import save_runaway_rule
from spendweb.budgets.models import AlertKind, Channel, ChannelKind, RunawayRule
from spendweb.pages.ui.changes import Change, secret_page

DESTINATION_HELP: dict[str, str] = {
    ChannelKind.MAIL: "Separate several with commas.",
    ChannelKind.APPRISE: "Paste a Slack incoming webhook, a Teams workflow URL, or any Apprise URL.",
    ChannelKind.WEBHOOK: "Each alert is posted to it as signed JSON.",
}


def _show_secret(change: Change, channel: Channel) -> HttpResponse:
    return secret_page(
        change.request,
        title=f"Signing secret for {channel.name}",
        secret=channel.signing_secret,
        advice="Your receiver uses it to check that a message came from here, with any Standard Webhooks library.",
        back=reverse("channels"),
    )


class SaveChannel(Change, forms.ModelForm):
    address = forms.CharField(max_length=2000)  # Not named after the model's field, whose value it would then show.
    alert_kinds = forms.MultipleChoiceField(
        label="Receives", choices=AlertKind.choices, widget=forms.CheckboxSelectMultiple, required=False
    )

    class Meta:
        model = Channel
        fields = ("name", "address", "alert_kinds", "about_people")
        labels = {"about_people": "Include alerts about individual people"}
        help_texts = {
            "about_people": "They name the person and the amount. Untick it if members can read this channel."
        }

    def prepare(self) -> None:
        address, is_saved = self.fields["address"], bool(self.instance.pk)
        address.help_text = DESTINATION_HELP[self.instance.kind]
        if self.instance.kind == ChannelKind.MAIL:
            address.label, self.initial["address"] = "Email addresses", self.instance.label
            return
        address.label, address.required = "URL", not is_saved
        address.widget = forms.PasswordInput({"autocomplete": "new-password"})
        address.help_text += " Leave it empty to keep the saved one." if is_saved else " It is never shown again."

    def clean_address(self) -> str:
        if address := self.cleaned_data["address"]:
            transports.describe(self.instance.kind, address)
            self.instance.destination = address
        return address

    def apply(self) -> HttpResponse:
        channel = editing.save_channel(self.instance, self.actor, timezone.now())
        if channel.kind == ChannelKind.WEBHOOK and not self.subject.pk:
            return _show_secret(self, channel)
        return self.done("The channel is saved.", "channels")


class RenewSecret(Change):
    button, style = "New signing secret", ""

    def current(self) -> dict[str, Any]:
        return {"secret": editing.stored_secret(self.subject)}

    def apply(self) -> HttpResponse:
        self.subject.signing_secret = ""
        return _show_secret(self, editing.save_channel(self.subject, self.actor, timezone.now()))


class DeleteChannel(Change):
    def apply(self) -> HttpResponse:
        editing.delete_channel(self.subject, self.actor)
        return self.done("The channel is deleted.", "channels")


class SendTest(Change):
    def apply(self) -> str | HttpResponse:
        try:
            editing.send_test(self.subject, timezone.now())
        except NotSent as error:
            messages.error(self.request, f"The test of {self.subject} failed. {error}")
            return redirect("channels")
        return f"A test message went to {self.subject}."


class SaveRunawayRule(Change, forms.ModelForm):
    class Meta:
        model = RunawayRule
        fields = ("usd_per_hour", "tokens_per_hour", "times_usual", "unusual_from_usd")
        labels = {
            "usd_per_hour": "Dollars in an hour",
            "tokens_per_hour": "Tokens in an hour",
            "times_usual": "Times the cost of its usual hour",
            "unusual_from_usd": "Apply that only to hours over, in dollars",
        }
        help_texts = {"tokens_per_hour": "This also catches subscription and unpriced usage."}

    def current(self) -> dict[str, Any]:
        return {name: self.initial[name] for name in self.fields}  # The defaults count before the row exists.

    def apply(self) -> str:
        save_runaway_rule(self.instance, self.actor)
        return "The runaway alert is saved."
