import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reference import SHARED

import pmbip
from pmbip.cli import _forecasts, main

BATCH = """market,time,price,volume,title
=cmd(),2026-01-01 10:00,0.4,1,"@SUM(A1)\x1b[2J"
=cmd(),2026-01-01 11:00,0.5,2,
bad,2026-01-01 10:00,0.4,1,
bad,2026-01-01 11:00,0.5,-2,
one,2026-01-01 10:00,0.3,1,
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run a command in a folder that holds a simulated bars.csv and markets.csv; return code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        try:
            code = main([*line.split(), *map(str, more)])
        except SystemExit as stop:
            code = stop.code
        return code, *capfd.readouterr()

    assert run("simulate -n 24 --horizon 12 --model market --tick 0.01 -o bars.csv --outcomes markets.csv")[0] == 0
    Path("batch.csv").write_text(BATCH)
    return run


def parse_csv(text):
    return pl.read_csv(text.encode()).to_pandas().set_index("market_id")


@pytest.mark.parametrize("extension", ["csv", "json", "parquet"])
def test_simulated_files_read_back_exactly(run, extension):
    run(f"simulate -n 12 --horizon 3000 --random-state 3 -o long.{extension} --outcomes outcomes.{extension}")
    X, y = pmbip.read_markets(f"long.{extension}", f"outcomes.{extension}")
    expected, outcomes = pmbip.simulate(12, 3000, random_state=3)
    assert (expected["price"].list.flatten() == 1).any()
    assert y.tolist() == outcomes.tolist()
    for column in expected:
        np.testing.assert_array_equal(X[column].list.flatten(), expected[column].list.flatten())


def test_infer_gives_the_librarys_numbers_in_every_format(run):
    expected = pmbip.infer(pmbip.read_histories("bars.csv"), pmbip.LatentTypeModel.paper(), outcome_prior=0.3)
    line = "infer bars.csv --model paper --outcome-prior 0.3"
    assert run(f"{line} -o out.parquet") == (0, "", "")
    records = pd.DataFrame(json.loads(run(f"{line} --format json")[1])).set_index("market_id")
    for table in (
        pd.read_parquet("out.parquet").set_index("market_id"),
        parse_csv(run(f"{line} --format csv")[1]),
        records,
    ):
        pd.testing.assert_frame_equal(table, expected, check_exact=True)
    assert f"{expected['posterior'].iloc[0]:.4f}" in run(line)[1].splitlines()[1]


def test_fit_then_predict_with_a_column_of_priors(run):
    pd.read_csv("markets.csv").assign(poll=np.linspace(0.3, 0.7, 24)).to_csv("markets.csv", index=False)
    assert run("fit bars.csv --outcomes markets.csv --pooling complete --outcome-prior poll -o model")[0] == 0
    code, out, _ = run("predict bars.csv --markets markets.csv --model model --format csv")
    X, y = pmbip.read_markets("bars.csv", "markets.csv", columns={"prior": "poll"})
    expected = pmbip.MarketOutcomeEstimator(pooling="complete", outcome_prior="prior").fit(X, y).predict_proba(X)
    assert code == 0
    np.testing.assert_allclose(parse_csv(out)["probability"], expected[:, 1], rtol=1e-12)


def test_predict_makes_the_bars_that_the_model_was_fitted_on(run):
    assert run("fit bars.csv --outcomes markets.csv --pooling none --freq 3h -o model")[0] == 0
    line = "predict bars.csv --model model"
    assert run(line)[1] == run(f"{line} --freq 3h")[1] != run(f"{line} --freq 1h")[1]
    pmbip.write_parquet(pmbip.read_histories("bars.csv", freq="3h"), "stored.parquet")
    assert run("predict stored.parquet --model model")[1] == run(line)[1]


def test_stored_histories_serve_as_bars_do(run):
    pmbip.write_parquet(pmbip.read_histories("bars.csv"), "stored.parquet")
    for line in ("infer {} --until event_time --freq 2h", "backtest {} --pooling none --n-splits 2"):
        line += " --markets markets.csv"
        assert run(line.format("stored.parquet")) == run(line.format("bars.csv"))


def test_a_folder_may_hold_its_table_of_markets(run):
    Path("batch.csv").unlink()
    for command in ("infer", "backtest --pooling none --n-splits 2"):
        assert run(f"{command} . --outcomes markets.csv") == run(f"{command} bars.csv --markets markets.csv")


def test_backtest_scores_the_price_as_the_files_give_it(run):
    line = "backtest bars.csv --outcomes markets.csv --pooling none --n-splits 2"
    assert run(f"{line} --horizon 1 --horizon 3h -o scores.csv --predictions held.csv --plot plot.svg")[0] == 0
    bars, outcome = pd.read_csv("bars.csv"), pd.read_csv("markets.csv")["outcome"].to_numpy()
    prices = bars["price"].to_numpy().reshape(24, 13)
    scores = pd.read_csv("scores.csv").query("forecast == 'price'")
    np.testing.assert_allclose(scores["brier"], [np.mean((prices[:, t] - outcome) ** 2) for t in (12, 9)])
    assert len(pd.read_csv("held.csv")) == 48
    assert "<svg" in Path("plot.svg").read_text()
    assert "log loss ratio" in run(line)[1]


def test_backtest_writes_its_page_and_its_trades(run):
    line = "backtest bars.csv --outcomes markets.csv --pooling none --n-splits 2 --n-cuts 2"
    assert "Give --spread 0.02" in run(line)[1]
    code, out, _ = run(f"{line} --spread 0 --fee 1% --fee-on profit --trades t.csv --report r.html --plot-profit p.svg")
    assert code == 0
    trades = pd.read_csv("t.csv")
    np.testing.assert_allclose(trades["fee"], 0.01 * (1 - trades["cost"]) * trades["payout"])
    assert f"{len(trades)} trades" in out
    assert f"{len(trades)} trades" in Path("r.html").read_text("utf-8")
    assert "assumed spread" in Path("p.svg").read_text("utf-8")
    assert "is also an input" in run(f"{line} --report bars.csv")[2]


def test_a_bad_market_gets_a_status_and_the_rest_carry_on(run):
    code, out, err = run("infer batch.csv --format json")
    first, bad, one = json.loads(out)
    assert code == 3
    assert (first["market_id"], first["status"]) == ("=cmd()", "ok")
    assert (bad["posterior"], bad["status"]) == (None, "invalid: batch.csv, row 5: volume is '-2', which is negative")
    assert one["posterior"] == pytest.approx(0.3)
    assert one["status"] != "ok"
    assert "market 'bad'" in err
    assert run("infer batch.csv --on-error raise")[:2] == (1, "")


def test_fit_leaves_out_a_bad_market_and_says_so(run):
    with open("bars.csv", "a") as file:
        file.write("m03,2026-01-01T03:30:00Z,oops,1\n")
    code, _, err = run("fit bars.csv --outcomes markets.csv --pooling none -o model")
    assert code == 3
    assert "market 'm03'" in err
    assert "fitted on 23 markets" in err


def test_text_stays_text_in_a_spreadsheet_and_a_terminal(run):
    row = parse_csv(run("infer batch.csv --format csv")[1]).iloc[0]
    assert (row.name, row["title"][:9]) == ("'=cmd()", "'@SUM(A1)")
    assert "\x1b" not in run("infer batch.csv")[1]


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("infer none.csv", 1, "none.csv: No such file"),
        ("infer markets.csv", 1, "apart from those, as --markets or --outcomes"),
        ("infer odd.csv", 1, "give --column price=NAME"),
        ("infer bars.csv -o out.xlsx", 1, "cannot write .xlsx"),
        ("infer bars.csv --model model.json", 2, "pmbip predict"),
        ("infer dates.csv", 1, "--dayfirst or --no-dayfirst"),
        ("infer cents.csv", 1, "is in cents, give --price-unit cents"),
        ("infer bars.csv --freq 1fortnight", 1, "freq must be"),
        ("infer bars.csv --tol -1", 1, "tol"),
        ("infer bars.csv --n-particles 0", 1, "--n-particles must"),
        ("infer bars.csv -o bars.csv", 1, "also an input"),
        ("events bars.csv --realised batch.csv -o batch.csv", 1, "also an input"),
        ("events bars.csv --plot a.png --plot-pit a.png", 1, "another output"),
        ("infer bars.csv -o none/out.csv", 1, "No such folder"),
        ("predict bars.csv --model markets.csv", 1, "markets.csv: "),
        ("fit bars.csv -o model", 1, "results as --outcomes, or"),
        ("simulate -o a.csv --outcomes a.csv", 1, "another output"),
        ("infer bars.csv --format xml", 2, "invalid choice"),
        ("", 2, "COMMAND"),
    ],
)
def test_errors_take_one_line(run, line, code, message):
    Path("dates.csv").write_text("date,price\n01/02/2026,0.5\n")
    Path("odd.csv").write_text("time,px\n1,0.5\n")
    Path("cents.csv").write_text("price\n0.5\n0.6\n57\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (code, "", 1)
    assert err.startswith("pmbip: error: ")
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_interrupt_keeps_the_old_output(run, monkeypatch):
    def interrupted(_, stream, __):
        stream.write(b"half")
        raise KeyboardInterrupt

    Path("out.csv").write_text("old")
    monkeypatch.setattr(_forecasts, "write_tables", interrupted)
    assert run("infer bars.csv -o out.csv")[0] == 130
    assert Path("out.csv").read_text() == "old"


def python(*arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(pmbip.__file__).parents[1])}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, *arguments], env=environment, text=True, **pipes)


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("--help", "sklearn pandas polars numpy"),
        ("infer -", "sklearn"),
        ("calibration bars.csv --outcomes markets.csv", "sklearn matplotlib"),
    ],
)
def test_commands_load_only_what_they_need(run, line, unwanted):
    with python("-X", "importtime", "-m", "pmbip", *line.split()) as process:
        out, err = process.communicate("price\n0.4\n0.5\n")
    loaded = {row.rpartition("|")[2].strip().partition(".")[0] for row in err.splitlines()}
    assert process.returncode == 0
    assert "pmbip" in loaded
    assert out
    assert not loaded & set(unwanted.split())


def test_a_closed_pipe_ends_quietly():
    with python("-m", "pmbip", "simulate") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 141)


@pytest.mark.skipif(not (SHARED / "cases").is_dir(), reason="needs the shared data")
def test_known_faults(run):
    code, out, err = run("infer --format csv", *(SHARED / "cases" / f"{case}_*" for case in ("05", "06", "16")))
    table = parse_csv(out)
    assert code == 3
    assert "05_history_empty.json: holds no rows" in table.at["05_history_empty", "status"]
    assert table.loc["05_history_one_point", ["log_bf", "posterior"]].tolist() == pytest.approx([0, 0.3])
    assert table.at["06_pmxt_volume_all_zero", "posterior"] > 0.8
    assert "all-zero volume" in err
    assert table.loc["16_flat_favourite", ["log_bf", "posterior"]].tolist() == pytest.approx([0, 0.97])
    code, _, err = run("fit -o model", SHARED / "cases" / "15_panel_one_class.csv")
    assert code == 1
    assert "1 class" in err


def test_mistaken_options_are_answered_in_the_commands_terms(run):
    assert run("infer bars.csv --seed 1")[::2] == (
        2,
        "pmbip: error: unrecognized arguments: --seed 1 (see pmbip infer --help)\n",
    )
    assert "--tol must be positive" in run("infer bars.csv --tol 0")[2]
    assert "first 50% of each" in run("backtest bars.csv --outcomes markets.csv --horizons 0.5 --n-splits 2")[1]


def test_ahead_adds_the_price_forecast(run):
    found = parse_csv(run("infer bars.csv --ahead 2h --above 0.5 --format csv")[1])
    expected = pmbip.price_forecast(pmbip.read_histories("bars.csv"), "2h", above=0.5)
    names = ["mean", "sd", "p_above", "q5", "q95"]
    np.testing.assert_allclose(found[[f"ahead_{name}" for name in names]], expected[names])
    assert "ahead_q95" in run("infer bars.csv --ahead 2h --format table")[1]
    code, out, _ = run("infer batch.csv --ahead 2026-01-01T10:30 --on-error status --format csv")
    assert (code, parse_csv(out)["ahead_q5"].notna().to_dict()) == (3, {"'=cmd()": False, "bad": False, "one": True})
    assert "needs --ahead" in run("infer bars.csv --above 0.5")[2]
    assert "bare number" in run("infer bars.csv --ahead 4")[2]
