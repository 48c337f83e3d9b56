"""The manual holds no data, and somebody who cannot sign in needs it most, so it is open to all."""

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe
from django.views.static import serve

from spendweb.pages.manual import pages


@login_not_required
@require_safe
def contents(request: HttpRequest) -> HttpResponse:
    return redirect("manual-page", pages.CONTENTS)


@login_not_required
@require_safe
def page(request: HttpRequest, name: str) -> HttpResponse:
    if name not in pages.names():
        raise Http404
    return render(request, "manual/page.html", {"page": pages.page(name), "is_contents": name == pages.CONTENTS})


@login_not_required
@require_safe
def image(request: HttpRequest, name: str) -> HttpResponseBase:
    return serve(request, f"{name}.png", str(pages.FOLDER / "images"))
