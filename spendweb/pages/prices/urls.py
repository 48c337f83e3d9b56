from django.urls import path, re_path

from spendweb.pages.prices import browsing, editing, files, gaps, progress

urlpatterns = [
    path("prices", browsing.price_list, name="prices"),
    path("prices/model", browsing.model_page, name="price-model"),
    path("prices/discounts", browsing.discounts, name="price-discounts"),
    path("prices/cloud-regions", browsing.cloud_regions, name="price-cloud-regions"),
    path("prices/history", browsing.history, name="price-history"),
    path("prices/unpriced", gaps.unpriced, name="unpriced"),
    path("prices/cross-check", gaps.cross_check, name="price-cross-check"),
    path("prices/export", files.export, name="price-export"),
    path("prices/import", files.import_page, name="price-import"),
    path("prices/progress", progress.progress, name="price-progress"),
    path("prices/<slug:kind>/add", editing.add, name="price-add"),
    re_path(
        r"^prices/(?P<kind>[a-z]+)/(?P<pk>[0-9]{1,18})/(?P<action>edit|end|undo-end|remove|restore)$",
        editing.change,
        name="price-change",
    ),
]
