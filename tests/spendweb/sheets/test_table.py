from datetime import UTC, date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from spendweb.sheets import MAX_BYTES, MAX_ROWS, SheetError, find_columns, read_sheet, stream_rows

COLUMNS = {"email": ("email address",), "fee": (), "start_date": ()}


def read(text):
    return read_sheet(text.encode(), COLUMNS, ["email"])


def column(name, *cells, separator=";"):
    return read(f"email{separator}{name}\n" + "".join(f'a{separator}"{cell}"\n' for cell in cells)).rows


@pytest.mark.parametrize(
    "text",
    [
        "email,fee,start_date\nann,12.50,2026-04-30\n",
        "\ufeffE-Mail Address;FEE;Start date\r\nann;12,50;30.04.2026\r\n;;\r\n",
        "sep=;\nStaff, April\n\nemail;fee;start date;\nann;12,5 $;30/04/26;\n",
        "\temail\tfee\tstart-date\n\t ann \tUSD 12.5\t4/30/2026 0:00\n# saved by hand\n",
        "email,fee,start date\nann,12.5,46142\nTotal,12.5,\n",
        "Team;email;fee;start date\nWeb;ann;12,5;46142,75\nWeb Total;;12,5;\nGrand total;1;12,5;\n",
        'email, fee, start date\r"ann" , "$12.50", "April 30th, 2026"\remail, fee, start date\r',
    ],
)
def test_each_way_of_saving_gives_the_same_row(text):
    (row,) = read(text).rows
    assert (row.text("email"), row.decimal("fee"), row.day("start_date")) == ("ann", Decimal("12.5"), date(2026, 4, 30))


@pytest.mark.parametrize(
    ("cells", "separator", "first"),
    [
        (["1,234.50"], ",", "1234.5"),
        (["1.234,50"], ";", "1234.5"),
        (["1\u202f234,5"], ";", "1234.5"),
        (["0,125"], ";", "0.125"),
        (["1.875"], ",", "1.875"),
        (["1,875", "0,3"], ";", "1.875"),
        (["1,875", "0.3"], ",", "1875"),
        (["3.75E-02"], ",", "0.0375"),
        (["($0.20)"], ",", "-0.2"),
        (["0,20-"], ";", "-0.2"),
        (["0E-6176"], ",", "0"),
    ],
)
def test_the_decimal_mark_comes_from_the_cell_or_its_sheet(cells, separator, first):
    assert column("fee", *cells, separator=separator)[0].decimal("fee") == Decimal(first)


@pytest.mark.parametrize("cell", ["1,234", "1.234", "€20", "NaN", "1e999", "1,2,3", "$", "9" * 100])
def test_an_unclear_amount_is_refused_with_its_place(cell):
    with pytest.raises(SheetError, match="Line 2, column fee"):
        column("fee", cell)[0].decimal("fee")


def test_other_dates_settle_the_order_of_day_and_month():
    assert column("start date", "01/02/2026", "13/02/2026")[0].day("start_date") == date(2026, 2, 1)
    assert column("start date", "01/02/2026", "02/13/2026")[0].day("start_date") == date(2026, 1, 2)


@pytest.mark.parametrize(
    "cell",
    ["01/02/2026", "2026-30-04", "2026-02-30", "April 2026", "2026", "12345", "9999-12-31", "2026-04-01 10:00 CST"],
)
def test_an_unclear_date_is_refused_with_its_place(cell):
    with pytest.raises(SheetError, match="Line 2, column start_date"):
        column("start date", cell)[0].day("start_date")


def test_a_moment_without_an_offset_is_in_the_given_zone():
    rows = column("start date", "2026-04-01", "2026-04-01T00:00:00+05:30")
    assert [row.moment("start_date", ZoneInfo("Europe/Berlin")) for row in rows] == [
        datetime(2026, 3, 31, 22, tzinfo=UTC),
        datetime(2026, 3, 31, 18, 30, tzinfo=UTC),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "No header row"),
        (b"PK\x03\x04\x14\0", "Excel file"),
        (b"fee\n1\n", "lacks the column email"),
        (b"email\n", "no rows"),
        (b"email,Email Address\na,b\n", "more than one email"),
        (b"email,fee\na,1,5\n", "Line 2 has more cells"),
        (b'email,fee\n"a,1\nb,2\n', "Line 2 has a quote"),
        ("email\nzoë\n".encode("cp1252"), "not UTF-8"),
        ("email\na\n".encode("utf-16-le"), "not UTF-8"),
        (b"email\n" + b"a\n" * (MAX_ROWS + 1), "more than 10,000 rows"),
        (b"a" * (MAX_BYTES + 1), "larger than 2 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_names_the_cause(data, cause):
    with pytest.raises(SheetError, match=cause):
        read_sheet(data, COLUMNS, ["email"])


def test_a_row_that_only_looks_like_a_total_is_kept():
    assert len(read("team,email\nTotal Rewards,ann@example.com\nSum,bob\n").rows) == 2


def test_the_columns_of_a_file_are_found_without_reading_it_all():
    assert find_columns(b"Staff\nFee;E-mail address;other\n\xff", COLUMNS) == {"email", "fee"}
    assert find_columns(b"{}", COLUMNS) == set()


def test_a_stream_has_no_row_limit_and_reads_later_rows_as_the_first_ones_show():
    rows = list(stream_rows(b"email;fee\na;0,5\n" + b"a;1,250\n" * MAX_ROWS, COLUMNS, ["email"]))
    assert (len(rows), rows[-1].decimal("fee")) == (MAX_ROWS + 1, Decimal("1.25"))


def test_unknown_headings_are_reported():
    assert read("email,feee\na,1\n").ignored_columns == ["feee"]
