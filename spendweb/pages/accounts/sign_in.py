"""The pages that a one-time link opens, and the views that lead into allauth's.

These save without `Change`, as nobody is signed in yet and each link works only once.
"""

import logging

from allauth.account.utils import perform_login
from allauth.account.views import password_change
from allauth.socialaccount.providers.openid_connect import views as openid_connect
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from spendweb.accounts import links
from spendweb.accounts.models import User
from spendweb.pages.accounts.guards import signed_in
from spendweb.pages.accounts.organisation import OrganisationFields, current_settings, save_settings

logger = logging.getLogger(__name__)


class JoinForm(forms.Form):
    name = forms.CharField(label="Your name", max_length=200, widget=forms.TextInput(attrs={"autocomplete": "name"}))
    password = forms.CharField(
        strip=False,
        max_length=1000,
        validators=[validate_password],
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        help_text="At least 10 characters.",
    )


class SetupForm(JoinForm, OrganisationFields):
    email = forms.EmailField(label="Your email", widget=forms.EmailInput(attrs={"autocomplete": "username"}))


@login_not_required
@never_cache
@sensitive_post_parameters()
def setup(request: HttpRequest, secret: str) -> HttpResponse:
    now = timezone.now()
    if not links.opens_setup(secret, now):
        return _expired(request)
    form = SetupForm(request.POST or None, initial=current_settings())
    if form.is_valid():
        account = {name: form.cleaned_data[name] for name in ("email", "name", "password")}
        try:
            with transaction.atomic():
                admin = links.create_first_admin(secret, now=now, **account)
                save_settings(form.cleaned_data, admin)
        except ValidationError as error:
            form.add_error(None, error)
        else:
            return _sign_in(request, admin)
    return render(request, "accounts/setup.html", {"form": form})


@login_not_required
@never_cache
@sensitive_post_parameters()
def join(request: HttpRequest, secret: str) -> HttpResponse:
    now = timezone.now()
    person = links.invited_by(secret, now)
    if person is None:
        return _expired(request)
    form = JoinForm(request.POST or None, initial={"name": person.name})
    if form.is_valid():
        try:
            person = links.accept(secret, now=now, **form.cleaned_data)
        except ValidationError:
            return _expired(request)
        return _sign_in(request, person)
    return render(request, "accounts/join.html", {"form": form, "person": person})


@login_not_required
@require_POST
def single_sign_on(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        return openid_connect.login(request, provider_id)
    except (OSError, KeyError) as error:
        logger.error("The discovery document of %s cannot be read: %r", settings.OIDC_ISSUER, error)
        messages.error(request, "The identity provider cannot be reached. Try again later, or sign in with a password.")
        return redirect("account_login")


@login_not_required
def admin_login(request: HttpRequest) -> HttpResponse:
    """Stands in for the Django admin's own form, which has no rate limit and no two-factor authentication."""
    if not isinstance(request.user, User):
        return redirect_to_login(request.GET.get("next", "/admin/"))
    if not request.user.is_admin:
        raise PermissionDenied("This page is for admins.")
    return redirect("admin:index")


def change_password(request: HttpRequest) -> HttpResponse:
    if not signed_in(request).has_usable_password():
        raise PermissionDenied("You sign in by single sign-on, so you have no password here.")
    return password_change(request)


def _sign_in(request: HttpRequest, user: User) -> HttpResponse:
    """Through allauth, which asks for the two-factor code."""
    logout(request)
    return perform_login(request, user)


def _expired(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/link_expired.html", status=404)
