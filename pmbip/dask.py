"""Infer and predict on a Dask cluster. Each market gets exactly the result that one process gives it."""

import copy
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

try:
    import dask
    import dask.dataframe as dd
    from dask.base import compute
    from dask.delayed import delayed
except ImportError:
    raise ImportError("working on a cluster needs Dask, which pmbip[dask] installs") from None

from ._common._run import to_seed
from .histories._frame import OnError
from .inference import _infer
from .io._bars.values import may_show_totals, show_totals
from .io._batches.grouping import Units, unit_bounds
from .io._batches.parquet import Layout, ParquetTable, Piece, chunks, stored_histories, to_histories
from .io._batches.reader import HEAD_ROWS, BatchReader, require_ids
from .io._tables.sources import ROW, Excerpt, runs
from .models._model import LatentTypeModel, resolve_model

if TYPE_CHECKING:
    from .forecast._estimator import MarketOutcomeEstimator

__all__ = ["infer", "map_histories", "predict"]

DaskFrame: TypeAlias = Any
Work: TypeAlias = Callable[[pd.DataFrame], pd.DataFrame]
#: Rows of a table, and the row groups that hold them.
Span: TypeAlias = tuple[range, list[Piece]]

_KEY = "__pmbip_key__"
_NO_IDS = pd.Index([], dtype=str, name="market_id")


def infer(
    source: Any, model: LatentTypeModel | None = None, *, read: Mapping[str, Any] | None = None, **settings: Any
) -> DaskFrame:
    """The table of `pmbip.infer` as a lazy Dask frame.

    Parameters
    ----------
    source, read
        As for `map_histories`.
    model, **settings
        As for `pmbip.infer`. ``n_jobs`` is the threads of each task, by default 1.
    """
    settings |= {"n_jobs": settings.get("n_jobs") or 1, "random_state": to_seed(settings.get("random_state", 0))}
    work = partial(_infer.infer, model=model, **settings)
    meta = _on_no_markets(work, settings.get("outcome_prior"))
    defaults = {"on_error": settings.get("on_error", "raise"), "keep": resolve_model(model)._columns}
    return map_histories(work, source, meta, read={**defaults, **(read or {})})


def predict(
    estimator: "MarketOutcomeEstimator",
    source: Any,
    *,
    read: Mapping[str, Any] | None = None,
    on_error: OnError = "raise",
) -> DaskFrame:
    """The table of ``estimator.evidence``, with its forecast in ``probability``, as a lazy Dask frame.

    Parameters
    ----------
    estimator : fitted MarketOutcomeEstimator
        It is copied now, so a later fit changes nothing. Its ``n_jobs`` is the threads of each task, by default 1.
    source, read
        As for `map_histories`.
    on_error : {"raise", "status"}
        As for `pmbip.infer`.
    """
    work = partial(copy.copy(estimator).set_params(n_jobs=estimator.n_jobs or 1).evidence, on_error=on_error)
    meta = _on_no_markets(work, estimator.outcome_prior)
    keep = [*estimator.model_._columns, *estimator._source().outside]
    return map_histories(work, source, meta, read={"on_error": on_error, "keep": keep, **(read or {})})


def map_histories(work: Work, source: Any, meta: pd.DataFrame, *, read: Mapping[str, Any] | None = None) -> DaskFrame:
    """Apply a function to batches of whole markets and events, lazily.

    Parameters
    ----------
    work : callable
        From a frame of histories to a table, such as a fitted analyzer's ``transform``.
    source : Dask frame, or a path, glob or folder of Parquet files that every worker can read
        A row a market with list columns, or a long table of bars or trades, which is shuffled only if the rows of a
        market are apart. It may also be a folder from `pmbip.download`.
    meta : DataFrame
        An example of what `work` returns.
    read : mapping, optional
        Arguments of `pmbip.iter_histories`, such as ``freq`` or ``batch_size``.
    """
    reader, meta = BatchReader(**(read or {})), meta.iloc[:0]
    if isinstance(source, pd.DataFrame):
        raise TypeError("source must be a Dask frame, Parquet files or a download; pmbip.infer takes a pandas frame")
    if isinstance(source, dd.DataFrame):
        return _map_frame(work, source, meta, reader)
    if (batches := reader.open_download(source)) is not None:
        reader.finish()  # The caller must hear that a download is incomplete, and not only the workers.
        meta = meta.set_axis(_NO_IDS)
        return _from_map(lambda records: _work_on_frame(work, meta, reader.read_alone(records)), batches, meta)
    table = reader.open(source)
    layout, size = table.layout, reader.size
    tasks = list(runs(table.pieces, size, lambda piece: piece.n_values))
    first_row = next(chunks(table.pieces[:1], layout, 1))
    meta = meta.set_axis(to_histories(first_row, layout).index[:0] if layout.holds_histories else _NO_IDS)
    if layout.holds_histories and not layout.event:
        return _from_map(lambda pieces: pd.concat(map(work, stored_histories(pieces, layout, size))), tasks, meta)
    units = Units(layout, reader.reading)
    task = partial(_work_on_rows, work, reader, layout, table.excerpt, meta)
    if spans := _spans(table, units, size):
        return _from_map(partial(_work_on_span, task, layout, size), spans, meta)
    empty = _to_pandas(first_row).iloc[:0]
    rows = _from_map(lambda pieces: _to_pandas(pa.concat_tables(chunks(pieces, layout, size))), tasks, empty)
    return _map_partitions(task, _shuffled(rows, units), meta)


def _spans(table: ParquetTable, units: Units, size: int) -> list[Span]:
    """Divide a table between its units, near the starts of row groups. There are none if a unit's rows are apart.

    That spares a shuffle, which would hold the whole table in the workers' memory.
    """
    firsts = [piece.first_row for piece in table.pieces] + [table.n_rows]
    bounds = unit_bounds(table, units, size, np.take(firsts, np.searchsorted(firsts, table.even_cuts(size))))
    return [
        (range(start, stop), table.pieces[bisect_right(firsts, start) - 1 : bisect_left(firsts, stop)])
        for start, stop in pairwise([] if bounds is None else bounds.tolist())
    ]


def _from_map(function: Callable[[Any], pd.DataFrame], tasks: list[Any], meta: pd.DataFrame) -> Any:
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_map(function, tasks, meta=meta, enforce_metadata=False)


def _map_frame(work: Work, frame: DaskFrame, meta: pd.DataFrame, reader: BatchReader) -> DaskFrame:
    empty = frame._meta
    if any(_may_hold_lists(empty[name].dtype) for name in ("price", "log_odds") if name in empty):
        reader.require_no_changes("the frame")
        if reader.reading.columns:
            raise ValueError("the frame holds whole histories, and columns= applies only to a long table")
        if "market_id" in empty:
            frame = frame.map_partitions(
                pd.DataFrame.set_index, "market_id", meta=empty.set_index("market_id"), clear_divisions=True
            )
        if "event_kind" in empty and "event_id" in empty:
            keyed = frame.map_partitions(_add_event_keys, meta=_add_event_keys(frame._meta))
            frame = keyed.shuffle(_KEY, shuffle_method="tasks").drop(columns=_KEY)
        meta = meta.set_axis(frame._meta.index)
        return frame.map_partitions(partial(_work_on_frame, work, meta), meta=meta, enforce_metadata=False)
    if isinstance(empty.dtypes.get("price"), pd.StringDtype) and frame["price"].head(1).str.startswith("[").any():
        raise ValueError(
            "Dask has turned the lists of prices into text; set its option dataframe.convert-string to False, or "
            "give the path of the Parquet files"
        )
    sorted_by = empty.index.name if frame.known_divisions else None
    frame = frame if empty.index.name is None else frame.reset_index()
    layout = Layout(pa.schema(dict.fromkeys(frame.columns, pa.null())), reader.reading)
    require_ids(layout, "the frame")
    rows = frame.assign(**{ROW: 1})
    rows = rows.assign(**{ROW: rows[ROW].cumsum() - 1})
    units, meta = Units(layout, reader.reading), meta.set_axis(_NO_IDS)
    if units.must_learn:
        units.learn(_to_arrow(rows[units.columns].drop_duplicates().compute()))
    head = rows.partitions[0].map_partitions(pd.DataFrame.head, HEAD_ROWS)
    if units.columns[:1] != [sorted_by] or units.joins_markets:
        rows = _shuffled(rows, units)
    excerpt = partial(Excerpt, "the frame", ["the frame"], [0])

    def volume_signs(part: DaskFrame) -> Counter[str]:
        signs = delayed(lambda rows: reader.volume_signs(excerpt(_to_arrow(rows).sort_by(ROW))))
        return sum(compute(*map(signs, part.to_delayed())), Counter())

    reader.reading.has_totals = may_show_totals(volume_signs(head)) and show_totals(volume_signs(rows))
    return _map_partitions(partial(_work_on_rows, work, reader, layout, excerpt, meta), rows, meta)


def _shuffled(rows: DaskFrame, units: Units) -> DaskFrame:
    rows = rows.map_partitions(partial(_add_keys, units), meta=rows._meta.assign(**{_KEY: np.uint64(0)}))
    method = "tasks" if units.layout.holds_histories else None
    return rows.shuffle(_KEY, ignore_index=True, shuffle_method=method).drop(columns=_KEY)


def _map_partitions(task: Callable[[pa.Table], pd.DataFrame], rows: DaskFrame, meta: pd.DataFrame) -> DaskFrame:
    # A shuffle loses the order, which settles trades at one instant.
    return rows.map_partitions(lambda part: task(_to_arrow(part).sort_by(ROW)), meta=meta, enforce_metadata=False)


def _work_on_frame(work: Work, meta: pd.DataFrame, X: pd.DataFrame) -> pd.DataFrame:
    return work(X) if len(X) else meta


def _work_on_span(task: Callable[[pa.Table], pd.DataFrame], layout: Layout, size: int, span: Span) -> pd.DataFrame:
    rows, pieces = span
    read = takewhile(lambda chunk: chunk[ROW][0].as_py() < rows.stop, chunks(pieces, layout, max(size // 16, 1)))
    return task(pa.concat_tables(read).slice(rows.start - pieces[0].first_row, len(rows)))


def _work_on_rows(
    work: Work,
    reader: BatchReader,
    layout: Layout,
    excerpt: Callable[[pa.Table], Excerpt],
    meta: pd.DataFrame,
    rows: pa.Table,
) -> pd.DataFrame:
    return _work_on_frame(work, meta, reader.read_alone([excerpt(rows)], layout)) if len(rows) else meta


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    return frame


def _to_arrow(rows: pd.DataFrame) -> pa.Table:
    return pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()


def _add_keys(units: Units, rows: pd.DataFrame) -> pd.DataFrame:
    keys = units.keys(_to_arrow(rows.filter(units.columns or ["market_id"]))) if len(rows) else np.uint64(0)
    return rows.assign(**{_KEY: keys})


def _add_event_keys(X: pd.DataFrame) -> pd.DataFrame:
    units = np.where(X["event_id"].isna(), X.index.to_numpy(object), X["event_id"].to_numpy(object))
    return X.assign(**{_KEY: pd.util.hash_array(units.astype(str).astype(object))})


def _may_hold_lists(dtype: Any) -> bool:
    if isinstance(dtype, pd.ArrowDtype):
        return bool(pa.types.is_nested(dtype.pyarrow_dtype))
    return bool(pd.api.types.is_object_dtype(dtype))


def _on_no_markets(work: Work, outcome_prior: Any) -> pd.DataFrame:
    """Learn the result's columns, and check the settings before any task starts."""
    X = pd.DataFrame(columns=["price", outcome_prior] if isinstance(outcome_prior, str) else ["price"])
    return work(X).astype({"status": str})
