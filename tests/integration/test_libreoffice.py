"""CSV files after a real spreadsheet program has opened and saved them."""

import csv
import io
import subprocess
from decimal import Decimal

import pytest
from django.core.management import call_command

from pricing.book.spreadsheet import import_cards
from spendweb.finance.readers import read_bill
from tests.factories import JUNE, bearer, observation, person, record, sonnet_card
from tests.support import bills
from tests.support.programs import from_system

pytestmark = pytest.mark.django_db
# The separator's character code, and LibreOffice's number for the language.
ENGLISH, GERMAN = (44, 1033), (59, 1031)


@pytest.fixture(scope="module")
def resave(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libreoffice")
    office = [
        from_system("soffice", "libreoffice-calc-nogui"),
        "--headless",
        f"-env:UserInstallation={folder.as_uri()}",
    ]

    def resave(data, saved_as=ENGLISH):
        """Opens it as UTF-8, detecting dates and numbers and running formulas, and saves the cells as shown."""
        (folder / "opened.csv").write_bytes(data)
        opening = "--infilter=CSV:44,34,76,1,,1033,false,true,false,false,false,0,true"
        saving = "csv:Text - txt - csv (StarCalc):{},34,76,1,,{},false,true,true".format(*saved_as)
        command = [*office, opening, "--convert-to", saving, "--outdir", folder / "saved", folder / "opened.csv"]
        subprocess.run(command, check=True, capture_output=True)
        saved = folder / "saved/opened.csv"
        try:
            return saved.read_bytes()
        finally:
            saved.unlink()

    return resave


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


def test_names_stay_text_and_amounts_stay_numbers(client, resave):
    assert rows_of(resave(b"name\n=6*7\n")) == [{"name": "42"}]
    sonnet_card()
    record(person(), *(observation(agent=name) for name in ("=6*7", 'Zoë, "the" 代理')))
    address = "/api/v1/spend?from=2026-06-01&to=2026-06-30&group_by=agent&format=csv"
    rows = rows_of(resave(client.get(address, headers=bearer(person())).getvalue()))
    assert {row["agent"].lstrip("'"): Decimal(row["measured_usd"]) for row in rows} == {
        "=6*7": Decimal("0.3"),
        'Zoë, "the" 代理': Decimal("0.3"),
    }


@pytest.mark.parametrize("saved_as", [ENGLISH, GERMAN])
def test_the_price_list_comes_back_without_a_change(client, resave, saved_as):
    call_command("load_prices", stdout=io.StringIO())
    admin = person(role="admin")
    client.force_login(admin)
    exported = client.get("/prices/export").getvalue()
    result = import_cards(resave(exported, saved_as), JUNE.tzinfo, admin)
    assert (result.edits, result.unchanged) == ([], len(rows_of(exported)))
    assert result.unchanged > 100


@pytest.mark.parametrize(
    "bill",
    [bills.cost_csv((1, "1234.56"), (13, "0.07")), bills.usage_csv((1, 123_456_789_012)), bills.focus_csv({})],
    ids=["cost", "usage", "focus"],
)
def test_a_bill_reads_the_same(resave, bill):
    saved = resave(bill, GERMAN)
    assert saved != bill
    assert read_bill(saved) == read_bill(bill)
