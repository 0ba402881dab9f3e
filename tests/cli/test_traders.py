import pandas as pd
import pytest
from trader_cases import tape

import pmbip
from pmbip.cli import main


def test_the_command_gives_what_the_function_gives(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    trades, outcomes = tape(0, n_skilled=2)
    trades.to_csv("trades.csv", index=False)
    outcomes.rename("outcome").to_csv("markets.csv", index_label="market_id")
    expected = pmbip.traders(trades, outcomes, fdr=0.1)
    command = ["traders", "trades.csv", "--outcomes", "markets.csv", "--fdr", "0.1"]
    assert main([*command, "-o", "out.csv"]) == 0
    found = pd.read_csv("out.csv", index_col="trader")
    pd.testing.assert_frame_equal(found.sort_index(), expected.sort_index(), atol=1e-5)
    assert main(command) == 0
    out, err = capfd.readouterr()
    assert len(out.splitlines()) == 21
    assert f"{expected['flagged'].sum()} of 104 traders flagged" in err
    assert "accuse no one" in err


@pytest.mark.parametrize(("more", "message"), [([], "--by market"), (["--freq", "1h"], "--freq does not apply")])
def test_the_command_says_what_is_wrong(tmp_path, capfd, more, message):
    tape(0, 3)[0].drop(columns="trader").to_csv(path := tmp_path / "trades.csv", index=False)
    assert main(["traders", str(path), *more]) == 1
    assert message in capfd.readouterr().err
