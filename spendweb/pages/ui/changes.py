"""The one way for a page to save a change: form, preview, confirmation and audit entry.

A page describes each change as a `Change`, decorates its view with `saves_changes`, and returns `change_page` or
`change_button`. In return, an old tab cannot undo a newer change, and a double click or a reload acts once.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import NON_FIELD_ERRORS, BadRequest, ImproperlyConfigured, ValidationError
from django.db import connection, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.middleware.csrf import get_token
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.crypto import salted_hmac
from django.utils.safestring import SafeString

from spendweb.audit.log import record
from spendweb.audit.models import Entry
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.ui.change_once import SAVED, saves_changes

__all__ = ["Change", "change_button", "change_page", "saves_changes", "secret_page"]


class Change(forms.Form):
    """A form that makes one change to the page's subject. List it first to combine it with a ModelForm.

    In a template, `{{ form }}` gives its fields, and `{{ form.submit }}` its hidden inputs, preview and buttons.
    """

    button = "Save"
    style = "primary"  # The button's CSS class.
    preview_template = ""  # With one, the change is saved only after its preview was confirmed.
    preview_button = "Preview"
    audited = True  # False only for a person's own preferences and notes.

    def __init__(self, request: HttpRequest, subject: Any = None, *, action: str = "", bound: bool = False) -> None:
        self.request, self.subject, self.action, self.actor = request, subject, action, signed_in(request)
        options: dict[str, Any] = {"data": request.POST, "files": request.FILES} if bound else {}
        if isinstance(self, forms.BaseModelForm):
            options["instance"] = copy(subject)  # Validation writes to the instance.
        super().__init__(auto_id=f"{action or 'id'}_%s", **options)
        self.previewed: dict[str, Any] | None = None
        self.prepare()
        current = self.current()
        self.initial = {**self.initial, **current}
        self.seen = {name: _digest(value) for name, value in current.items()}

    def prepare(self) -> None:
        """Set choices, and the initial values of something new."""

    def current(self) -> dict[str, Any]:
        """The saved values that this form overwrites. They fill its fields, and must not change before it is saved."""
        if isinstance(self, forms.BaseModelForm) and not self.instance._state.adding:
            return {name: value for name, value in self.initial.items() if name in self.fields}
        return {}

    def preview(self) -> dict[str, Any]:
        """The context of `preview_template`. Whatever this writes is rolled back. May raise ValidationError."""
        return {}

    def apply(self) -> str | HttpResponse:
        """Make the change. Return a message for the same page, or a response. May raise ValidationError."""
        raise NotImplementedError

    def done(self, message: str, to: Any, *args: Any) -> HttpResponse:
        """For `apply` to go on to another page, which is named as for Django's `redirect`."""
        messages.success(self.request, message)
        return redirect(to, *args)

    @property
    def fingerprint(self) -> str:
        """Ties a confirmation to the values that were previewed."""
        return _digest({field.name: _digest(field.data) for field in self if not field.field.disabled})

    def submit(self) -> SafeString:
        context = {"form": self, "csrf_token": get_token(self.request), "seen": json.dumps(self.seen)}
        if self.previewed is not None:
            context["preview"] = render_to_string(self.preview_template, {"form": self, **self.previewed}, self.request)
        return render_to_string("components/change_submit.html", context)


def change_page(
    request: HttpRequest, template: str, context: dict[str, Any], subject: object = None, **changes: type[Change]
) -> HttpResponse:
    """Save the posted change, or render the page. The template gets each form as `forms.NAME`, or one as `form`.

    A button in a table row needs no form object: `{% csrf_token %}<button name="action" value="NAME">`.
    """
    _require_decorator(request)
    only = next(iter(changes)) if len(changes) == 1 else None
    posted = request.POST.get("action", only) if request.method == "POST" else None
    if request.method == "POST" and posted not in changes:
        raise BadRequest("This page has no such action.")
    shown = {name: change(request, subject, action=name, bound=name == posted) for name, change in changes.items()}
    status = 200
    if posted:
        if outdated := _outdated(shown[posted]):
            shown[posted], status = _refreshed(shown[posted], outdated), 409
        elif response := _save(shown[posted], request.get_full_path()):
            return response
        elif shown[posted].previewed is None:
            status = 400
    return render(request, template, {**context, "forms": shown, "form": shown.get(only or "")}, status=status)


def change_button(request: HttpRequest, change: type[Change], subject: object = None, *, back: Any) -> HttpResponse:
    """For a URL that only takes a button's post. It returns to `back` with the message or the error."""
    _require_decorator(request)
    if request.method != "POST":
        return HttpResponseNotAllowed(["POST"])
    form = change(request, subject, bound=True)
    if outdated := _outdated(form):
        _refreshed(form, outdated)
        return redirect(back)
    return _save(form, back) or redirect(back)


def secret_page(request: HttpRequest, *, title: str, secret: str, advice: str, back: str = "") -> HttpResponse:
    """For `apply` to show a secret once. A redirect would have to keep the secret in the session."""
    context = {"title": title, "secret": secret, "advice": advice, "back": back or request.path}
    response = render(request, "components/secret.html", context)
    response["Cache-Control"] = "no-store"
    return response


def _save(form: Change, back: Any) -> HttpResponse | None:
    """The response once the change is saved. None where the form has errors or a preview to show."""
    request = form.request
    try:
        if form.is_valid():
            with transaction.atomic():
                if form.preview_template and request.POST.get("confirm") != form.fingerprint:
                    form.previewed = form.preview()
                    transaction.set_rollback(True)
                    return None
                with _audited(form):
                    result = form.apply()
            request.META[SAVED] = True
            return form.done(result, back) if isinstance(result, str) else result
    except ValidationError as error:
        for name, errors in error.update_error_dict({}).items():
            form.add_error(name if name in form.fields else None, ValidationError(errors))
    reasons = [*form.errors.pop(NON_FIELD_ERRORS, ())]
    reasons += [f"{form[name].label}: {error}" for name, errors in form.errors.items() for error in errors]
    messages.error(request, " ".join(["Nothing was saved.", *map(str, reasons)]))
    return None


def _outdated(form: Change) -> list[str]:
    """The names of the values that changed after the posted page was rendered."""
    try:
        seen = dict(json.loads(form.request.POST.get("seen", "{}")))
    except (ValueError, TypeError, RecursionError):
        seen = {}
    return [name for name, digest in form.seen.items() if seen.get(name) != digest]


def _refreshed(posted: Change, outdated: list[str]) -> Change:
    """The form again, with the newer values, and with what was typed in the other fields."""
    form = type(posted)(posted.request, posted.subject, action=posted.action)
    typed = {field.name: field.data for field in posted if field.name not in outdated and not field.field.disabled}
    form.initial = {**form.initial, **typed}
    labels = ", ".join(f"“{form[name].label}”" for name in outdated if name in form.fields) or "this"
    messages.warning(
        form.request,
        f"Nothing was saved, because someone changed {labels} while this page was open. "
        "The page now shows their change. Check it and save again.",
    )
    return form


@contextmanager
def _audited(form: Change) -> Iterator[None]:
    """Services write their own, detailed entries. A change that wrote data without one still gets a plain entry."""
    writes: list[bool] = []

    def watch(execute: Callable[..., Any], sql: Any, *args: Any) -> Any:
        if str(sql).lstrip().startswith(("INSERT", "UPDATE", "DELETE")):
            writes.append(Entry._meta.db_table in str(sql))
        return execute(sql, *args)

    with connection.execute_wrapper(watch):
        yield
    if form.audited and writes and not any(writes):
        record(form.actor, "pages", form.button.lower(), form.request.path)


def _digest(value: object) -> str:
    """Keyed, as the value may be a secret. The order of a list of choices does not count."""
    text = json.dumps(sorted(map(str, value)) if isinstance(value, list | set) else value, default=str)
    return salted_hmac("spendweb.changes", text, algorithm="sha256").hexdigest()[:16]


def _require_decorator(request: HttpRequest) -> None:
    if SAVED not in request.META:
        raise ImproperlyConfigured(f"Decorate the view of {request.path} with @saves_changes.")
