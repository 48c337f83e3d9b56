"""The pages at which a person approves a device's sign-in, or confirms a device that was enrolled for them."""

from django import forms
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone
from django.views.decorators.cache import never_cache

from spendweb.devices import browser_sign_in, codes, enrolment, health
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.ui.changes import Change, change_page, saves_changes


class Approve(Change):
    button = "Sign in this device"

    def apply(self) -> HttpResponse:
        browser_sign_in.answer(self.subject, self.actor, approved=True)
        return self.done(f"{self.subject.name} is signed in. Go back to its terminal to finish.", "connect")


class Deny(Change):
    button, style = "Deny", ""

    def apply(self) -> HttpResponse:
        browser_sign_in.answer(self.subject, self.actor, approved=False)
        return self.done("The sign-in was denied.", "devices")


class Confirm(Change):
    button = "Confirm this device"
    code = forms.CharField(max_length=20, help_text="It is in the link that `spendweb-push status` prints.")

    def prepare(self) -> None:
        self.initial["code"] = self.request.GET.get("code", "")

    def apply(self) -> HttpResponse:
        enrolment.confirm(self.subject, self.cleaned_data["code"], actor=self.actor)
        return self.done(f"{self.subject.name} can now read your usage.", "devices")


@never_cache
@saves_changes
def activate(request: HttpRequest) -> HttpResponse:
    if not (typed := request.GET.get("code", "")):
        return render(request, "devices/activate.html")
    try:
        authorization = browser_sign_in.find(typed, signed_in(request), timezone.now())
    except ValidationError as error:
        return render(request, "devices/activate.html", {"error": error.message}, status=400)
    context = {"authorization": authorization, "code": codes.display(authorization.user_code)}
    return change_page(request, "devices/activate.html", context, authorization, approve=Approve, deny=Deny)


@never_cache
@saves_changes
def confirm(request: HttpRequest, pk: int) -> HttpResponse:
    device = get_object_or_404(health.current_devices(), pk=pk, token__user=signed_in(request))
    context = {
        "title": f"Confirm {device.name}",
        "lede": "This device was enrolled with your email address, and can only send usage. Once you confirm it, "
        "it can read your usage too. Go on only if you got the link or the code from your own machine.",
        "back": "/devices",
    }
    return change_page(request, "components/change_page.html", context, device, confirm_device=Confirm)
