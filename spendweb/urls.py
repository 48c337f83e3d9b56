"""Every route. Each module of the API and each package of pages lists its own, with full paths."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules

from django.contrib import admin
from django.urls import include, path, re_path

from spendweb import api, pages
from spendweb.api.errors import no_such_route

API = [import_module(f"spendweb.api.{module.name}") for module in iter_modules(api.__path__)]
PAGES = [f"spendweb.pages.{module.name}.urls" for module in iter_modules(pages.__path__) if module.ispkg]

urlpatterns = [
    *(path("", include(module)) for module in API if hasattr(module, "urlpatterns")),
    *(path("", include(name)) for name in PAGES if find_spec(name)),
    re_path("^api/", no_such_route, name="api-unknown"),
    path("admin/", admin.site.urls),
]

handler500 = "spendweb.pages.ui.outage.server_error"
