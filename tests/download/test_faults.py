"""Bad targets, bad replies and damaged folders."""

import json
import subprocess
import sys

import filelock
import pytest
from download.markets import END, MIDDLE
from download.mock import FAULTS
from offline.sitecustomize import refuse_others

import pmbip
from pmbip.cli import main
from pmbip.downloading import _client

GAMES = "polymarket:games"


def failing(mock, fault, where):
    mock.fault = lambda path, query: fault if where in f"{path} {query}" else None


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried_with_back_off(mock, waits, tmp_path, monkeypatch, fault):
    monkeypatch.setattr(_client, "TIMEOUT_SECONDS", 0.2 if fault == "stall" else 30)
    faults = [fault] * 3
    mock.fault = lambda path, query: faults.pop() if faults else None
    assert len(pmbip.read_histories(mock.download("manifold:game-1", tmp_path))) == 1
    assert [int(wait) for wait in waits if wait >= 1][:3] == ([90] * 3 if "wait" in fault else [1, 2, 4])


@pytest.mark.parametrize(("target", "limit"), [("kalshi:KXGAME", 20), (GAMES, 20), ("manifold:games", 500 / 60)])
def test_requests_keep_under_the_limit_and_carry_no_credentials(mock, waits, tmp_path, target, limit):
    mock.download(target, tmp_path)
    assert len(waits) == len(mock.log)
    assert min(waits[1:]) > 1 / limit
    assert mock.headers_seen == {"host", "accept", "accept-encoding", "connection", "user-agent"}


@pytest.mark.parametrize("fault", ["500", "403", "302"])
def test_an_event_that_fails_is_left_out_whole_and_resumed(mock, tmp_path, fault):
    second = "0x" + "6".zfill(64)
    failing(mock, fault, f"{second}', 'limit': '1000', 'taker_only': 'true', 'cursor")
    with pytest.raises(ConnectionError, match=rf"1 of 5 events were not fetched.*event '3'.*answered {fault}"):
        mock.download(GAMES, tmp_path)
    assert not mock.paths("elsewhere")
    with pytest.warns(pmbip.io.ReadWarning, match=f"did not finish, so events of {GAMES}"):
        assert set(pmbip.read_histories(tmp_path)["event_id"]) == {"game-0", "game-1", "game-3", "game-4"}
    mock.reset()
    assert len(pmbip.read_histories(mock.download(GAMES, tmp_path))) == 10
    assert {(query["condition"], "cursor" in query) for path, query, *_ in mock.log if "trades" in path} == {
        (second, True)
    }


def test_an_outage_stops_the_run_and_says_so(mock, tmp_path, capsys):
    failing(mock, "503", "trades")
    assert main(["download", GAMES, str(tmp_path), "--base-url", mock.base_url(GAMES)]) == 1
    *shown, last = capsys.readouterr().err.splitlines()
    assert any("retrying in" in state for state in shown)
    assert last.startswith("pmbip: error: 5 of 5 events were not fetched")
    assert len(mock.paths("trades")) == 3 * _client.ATTEMPTS
    with pytest.raises(pmbip.io.ReadError, match="no event has been downloaded whole"):
        pmbip.read_histories(tmp_path)


def test_a_failed_update_keeps_the_old_history_and_gives_it_no_result(mock, tmp_path):
    mock.now = MIDDLE
    before = pmbip.read_histories(mock.download("polymarket:game-3", tmp_path))
    mock.now = END
    failing(mock, "400", "trades")
    with pytest.raises(ConnectionError):
        mock.download("polymarket:game-3", tmp_path)
    with pytest.warns(pmbip.io.ReadWarning, match="did not finish"):
        after, outcomes = pmbip.read_histories(tmp_path), pmbip.read_outcomes(tmp_path)
    assert after.equals(before)
    assert outcomes.empty


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda page: {"data": page["data"]}, "not as the venue documents it.*pagination"),
        (lambda page: page | {"data": [{"price": 0.5}]}, "not as the venue documents it.*timestamp"),
        (lambda page: page | {"pagination": {"next_cursor": "[0, null, 1]"}}, "go round in a circle"),
        (lambda page: page | {"padding": "x" * 30_000}, "sent more than"),
    ],
)
def test_a_bad_reply_is_refused_and_not_remembered(mock, tmp_path, monkeypatch, edit, message):
    monkeypatch.setattr(_client, "_MOST_BYTES", 30_000)
    mock.edit = lambda path, reply: edit(reply) if "trades" in path else reply
    with pytest.raises(ConnectionError, match=message):
        mock.download("polymarket:game-0", tmp_path)
    mock.reset()
    assert len(pmbip.read_histories(mock.download("polymarket:game-0", tmp_path))) == 2


@pytest.mark.parametrize("name", ["../../out", "..", "/tmp/a?b#c", "a\0b" + "c" * 300])
def test_a_venue_s_text_chooses_no_path_and_no_route(mock, tmp_path, name):
    def edit(path, reply):
        return json.loads(json.dumps(reply).replace('"KXGAME-G0-A"', json.dumps(name)))

    mock.edit = edit
    with pytest.raises(ConnectionError, match="404"):
        mock.download("kalshi:KXGAME-G0", tmp_path / "a" / "b")
    assert all(path.split("/")[-3] == "markets" for path in mock.paths("candlesticks"))
    assert all(path.is_relative_to(tmp_path / "a" / "b") for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("KXGAME", {}, "the target must be"),
        ("kalshi:", {}, "the target must be"),
        ("https://kalshi.com.invalid/markets/kxgame", {}, "the target must be"),
        ("https://polymarket.com/", {}, "the target must be"),
        ("kalshi:NONE", {}, "kalshi has no series, event or market called 'NONE'"),
        ("polymarket:game-0/none", {}, "polymarket has no"),
        ("polymarket:none", {}, "polymarket has no"),
        ("manifold:none", {}, "manifold has no"),
        ("manifold:games", {"freq": "1h"}, "takes a freq of trade"),
    ],
)
def test_a_bad_target_is_named(mock, tmp_path, target, options, message):
    with pytest.raises(ValueError, match=message):
        pmbip.download(target, tmp_path, mock.base_url(f"{target} kalshi"), **options)
    assert not list(tmp_path.glob("[!.]*"))


def test_a_base_url_with_a_password_is_refused(mock, tmp_path):
    with pytest.raises(ValueError, match="no user name"):
        pmbip.download(GAMES, tmp_path, mock.base_url(GAMES).replace("//", "//me:secret@"))
    assert not mock.log


def test_a_folder_is_not_shared_with_other_files_runs_or_widths(mock, tmp_path):
    folder = mock.download("kalshi:KXGAME-G0", tmp_path / "data")
    with pytest.raises(ValueError, match="holds other files"):
        mock.download(GAMES, tmp_path)
    with pytest.raises(ValueError, match="use another folder for trade"):
        mock.download("kalshi:KXGAME-G1", folder, freq="trade")
    with filelock.FileLock(folder / ".lock"), pytest.raises(ValueError, match="another download"):
        mock.download(GAMES, folder)


@pytest.mark.parametrize("pattern", ["histories/*", "events/*", "pmbip-download.json"])
@pytest.mark.parametrize("end", [-9, 0])
def test_a_damaged_file_is_named_and_its_remedy_works(mock, tmp_path, pattern, end):
    X = pmbip.read_histories(mock.download(GAMES, tmp_path))
    path = min(tmp_path.glob(pattern))
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(OSError, match=f"download again.*{path.name}"):
        pmbip.read_histories(tmp_path)
    assert pmbip.read_histories(mock.download(GAMES, tmp_path)).equals(X)


def test_the_readers_need_no_extra_and_a_download_names_it(mock, tmp_path):
    folder = str(mock.download("manifold:q1", tmp_path))
    code = f"""import sys; sys.modules.update(httpx=None, tenacity=None, filelock=None); import pmbip
pmbip.read_histories({folder!r}); pmbip.download("manifold:q1", {folder!r}, {mock.base_url("manifold")!r})"""
    assert "pmbip[download]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


def test_the_suite_refuses_every_address_but_loopback():
    """These are calls and announcements only. No socket is opened and no name is looked up."""
    for event, arguments in [("socket.connect", (None, ("192.0.2.1", 443))), ("socket.getaddrinfo", ("a.invalid", 0))]:
        with pytest.raises(RuntimeError, match="only loopback"):
            refuse_others(event, arguments)
    announce = "import sys; sys.audit('socket.getaddrinfo', 'a.invalid')"
    with pytest.raises(RuntimeError, match="only loopback"):
        exec(announce)
    assert "only loopback" in subprocess.run([sys.executable, "-c", announce], capture_output=True, text=True).stderr
