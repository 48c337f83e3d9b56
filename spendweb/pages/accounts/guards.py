"""Decorators for views that need more than a sign-in, which the middleware asks of every page."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase

from spendweb.accounts.models import User

View = TypeVar("View", bound=Callable[..., HttpResponseBase])


def signed_in(request: HttpRequest) -> User:
    """The request's user, typed."""
    if not isinstance(request.user, User):
        raise PermissionDenied("Sign in first.")
    return request.user


def admin_required(view: View) -> View:
    return _guarded(view, lambda user: user.is_admin, "This page is for admins.")


def lead_required(view: View) -> View:
    return _guarded(view, lambda user: user.reads_everything, "This page is for leads and admins.")


def finance_required(view: View) -> View:
    return _guarded(view, lambda user: user.reads_finance, "This page is for finance and admins.")


def _guarded(view: View, allows: Callable[[User], bool], refusal: str) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not allows(signed_in(request)):
            raise PermissionDenied(refusal)
        return view(request, *args, **kwargs)

    return cast(View, guarded)
