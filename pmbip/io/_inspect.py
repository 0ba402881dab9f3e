"""Show how files are read."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd

from ._bars.bars import Frequency
from ._bars.cutoffs import Until
from ._read import histories_of
from ._reading import ReadError, Reading, ReadOptions
from ._tables.sources import Source

_SHOWN_MARKETS, _SHOWN_ROWS, _SHOWN_LAYOUTS = 10, 5, 5
_OPTIONS = {
    None: ('columns={"ROLE": "NAME"} gives a column a role', 'keep="NAME" carries a column that is not used',
           'freq="1h" sets the width of the bars', 'event_kind="exclusive" or event_kind="nested" makes events'),
    "price": ('price_unit="cents" or price_unit="probability" sets the unit of prices',),
    "volume": ('volume_kind="bar" or volume_kind="total" says whether volume is a running total',),
    "time": ('timezone="Europe/Paris" places times that state no zone', "dayfirst=True or dayfirst=False orders dates",
             'stamp="start" or stamp="end" says which end of a bar its time marks'),
}  # fmt: skip


@dataclass(frozen=True, repr=False)
class Inspection:
    """How a source is read. Print it.

    Attributes
    ----------
    columns : pandas.DataFrame
        A row for each column of each layout: `file` (the first with that layout), `venue`, `column`, `role`, `unit`.
    histories : pandas.DataFrame or None
        As from `read_histories` with ``on_error="status"``.
    notes : dict
        What was dropped, merged, flipped or rescaled.
    error : str or None
        Why there are no histories.
    """

    columns: pd.DataFrame
    histories: pd.DataFrame | None
    notes: dict[str, int]
    error: str | None

    def __repr__(self) -> str:
        parts = []
        for (file, venue), columns in list(self.columns.groupby(["file", "venue"], sort=False))[:_SHOWN_LAYOUTS]:
            is_unused = columns["role"] == "not used"
            unused = ", ".join(columns["column"][is_unused][:50]) or "none"
            parts.append(f"{file}: {venue}\n{_show(columns[~is_unused].iloc[:, 2:])}\n  not used: {unused}")
        if (X := self.histories) is not None:
            parts += _describe_markets(X)
        parts += ["notes:" + "".join(f"\n  {what}: {count:,}" for what, count in self.notes.items())] * bool(self.notes)
        roles = {None, *self.columns["role"]}
        parts.append(
            "options:" + "".join(f"\n  {line}" for role in _OPTIONS if role in roles for line in _OPTIONS[role])
        )
        return "\n\n".join(parts + [f"cannot be read: {self.error}"] * bool(self.error))


def inspect_files(
    source: Source,
    *,
    freq: Frequency = None,
    until: Until = None,
    markets: Source | None = None,
    **options: Unpack[ReadOptions],
) -> Inspection:
    """Show how `read_histories` reads a source with these arguments, or how far it gets.

    Examples
    --------
    >>> print(pmbip.inspect_files("trades.csv"))
    """
    reading = Reading(**options)
    reading.on_error, reading.layouts, X, error = "status", {}, None, None
    try:
        X = histories_of(source, freq, until, markets, reading)
    except ReadError as failure:
        error = str(failure)
    rows = [(file, *row) for layout, file in reading.layouts.items() for row in layout]
    columns = pd.DataFrame(rows, columns=["file", "venue", "column", "role", "unit"])
    return Inspection(columns, X, dict(reading.notes), error)


def _describe_markets(X: pd.DataFrame) -> list[str]:
    shown, is_bad = X.head(_SHOWN_MARKETS), X["price"].isna()
    prices = [[np.nan] if bad else cell for cell, bad in zip(shown["price"], is_bad, strict=False)]
    markets = pd.DataFrame({"market_id": shown.index, "bars": shown["price"].list.len().array})
    markets = markets.assign(first=[cell[0] for cell in prices], last=[cell[-1] for cell in prices])
    markets = markets.assign(
        **{name: shown[name].array for name in ("event_id", "event_kind", "lower", "upper", "title") if name in X}
    )
    parts = [f"markets: {len(X):,}\n{_show(markets)}"]
    for market, row in X[~is_bad].head(1).iterrows():
        lists = {name: cell[:_SHOWN_ROWS] for name, cell in row.items() if isinstance(cell, list | np.ndarray)}
        parts.append(f"first rows of {market}:\n{_show(pd.DataFrame(lists))}")
    faults = X["read_error"].dropna().head(_SHOWN_ROWS).to_dict() if "read_error" in X else {}
    return parts + [f"market {market!r} cannot be read: {fault}" for market, fault in faults.items()]


def _show(frame: pd.DataFrame) -> str:
    columns = [
        [str(name), *(f"{cell:.6g}" if isinstance(cell, float) else str(cell)[:70] for cell in cells)]
        for name, cells in frame.items()
    ]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join(f"  {'  '.join(row)}".rstrip() for row in zip(*padded, strict=True))
