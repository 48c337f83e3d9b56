"""Makes a form that is sent twice, by a double click or a reload, act once.

Django masks the CSRF token differently on each page that it renders. So two posts with the same token and the same
values are the same submission, and no form needs an id of its own.
"""

import hashlib
from base64 import urlsafe_b64encode
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from cryptography.fernet import Fernet, InvalidToken
from django.contrib import messages
from django.db import connection, transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.crypto import salted_hmac

from spendweb.audit.models import Submission

View = TypeVar("View", bound=Callable[..., HttpResponseBase])

SAVED = "spendweb.saved"  # In `request.META`: whether this request saved a change.
# On a double click the browser drops the first reply. If that showed a secret, the second must show it too.
REPEAT_PAGE_SECONDS = 30


def saves_changes(view: View) -> View:
    """Runs a post in one transaction, after any other post to the same page has finished."""

    @wraps(view)
    def saving(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        request.META[SAVED] = False
        if request.method != "POST":
            return view(request, *args, **kwargs)
        key = _key_of(request)
        digest, cipher = hashlib.sha256(key).hexdigest(), Fernet(urlsafe_b64encode(key))
        with transaction.atomic():
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(hashtext('page'), hashtext(%s))", [ascii(request.path)])
            if earlier := Submission.objects.filter(digest=digest).first():
                return _repeat(request, earlier, cipher)
            response = cast(HttpResponse, view(request, *args, **kwargs))
            if request.META[SAVED] and "csrfmiddlewaretoken" in request.POST:
                # Only the browser has the form from which the key comes, so the database alone cannot show the page.
                page = b"" if response.has_header("Location") else cipher.encrypt(response.content)
                Submission.objects.create(digest=digest, next_url=response.get("Location", ""), page=page)
            return response

    return cast(View, saving)


def _key_of(request: HttpRequest) -> bytes:
    files = []
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            files.append((name, hashlib.sha256(upload.read()).hexdigest()))
            upload.seek(0)
    posted = ascii([request.user.pk, request.path, sorted(request.POST.lists()), files])
    return salted_hmac("spendweb.submissions", posted, algorithm="sha256").digest()


def _repeat(request: HttpRequest, earlier: Submission, cipher: Fernet) -> HttpResponse:
    try:
        page = cipher.decrypt(bytes(earlier.page), REPEAT_PAGE_SECONDS)
    except InvalidToken:
        if not earlier.next_url:
            return render(request, "components/already_saved.html", status=409)
        messages.info(request, "This was already saved, so it was not done a second time.")
        return redirect(earlier.next_url)
    return HttpResponse(page, headers={"Cache-Control": "no-store"})
