import pytest

from core.contracts.tools import ToolFailed
from tests.fakes.documents import saved, workbook

CLOSES = [("2027-02-12", 1234.5), ("2027-02-15", 987.25)]


@pytest.mark.parametrize(
    "content",
    [
        "Date,Open,Adj Close,Close\n2027-02-12,1,2,1234.5\n2027-02-15,1,2,987.25",
        'Date,Close/Last,Volume\r\n02/15/2027,$987.25,9\r\n02/12/2027,"$1,234.50",9\r\n',
        '\ufeff"Date","Price"\n"Feb 15, 2027","987.25"\n"Feb 12, 2027","1,234.50"\n',
        "Kurse, ACME\n\nDatum;Schlusskurs\n15.02.27;987,25 €\n12.02.27;1.234,50 €\n".encode(
            "cp1252"
        ),
        "Date\tClôture\n12 févr. 2027\t1\u202f234,5\n15 févr. 2027\t987,25\n".encode("utf-16"),
        "Date,Close\n2027-02-12,£1234.50\n2027-02-15,£987.25\n".encode("cp1252"),
        "Date,Close\n2027-02-12,¥1234.50\n2027-02-15,¥987.25\n".encode("cp1252"),
        "Date;Haut;Clôture\n12 févr. 2027;1;1234,5\n15 févr. 2027;1;987,25\n".encode("mac-roman"),
        "日付,始値,終値\n2027/2/12,1,1234.5\n2027/2/15,1,987.25\n".encode("cp932"),
        "日期,开盘价,收盘价\n2027/2/12,1,1234.5\n2027/2/15,1,987.25\n".encode("gb18030"),
        "sep=;\rDate;Close (CHF);\r12-Feb-27;1'234.50;\r;;\r15-Feb-27;987.25;\rTotal;2221.75;\r",
        "<TICKER>,<DATE>,<CLOSE>\nACME.US,20270212,1234.5\nACME.US,20270215,987.25\n",
        "Symbol,Date,Close\nACME,2027/2/12,1234.5\nZED,2027/2/12,3\nACME,2027/2/15,987.25\n",
        "observation_date,XYZ\n2027-02-11,.\n2027-02-12,1234.5\n2027-02-15,987.25\n",
        "Price,Close,High\nTicker,ACME,ACME\nDate,,\n2027-02-12,1234.5,1\n2027-02-15,987.25,1\n",
        ",Close\n2027-02-12 00:00:00-05:00,1234.5\n2027-02-15T23:00:00.000Z,987.25\n",
        "2027-02-12 17:30;1234,5\n2027-02-15 17:30;987,25\n",
        'Date,Close\n"Friday, February 12th, 2027 4:00 PM EST",1234.5\nMon 15/2/2027,987.25\n',
        "Date|Close\n46430|1.2345E+03\n46433|987.25\n46433|987.250\n",
        "time close\n1802390400 1234.5\n1802649600000 987.25\n",
        "Date,Close\n2027-02-12,1234.5\nDate,Close\n2027-02-15,987.25\nSource: made up\n",
    ],
)
async def test_a_price_file_is_read_as_brokers_and_spreadsheets_save_it(market, content):
    market.save(content)
    assert await market.closes() == CLOSES


@pytest.mark.parametrize("written", ["-36.5", "−36.5", "(36.50)", "-$36.5", "36.5-"])
async def test_a_negative_price_is_a_price(market, written):
    market.save(f"Date,Close\n2027-02-12,{written}\n")
    assert await market.closes() == [("2027-02-12", -36.5)]


@pytest.mark.parametrize(
    ("content", "close"),
    [
        ("Date,Close\n2027-02-12,1.234\n", 1.234),
        ("Date;Close\n2027-02-12;1.234\n2027-02-15;1.229,5\n", 1234),
        ("Date;Open;Close\n2027-02-12;1,2;1,234\n", 1.234),
        ("Date;Close\n2027-02-12;0,234\n", 0.234),
    ],
)
async def test_the_rest_of_the_file_settles_what_a_number_means(market, content, close):
    market.save(content)
    assert (await market.closes())[0][1] == close


async def test_dates_with_dots_have_the_day_first(market):
    market.save("Datum;Kurs\n01.02.2027;5\n")
    assert await market.closes() == [("2027-02-01", 5)]


async def test_a_setting_resolves_what_is_ambiguous_and_never_overrules_a_file(market):
    for name in ("ACME.csv", "ZED.csv"):
        market.save("Date;Bid;Ask\n01/02/2027;1,234;2\n", name)
    market.save("Date;Close\n01/13/2027;1.5\n", "SURE.csv")
    market.configure(
        date_order="day_first",
        decimal_mark="comma",
        close_column="bid",
        symbols={"zed": {"date_order": "month_first", "decimal_mark": "point"}},
    )
    assert await market.closes() == [("2027-02-01", 1.234)]
    assert await market.closes("ZED") == [("2027-01-02", 1234)]
    assert await market.closes("SURE") == [("2027-01-13", 1.5)]


async def test_a_day_without_a_price_is_left_out_and_noted(market):
    market.save("Date,Adj Close\n2027-02-11,null\n2027-02-12,5\n2027-02-15,\n")
    result = await market.lookup()
    assert result["points"] == [{"date": "2027-02-12", "close": 5}]
    assert result["notes"] == [
        "Lines that have no price were left out: 2, 4.",
        "The prices are from the column “Adj Close”.",
    ]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (
            "Date,Close\n01/01/2027,4\n01/02/2027,5\n",
            "“01/02/2027” on line 3 is ambiguous: it could be 2027-02-01 or 2027-01-02. "
            "Set market_data.date_order",
        ),
        ("Date,Close\n27-02-15,4\n27-02-16,5\n", "ambiguous.*year_first"),
        ("Date,Close\n13/02/2027,4\n02/14/2027,5\n", "line 2 and .* line 3 .* different orders"),
        ("Date,Close\n2027-02-30,4\n", "“2027-02-30” on line 2 is not a date"),
        ("Date,Close\n2027-02-12,4\n2027-02-1x,5\n", "line 3 is not a date"),
        ("Date,Close\n2027-02-12,4\n,5\n", "line 3 is not a date"),
        ("Date;Close\n2027-02-12;1,234\n", "could be 1234 or 1.234. Set market_data.decimal_mark"),
        ('Date,Close\n2027-02-12,"1,234"\n', "ambiguous"),
        ("Date;Close\n2027-02-12;1,5\n2027-02-15;1.5\n", "decimal point and .* decimal comma"),
        ("Date,Close\n2027-02-12,12,5\n", "line 2 has more cells"),
        ("Date,Close,\n2027-02-12,12,5\n", "line 2 has more cells"),
        ("Date,Close\n2027-02-12,inf\n", "is not a price"),
        ("Date,Close\n2027-02-12,1.2K\n", "is not a price"),
        ("Date,Close\n2027-02-12,$4\n2027-02-15,€4\n", "different currencies"),
        ("Date,Close\n2027-02-12,4\n2027-02-12,5\n", "2027-02-12 has two prices"),
        ('Date,Close,Note\n2027-02-12,4,"a\n2027-02-15,5,b\n', "never closed"),
        ("Date,Close,Volume\n2027-02-12,123,9\n2027-02-15,12", "cut off in line 3"),
        ("Date,Volume\n2027-02-12,9000\n", "set market_data.close_column"),
        ("Date,Bid,Ask\n2027-02-12,4,5\n", "“Date, Bid, Ask”"),
        ("Date,Close,Close\n2027-02-12,4,5\n", "two columns are headed"),
        ("Symbol,Date,Close\nZED,2027-02-12,4\n", "for ZED, not for ACME"),
        ("Date,Close\n", "no prices"),
        ("", "is empty"),
        ("<!DOCTYPE html><title>Sign in</title>", "web page"),
        pytest.param(saved(workbook(S=[[1]]).save), "save it as CSV", id="workbook"),
        pytest.param("\n" * 100_001, "over the limit", id="long"),
    ],
)
async def test_what_is_not_certain_is_an_error_that_names_the_cause(market, content, reason):
    market.save(content)
    with pytest.raises(ToolFailed, match=f"^ACME.csv: .*{reason}"):
        await market.lookup()
