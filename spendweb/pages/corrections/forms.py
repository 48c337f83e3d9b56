"""Voiding usage, undoing a void, and accepting held requests."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.utils import timezone

from ingest.ledger.models import Void
from ingest.uploads import voids
from spendweb import corrections
from spendweb.accounts.models import Token
from spendweb.jobs.wake import wake
from spendweb.pages.ui.changes import Change
from spendweb.pages.ui.forms import DayField, PersonField, RowField
from spendweb.pages.ui.viewer import viewer_of
from spendweb.visibility import NO_PREVIEW

FOLLOWS = "The figures follow in a moment."


class TokenField(forms.ModelChoiceField):
    def label_from_instance(self, token: Token) -> str:
        return f"{token.user.display_name}: {token.name or token.kind} …{token.hint}"


class UsageFilters(Change):
    """A link can fill the fields in through the query string."""

    user = PersonField(label="Person’s email address", required=False)
    first_day = DayField(label="From", required=False)
    last_day = DayField(label="To", required=False, help_text="Both days are included.")
    agent = forms.CharField(max_length=256, required=False, help_text="As in reports, such as claude-code.")
    model = forms.CharField(max_length=256, required=False)
    preview_template = "corrections/preview.html"

    def prepare(self) -> None:
        self.initial = {name: value for name, value in self.request.GET.items() if name in self.fields}

    def void(self) -> Void:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        token = given.pop("token", None)
        return Void(**given, token_id=token and token.pk)

    def figures(self, void: Void) -> dict[str, Any]:
        viewer = viewer_of(self.request)
        if not corrections.may_preview(void, viewer):
            voids.check(void)
            return {"no_preview": NO_PREVIEW}
        counted, held = corrections.preview(void, viewer)
        if not (counted.requests or counted.tokens or held.requests):
            raise ValidationError(voids.NO_MATCH)
        return {"counted": counted, "held": held}


class VoidUsage(UsageFilters):
    session = forms.CharField(label="Session id", max_length=512, required=False, help_text="The agent’s own id.")
    token = TokenField(
        Token.objects.select_related("user").order_by("user__email", "pk"),
        label="Access token",
        empty_label="Any",
        required=False,
        help_text="The requests that this access token sent first.",
    )
    upload_id = forms.UUIDField(label="Upload id", required=False, help_text="The requests that it added or changed.")
    only_held = forms.BooleanField(label="Only requests that are held", required=False)
    reason = forms.CharField(max_length=voids.MAX_REASON, help_text="It is kept in the audit trail.")
    button, style = "Void this usage", "danger"

    def preview(self) -> dict[str, Any]:
        return self.figures(self.void())

    def apply(self) -> HttpResponse:
        corrections.create(self.void(), viewer_of(self.request), now=timezone.now(), actor=self.actor)
        wake("ledger.jobs")
        return self.done(f"The usage is voided. {FOLLOWS}", "corrections")


class AcceptHeld(UsageFilters):
    button = "Accept and count"

    def preview(self) -> dict[str, Any]:
        void = self.void()
        void.only_held = True
        return self.figures(void) | {"accepts": True}

    def apply(self) -> HttpResponse:
        voids.accept(self.void(), viewer_of(self.request).zone, actor=self.actor)
        wake("ledger.jobs")
        return self.done(f"The requests are accepted. {FOLLOWS}", "held")


class UndoVoid(Change):
    void = RowField()

    def apply(self) -> str:
        void = Void.objects.filter(pk=self.cleaned_data["void"]).first()
        if void is None:
            raise ValidationError("There is no such void. Reload the page.")
        voids.undo(void, now=timezone.now(), actor=self.actor)
        wake("ledger.jobs")
        return f"The void is undone. {FOLLOWS}"
