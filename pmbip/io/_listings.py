"""Read every file of a source into one table of markets and their outcomes."""

import polars as pl

from ._ids import market_error, tidy_ids, with_origins
from ._json import collector_paused
from ._open import EmptyError
from ._reading import ReadError, Reading
from ._sources import Source
from ._stacks import convert_files
from ._table import Table
from ._venues import to_labels


@collector_paused()
def gather_labels(source: Source, reading: Reading, *, need_outcome: bool = True) -> pl.DataFrame:
    """Return a row a market, in order of id: `market`, `outcome`, `reason`, and any of `FACTS`."""

    def convert(table: Table) -> pl.DataFrame:
        frame = to_labels(table, need_outcome=need_outcome)
        if "market" not in frame.columns and frame.height > 1 and not table.find("price"):
            table.require("market_id")
        return frame

    frames, empties = [], []
    positions: list[int] = []
    for part in convert_files(source, reading, convert):
        if isinstance(part.result, EmptyError):
            empties.append(part.result)
        elif isinstance(part.result, ReadError):
            raise part.result
        else:
            frames.append(with_origins(part.result, part.files, len(positions)))
            positions += [file.position for file in part.files]
    if not frames:
        raise empties[0]
    reading.note("files with no rows skipped", len(empties), surprise=True)
    frame = pl.concat(frames, how="diagonal")
    if positions != sorted(positions):
        frame = frame.sort(pl.lit(pl.Series(positions)).gather("file"), maintain_order=True)
    return _one_row_each(frame.with_columns(tidy_ids(frame["market"])), reading)


def _one_row_each(frame: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    """Take each market's first value of every column. Outcomes that disagree are a fault."""
    if "fault" not in frame.columns:
        frame = frame.with_columns(fault=pl.lit(None, pl.String))
    outcome, fault = pl.col("outcome"), pl.col("fault")
    rows = (
        pl.col("row").get(outcome.fill_null(0).arg_max()),
        pl.col("row").get(outcome.fill_null(1).arg_min()),
    )
    clash = pl.format("its outcome is YES in row {} and NO in row {}", *rows)
    markets = (
        frame.group_by("market")
        .agg(
            pl.exclude("file", "row", "fault").drop_nulls().first(),
            fault=fault.drop_nulls().first().fill_null(pl.when(outcome.min() < outcome.max()).then(clash)),
        )
        .sort("market")
    )
    if reading.on_error == "raise" and (bad := markets.filter(fault.is_not_null())).height:
        raise market_error(bad["market"], bad["fault"])
    return markets.with_columns(
        outcome=pl.when(fault.is_null()).then(outcome),
        reason=fault.fill_null(pl.when(outcome.is_null()).then("reason")),
    ).drop("fault")
