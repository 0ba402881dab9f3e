"""What is fetched from each venue, and that the folder reads as the invented markets were."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from download.markets import DAY, END, HOUR, MIDDLE, START, Trade, invent, iso
from download.mock import CASES
from download.routes import condition_of, ticker_of

import pmbip
from pmbip.cli import main
from pmbip.downloading import _kalshi, _manifold
from pmbip.io import _folder

each_case = pytest.mark.parametrize(("target", "freq"), CASES)
FIRST = "0x" + "1".zfill(64)


def by_id(mock, target):
    contracts = [contract for game in mock.listed() for contract in game]
    if target.startswith("manifold"):
        return {f"q{c.game}" if c.game % 2 else f"q{c.game}:a{c.side}": c for c in contracts if not (c.game & c.side)}
    return {(ticker_of if target.startswith("kalshi") else condition_of)(c): c for c in contracts}


@each_case
def test_the_folder_alone_gives_every_trade_and_result(mock, tmp_path, target, freq):
    mock.has_short_pages = True
    folder, truth = mock.download(target, tmp_path, freq=freq), by_id(mock, target)
    whole, (X, y) = pmbip.read_histories(folder, freq="1h"), pmbip.read_markets(folder, freq="1h")
    assert set(whole.index) == set(truth)
    assert y.to_dict() == {market: c.pays for market, c in truth.items() if c.closes <= END}
    assert pmbip.read_outcomes(folder).to_dict() == y.to_dict()
    for market, contract in truth.items():
        for frame, until in [(whole, END)] + [(X, contract.kickoff)] * (market in X.index):
            row, trades = frame.loc[market], contract.traded(until)
            assert sum(row["volume"]) == sum(trade.size for trade in trades)
            assert row["price"][-1] == pytest.approx(trades[-1].cents / 100)
            assert row["event_time"].timestamp() == contract.kickoff
    assert X["event_kind"].iloc[0] == "exclusive"
    assert ("bid" in X) == (target.startswith("kalshi") and freq is None)


@pytest.mark.parametrize(("target", "rates"), [("kalshi:KXGAME", (0.035, 0.07)), ("polymarket:games", (0.03, 0))])
def test_fees_are_columns(mock, tmp_path, target, rates):
    X = pmbip.read_histories(mock.download(target, tmp_path))
    assert X["fee_rate"].to_dict() == {market: rates[c.game == 1] for market, c in by_id(mock, target).items()}
    assert (X["fee_exponent"] == 1).all()


@each_case
def test_download_and_then_report(mock, tmp_path, capsys, target, freq):
    folder, page = str(tmp_path / "data"), tmp_path / "report.html"
    assert main(["download", target, folder, "--base-url", mock.base_url(target), *["--freq", freq] * bool(freq)]) == 0
    assert "in 5 events" in capsys.readouterr().err
    assert main(["report", folder, "-o", str(page)]) == 0
    assert all(market in page.read_text("utf-8") for market in by_id(mock, target))


def test_every_command_takes_the_folder(mock, tmp_path, monkeypatch):
    mock.games, mock.now = invent(12), START + 40 * DAY
    monkeypatch.chdir(mock.download("kalshi:KXGAME", tmp_path))
    commands = "infer -o out.csv, events, scan, inspect, fit -o model.json, predict --model model.json, backtest"
    for command in commands.split(", "):  # Their results lie in the folder, and must not be read as histories.
        assert main([*command.split(), "."]) == 0, command
    assert len(pd.read_csv("out.csv")) == 24


@each_case
def test_a_second_run_fetches_only_what_is_new(mock, tmp_path, target, freq):
    histories = "candlesticks|trades|bets"
    clean = pmbip.read_histories(mock.download(target, tmp_path / "clean", freq=freq), freq="trade")
    n_clean, mock.now = len(mock.paths(histories)), MIDDLE
    mock.download(target, tmp_path / "data", freq=freq)
    mock.now, mock.log = END, []
    pd.testing.assert_frame_equal(pmbip.read_histories(mock.download(target, tmp_path / "data"), freq="trade"), clean)
    assert 0 < len(mock.paths(histories)) <= n_clean / 2
    mock.now, mock.log = END + 60, []
    mock.download(target, tmp_path / "data")
    assert len(mock.paths(histories)) == (4 if freq else 2)  # Only the last game is still open.


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("Kalshi:kxgame-g0", "KXGAME-G0-A KXGAME-G0-B"),
        ("kalshi:KXGAME-G0-B", "KXGAME-G0-B"),
        ("kalshi:KXGAME-G4-A", "KXGAME-G4-A"),
        ("https://kalshi.com/markets/kxgame/a-game/kxgame-g4?utm=x", "KXGAME-G4-A KXGAME-G4-B"),
        ("kalshi.com/markets/kxgame/a-game", 10),
        ("https://polymarket.com/event/game-0?tid=1", 2),
        ("https://www.polymarket.com/es/event/game-0/game-0-a", FIRST),
        ("https://polymarket.com/sports/nba/games/week/3/game-4", 2),
        ("polymarket:game-0-a", FIRST),
        (f"polymarket:{FIRST}", FIRST),
        ("https://manifold.markets/Someone/game-0#comments", "q0:a0 q0:a1"),
        ("manifold:q1", "q1"),
        ("https://manifold.markets/topic/games", 8),
    ],
)
def test_a_target_is_a_series_an_event_a_market_or_its_page(mock, tmp_path, target, expected):
    found = pmbip.read_histories(mock.download(target, tmp_path)).index
    assert expected == (len(found) if isinstance(expected, int) else " ".join(found))


def test_targets_add_up_and_a_result_never_outruns_its_history(mock, tmp_path):
    mock.now = START + DAY
    mock.download("kalshi:KXGAME-G0-A", tmp_path / "data")
    mock.now = END
    for target in ("kalshi:KXGAME-G0-B", "manifold:q1", "polymarket:game-0-a"):
        mock.download(target, tmp_path / "data")
    mock.download("manifold:q3", tmp_path / "more")
    X, _ = pmbip.read_markets(tmp_path, until=None)
    assert list(X.index) == [FIRST, "KXGAME-G0-A", "KXGAME-G0-B", "q1", "q3"]
    assert sum(X.loc["KXGAME-G0-A", "volume"]) == sum(trade.size for trade in mock.games[0][0].trades)


def test_a_pattern_for_the_folder_s_parts_is_the_folder_and_an_archive_is_refused(mock, tmp_path):
    X, _ = pmbip.read_markets(folder := mock.download("manifold:games", tmp_path / "data"))
    for source in (folder / "*", list(folder.glob("[!.]*")), folder / "histories", folder / "pmbip-download.json"):
        pd.testing.assert_frame_equal(pmbip.read_markets(source)[0], X)
    assert X["title"][:3].tolist() == ["Who wins? Team 0", "Who wins? Team 1", "Who wins?"]
    with pytest.raises(pmbip.io.ReadError, match="unpack it first"):
        pmbip.read_histories(shutil.make_archive(str(folder), "zip", folder))


def test_a_series_with_no_fee_and_a_milestone_with_no_category_are_read(mock, tmp_path):
    mock.edit = lambda _, reply: json.loads(
        json.dumps(reply).replace('"fee_multiplier"', '"x"').replace("category", "y")
    )
    assert "fee_rate" not in pmbip.read_histories(mock.download("kalshi:KXGAME-G0", tmp_path))


def test_batches_and_outcomes_of_one_s_own(mock, tmp_path):
    folder, until = mock.download("kalshi:KXGAME", tmp_path), pd.Timestamp(START + 6 * DAY, unit="s")
    with pytest.warns(pmbip.io.ReadWarning, match="none by the cut-off"):
        batches, X = (
            list(pmbip.iter_histories(folder, batch_size=1, until=until)),
            pmbip.read_histories(folder, until=until),
        )
    assert [len(batch) for batch in batches] == [2, 2, 2]
    pd.testing.assert_frame_equal(pd.concat(batches).sort_index(), X)
    X, y = pmbip.read_markets(folder, pd.Series({"KXGAME-G0-A": 1 - mock.games[0][0].pays}))
    assert y.to_dict() == {"KXGAME-G0-A": 1 - mock.games[0][0].pays}
    assert X["time"].iloc[0][-1].timestamp() <= mock.games[0][0].kickoff


@each_case
def test_a_history_too_large_for_one_table_reads_the_same(mock, tmp_path, monkeypatch, target, freq):
    X = pmbip.read_histories(mock.download(target, tmp_path, freq=freq), freq="trade")
    monkeypatch.setattr(_folder, "_PACKED_BYTES", 1)
    monkeypatch.setattr(_folder, "_TABLE_BYTES", 1)
    pd.testing.assert_frame_equal(pmbip.read_histories(tmp_path, freq="trade"), X)


def test_a_kalshi_game_starts_at_its_own_milestone(mock, tmp_path):
    def edit(path, reply):
        for game in list(reply.get("milestones", ())):
            earlier = game | {"start_date": iso(START)}
            reply["milestones"] += [earlier | {"primary_event_tickers": []}, earlier | {"category": "Elections"}]
        return reply

    mock.edit = edit
    X = pmbip.read_histories(mock.download("kalshi:KXGAME-G1", tmp_path))
    assert X["event_time"].iloc[0].timestamp() == mock.games[1][0].kickoff
    assert X["close_time"].iloc[0].timestamp() == mock.games[1][0].kickoff + 4 * HOUR  # As scheduled, not as it closed.


def test_kalshi_s_windows_neither_lose_nor_repeat_a_candle(mock, tmp_path, monkeypatch):
    contract = mock.games[0][0]
    contract.trades = [Trade(f"t0x0x{n}", contract.opens + 60 * n, 50, 1, True) for n in range(1, 4451)]
    monkeypatch.setattr(_kalshi, "CANDLES_A_REQUEST", 1000)
    X = pmbip.read_histories(mock.download("kalshi:KXGAME-G0-A", tmp_path, freq="1min"))
    assert X["volume"].iloc[0] == [1] * 4450


def test_a_short_event_gets_minutes_by_its_schedule_and_not_by_an_early_close(mock, tmp_path):
    for short, early in zip(*mock.games[:2], strict=True):
        short.kickoff, early.closes = short.opens + 2 * HOUR, early.opens + HOUR
    mock.download("kalshi:KXGAME", tmp_path)
    widths = {path.split("-")[1]: query["period_interval"] for path, query, *_ in mock.log if "candle" in path}
    assert widths == {"G0": "1", "G1": "60", "G2": "60", "G3": "60", "G4": "60"}


def test_polymarket_s_expired_trades_give_way_to_prices_or_to_a_warning(mock, tmp_path):
    for game, years in zip(mock.games, (4, 3.1), strict=False):
        game[:] = invent(2, START - int(years * 365 * DAY))[game[0].game]
    with pytest.warns(pmbip.io.ReadWarning, match="older than Polymarket's records: 2"):
        X, y = pmbip.read_markets(mock.download("polymarket:games", tmp_path), until=None)
    assert list(X["volume"].isna()) == [True] * 2 + [False] * 4
    assert [prices[-1] for prices in X["price"]] == pytest.approx(np.where(y, 0.97, 0.03))


def test_manifold_s_polls_are_left_out_and_a_pile_of_bets_at_one_time_is_refused(mock, tmp_path, monkeypatch):
    mock.edit = lambda path, reply: json.loads(json.dumps(reply).replace("BINARY", "POLL"))
    with pytest.warns(pmbip.io.ReadWarning, match="such as polls: 2"):
        assert len(pmbip.read_histories(mock.download("manifold:games", tmp_path / "topic"))) == 6
    monkeypatch.setattr(_manifold, "PAGE", 5)
    mock.games[0][0].trades += [Trade(f"t0x0x{n}", START + 3 * DAY + 7790, 97, 1, True) for n in range(100, 106)]
    mock.games[0][0].trades.sort(key=lambda trade: trade.time)
    with pytest.raises(ConnectionError, match="more than a page of bets share one time"):
        mock.download("manifold:q0", tmp_path / "pile")
