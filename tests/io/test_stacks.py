"""Small files that are alike are read as one table. That must give what reading them one by one gives."""

import json
import random

import pandas as pd
import polars as pl
import pytest
import venue_records as venues
from venue_records import T0, history

from pmbip.io import ReadError, _gather, _stacks, read_histories, read_market_facts

pytestmark = pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning")


def table(header, *rows):
    return "\n".join([header, *rows]).replace("@", str(T0 // 10)) + "\n"


def trades(*numbers):
    return [venues.polymarket_trade(f"0x{n // 2}", n // 2, 0.4, 2, n % 2, wallet=str(n)) for n in numbers]


FOLDERS = {
    "units": [table("time,price", "@1,0.5", "@2,1"), table("time,price", "@1,57", "@2,58", "@3,59", "@4,3")],
    "date orders": [table("date,price", f"{day}/2026,0.5") for day in ("13/02", "01/02", "02/14")],
    "one date order": [table("date,price", f"{day}/2026,0.5") for day in ("13/02", "01/02")],
    "decimal marks": [table("time;price;volume", *rows) for rows in (["@1;0,5;1.200"], ["@1;0.5;1.5"])],
    "row numbers": [table("id,time,price", "1,@1,0.5", "2,@2,0.6")] * 2,
    "ids in some": [table("id,time,price", "1,@1,0.5", f"{n},@2,0.6") for n in (1, 2)],
    "tokens": [table("time,side,price,size", "@1,yes,0.7,1", f"@2,no,{price},1") for price in (0.28, 0.72, 0.73)],
    "sides": [
        table("time,side,price,size", f"@1,{a},0.7,1", f"@2,{b},0.3,1") for a, b in (("buy", "sell"), ("yes", "no"))
    ],
    "labels": [table("time,price,source", *(f"@{t},0.{p},{p}" for t in range(4))) for p in (1, 9)],
    "hidden markets": [
        table("time,price,size,game", *(f"@{t},0.{p},1,{p}" for t, p in enumerate(ps))) for ps in ("191919", "5" * 9)
    ],
    "periods": [table("t,price", "1,0.5", "0,0.6"), table("t,price", "5,0.1")],
    "periods and times": [table("t,price", "1,0.5"), table("t,price", "@1,0.1")],
    "no times": [table("price", "0.5", "0.6"), table("price", "0.2", "0.1")],
    "directions": [table("time,price,size", *rows) for rows in (["@2,0.3,1", "@1,0.2,1", "@1,0.1,1"], ["@1,0.4,1"])],
    "wide": [table("time,A,B", "@1,0.5,", "@2,0.6,"), table("time,A,B", "@1,0.1,0.2")],
    "a bad value": [table("time,price", f"@1,{price}") for price in (0.5, "x", 0.6)],
    "an empty file": [table("time,price", "@1,0.5"), "", table("time,price", "@1,0.6")],
    "predictit": [venues.PREDICTIT, venues.PREDICTIT.replace("0.5", "0.3")],
    "kalshi dialects": [venues.candles(dialect) for dialect in ("cents", "historical", "live", "cents")],
    "payouts": [venues.history_v2((0, 0.3, 60), (end, price, 0)) for end, price in ((90, 1), (200, 0.4), (99, 0))],
    "closing runs": [{"history": [{"t": T0, "p": 0.3}, {"t": T0 + n, "p": p}]} for n, p in ((1, 1), (2, 0.4))],
    "pages": [trades(3, 2, 1), trades(5, 4, 3), trades(1, 0)],
    "bets": [venues.BETS, json.loads(json.dumps(venues.BETS).replace("demo", "other"))],
}


def outcome_of(read, files, **options):
    try:
        return read(files, **options)
    except ReadError as error:
        return str(error)


def assert_same_one_by_one(monkeypatch, read, files, **options):
    together = outcome_of(read, files, **options)
    with monkeypatch.context() as patch:
        patch.setattr(_stacks, "_STACK_FILES", 1)
        apart = outcome_of(read, files, **options)
    if isinstance(apart, str):
        assert together == apart
    else:
        pd.testing.assert_frame_equal(together, apart, check_like=True)
        assert together.attrs == apart.attrs


@pytest.mark.parametrize("name", FOLDERS)
def test_a_folder_gives_what_its_files_give(save, monkeypatch, name):
    files = [save(content, f"{number}.csv") for number, content in enumerate(FOLDERS[name])]
    for order in (files, files[::-1]):
        for on_error in ("raise", "status"):
            assert_same_one_by_one(monkeypatch, read_histories, order, on_error=on_error)


@pytest.mark.parametrize("markets", [venues.GAMMA_MARKETS, venues.KALSHI_MARKETS, venues.MANIFOLD_MARKETS])
def test_a_file_a_market_in_a_listing(save, monkeypatch, markets):
    files = [save([market], f"{number}.json") for number, market in enumerate(markets)]
    assert_same_one_by_one(monkeypatch, read_market_facts, files)


def test_a_thousand_files_are_checked_a_few_times(tmp_path, monkeypatch):
    rng, heights, to_rows = random.Random(0), [], _gather.to_rows
    prices = {f"m{number}": [rng.randint(1, 99) / 100 for _ in range(3)] for number in range(1000)}
    for number, (market, path) in enumerate(prices.items()):
        frame = pl.DataFrame({"time": [T0, T0 + 1, T0 + 2], "price": path})
        write = getattr(frame, "write_" + (form := ("csv", "json", "parquet")[number % 3]))
        write(tmp_path / f"{market}.{form}")
    monkeypatch.setattr(_gather, "to_rows", lambda table: heights.append(table.height) or to_rows(table))
    X = read_histories(tmp_path)
    assert X["price"].to_dict() == prices
    assert history(X, "m7")[0] == [0, 1, 2]
    assert len(heights) <= 4
