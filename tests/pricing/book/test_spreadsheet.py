import csv
import io
from datetime import UTC
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from pricing.book import changes
from pricing.book.models import Card
from pricing.book.spreadsheet import HEADINGS, export_rows, import_cards
from spendweb.reports.export import csv_response
from spendweb.sheets import SheetError
from tests.factories import observation, person, record
from tests.support.pricing import acme, add_card, at, costs, load_book

pytestmark = pytest.mark.django_db
HEADER = "provider,model,valid_from,input,output\n"


def load(text, zone=UTC, **options):
    return import_cards(text.encode(), zone, None, **options)


def exported(**only):
    return csv_response("prices.csv", HEADINGS, export_rows(Card.objects.filter(**only))).getvalue().decode()


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "acme,acme-1,2026-04-30,2.5,\n",
        "Our prices\r\n\r\nProvider;Model;Valid From;Input;Output\r\nAcme;ACME-1;30.04.2026;2,50;\r\n;;;;\r\n",
        "Vendor\tModel\tStart date\tInput ($/MTok)\tOutput price\nacme\tacme-1\t4/30/2026\t$2.50\t-\n",
        '\ufeffprovider,model,from,input,currency\nacme,acme-1,"Apr 30, 2026",2.5000000000000004,usd\n',
    ],
)
def test_files_as_spreadsheets_save_them_give_the_same_card(text):
    load(text, ZoneInfo("Europe/Berlin"))
    card = Card.objects.get(provider="acme", model="acme-1")
    assert (card.valid_from, card.input, card.output) == (at("2026-04-29T22:00"), Decimal("2.5"), None)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("acme,acme-2,2026-04-01,two,8", "Line 3, column input: “two” is not a number"),
        ("acme,acme-2,2026-04-01,2,-8", "Line 3, column output: “-8” is refused. A rate cannot be negative"),
        ("acme,acme-2,2026-04-01,1e40,8", "Line 3, column input"),
        ("acme,acme-2,2026-04-01,0.000002,8", "Line 3, column input.*looks like a price per token"),
        ("acme,acme-2,03/04/2026,2,8", "Line 3, column valid_from.*day-first or month-first"),
        ("acme,,2026-04-01,2,8", "Line 3, column model: the empty cell needs a value"),
        ("acme,acme-1,2026-04-01,3,8", "Line 3, column valid_from.*on line 2"),
    ],
)
def test_one_bad_cell_is_named_and_stops_the_whole_file(row, message):
    with pytest.raises(SheetError, match=message):
        load(f"{HEADER}acme,acme-1,2026-04-01,2,8\n{row}\n")
    assert not Card.objects.filter(provider="acme").exists()


def test_a_very_low_rate_can_be_confirmed():
    load(HEADER + "acme,acme-1,2026-04-01,0.0005,\n", low_rates_meant=True)
    assert Card.objects.get(provider="acme").input == Decimal("0.0005")


def test_a_provider_that_may_be_misspelt_is_pointed_out():
    add_card()
    assert load(HEADER + "acme,acme-2,2026-04-01,2,8\nacne,acme-3,2026-04-01,2,8\n").new_providers == ["acne"]


def test_importing_an_export_changes_nothing():
    load_book("anthropic", "deepseek", "openai")
    add_card(model="=1+1", source="@contract")
    covered = Card.objects.get(provider="anthropic", model="claude-opus-5", tier="", speed="")
    covered.input = Decimal(4)
    changes.save(covered, None)
    result = load(exported())
    assert (result.edits, result.unchanged) == ([], Card.objects.count())


def test_an_edited_export_corrects_its_card_and_reprices():
    add_card(input="2.25")
    record(person(), acme("2026-04-10"))
    load(exported(shipped=False).replace("2.25", "3"))
    assert (costs(), Card.objects.filter(provider="acme").count()) == ([3], 1)


def test_an_absent_column_keeps_a_rate_and_an_empty_cell_removes_it():
    add_card(cache_read="0.2", output="8")
    load(HEADER + "acme,acme-1,2026-01-01,3,\n")
    assert Card.objects.values_list("input", "cache_read", "output").get(provider="acme") == (3, Decimal("0.2"), None)


STANDARD = {"model": "claude-sonnet-5-5", "tier": "", "speed": ""}  # Its cache reads fell to $0.10 on 7 October.


def edited(text, change, keep_original=False):
    """The export with its last row changed."""
    *rows, last = csv.DictReader(io.StringIO(text.removeprefix("\ufeff")))
    output = io.StringIO()
    writer = csv.DictWriter(output, HEADINGS)
    writer.writeheader()
    writer.writerows([*rows, *[last] * keep_original, last | change])
    return output.getvalue()


@pytest.fixture
def first_export():
    load_book("anthropic")
    days = ("2026-10-01", "2026-10-10", "2026-11-10")
    reads = {"model": "claude-sonnet-5-5", "input": 0, "cache_read": 10_000_000}
    record(person(), *(observation(occurred_at=at(day), **reads) for day in days))
    assert costs() == [2, 1, 1]
    return exported(**STANDARD)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"cache_read_usd_per_mtok": "0.3"}, [2, 3, 3]),
        ({"valid_to": "2026-11-01"}, [2, 1, None]),
        ({"valid_to": "2026-11-01", "cache_read_usd_per_mtok": "0.3"}, [2, 3, None]),
        ({"valid_from": "2026-11-01"}, [2, 2, 1]),
        ({"valid_from": "2026-09-01"}, [1, 1, 1]),
    ],
)
def test_an_edit_of_a_built_in_row_does_what_it_says_and_the_first_export_undoes_it(first_export, change, expected):
    load(edited(first_export, change))
    assert costs() == expected
    assert load(edited(first_export, change)).edits == load(exported(**STANDARD)).edits == []
    load(first_export)
    assert (costs(), exported(**STANDARD)) == ([2, 1, 1], first_export)
    assert not Card.objects.filter(pinned=True).exists()


def test_a_copied_row_with_another_start_adds_a_price(first_export):
    load(edited(first_export, {"valid_from": "2026-11-01", "cache_read_usd_per_mtok": "0.3"}, keep_original=True))
    assert costs() == [2, 1, 3]


def test_moving_a_custom_prices_start_adds_no_second_price():
    add_card("2026-01-01")
    load(edited(exported(), {"valid_from": "2026-02-01"}))
    assert Card.objects.get().valid_from == at("2026-02-01")


@pytest.mark.parametrize(("change", "source"), [({}, ""), ({"source": "Our contract"}, "Our contract")])
def test_an_edited_price_does_not_keep_the_built_in_source(first_export, change, source):
    [edit] = load(edited(first_export, change | {"input_usd_per_mtok": "1"})).edits
    assert (edit.before.input, edit.after.input, edit.after.source) == (2, 1, source)
