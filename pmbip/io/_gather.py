"""Read every file of a source into one long table."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from .._common._arrays import Integers
from ._ids import encode_ids, with_origins
from ._json import collector_paused
from ._open import EmptyError
from ._reading import ReadError, Reading
from ._runs import rows_of_runs, run_offsets
from ._sources import Source
from ._stacks import File, Part, convert_files
from ._venues import FACTS, Rows, to_rows


@dataclass
class Gathered:
    """The long table of a whole source.

    `frame` is that of `Rows`, but `market` is a position in `markets`, and `file` one in `names` and
    `is_trades`. `markets` has a row a market in order of id: `market`, and any of `FACTS`.
    """

    frame: pl.DataFrame
    markets: pl.DataFrame
    names: list[str]
    is_trades: list[bool]
    has_clock: bool

    def place(self, shift: int = 0) -> pl.Expr:
        """Each row's file and number, for a message; or those of the row `shift` before it."""
        name = pl.lit(pl.Series(self.names)).gather(pl.col("file").shift(shift))
        return pl.format("{}, row {}", name, pl.col("row").shift(shift))

    def is_trade(self) -> pl.Expr:
        if len(set(self.is_trades)) == 1:
            return pl.lit(self.is_trades[0])
        return pl.lit(pl.Series(self.is_trades)).gather(pl.col("file"))


def gather_histories(source: Source, reading: Reading) -> Gathered:
    parts = _read_parts(source, reading)
    has_clock = parts[0].result.has_clock
    if any(part.result.has_clock != has_clock for part in parts):
        raise ReadError("some of the files have times and others only an order; read them separately")
    n_local = sum(len(part.files) for part in parts if part.result.has_local_ids)
    frames: list[pl.DataFrame] = []
    files: list[tuple[File, Rows]] = []
    for part in parts:
        prefix = part.result.has_local_ids and (reading.market_id is not None or n_local > 1)
        frames.append(with_origins(part.result.frame, part.files, len(files), prefix=prefix))
        files += [(file, part.result) for file in part.files]
    frame = pl.concat(frames, how="diagonal")
    if frame.height:
        frame, order = _oldest_first(frame, files)
        files = [files[position] for position in order]

    ids, codes = encode_ids(frame, reading)
    frame = frame.with_columns(market=codes)
    markets = pl.DataFrame({"market": ids})
    if facts := [fact for fact in FACTS if fact in frame.columns]:
        firsts = frame.group_by("market").agg(pl.col(facts).drop_nulls().first()).sort("market")
        markets, frame = markets.hstack(firsts.drop("market")), frame.drop(facts)
    return Gathered(frame, markets, [file.name for file, _ in files], [rows.is_trades for _, rows in files], has_clock)


@collector_paused()
def _read_parts(source: Source, reading: Reading) -> list[Part[Rows]]:
    """Where files are markets, one that cannot be read becomes a market with a fault."""
    parts: list[Part[Rows]] = []
    failures: list[tuple[File, ReadError]] = []
    for part in convert_files(source, reading, to_rows):
        if not isinstance(part.result, ReadError):
            parts.append(Part(part.files, part.result))
        elif reading.on_error == "raise" and not isinstance(part.result, EmptyError):
            raise part.result
        else:
            failures.append((part.files[0], part.result))
    if not parts:
        raise failures[0][1]
    holds_trades = [reading.market_id is not None or part.result.is_trades for part in parts]
    lost = []
    for file, failure in failures:
        if isinstance(failure, EmptyError) and all(holds_trades):  # The last page of a download.
            reading.note("files with no rows skipped", 1, surprise=True)
        elif not isinstance(failure, EmptyError) and any(holds_trades):  # Any market might have rows on a lost page.
            raise failure
        else:
            lost.append((file, str(failure)))
    if lost:
        frame = pl.DataFrame({"fault": [fault for _, fault in lost]}).with_row_index("file")
        frame = frame.with_columns(time=pl.lit(None, pl.Int64), row=pl.lit(0, pl.UInt32))
        parts.append(Part([file for file, _ in lost], Rows(frame, has_clock=parts[0].result.has_clock)))
    return parts


def _oldest_first(frame: pl.DataFrame, files: list[tuple[File, Rows]]) -> tuple[pl.DataFrame, Integers]:
    """Put the files, and the rows of each, in the direction of time, since their order settles trades at one instant.

    Return also the files that have rows, in their new order.
    """
    offsets, numbers = np.array([0, frame.height]), np.array([0])
    if len(files) > 1:
        frame = frame if frame["file"].is_sorted() else frame.sort("file", maintain_order=True)
        offsets = run_offsets(frame["file"].to_numpy())
        numbers = frame["file"].to_numpy()[offsets[:-1]].astype(np.int64)
    time, starts, lasts = frame["time"].to_numpy(), offsets[:-1], offsets[1:] - 1
    steps = (time[1:] > time[:-1]).view(np.int8) - (time[1:] < time[:-1]).view(np.int8)
    steps = np.append(steps, np.int8(0))
    steps[lasts] = 0
    trend = np.add.reduceat(steps, starts, dtype=np.int32)
    is_reversed = (trend < 0) | ((trend == 0) & np.array([files[number][1].is_newest_first for number in numbers]))
    if len(files) == 1:
        return frame.reverse() if is_reversed[0] else frame, numbers
    positions = np.array([files[number][0].position for number in numbers])
    order = np.lexsort((positions, np.fmax.reduceat(time, starts), np.fmin.reduceat(time, starts)))
    ranks = pl.Series("file", np.arange(len(order), dtype=np.uint32).repeat(np.diff(offsets)[order]))
    return frame.drop("file")[rows_of_runs(offsets, order, is_reversed)].with_columns(ranks), numbers[order]
