"""Prices against outcomes, with no model."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from math import isfinite, isnan
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._common._arguments import count
from .._common._display import Block, Table, as_html, as_text
from .._common._pickles import public
from ..forecast._costs import FeeLike, fees_of
from ..histories._frame import Histories
from ..histories._labels import one_for_each
from ..histories._optional import holds_lists
from ..histories._timeline import Decided, Timeline
from ..plots._backtest import draw_reliability, draw_returns
from . import _scores
from ._horizons import ALL, Horizon
from ._scores import LOSSES, N_BINS, Interval, Sample
from ._study import Study, frame_of, named_events
from ._verdict import FEWEST_CLUSTERS, FEWEST_UPSETS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_GROUPS, MAX_BINS, _MOST_LINES = 1000, 1000, 8


@public
@dataclass(frozen=True, eq=False, repr=False)
class CalibrationResult:
    """How prices compare with outcomes. Intervals are 95%, and clustered by day or event.

    Attributes
    ----------
    summary : DataFrame
        A row for each group and ``horizon``. ``intercept`` and ``slope`` are those of a logistic regression of the
        outcome on the price's log-odds, and are 0 and 1 for right prices. ``bias`` is the share that resolved YES less
        the mean price. These and ``brier`` have bounds, which are NaN with under ten clusters or five expected upsets.
        The Brier score is ``reliability - resolution + uncertainty``.
    bins : DataFrame
        A row for each group, ``horizon`` and ``bin`` of price: the mean price as ``probability``, the ``frequency`` of
        YES between ``lower`` and ``upper``, and ``n_markets``. ``return`` is the profit on each unit staked on YES at
        the price. ``net_return`` pays the fee, and the ask where there is a fresh one. Both have bounds.
    prices : DataFrame
        A row for each price that was scored, indexed as X.
    notes : tuple of str
        What was assumed or left out.
    """

    summary: pd.DataFrame
    bins: pd.DataFrame
    prices: pd.DataFrame
    notes: tuple[str, ...]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the reliability diagram, with a line for each of the eight largest rows of `summary`."""
        return draw_reliability(*self._lines(), "Prices against outcomes", ax)

    def plot_returns(self, net: bool = False, ax: "Axes | None" = None) -> "Axes":
        """Draw the return from buying YES at each price; with `net`, after costs."""
        return draw_returns(*self._lines(), "net_return" if net else "return", ax)

    def _lines(self) -> tuple[pd.DataFrame, dict[str, str]]:
        shown = self.summary.index[np.sort(np.argsort(-self.summary["n_markets"], kind="stable")[:_MOST_LINES])]
        parts = {
            f"line {place}": self.bins[self.bins.droplevel("bin").index.isin([key])] for place, key in enumerate(shown)
        }
        words = [", ".join(str(part) for part in np.ravel(np.array(key, object)) if part != ALL) for key in shown]
        return pd.concat(parts), {name: text or "All markets" for name, text in zip(parts, words, strict=True)}

    def _blocks(self) -> list[Block]:
        forms = {"slope": ".2f", "intercept": "+.2f", "brier": ".3f"}
        table = self.summary[["n_markets", "n_clusters"]].assign(
            **{name: _spelt(self.summary, name, form) for name, form in forms.items()}
        )
        blocks: list[Block] = [
            "Right prices have a slope of 1 and an intercept of 0. Above 1, they are too timid.",
            Table(table),
        ]
        if len(table) == 1:
            bins = self.bins.rename(
                columns={"probability": "price", "lower": "frequency_lower", "upper": "frequency_upper"}
            )
            columns = {name: _spelt(bins, name, "+.1%") for name in ("return", "net_return")}
            by_price = bins[["price", "n_markets"]].assign(frequency=_spelt(bins, "frequency", ".3f"), **columns)
            blocks += ["", "From buying YES at each price", Table(by_price, "{:.3f}", index=False)]
        return [*blocks, "", *self.notes]

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_html(self._blocks())


def _spelt(table: pd.DataFrame, name: str, form: str) -> list[str]:
    """A column's values, each with its interval if it has one."""
    return [
        "" if isnan(value) else f"{value:{form}}" + f" ({low:{form}} to {high:{form}})" * isfinite(high)
        for value, low, high in table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
    ]


def calibration(
    X: Histories,
    y: ArrayLike,
    *,
    by: Hashable | list[Hashable] | ArrayLike = None,
    horizons: Horizon | Iterable[Horizon] | None = None,
    price: Literal["last", "mid"] = "last",
    n_bins: int = N_BINS,
    n_cuts: int = 10,
    groups: ArrayLike | str | None = None,
    cluster: Literal["day", "event"] = "day",
    decided: Decided = "cut",
    fee: FeeLike = "venue",
    pos_label: Any = None,
) -> CalibrationResult:
    """Compare prices with outcomes: do contracts priced at 20 cents pay one time in five?

    Parameters
    ----------
    X : histories
    y : array-like of shape (n_markets,)
    by : the name of a column, a list of names, or a value for each market, optional
        Each group, such as a venue or a category, is studied apart. Use only what was known in advance: a market's
        final volume, for one, depends on how it went.
    horizons : one or several, optional
        The time left, such as ``["7D", "1D", "1h"]``, as for `backtest`. By default ``n_cuts`` cuts along each history
        are studied together, as the horizon ``"all"``.
    price : {"last", "mid"}
        The last price, or the mid where there is a quote under 25 points wide.
    n_bins : int
        Equal bins of price.
    n_cuts, groups, cluster, decided, fee
        As for `backtest`.
    pos_label : label, optional
        The class that means YES, as for `MarketOutcomeEstimator`.

    Returns
    -------
    CalibrationResult

    Examples
    --------
    >>> X, y = pmbip.simulate(200, horizon=50, random_state=0)
    >>> pmbip.calibration(X, y, horizons=[0.5, 1]).summary["slope"].shape
    (2,)
    """
    if price not in {"last", "mid"}:
        raise ValueError(f"price must be 'last' or 'mid', not {price!r}")
    if count("n_bins", n_bins, 1) > MAX_BINS:
        raise ValueError(f"n_bins must be at most {MAX_BINS:,}, not {n_bins:,}")
    frame = frame_of(X)
    keys, fees = _keys(frame, by), fees_of(frame, fee)
    kinds = np.zeros(len(frame), np.int64)
    if keys.shape[1]:
        kinds[:] = keys.groupby(list(keys), dropna=False, observed=True).ngroup()
    if kinds.max(initial=0) >= MAX_GROUPS:
        raise ValueError(
            f"by makes {kinds.max() + 1:,} groups, and the limit is {MAX_GROUPS:,}; pandas.qcut bins numbers"
        )
    study = Study(Timeline(frame, None), y, pos_label, named_events(frame, groups, "event_id"), cluster, decided, kinds)
    cuts = [cut for plan in study.plans(horizons, n_cuts) for cut in plan]
    rows = study.table([study.readings(cut, np.flatnonzero(cut.is_scored), study.prices.at(cut)) for cut in cuts])
    if price == "mid" and "mid" not in rows:
        raise ValueError("price='mid' needs the list columns bid and ask, with some quotes under 25 points wide")
    rows = rows.drop(columns="later").assign(probability=rows["price" if price == "last" else "mid"])

    cost = rows["ask"].where(rows["ask"].between(0, 1, "neither"), rows["probability"]).to_numpy()
    on_loss, on_win = (fees.take(rows["row"].to_numpy()).charge(cost, pays) for pays in (0, 1))
    steps = np.zeros(len(rows)) if horizons is None else pd.factorize(rows["horizon"])[0]
    lines = rows.groupby([kinds[rows["row"]], steps]).ngroup().to_numpy()
    firsts = rows.iloc[np.unique(lines, return_index=True)[1]]
    labels = keys.iloc[firsts["row"]].assign(horizon=ALL if horizons is None else firsts["horizon"].to_numpy())
    costed = rows.assign(cost=cost + on_loss, prize=1 - on_win + on_loss, line=lines)
    summary, table = _tables(costed, labels.astype(object), n_bins)
    notes = (
        f"Scored {rows['row'].nunique():,} of {len(frame):,} markets. Intervals are 95%, take {study.unit}s as "
        f"independent, and need {FEWEST_CLUSTERS} of them and {FEWEST_UPSETS} expected upsets.",
        f"Net returns pay the ask, where there is a fresh one, and {fees}.",
    )
    return CalibrationResult(summary, table, rows, (*notes, *study.notes))


def _keys(frame: pd.DataFrame, by: Any) -> pd.DataFrame:
    """A column for each thing that the markets are grouped by."""
    if by is None or isinstance(by, str) or (isinstance(by, list | tuple) and len(by) != len(frame)):
        names = [] if by is None else [by] if isinstance(by, str) else list(dict.fromkeys(by))
        if missing := [name for name in names if name not in frame and name not in frame.index.names]:
            raise ValueError(f"X has no column {missing[0]!r} to group by; it has {list(frame.columns)}")
        columns = {name: frame[name].array if name in frame else frame.index.get_level_values(name) for name in names}
    else:
        values = one_for_each(frame, by, "by")
        columns = {getattr(by, "name", None) or "group": by.array if isinstance(by, pd.Series) else values}
    keys = pd.DataFrame(columns, index=pd.RangeIndex(len(frame)))
    if bad := [name for name in keys if holds_lists(keys[name]) or name in {"horizon", "bin"}]:
        raise ValueError(
            f"by needs one label for each market, under a name other than 'horizon' or 'bin', not {bad[0]!r}"
        )
    return keys


def _summarise(rows: dict[str, Any], n_bins: int) -> dict[str, Any]:
    sample, price, outcome = Sample(rows), rows["probability"], rows["outcome"]
    intercept, slope = _scores.calibration_line(sample, price, outcome)
    bias = sample.mean(outcome - price, sample.unseen_upsets(np.ones(len(price)), price))
    brier = sample.mean(LOSSES["brier"](price, outcome), sample.unseen_upsets(1 - 2 * price, price))
    is_enough = round(sample.n_effective) >= FEWEST_CLUSTERS and sample.expected_upsets(price) >= FEWEST_UPSETS
    row = {"n_markets": sample.n_markets, "n_events": sample.n_events, "n_clusters": sample.n_clusters}
    estimates = {"slope": slope, "intercept": intercept, "bias": bias, "brier": Interval(*np.clip(brier, 0, 1))}
    for name, found in estimates.items():
        row |= (found if is_enough else Interval(found.estimate, np.nan, np.nan)).columns(name)
    # Murphy's (1973) parts. What varies within a bin counts as resolution, so that they add up exactly.
    bins = _scores.bins_of(price, n_bins)
    gaps = np.bincount(bins, outcome - price)[bins] / np.bincount(bins)[bins]
    reliability, uncertainty = (gaps**2).mean(), outcome.var()
    return row | {
        "reliability": reliability,
        "resolution": uncertainty + reliability - brier.estimate,
        "uncertainty": uncertainty,
    }


def _tables(rows: pd.DataFrame, labels: pd.DataFrame, n_bins: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """``summary`` and ``bins``. Each of the `rows` has a ``line``, which is its position in `labels`."""
    columns = {name: rows[name].to_numpy() for name in ("row", "event", "cluster", "outcome", "probability")}
    parts = [
        {name: values[at] for name, values in columns.items()} for _, at in sorted(rows.groupby("line").indices.items())
    ]
    summary = pd.DataFrame([_summarise(part, n_bins) for part in parts])
    bins = pd.concat(dict(enumerate(_scores.reliability(part["probability"], part, n_bins) for part in parts)))
    means = rows.groupby(["line", _scores.bins_of(columns["probability"], n_bins)])[
        ["probability", "cost", "prize"]
    ].mean()
    for name, prize, cost in (("return", 1, means["probability"]), ("net_return", means["prize"], means["cost"])):
        for suffix, share in (("", "frequency"), ("_lower", "lower"), ("_upper", "upper")):
            bins[name + suffix] = bins[share].to_numpy() * prize / cost.where(cost > 0) - 1
    repeated = labels.iloc[bins.index.get_level_values(0)]
    bins = bins.set_index([*(repeated[name] for name in labels), bins.index.get_level_values(1).rename("bin")])
    return summary.set_index([labels[name] for name in labels]), bins
