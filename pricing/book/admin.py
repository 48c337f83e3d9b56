"""The price tables in Django's admin, to read. Changes are made on the Prices page, which previews them."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html

from pricing.book.models import TABLES, DatedRow


class DatedRowAdmin(admin.ModelAdmin):
    list_filter = ("shipped", "withdrawn", "provider")

    def __init__(self, model: type[DatedRow], admin_site: admin.AdminSite) -> None:
        super().__init__(model, admin_site)
        self.list_display = (*model.KEY, "valid_from", "valid_to", *model.TERMS, "shipped", "withdrawn")

    def get_search_fields(self, request: HttpRequest) -> tuple[str, ...]:
        return tuple(self.model.KEY[:2])

    def get_ordering(self, request: HttpRequest) -> tuple[str, ...]:
        return ("shipped", *self.model.KEY, "valid_from")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: DatedRow | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: DatedRow | None = None) -> bool:
        return False

    def changelist_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        _link_to_page(request)
        return super().changelist_view(request, *args, **kwargs)

    def change_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        _link_to_page(request)
        return super().change_view(request, *args, **kwargs)


def _link_to_page(request: HttpRequest) -> None:
    if request.method == "GET":
        text = 'This is read-only. Make changes on the <a href="{}">Prices page</a>.'
        messages.info(request, format_html(text, reverse("prices")))


admin.site.register(TABLES, DatedRowAdmin)
