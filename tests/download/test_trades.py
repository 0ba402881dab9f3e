"""A download keeps who made each trade."""

import io

import pandas as pd
import pytest
from download.mock import CASES

import pmbip
from pmbip.cli import main


@pytest.mark.parametrize("target", sorted({target for target, _ in CASES}))
def test_the_folder_gives_the_trades_and_their_takers(mock, tmp_path, capfd, target):
    folder = mock.download(target, tmp_path, freq="trade" if target.startswith("kalshi") else None)
    trades, histories = pmbip.read_trades(folder), pmbip.read_histories(folder, freq="trade")
    assert set(trades["market_id"]) == set(histories.index)
    assert trades["taker_side"].notna().all()
    assert ("trader" in trades) != target.startswith("kalshi")
    if not target.startswith("manifold"):
        assert trades["size"].sum() == sum(
            trade.size for game in mock.listed() for c in game for trade in c.traded(mock.now)
        )
    assert main(["traders", str(folder), "--by", "market", "--format", "csv"]) == 0
    markets = pd.read_csv(io.StringIO(capfd.readouterr().out), index_col="market_id")
    assert set(markets.index[markets["resolved"]]) == set(pmbip.read_outcomes(folder).index)
