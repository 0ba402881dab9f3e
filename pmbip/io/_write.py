"""Write Parquet a batch at a time."""

import json
import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from .._common._atomic import atomic_write
from ._batches.parquet import ATTRS
from ._batches.reader import BATCH_SIZE


def write_parquet(tables: Iterable[pd.DataFrame] | pd.DataFrame, path: str | os.PathLike[str]) -> int:
    """Write tables one after another into one Parquet file, holding one at a time, and return the rows written.

    The tables may be results or histories. The index becomes a column. The file appears whole or not at all.
    """
    frames = [tables] if isinstance(tables, pd.DataFrame) else tables
    with atomic_write(path) as stream:
        return write_arrow(map(_to_arrow, frames), stream)


def write_arrow(tables: Iterable[pa.Table], stream: BinaryIO) -> int:
    """The first table sets the columns. A later one may lack some, as a batch with no volume does."""
    writer, n_rows = None, 0
    with ExitStack() as stack:
        for table in tables:
            if writer is None:
                kinds = {field.name: pa.string() if field.type == pa.null() else field.type for field in table.schema}
                texts = [name for name, kind in kinds.items() if kind in (pa.string(), pa.large_string())]
                schema = pa.schema(kinds, table.schema.metadata)
                writer = stack.enter_context(
                    pq.ParquetWriter(stream, schema, use_dictionary=texts, write_page_checksum=True)
                )
            if new := [name for name in table.column_names if name not in writer.schema.names]:
                raise ValueError(f"a later table has the column {new[0]!r}, which the first lacks")
            given = dict(zip(table.column_names, table.columns, strict=True))
            columns = [given.get(field.name, pa.nulls(len(table))).cast(field.type) for field in writer.schema]
            # A cluster shares work out by row group, so each is kept to about a batch of doubles.
            group_rows = max(len(table) * 32 * BATCH_SIZE // max(table.nbytes, 1), 1)
            writer.write_table(pa.table(columns, schema=writer.schema), row_group_size=min(group_rows, BATCH_SIZE))
            n_rows += len(table)
    if writer is None:
        raise ValueError("there are no tables to write")
    return n_rows


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    if frame.index.names == [None]:
        frame = frame.rename_axis("market_id")
    is_repeated = set(frame.index.names) <= set(frame.columns)
    table = pa.Table.from_pandas(frame.reset_index(drop=is_repeated), preserve_index=False, nthreads=1)
    freq = frame.attrs.get("freq")
    return table.replace_schema_metadata(freq and {ATTRS: json.dumps({"freq": freq})})
