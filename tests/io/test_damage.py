"""Limits, and damaged input: a reader gives a sound result or a ReadError, and nothing else."""

import gzip
import io
import json
import os
import random
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import venue_records as venues
from venue_records import T0

from pmbip.io import ReadError, read_histories, read_outcomes, write_parquet
from pmbip.io._tables import archives

pytestmark = pytest.mark.filterwarnings("error", "ignore::pmbip.io.ReadWarning")

ROUNDS = int(os.environ.get("PMBIP_FUZZ_ROUNDS", "30"))
LONG = "market,date,price,volume,outcome,event_time\n" + "".join(
    f"m{n % 2},2026-01-{n + 10},0.{n + 3},{n},{n % 2},2026-02-01 10:00\n" for n in range(6)
)
DOCUMENTS = {
    "candles": (read_histories, {"market_tickers": ["K"], "market_candlesticks": [venues.candles("cents")]}),
    "kalshi trades": (
        read_histories,
        {"trades": [venues.kalshi_trade(str(n), n, 40 + n, 2) for n in range(3)]},
    ),
    "history": (read_histories, {"history": [{"t": T0 + n, "p": 0.3} for n in range(3)]}),
    "history v2": (read_histories, venues.history_v2((0, 0.3, 60), (60, 0.4, 60), (200, 1, 0))),
    "polymarket trades": (
        read_histories,
        [venues.polymarket_trade(str(n // 2), n, 0.4, 2, n % 2) for n in range(4)],
    ),
    "bets": (read_histories, venues.BETS),
    "betfair": (read_histories, list(map(json.loads, venues.BETFAIR.splitlines()))),
    "fills": (read_histories, venues.FILLS),
    "kalshi's stream": (read_histories, venues.KALSHI_STREAM),
    "polymarket's stream": (read_histories, venues.POLYMARKET_STREAM),
    "non-runner": (read_histories, venues.non_runner(1)),
    "tokens": (read_outcomes, [venues.TOKEN]),
    "resolutions": (read_outcomes, [{"condition_id": "c", "status": "resolved", "payouts": [0, 10**6]}]),
    "betfair results": (read_outcomes, list(map(json.loads, venues.BETFAIR.splitlines()))),
    "long": (read_histories, pl.read_csv(LONG.encode()).to_dicts()),
    "gamma": (read_outcomes, venues.GAMMA_MARKETS),
    "clob": (read_outcomes, [{"condition_id": "c", "tokens": [{"outcome": "Yes", "winner": True}]}]),
    "kalshi markets": (read_outcomes, {"markets": venues.KALSHI_MARKETS}),
    "manifold markets": (read_outcomes, venues.MANIFOLD_MARKETS),
}
PARQUET = io.BytesIO()
pl.read_csv(LONG.encode()).write_parquet(PARQUET)
FILES = {
    "long": (read_histories, LONG.encode()),
    "outcomes": (read_outcomes, LONG.encode()),
    "predictit": (read_histories, venues.PREDICTIT.encode()),
    "wide": (
        read_histories,
        b"timestamp,A,B\n2026-01-01T00:00:00Z,,34.10\n2026-01-01T01:00:00Z,1.00,99.00\n",
    ),
    "trades": (read_histories, b"time;side;price;size\n1767225600;yes;0,5;1.200\n1767225660;no;0,4;3\n"),
    "lines": (read_histories, pl.read_csv(LONG.encode()).write_ndjson().encode()),
    "json": (read_histories, json.dumps(DOCUMENTS["candles"][1]).encode()),
    "parquet": (read_histories, PARQUET.getvalue()),
    "betfair": (read_histories, venues.BETFAIR.encode()),
    "book": (read_histories, venues.BOOK.encode()),
    "quotes": (
        read_histories,
        b"ts,team,price,bid,ask,volume\n"
        + b"".join(b"17672256%02d,t%d,4%d,39,49,%d00\n" % (n // 2, n % 2, n, n) for n in range(9)),
    ),
    "gzip": (read_histories, gzip.compress(LONG.encode(), mtime=0)),
}
ODD_VALUES = [
    *(None, "", " ", "x", "1,5", "\ud800", True, -1, 0, 1, 0.5, 57, 1e308, 10**30, 2**62, np.nan, -np.inf),
    *([], {}, [[1]], [{"a": 1}], {"close": []}),
]
ODD_BYTES = [b"", b"e99", b"9" * 12, b"nan", *(bytes([byte]) for byte in b',;"\n\r\0\xff{]-% ')]


def check(read, source, rng):
    options = {"on_error": rng.choice(["raise", "status"])}
    if read is read_histories:
        options |= {"freq": rng.choice([None, None, "trade", "1d"]), "until": rng.choice([None, T0 + 10**7])}
    try:
        result = read(source, **options)
    except ReadError as error:
        result = error
    if isinstance(result, ReadError):
        assert re.fullmatch(r"[^\n]{15,1000}", str(result))
    elif read is read_outcomes:
        assert result.isin([0, 1]).all()
    else:
        assert result.index.is_unique
        for _, market in result[result["price"].notna()].iterrows():
            price = np.array(market["price"], float)
            assert len(price)
            assert ((price >= 0) & (price <= 1)).all()
            if "bid" in market:
                bid, ask = (np.array(market[name], float) for name in ("bid", "ask"))
                assert not ((bid < 0) | (ask > 1) | (bid > ask)).any()
            if "time" in market:
                assert list(market["time"]) == sorted(market["time"])
            if "volume" in market and market["volume"] is not pd.NA:
                assert len(market["volume"]) == len(price)
                assert (np.array(market["volume"], float) >= 0).all()


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


@pytest.mark.parametrize("name", DOCUMENTS)
def test_damaged_documents(save, name):
    read, original = DOCUMENTS[name]
    for seed in range(ROUNDS):
        rng, document = random.Random(seed), json.loads(json.dumps(original))
        node, key = rng.choice(places := list(slots(document)))
        targets = [(node, key)] if rng.random() < 0.6 else [place for place in places if place[1] == key]
        value, is_removed = rng.choice(ODD_VALUES), rng.random() < 0.2
        for node, key in targets:
            node[key] = value
            if is_removed and isinstance(node, dict):
                del node[key]
        check(read, save(document), rng)
        if isinstance(document, list) and value != "\ud800" and all(isinstance(row, dict) for row in document):
            check(read, pd.DataFrame(document), rng)


@pytest.mark.parametrize("name", FILES)
def test_damaged_bytes(save, name):
    read, original = FILES[name]
    for seed in range(ROUNDS):
        rng, data = random.Random(seed), original
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data) + 1)
            data = data[:at] + rng.choice(ODD_BYTES) + data[at + rng.choice([0, 1, 1, 4, 30, len(data)]) :]
        check(read, save(data), rng)


def test_too_many_bars_are_refused_before_they_are_made():
    years = pl.DataFrame({"time": [T0, T0 + 10**8], "price": 0.5, "size": 1})
    with pytest.raises(ReadError, match=r"100,000,001 bars; the limit is 5,000,000.*freq="):
        read_histories(years, freq="1s")
    with pytest.raises(ReadError, match="in all; the limit is 200,000,000"):
        read_histories(years.join(pl.DataFrame({"market": range(200)}), how="cross"), freq="1min")


@pytest.mark.parametrize("opening", ["[", '{"a":', '{"a":\n', '\n{"a":'])
def test_deep_nesting_is_refused(save, opening):
    with pytest.raises(ReadError, match="nested past the limit of 200"):
        read_histories(save((opening * 200_000).strip(), "deep.json"))


def test_brackets_in_text_are_not_nesting(save):
    X = read_histories(save([{"title": '\\"' + "[" * 100, "time": T0, "price": 0.5}]))
    assert X["title"].iloc[0].endswith("[")


def test_large_files_are_refused_unread(save, monkeypatch):
    os.truncate(sparse := save("time,price\n"), 9 * 2**30)
    with pytest.raises(ReadError, match="limit of 8,589,934,592 bytes"):
        read_histories(sparse)
    monkeypatch.setattr(archives, "MAX_TEXT_BYTES", 10**5)
    with pytest.raises(ReadError, match="limit of 100,000 bytes"):
        read_histories(save(gzip.compress(b"0" * 10**6)))
    with pytest.raises(ReadError, match="the limit is 10,000"):
        read_histories(save("time" + ",a" * 20_000 + "\n1\n"))
    with pytest.raises(ReadError, match="10,000 columns"):
        read_histories(save([{"t": T0, "p": 0.5, f"k{n}": 1} for n in range(11_000)]))


def test_what_unpacks_to_far_more_than_a_table_could_is_refused(save, monkeypatch, tmp_path):
    monkeypatch.setattr(archives, "FREELY_PACKED_BYTES", 10**5)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", b"0" * 10**7)
    for source in (tmp_path / "a.zip", save(gzip.compress(b"0" * 10**7))):
        with pytest.raises(ReadError, match="limit of 200 times its size"):
            read_histories(source)


def test_a_stray_cell_is_named_before_room_is_made_for_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["time", "price"])
    book.active["AW1000000"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ReadError, match="reaches cell AW1000000"):
        read_histories(tmp_path / "a.xlsx")


def test_a_placeholder_date_is_named_and_makes_no_bars(save):
    with pytest.raises(ReadError, match="row 3: time is '1970-01-01', which is past the limit of 10 years"):
        read_histories(save("time,price,size\n2026-01-01,0.5,1\n1970-01-01,0.6,1\n"))


def test_a_flipped_bit_in_our_own_parquet_is_never_read_as_other_prices(tmp_path):
    X = read_histories(pd.DataFrame({"t": range(300), "price": np.random.default_rng(0).uniform(0.4, 0.5, 300)}))
    write_parquet(X, path := tmp_path / "x.parquet")
    sound, rng, n_refused = path.read_bytes(), random.Random(0), 0
    for _ in range(100):
        data = bytearray(sound)
        data[rng.randrange(4, len(data) - 4)] ^= 1 << rng.randrange(8)
        path.write_bytes(data)
        try:
            assert read_histories(path)["price"].tolist() == X["price"].tolist()
        except ReadError:
            n_refused += 1
    assert n_refused > 50
