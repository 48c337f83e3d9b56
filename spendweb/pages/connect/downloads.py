"""The client and its installers. They are open to all, as an installer cannot sign in, and hold only code."""

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from spendweb.devices import client_package
from spendweb.devices.client_package import ClientPackage
from spendweb.pages.connect import snippets

TEXT = "text/plain; charset=utf-8"


@login_not_required
@require_safe
def wheel(request: HttpRequest, filename: str) -> HttpResponse:
    package = _package()
    if filename != package.file.name:
        raise Http404("The client has changed. Copy the install line from the Connect page again.")
    return HttpResponse(package.file.read_bytes(), content_type="application/zip")


@login_not_required
@never_cache
@require_safe
def requirement(request: HttpRequest) -> HttpResponse:
    """A requirements file for scripts, because the wheel's own address changes with each upgrade."""
    return HttpResponse(f"{_package().url}\n", content_type=TEXT)


@login_not_required
@never_cache
@require_safe
def installer(request: HttpRequest, shell: str) -> HttpResponse:
    return HttpResponse(snippets.installer(shell, _package()), content_type=TEXT)


def _package() -> ClientPackage:
    if package := client_package.current():
        return package
    raise Http404(client_package.NOT_BUILT)
