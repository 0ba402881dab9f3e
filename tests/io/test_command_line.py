"""What the commands print about files, and what they write."""

import csv
import io
import json
import shlex
import sys

import pandas as pd
import pytest

from pmbip.cli import main
from pmbip.cli._output import write_table

TEXTS = ["=1+1", "a;=cmd()", 'a;"@x', "a\t+x", "a\n-x", "-5", "plain, with a comma", "\x1b[2J\x9b"]


def written(form, is_terminal=False):
    stream = io.BytesIO()
    stream.isatty = lambda: is_terminal
    write_table(pd.DataFrame({"x": [1.0, 0.1 + 0.2, None, 1e-300] * 2, "title": TEXTS}), stream, form)
    return stream.getvalue().decode()


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_no_cell_is_a_formula_whatever_the_spreadsheets_separator(separator):
    rows = csv.reader(io.StringIO(written("csv")), delimiter=separator)
    assert [cell for row in rows for cell in row if cell.strip(' "').startswith(tuple("=+-@"))] in ([], ["-5"])


def test_numbers_read_back_exactly():
    assert [row["x"] for row in csv.DictReader(io.StringIO(written("csv")))][:4] == [
        "1.0",
        repr(0.1 + 0.2),
        "",
        "1e-300",
    ]
    assert json.loads(written("json"))[1] == {"x": 0.1 + 0.2, "title": TEXTS[1]}


@pytest.mark.parametrize("form", ["csv", "json", "table"])
def test_a_terminal_gets_no_escape_codes(form):
    assert not {"\x1b", "\x9b"} & set(written(form, is_terminal=True))


def test_inspect_shows_a_refusal_whose_flags_read_the_file(save, capfd):
    path = str(save("time,who,price\n1/13/2026,x,20\n1/13/2026,y,80\n1/14/2026,x,30\n1/14/2026,y,70\n"))
    assert main(["inspect", path]) == 1
    flags = shlex.split(capfd.readouterr().out.rpartition("name it with ")[2])
    assert main(["inspect", path, *flags]) == 0
    lines = [line.split() for line in capfd.readouterr().out.splitlines()]
    assert ["price", "price", "cents"] in lines
    assert ["y", "2", "0.8", "0.7"] in lines


def test_a_dash_reads_pythons_own_standard_input(monkeypatch, capfd):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("price\n0.4\n0.5\n".encode("utf-16"))))
    monkeypatch.setattr("pathlib.Path.exists", lambda _: False)  # As on a system with no /dev/stdin.
    assert main(["infer", "-", "--format", "json"]) == 0
    assert json.loads(capfd.readouterr().out)[0]["last_price"] == 0.5


def test_the_table_of_markets_may_be_standard_input(save, monkeypatch, capfd):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"market,title\na,Rain\n")))
    assert main(["infer", str(save("market,price\na,0.4\na,0.5\n")), "--markets", "-"]) == 0
    assert "Rain" in capfd.readouterr().out


def test_the_names_of_a_results_columns_are_not_respelt_as_options(save, capfd):
    rows = "".join(f"m{n},2026-01-{n:02} 0{hour}:00,0.{n + 30},{n % 2}\n" for n in range(1, 25) for hour in range(3))
    assert main(["calibration", str(save(f"market,time,price,result\n{rows}"))]) == 0
    assert "n_markets" in capfd.readouterr().out
