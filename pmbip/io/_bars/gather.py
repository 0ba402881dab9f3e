"""Read every file of a source into one long table, or into one table of markets."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from .._folder import downloaded, history_files, listed_markets, others
from .._listing import Listing
from .._meaning.listing import merged
from .._meaning.plan import Kind
from .._meaning.read import Part, read_rows
from .._meaning.rows import Rows
from .._reading import EmptyError, KindError, ReadError, Reading, columns_option
from .._tables.labels import Labels
from .._tables.open import File, blaming, files_of
from .._tables.records import collector_paused
from .._tables.sources import Item
from .._tables.table import Table
from .._venues import markets_in, plan_for
from .cutoffs import Cutoffs

R = TypeVar("R")


def _convert(
    files: Generator[File, None, None], reading: Reading, convert: Callable[[Table, File], R]
) -> Iterator[tuple[File, R | ReadError]]:
    """Yield each file's result or error. An archive's or a workbook's tables of another kind are passed over."""
    passed: list[ReadError] = []
    n_files = 0
    with closing(files):  # A caller that raises an error must not leave its file open.
        for file in files:
            before = reading.notes.copy(), reading.surprises.copy()
            result: R | ReadError
            try:
                # Arithmetic on a wild value needs no warning, since the value is flagged.
                with blaming(file.name), collector_paused(), np.errstate(all="ignore"):
                    result = convert(file.open(), file)
            except ReadError as error:
                (reading.notes, reading.surprises), result = before, error
            if file.is_member and isinstance(result, KindError | EmptyError):
                passed.append(result)
                reading.note(re.split(r";|\. pmbip", f"tables of another kind passed over, as {passed[0]}")[0], 1)
            else:
                n_files += 1
                yield file, result
    if passed and not n_files:
        raise passed[0]


def gather_listing(
    items: list[Item], reading: Reading, *, need_outcome: bool, histories: Sequence[Item] = ()
) -> Listing:
    """A download among the `histories` adds its facts, such as when to cut, but leaves the outcomes to `items`."""
    frames, empties, files = [], [], files_of(others(items), reading)
    for file, frame in _convert(files, reading, lambda table, _: markets_in(table, need_outcome=need_outcome)):
        if isinstance(frame, EmptyError):
            empties.append(frame)
        elif isinstance(frame, ReadError):
            raise frame
        else:
            reading.note("listed markets with no id left out", (is_blank := frame["market"] == "").any(), surprise=True)
            frames.append(frame[~is_blank].fillna({"market": reading.market_id or file.default_id}))
    frames += listed_markets(downloaded(items), reading)
    unlisted = sorted(set(downloaded(histories)) - set(downloaded(items)))
    frames += (frame.assign(payout=np.nan) for frame in listed_markets(unlisted, reading))
    if not sum(map(len, frames)):
        raise empties[0] if empties else ReadError("the table of markets has no ids")
    reading.note("files with no rows skipped", len(empties), surprise=True)
    return merged(frames, reading)


def gather_histories(items: list[Item], cutoffs: Cutoffs, reading: Reading) -> Part:
    parts = _read_parts(items, cutoffs, reading)
    has_clock = parts[0][1].has_clock
    if any(part.has_clock != has_clock for _, part in parts):
        raise ReadError("some of the files have times and others only an order; read them separately")
    if len(parts) > 1:  # Their order settles trades at one instant.
        parts.sort(key=lambda pair: (pair[1].rows["time"].min(initial=2**62), pair[1].rows["time"].max(initial=0)))
    has_prefix = reading.market_id is not None or sum(part.has_local_ids for _, part in parts) > 1
    names = [
        f"{file_id}:{name}" if name and has_prefix and part.has_local_ids else name or file_id
        for file_id, part in parts
        for name in part.rows.ids
    ]
    codes, ids = Labels(np.arange(len(names), dtype=np.int32), []).renamed(names)
    own_codes = np.split(codes, np.cumsum([len(part.rows.ids) for _, part in parts])[:-1])
    whole = Part(_joined([part for _, part in parts], own_codes, ids), [], has_clock, {})
    for own, (file_id, part) in zip(own_codes, parts, strict=True):
        whole.paths += part.paths
        whole.faults |= {int(own[market]): text for market, text in part.faults.items()}
        _fill(whole.facts, part.facts, own, len(ids))
        _fill(whole.traits, part.traits | {"origin": file_id}, own, len(ids))
        if part.traits:
            is_other = (whole.traits["kind"][own] == Kind.TRADES) != (part.traits["kind"] == Kind.TRADES)
            problem = f"{part.paths[0]}: the market comes as both trades and bars, which would count it twice"
            whole.faults |= dict.fromkeys(own[is_other & (part.rows.sizes > 0)].tolist(), problem)
    if not reading.chosen("market_id"):
        _fault_retyped_ids(whole)
    return whole


def _fill(columns: dict[str, Any], given: dict[str, Any], markets: NDArray[Any], n_markets: int) -> None:
    """Give some markets the values that they still lack. A flag is set if any file sets it."""
    for name, values in given.items():
        if values is not None:
            values = np.asarray(values, object if isinstance(values, str) else None)
            if name not in columns:
                columns[name] = np.full(n_markets, None, values.dtype)
            known = columns[name][markets]
            columns[name][markets] = known | values if values.dtype == bool else np.where(pd.isna(known), values, known)


def _fault_retyped_ids(whole: Part) -> None:
    """Ids such as "Sanders" and "SANDERS." are one market retyped, or two. Rows at one time show that they are two."""
    rows, spellings = whole.rows, defaultdict(list)
    for market, name in enumerate(rows.ids):
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(market)
    for markets in (markets for markets in spellings.values() if len(markets) > 1):
        times = [rows["time"][rows.offsets[market] : rows.offsets[market + 1]] for market in markets[:2]]
        if all(map(len, times)) and not np.isin(times[0], times[1]).any():
            problem = (
                f"the ids {rows.ids[markets[0]]!r} and {rows.ids[markets[1]]!r} differ only in how they are typed; "
                "spell them alike or, if they are two markets, name their column with "
                + columns_option(market_id="NAME")
            )
            whole.faults |= dict.fromkeys(markets, problem)


def _read_parts(items: list[Item], cutoffs: Cutoffs, reading: Reading) -> list[tuple[str, Part]]:
    """Where files are markets, one that cannot be read becomes a market with a fault."""

    def convert(table: Table, file: File) -> Part:
        plan = plan_for(table)
        try:
            return read_rows(plan, lambda ids: cutoffs.early(ids, reading.market_id or file.default_id, reading))
        finally:
            if reading.layouts is not None:
                reading.layouts.setdefault(plan.described(), table.name)

    parts, failures = [], []
    for file, result in _convert(history_files(items, reading), reading, convert):
        if not isinstance(result, ReadError):
            parts.append((reading.market_id or file.default_id, result))
        elif reading.on_error == "raise" and not isinstance(result, EmptyError):
            raise result
        else:
            failures.append((file, result))
    if not parts:
        raise failures[0][1]
    holds_trades = [reading.market_id is not None or part.traits["kind"] == Kind.TRADES for _, part in parts]
    for file, failure in failures:
        if isinstance(failure, EmptyError) and all(holds_trades):  # The last page of a download.
            reading.note("files with no rows skipped", 1, surprise=True)
        elif not isinstance(failure, EmptyError) and any(holds_trades):  # Any market might have rows on a lost page.
            raise failure
        else:
            rows = Rows([""], {name: np.zeros(0, np.int64) for name in ("market", "time", "row")})
            parts.append((file.default_id, Part(rows, [file.name], parts[0][1].has_clock, {0: str(failure)})))
    return parts


def _joined(parts: list[Part], own_codes: list[NDArray[Any]], ids: list[str]) -> Rows:
    if len(parts) == 1 and parts[0].rows.ids == ids:
        return parts[0].rows
    tables, n_paths = [], 0
    for own, part in zip(own_codes, parts, strict=True):
        file = n_paths + part.rows.columns.get("file", np.zeros(len(part.rows), np.int32))
        tables.append(part.rows.columns | {"market": own[part.rows["market"]], "file": file})
        n_paths += len(part.paths)
    joined = {}
    for name in dict.fromkeys(name for table in tables for name in table):
        pieces = [table[name] if name in table else np.full(len(table["row"]), np.nan) for table in tables]
        if all(isinstance(piece, np.ndarray) for piece in pieces):
            joined[name] = np.concatenate(pieces)
        else:
            texts = [pa.array(piece, from_pandas=True).cast(pa.large_string()) for piece in pieces]
            joined[name] = pa.concat_arrays(texts)
    if "log_odds" in joined:  # Only some of the files may have them.
        price = joined["price"].clip(1e-6, 1 - 1e-6)
        joined["log_odds"] = np.where(np.isnan(joined["log_odds"]), np.log(price / (1 - price)), joined["log_odds"])
    return Rows(ids, joined).sorted()
