import json
from datetime import date

import pytest
from django.core.exceptions import ValidationError
from django.core.management import call_command

from pricing.book import changes, editions
from pricing.book.models import Alias, Card, Edition, Repricing
from pricing.plans.models import Plan
from tests.factories import person, record
from tests.support.pricing import acme, add_card, at, costs

pytestmark = pytest.mark.django_db
TODAY = date(2040, 1, 1)


def book(published="2039-01-01", **models):
    models = {name.replace("_", "-"): model for name, model in models.items()}
    document = {"format": 1, "published": published, "credit": "A test", "providers": {"acme": {"models": models}}}
    return json.dumps(document).encode()


def upload(*arguments, **models):
    return editions.load_upload(book(*arguments, **models), None, TODAY)


def test_loading_again_changes_nothing_and_brings_back_no_deleted_plan(django_assert_max_num_queries):
    call_command("load_prices")
    assert Plan.objects.all().delete()[0] > 10
    with django_assert_max_num_queries(4):
        call_command("load_prices")
    assert (Edition.objects.count(), Plan.objects.count()) == (1, 0)


def test_a_newer_shipped_book_reprices_and_keeps_an_admins_cards(monkeypatch):
    upload(acme_1={"cards": [{"input": 1}]})
    record(person(), acme("2026-03-10"), acme("2026-04-10"))
    own = add_card("2026-04-01")
    monkeypatch.setattr(editions, "shipped_content", lambda: book("2039-02-01", acme_1={"cards": [{"input": 9}]}))
    call_command("load_prices")
    assert costs() == [9, 2]
    assert Card.objects.get(pk=own.pk).input == 2


def test_a_newer_book_leaves_alone_what_an_admin_withdrew_or_ended():
    cards = [{"input": 1}, {"from": "2026-04-01", "input": 3}]
    upload(acme_1={"cards": cards})
    record(person(), acme("2026-04-10"), acme("2026-05-10"))
    first, rise = Card.objects.filter(provider="acme").order_by("valid_from")
    changes.withdraw(rise, None)
    changes.end(first, at("2026-05-01"), None)
    upload("2039-02-01", acme_1={"cards": cards})
    assert costs() == [1, None]


def test_a_cancelled_rise_is_withdrawn_and_a_model_left_out_keeps_its_price():
    upload(acme_1={"cards": [{"input": 1}, {"from": "2026-04-01", "input": 3}]}, acme_2={"cards": [{"input": 4}]})
    record(person(), acme("2026-04-10"), acme("2026-04-11", model="acme-2"))
    assert upload("2039-02-01", acme_1={"cards": [{"input": 1}]}) == {"removed": 1}
    assert costs() == [1, 4]


def test_an_alias_can_move_to_another_model():
    upload(acme_1={"cards": [{"input": 1}], "aliases": ["newest"]})
    record(person(), acme("2026-04-10", model="newest"))
    upload("2039-02-01", acme_2={"cards": [{"input": 4}], "aliases": ["newest"]})
    assert (costs(), Alias.objects.filter(provider="acme").count()) == ([4], 1)


def test_a_restart_does_not_undo_an_uploaded_book(monkeypatch):
    upload(acme_1={"cards": [{"input": 1}]})
    monkeypatch.setattr(editions, "shipped_content", lambda: book("2038-01-01", acme_1={"cards": [{"input": 9}]}))
    call_command("load_prices")
    assert Card.objects.get(provider="acme").input == 1


def test_a_small_upload_neither_shuts_out_the_next_release_nor_is_undone_by_it(monkeypatch):
    def release(published, rate):
        models = {f"acme_{number}": {"cards": [{"input": rate}]} for number in (1, 2, 3)}
        monkeypatch.setattr(editions, "shipped_content", lambda: book(published, **models))
        call_command("load_prices")

    release("2038-01-01", 1)
    upload("2039-01-01", acme_1={"cards": [{"input": 5}]})
    release("2038-06-01", 2)
    assert list(Card.objects.order_by("model").values_list("input", flat=True)) == [5, 2, 2]
    assert [str(edition) for edition in editions.editions_in_use()] == ["2038-06-01", "2039-01-01"]


def test_uploading_the_book_in_use_reprices_nothing():
    call_command("load_prices")
    Repricing.objects.all().delete()
    assert not editions.load_upload(editions.shipped_content(), None, TODAY)
    assert not Repricing.objects.exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"{}", "not a Spendweb price list"),
        (book()[:-5], "not a Spendweb price list"),
        (book(), "between 1 and"),
        (book(m={"cards": [{"inptu": 1}]}), "unknown field `inptu`"),
        (book(m={"cards": [{"input": -1}]}), "price for acme m, input: A rate cannot be negative"),
        (book(m={"cards": [{"input": "NaN"}]}), "price for acme m, input"),
        (book(m={"cards": [{"input": 0.000003}]}), "looks like a price per token"),
        (book(m={"cards": [{"input": 1}, {"input": 2}]}), "Another price"),
        (book(m={"cards": [{"input": 1, "from": "soon"}]}), "is not a date"),
        (book("2020-01-01", m={"cards": [{"input": 1}]}), "older than the one in use"),
        (book("2099-01-01", m={"cards": [{"input": 1}]}), "in the future"),
    ],
)
def test_a_bad_book_is_refused_whole(content, message):
    Edition.objects.create(published=date(2026, 12, 31), uploaded=False)
    with pytest.raises(ValidationError, match=message):
        editions.load_upload(content, None, TODAY)
    assert not Card.objects.filter(provider="acme").exists()
