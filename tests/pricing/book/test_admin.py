import pytest

from pricing.book.models import TABLES, Card
from tests.factories import person
from tests.support.pricing import add_card


@pytest.fixture(autouse=True)
def _admin(client, db):
    client.force_login(person("boss@example.com", "admin"))


@pytest.mark.parametrize("table", TABLES)
def test_each_table_is_listed_with_a_link_to_the_prices_page(client, table):
    assert '<a href="/prices">Prices page</a>' in client.get(f"/admin/book/{table._meta.model_name}/?q=acme").text


def test_nothing_can_be_saved_without_a_preview(client):
    path = f"/admin/book/card/{add_card().pk}"
    form = {"provider": "acme", "model": "acme-1", "above_tokens": 0, "valid_from": "2026-01-01T00:00", "input": "9"}
    replies = (client.post(url, form) for url in ("/admin/book/card/add/", f"{path}/change/", f"{path}/delete/"))
    assert ({reply.status_code for reply in replies}, Card.objects.get().input) == ({403}, 2)
