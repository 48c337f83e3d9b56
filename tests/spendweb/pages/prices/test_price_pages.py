import json
from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from ingest.ledger.models import Request
from ingest.records import Billing, Counted
from pricing.book.models import Card, Discount, Edition
from spendweb.accounts.models import Organisation
from tests.factories import observation, person, record
from tests.support.forms import OpenForm, confirm, save, submit
from tests.support.pricing import acme, add_card, at, card, costs, load_book

FORM = {"provider": "acme", "model": "acme-1", "above_tokens": 0, "valid_from": "2026-04-01T00:00", "input": "2"}
ADD = "/prices/cards/add"


@pytest.fixture(autouse=True)
def _admin(client, db):
    load_book("anthropic", "deepseek", "zai")
    client.force_login(person("boss@example.com", "admin"))


def hide_people():
    Organisation.objects.update_or_create(pk=1, defaults={"people_visible": False})


def built_in(model, **key):
    return Card.objects.filter(shipped=True, model=model, **{"tier": "", "speed": "", "above_tokens": 0} | key)


@pytest.mark.parametrize("words", ["Anthropic haiku 4.5", "claude-haiku-4-5-20251001"])
def test_search_finds_a_model_by_words_or_alias(client, words):
    found = client.get("/prices", {"q": words, "provider": "anthropic"}).context["page"]
    assert [(row["model"], row["card"].input) for row in found] == [("claude-haiku-4-5", 1)]


def test_an_old_book_gets_a_notice(client):
    for days, noticed in ((5, False), (90, True)):
        Edition.objects.update(published=timezone.localdate() - timedelta(days=days))
        assert ("upload a newer book" in client.get("/prices").text) == noticed


def test_a_models_page_shows_past_present_and_future_cards(client):
    for start, rate in (("2020-01-01", "1"), ("2021-01-01", "2"), ("2199-01-01", "3")):
        add_card(start, input=rate)
    page = client.get("/prices/model?provider=acme&model=acme-1")
    assert [card.state for card in page.context["cards"]] == ["future", "current", "past"]
    assert "1 Jan 2021 until 1 Jan 2199" in page.text


def test_peak_hours_are_on_a_models_page(client):
    assert "01:00-04:00, 06:00-10:00 UTC" in client.get("/prices/model?provider=deepseek&model=deepseek-v4-pro").text


def test_only_what_was_previewed_is_saved_and_a_double_click_saves_once(client):
    record(person(), acme("2026-04-10"))
    shown = submit(client, ADD, **FORM)
    assert "$2.00" in shown.text
    assert ("nothing was saved" in OpenForm(shown).send(input="20").text, costs()) == (True, [None])
    confirming = OpenForm(shown)
    assert [confirming.send().status_code for _ in range(2)] == [302, 302]
    assert "Waiting to reprice" in client.get("/prices").text
    assert (costs(), "Repriced." in client.get("/prices/progress").text) == ([2], True)


def test_a_price_is_edited_ended_removed_and_restored(client):
    record(person(), acme("2026-04-10"), acme("2026-05-10"))
    path = f"/prices/cards/{add_card('2026-04-01').pk}"
    steps = [
        ("edit", {"input": "3"}, [3, 3]),
        ("end", {"valid_to": "2026-05-01T00:00"}, [3, None]),
        ("remove", {}, [None, None]),
        ("restore", {}, [3, None]),
    ]
    for action, form, expected in steps:
        assert save(client, f"{path}/{action}", **form).status_code == 302
        assert costs() == expected
    assert "input: 2 → 3" in client.get("/prices/history?q=acme").text


def test_an_old_tab_does_not_undo_a_newer_edit(client):
    path = f"/prices/cards/{add_card().pk}/edit"
    old_tab = OpenForm(client.get(path))
    save(client, path, input="3")
    assert old_tab.send(output="8").status_code == 409


def test_ending_a_built_in_price_can_be_undone(client):
    record(person(), observation(model="claude-opus-5"))
    card = built_in("claude-opus-5").get()
    save(client, f"/prices/cards/{card.pk}/end", valid_to="2026-01-01T00:00")
    assert costs() == [None]
    assert (
        f"/prices/cards/{card.pk}/undo-end" in client.get("/prices/model?provider=anthropic&model=claude-opus-5").text
    )
    save(client, f"/prices/cards/{card.pk}/undo-end")
    assert (costs(), built_in("claude-opus-5").get().pinned) == ([Decimal("0.5")], False)


def test_saving_a_built_in_price_unchanged_does_not_hide_its_updates(client):
    reply = submit(client, f"/prices/cards/{built_in('claude-opus-5').get().pk}/edit")
    assert "same as the built-in price" in reply.text
    assert not Card.objects.filter(shipped=False).exists()


@pytest.mark.parametrize(
    ("with_related", "expected"), [("on", ["0.15", "0.075", "0.9"]), (None, ["0.15", "0.15", "1.8"])]
)
def test_a_new_price_offers_to_change_the_related_ones_and_says_what_stays(client, with_related, expected):
    sonnet = {"model": "claude-sonnet-4-5"}
    calls = ({}, {"tier": "batch"}, {"input": 300_000})
    record(person(), *(observation(occurred_at=at(f"2026-06-1{day}"), **sonnet | c) for day, c in enumerate(calls)))
    path = f"{ADD}?like={built_in(**sonnet).get().pk}"
    shown = submit(client, path, input="1.5", valid_from="2026-06-01T00:00", with_related=with_related)
    assert "<s>$3.00</s> → <strong>$1.50</strong>" in shown.text
    assert ("Prompts over 200,000 tokens:" in shown.text) == (not with_related)
    confirm(shown)
    assert costs() == list(map(Decimal, expected))


def test_a_related_price_does_not_outlive_the_one_that_it_follows(client):
    record(person(), observation(input=300_000))  # Sonnet 4.6 lost its long-prompt price in March.
    save(client, f"{ADD}?like={built_in('claude-sonnet-4-6').first().pk}", input="1.5", valid_from="")
    assert costs() == [Decimal("0.45")]


def test_an_announced_change_that_a_custom_price_hides_is_pointed_out_and_no_longer_listed(client):
    for start, rate in (("2020-01-01", "1"), ("2199-01-01", "7")):
        card(start, input=rate, shipped=True).save()
    assert "Changes 1 Jan" in client.get("/prices?q=acme").text
    shown = submit(client, ADD, **FORM)
    assert "From 1 Jan 2199:" in shown.text
    confirm(shown)
    assert "Changes 1 Jan" not in client.get("/prices?q=acme").text


def test_a_rate_that_looks_per_token_is_questioned_and_can_be_confirmed(client):
    questioned = submit(client, ADD, **FORM | {"input": "0.000002"})
    assert "Per million tokens that is 2." in questioned.text
    confirm(OpenForm(questioned).send(low_rates_meant="on"))
    assert Card.objects.get(provider="acme").input == Decimal("0.000002")


def test_a_discount_is_added_and_listed(client):
    record(person(), observation())
    save(client, "/prices/discounts/add", provider="Anthropic", percent="12.5", valid_from="")
    assert (costs(), Discount.objects.get().provider) == ([Decimal("0.2625")], "anthropic")
    assert "12.5%" in client.get("/prices/discounts").text


def test_a_discount_that_would_match_nothing_is_refused_and_a_stored_one_is_marked(client):
    assert "Did you mean deepseek?" in submit(client, "/prices/discounts/add", provider="Deep Seek", percent="5").text
    Discount.objects.create(provider="deep seek", percent=5, valid_from=at("2020-01-01"))
    page = client.get("/prices/discounts").text
    assert ("No price has this provider" in page, ">Current<" in page) == (True, False)


def test_cloud_usage_is_estimated_until_the_region_is_set(client):
    Edition.objects.all().delete()
    load_book("vertex")
    record(person(), observation(provider="vertex"))
    assert Request.objects.values_list("column", "reason").get() == ("estimated", "region")
    assert "/prices/clouds/add?provider=vertex" in client.get("/prices/unpriced").text
    assert save(client, "/prices/clouds/add?provider=vertex&valid_from=", geo="globl").status_code == 400
    save(client, "/prices/clouds/add?provider=vertex&valid_from=", geo="us-east5")
    assert "Set your region" not in client.get("/prices/cloud-regions").text
    assert (costs(), Request.objects.get().column) == ([Decimal("0.33")], "measured")
    assert "us-east5" in client.get("/prices/cloud-regions").text


def test_unpriced_models_are_largest_first_and_names_each_cause(client):
    record(
        person(),
        acme("2026-04-10", model="<b>new</b>", declared=Billing.SUBSCRIPTION),
        observation(tier="priority", input=9),
        observation(model="claude-opus-5", geo="eu", input=8),
        observation(provider="zai", model="glm-5.2", input=0, cache_write=7),
        observation(model="claude-haiku-4-5", counted=Counted.MISSING, input=0),
        observation(model="claude-haiku-4-5", declared=Billing.UNKNOWN),
    )
    page = client.get("/prices/unpriced")
    assert [(advice.problem, next(iter(advice.links))) for _, advice in page.context["rows"]] == [
        ("Not in the price list", "Add a price"),
        ("No priority price", "Add a price"),
        ("No price in the region eu", "Add a regional price"),
        ("No rate for cache write", "Edit the price"),
    ]
    assert "<b>new" not in page.text
    assert "/billing/settle" in page.text
    for _, advice in page.context["rows"]:
        assert {client.get(url).status_code for url in advice.links.values()} == {200}


def test_one_click_previews_pricing_an_unknown_name_as_the_closest_model(client):
    record(person(), observation(provider="gateway", model="team/claude-4.5-haiku-latest"))
    page = client.get("/prices/unpriced")
    assert "Price as claude-haiku-4-5" in page.text
    confirm(OpenForm(page, "/prices/aliases/add").send())
    assert costs() == [Decimal("0.1")]
    assert "Through gateway" in client.get("/prices/model?provider=gateway&model=claude-haiku-4-5", follow=True).text


def test_the_cross_check_lists_only_real_disagreements(client):
    now = timezone.now()
    figures = {"claude-sonnet-4-6": "0.5", "claude-opus-5": "0.51", "claude-haiku-4-5": "0"}
    record(person(), *(observation(model=m, client_usd=Decimal(usd), occurred_at=now) for m, usd in figures.items()))
    page = client.get("/prices/cross-check")
    assert [(row.model, row.ours_usd) for row in page.context["rows"]] == [("claude-sonnet-4-6", Decimal("0.3"))]
    assert "+67%" in page.text


def test_while_people_are_hidden_no_price_page_shows_an_amount_or_a_time(client):
    for number in range(6):
        calls = acme("2026-04-10"), observation(client_usd=Decimal(7), occurred_at=timezone.now())
        record(person(f"dev{number}@example.com"), *calls)

    def shown():
        pages = (client.get("/prices/unpriced"), submit(client, ADD, **FORM), client.get("/prices/cross-check"))
        figures = (("6.00M", "2026-04-10"), ("$12.00", "would change"), ("$42.00", "$1.80"))
        return {figure in page.text for page, each in zip(pages, figures, strict=True) for figure in each}

    assert shown() == {True}
    hide_people()
    assert shown() == {False}
    empty_minutes = FORM | {"valid_from": "2026-04-10T03:00", "valid_to": "2026-04-10T03:05"}
    assert "would change" not in submit(client, ADD, **empty_minutes).text
    assert save(client, ADD, **FORM).status_code == 302


def book(rate):
    models = {"acme-1": {"cards": [{"input": rate}]}}
    published = str(Edition.objects.get().published)
    return json.dumps(
        {"format": 1, "published": published, "credit": "Acme’s page", "providers": {"acme": {"models": models}}}
    )


@pytest.mark.parametrize("content", [lambda rate: f"provider;model;from;input\nacme;acme-1;1.4.2026;{rate}", book])
def test_a_file_is_previewed_and_then_saved(client, content):
    record(person(), acme("2026-04-10"))
    refused = submit(client, "/prices/import", file=SimpleUploadedFile("prices", content(-4).encode()))
    assert "cannot be negative" in refused.text
    shown = submit(client, "/prices/import", file=SimpleUploadedFile("prices", content(4).encode()))
    assert ("$4.00" in shown.text, costs()) == (True, [None])
    confirm(shown)
    assert costs() == [4]


def test_a_one_model_book_adds_its_credit_to_the_whole_books(client):
    save(client, "/prices/import", file=SimpleUploadedFile("prices", book(4).encode()))
    page = client.get("/prices").text
    assert ("genai-prices" in page, "Acme’s page" in page) == (True, True)


def test_an_export_keeps_text_as_text(client):
    add_card(model="=1+1")
    assert "acme,'=1+1,,,0,2026-01-01T00:00:00Z,,2,,,,,,,,own," in client.get("/prices/export?own").getvalue().decode()


@pytest.mark.parametrize(
    "path",
    [
        "/prices?q=%00",
        "/prices?provider=%00&page=x",
        "/prices/model",
        "/prices/model?model=%00",
        "/prices/history?q=%00",
        f"{ADD}?like={'9' * 5000}",
        f"{ADD}?valid_from=x&input=y",
        "/prices/x/add",
        "/prices/cross-check?days=-1",
    ],
)
def test_odd_addresses_are_no_server_error(client, path):
    assert client.get(path).status_code in (200, 404)


def test_a_member_reads_prices_and_changes_nothing(client):
    client.force_login(person())
    assert client.get("/prices").status_code == 200
    page = client.get("/prices/model?provider=zai&model=glm-5").text
    assert ("$3.20" in page, "Remove" in page) == (True, False)
    closed = ("unpriced", "history", "import", "cross-check", "discounts", "cards/add", "cards/1/remove")
    assert {client.post(f"/prices/{path}").status_code for path in closed} == {403}
