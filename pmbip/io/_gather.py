"""Read every file of a source into one long table, with tidy market ids."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ._reading import ReadError, Reading
from ._sources import EmptyError, Source, default_ids, expand, opened
from ._table import Table, encode
from ._venues import FACTS, Rows, to_labels, to_rows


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


@dataclass
class _File:
    name: str
    default_id: str
    rows: Rows


def gather_histories(source: Source, reading: Reading) -> Gathered:
    files = _read_files(source, reading)
    has_clock = files[0].rows.has_clock
    if any(file.rows.has_clock != has_clock for file in files):
        raise ReadError("some of the files have times and others only an order; read them separately")
    needs_prefix = reading.market_id is not None or sum(file.rows.has_local_ids for file in files) > 1
    if len(files) > 1:  # So that trades at one instant keep their order from page to page.
        files.sort(key=lambda file: (file.rows.frame["time"].min() or 0, file.rows.frame["time"].max() or 0))
    frames = []
    for position, file in enumerate(files):
        frame = _with_ids(_oldest_first(file.rows), file.name, file.default_id)
        if needs_prefix and file.rows.has_local_ids:
            frame = frame.with_columns(market=f"{file.default_id}:" + pl.col("market").str.strip_chars())
        frames.append(frame.with_columns(file=pl.lit(position, pl.UInt32)))
    frame = pl.concat(frames, how="diagonal")

    ids, codes = _encode_ids(frame, reading)
    frame = frame.with_columns(market=codes)
    markets = pl.DataFrame({"market": ids})
    if facts := [fact for fact in FACTS if fact in frame.columns]:
        firsts = frame.group_by("market").agg(pl.col(facts).drop_nulls().first()).sort("market")
        markets, frame = markets.hstack(firsts.drop("market")), frame.drop(facts)
    is_trades = [file.rows.is_trades for file in files]
    return Gathered(frame, markets, [file.name for file in files], is_trades, has_clock)


def gather_labels(source: Source, reading: Reading, *, need_outcome: bool = True) -> pl.DataFrame:
    """Return a row a market, in order of id: `market`, `outcome`, `reason`, and any of `FACTS`."""
    items, frames = expand(source), []
    for item, default in zip(items, default_ids(items), strict=True):
        try:
            with opened(item, reading) as table:
                frame = to_labels(table, need_outcome=need_outcome)
                is_list = "market" not in frame.columns and frame.height > 1 and not table.find("price")
                if is_list:
                    table.require("market_id")
                frames.append(_with_ids(frame, table.name, reading.market_id or default))
        except EmptyError:
            if not frames and item is items[-1]:
                raise
            reading.note("files with no rows skipped", 1, surprise=True)
    frame = pl.concat(frames, how="diagonal")
    frame = frame.with_columns(
        _tidy_ids(frame["market"]), fault=frame.get_column("fault", default=pl.lit(None, pl.String))
    )

    outcome, fault = pl.col("outcome"), pl.col("fault")
    rows = (
        pl.col("row").get(outcome.fill_null(0).arg_max()),
        pl.col("row").get(outcome.fill_null(1).arg_min()),
    )
    clash = pl.format("its outcome is YES in row {} and NO in row {}", *rows)
    markets = (
        frame.group_by("market")
        .agg(
            pl.exclude("row", "fault").drop_nulls().first(),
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


def market_error(ids: pl.Series, faults: pl.Series) -> ReadError:
    others = f" ({len(ids) - 1:,} more markets have faults)" if len(ids) > 1 else ""
    return ReadError(f"market {ids[0]!r}: {faults[0]}{others}")


def _read_files(source: Source, reading: Reading) -> list[_File]:
    """Read each file. Where files are markets, one that cannot be read becomes a market with a fault."""
    items = expand(source)
    files: list[_File] = []
    failures: list[tuple[str, ReadError]] = []
    for item, default in zip(items, default_ids(items), strict=True):
        try:
            with opened(item, reading) as table:
                files += _by_file(table, reading.market_id or default)
        except ReadError as error:
            if reading.on_error == "raise" and not isinstance(error, EmptyError):
                raise
            failures.append((default, error))
    if not files:
        raise failures[0][1]
    holds_trades = [reading.market_id is not None or file.rows.is_trades for file in files]
    for default, failure in failures:
        if isinstance(failure, EmptyError) and all(holds_trades):  # The last page of a download.
            reading.note("files with no rows skipped", 1, surprise=True)
        elif not isinstance(failure, EmptyError) and any(holds_trades):  # Any market might have rows on a lost page.
            raise failure
        else:
            schema = {"time": pl.Int64, "row": pl.UInt32, "fault": pl.String}
            frame = pl.DataFrame([(None, 0, str(failure))], schema=schema, orient="row")
            files.append(_File(default, default, Rows(frame, has_clock=files[0].rows.has_clock)))
    return files


def _by_file(table: Table, default_id: str) -> list[_File]:
    """Give an excerpt's rows back to their files, since what counts as a repeat depends on them."""
    rows = to_rows(table)
    if table.files is None or not rows.frame.height:
        return [_File(table.name, default_id, rows)]
    parts = rows.frame.with_columns(table.files.locate(rows.frame["row"])).partition_by("file")
    return [_File(table.files.paths[part["file"][0]], default_id, replace(rows, frame=part)) for part in parts]


def _oldest_first(rows: Rows) -> pl.DataFrame:
    """Reverse a file that runs newest first, since file order settles trades at one instant."""
    time = rows.frame["time"].to_numpy()
    falls, rises = np.count_nonzero(time[1:] < time[:-1]), np.count_nonzero(time[1:] > time[:-1])
    return rows.frame.reverse() if falls > rises or (falls == rises and rows.is_newest_first) else rows.frame


def _with_ids(frame: pl.DataFrame, name: str, default: str) -> pl.DataFrame:
    if "market" not in frame.columns:
        return frame.with_columns(market=pl.lit(default))
    ids = frame["market"]
    if ids.has_nulls() or (ids == "").any():
        row = frame["row"].filter(ids.fill_null("") == "").min()
        raise ReadError(f"{name}, row {row!s}: the market's id is empty")
    return frame


def _tidy_ids(ids: pl.Series) -> pl.Series:
    return ids.str.normalize("NFC").str.strip_chars().str.strip_chars("\0\ufeff\u200b")


def _encode_ids(frame: pl.DataFrame, reading: Reading) -> tuple[pl.Series, pl.Series]:
    """Return the ids in order and each row's position among them, with stray spellings put right."""
    spellings, codes = encode(frame["market"])
    ids = _tidy_ids(spellings)
    keys = ids.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    if keys.n_unique() < ids.n_unique():
        ids = _merge_spellings(frame["time"], ids, keys, codes, reading)
    if ids.equals(spellings):
        return ids, codes
    distinct, positions = encode(ids)
    return distinct, positions.gather(codes)


def _merge_spellings(time: pl.Series, ids: pl.Series, keys: pl.Series, codes: pl.Series, reading: Reading) -> pl.Series:
    """Take "sanders" or "SANDERS." for the commoner "Sanders", unless both have a row at one time."""
    rows = pl.DataFrame({"id": ids.gather(codes), "key": keys.gather(codes), "time": time}).unique()
    counts = rows.group_by("key", "id").agg(n=pl.len()).sort("n", "id", descending=[True, False])
    overlapping = rows.filter(pl.struct("key", "time").is_duplicated())["key"]
    plain = pl.col("id").str.normalize("NFKC").str.strip_chars_end(".")
    usual = pl.col("id").first().over("key")
    retyped = [usual]
    # In "market:contract", the contract alone may have been retyped.
    for kept, typed in ((pl.lit(""), usual), (usual.str.replace("[^:]*$", ""), usual.str.replace("^.*:", ""))):
        retyped += [kept + typed.str.to_lowercase(), kept + typed.str.to_uppercase(), kept + typed.str.to_titlecase()]
    strays = counts.with_columns(usual=usual).filter(
        pl.col("n") < pl.col("n").max().over("key"),
        pl.any_horizontal(plain == spelling for spelling in retyped),
        ~pl.col("key").is_in(overlapping.implode()),
    )
    reading.note("stray spellings of market ids merged", strays.height, surprise=True)
    return ids.replace(strays["id"], strays["usual"])
