"""The visibility policy for whoever is signed in."""

from typing import Any, cast

from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from spendweb.accounts.models import User
from spendweb.pages.ui.zone import organisation_of
from spendweb.visibility import Viewer


def viewer_of(request: HttpRequest) -> Viewer:
    """Made once for each request."""
    if "spendweb.viewer" not in request.META:
        request.META["spendweb.viewer"] = Viewer.of(cast(User, request.user), organisation=organisation_of(request))
    return request.META["spendweb.viewer"]


def viewer(request: HttpRequest) -> dict[str, Any]:
    """A context processor. Pages for visitors who are not signed in have no viewer."""
    return {"viewer": SimpleLazyObject(lambda: viewer_of(request) if request.user.is_authenticated else None)}
