"""Run the code of the README and of each page of the docs, and the example scripts."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

import pmbip
from pmbip.cli import main
from pmbip.cli._arguments import PRESETS, make_parser

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh|bash|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
COMMAND = re.compile(r"(?:^|^\$ |&& )pmbip ([^|>&\n]*)", re.MULTILINE)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    yield
    plt.close("all")


def can_run(arguments):
    """Every command must parse. Those that need the reader's own files or cluster go no further."""
    try:
        args = vars(make_parser().parse_args(arguments))
    except SystemExit as stop:
        if stop.code:
            raise
        return False
    if args["command"] == "download":  # It would call a venue.
        return False
    inputs = [*args.get("files", ()), *(args.get("markets") or ())]
    if args["command"] != "simulate":
        inputs += [*(args.get("outcomes") or ()), *({args.get("model", PRESETS[0])} - set(PRESETS))]
    is_there = [Path(name).exists() for name in inputs]
    assert all(found for name, found in zip(inputs, is_there, strict=True) if name.startswith("examples/"))
    return all(is_there) and not args.get("scheduler")


def has_code(page):
    return any(kind == "python" or COMMAND.search(code) for kind, code in BLOCK.findall(page.read_text("utf-8")))


@pytest.mark.filterwarnings("ignore::pmbip.io.ReadWarning")  # The pages show what the readers report.
@pytest.mark.parametrize("page", list(filter(has_code, PAGES)), ids=lambda page: page.name)
def test_a_page_s_code_runs(page):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        if block[1] == "python":
            lines_before = "\n" * text.count("\n", 0, block.start(2))
            exec(compile(lines_before + block[2], page, "exec"), namespace)
            continue
        for line in COMMAND.findall(block[2].replace("\\\n", " ")):
            if can_run(arguments := shlex.split(line, comments=True)):
                assert main(arguments) == 0, line


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_a_page_s_links_lead_somewhere(page):
    def is_there(name, anchor):
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose(page))
    assert [link for link in links if not is_there(*link)] == []


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_the_c_plus_plus_snippets_compile():
    """A page's statements make one function. A template is a new part, and goes beside the library's own."""
    source = ["#include <atomic>", "#include <pmbip/pmbip.hpp>", '#include "paper/model/parts.hpp"']
    for number, page in enumerate(PAGES):
        statements = []
        for code in re.findall(r"^```cpp\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL):
            if part := re.match(r"template <class T>\nstruct (\w+)", code):
                source.append(f"namespace pmbip::detail {{\n{code}template struct {part[1]}<double>;\n}}")
            else:
                statements.append(code)  # A header that it includes has been read already.
        source.append(f'#line 1 "{page.name}"\nvoid page_{number}() {{\n{"".join(statements)}}}')
    folders = [f"-I{ROOT / 'cpp' / name}" for name in ("include", "src")]
    command = ["c++", "-std=c++20", "-fsyntax-only", *folders, "-x", "c++", "-"]
    subprocess.run(command, input="\n".join(source), text=True, check=True)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_an_example_runs(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [script.name, *["--quick"] * ("--quick" in script.read_text("utf-8"))])
    runpy.run_path(f"examples/{script.name}", run_name="__main__")
    assert capsys.readouterr().out


def test_the_example_files_come_from_their_script(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["make_example_files.py", "."])
    runpy.run_path("examples/make_example_files.py", run_name="__main__")
    for name in ("bars.csv", "markets.csv"):
        assert Path(name).read_text("utf-8") == (ROOT / "examples" / name).read_text("utf-8")


def test_the_scan_finds_what_the_example_files_plant():
    X = pmbip.read_histories("examples/bars.csv", markets="examples/markets.csv")
    top = pmbip.scan(X).head(2)
    assert set(zip(top["market_id"], top["kind"], strict=True)) == {("m07", "round_trip"), ("m03", "stray_print")}
