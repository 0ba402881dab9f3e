"""A backtest in sentences and short tables, for the terminal and for the page."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._common._display import Block, Table
from . import _trades
from ._horizons import ALL, describe
from ._scores import FORECASTS, LOSSES, N_BINS
from ._verdict import FEWEST_CLUSTERS, cautions, counted, spell

if TYPE_CHECKING:
    from ._result import BacktestResult

_EVENT_COLUMNS = {"log_score": "Log score", "crps": "CRPS", "scaled_crps": "CRPS, in gaps between strikes"}
_EVENT_METRICS = {("log_score", "recalibration"): "multi-outcome log score", ("scaled_crps", "recalibration"): "CRPS"}


def of_horizon(table: pd.DataFrame, horizon: Any) -> pd.DataFrame:
    part = table[np.array([level == horizon for level in table.index.get_level_values("horizon")], bool)]
    return part.droplevel("horizon") if part.index.nlevels > 1 else part


def heading(result: "BacktestResult", horizon: Any) -> str:
    markets, events, clusters = (result._at(horizon)[name].nunique() for name in ("row", "event", "cluster"))
    days = f" on {counted(clusters, 'day')}" if result._design.unit == "day" else ""
    cuts = f"{counted(len(result.horizons) - 1, 'cut')} along each history" if horizon == ALL else describe(horizon)
    forward = ", forward in time" if result._design.is_forward else ""
    opening = "After event_time, scored" if result._design.is_after else "Scored"
    return f"{opening} {markets} of {result._n_markets} markets, in {events} events{days}; {cuts}{forward}"


def second_tests(result: "BacktestResult", horizon: Any) -> list[str]:
    """The scores on whole events and on later prices, against recalibration."""

    def ratios(table: pd.DataFrame) -> dict[Any, str]:
        rows = of_horizon(table, horizon).iterrows()
        return {
            key: spell(row["ratio"], row["ratio_lower"], row["ratio_upper"])
            for key, row in rows
            if round(row["n_effective"]) >= FEWEST_CLUSTERS and np.isfinite(row["ratio"])
        }

    if result._design.has_hindsight:
        return []
    events, later = ratios(result._event_scores([horizon])), ratios(result._later_scores([horizon]))
    parts = [f"{name} ratio {events[key]}" for key, name in _EVENT_METRICS.items() if key in events]
    found = [f"On whole events, against recalibration alone: {'; '.join(parts)}."] if parts else []
    # Later prices cannot judge an outside forecast, whose news the market may never learn.
    if "recalibration" in later and "market_alone" not in result.predictions:
        found.append(
            f"On later prices, against recalibration alone: divergence ratio {later['recalibration']}. "
            "This test detects a small gain sooner, but its ratio is not one of log loss."
        )
    return found


def trading(result: "BacktestResult", horizon: Any) -> list[str]:
    return _trades.sentences(of_horizon(result.profit, horizon).iloc[0], result._at(horizon), result._design)


def _duration(hours: float) -> str:
    if hours < 0:
        return f"{_duration(-hours)} after"
    if hours < 1.5:
        return f"{60 * hours:.0f} min"
    return f"{hours:.0f} h" if hours < 72 else f"{hours / 24:.0f} d"


def time_left(result: "BacktestResult") -> dict[Any, str]:
    """Each cut's label: the median time to the event, or else the horizon itself."""
    rows, cuts = result.predictions, [horizon for horizon in result.horizons if horizon != ALL]
    if "hours_left" in rows:
        horizon, left = rows["horizon"], rows["hours_left"].to_numpy()
        hours = {cut: float(np.median(left[horizon == cut])) for cut in cuts}
        order = cuts if result._design.is_along else sorted(cuts, key=lambda cut: -hours[cut])
        return {cut: _duration(hours[cut]) for cut in order}
    return {cut: f"{1 - cut:.0%}" if isinstance(cut, int | float) else str(cut) for cut in cuts}


def gain_table(result: "BacktestResult") -> pd.DataFrame:
    """By cut, the model's log loss over each baseline's."""
    rows, labels = result.predictions, time_left(result)
    losses = {name: LOSSES["log_loss"](result._clipped(rows, name), rows["outcome"]) for name in result._forecasts}
    totals = pd.DataFrame(losses).groupby(rows["horizon"].to_numpy()).sum().loc[list(labels)]
    ratios = {f"over {name}": (totals["model"] / totals[name]).map("{:.3f}".format) for name in result._baselines}
    return pd.DataFrame({"cut": list(map(str, labels)), "time left": list(labels.values()), **ratios})


def label(forecast: str) -> str:
    return (
        "Recalibrated price" if forecast == "recalibration" else FORECASTS[forecast].removeprefix("the ").capitalize()
    )


def _losses(result: "BacktestResult", horizon: Any) -> pd.DataFrame:
    return of_horizon(result._scores([horizon]), horizon)[list(LOSSES)].rename_axis(index=None)


def blocks(result: "BacktestResult") -> list[Block]:
    """An empty block parts the sections."""
    found: list[Block] = []
    for horizon in result._judged:
        found += ["", heading(result, horizon), Table(_losses(result, horizon)), result.verdict(horizon)]
        found += [*second_tests(result, horizon), *trading(result, horizon)]
    if result._design.is_along and len(result.horizons) > 2:
        found += ["", "The model's log loss at each cut", Table(gain_table(result), index=False)]
    if result.after is not None:
        found += ["", heading(result.after, ALL), result.after.verdict()]
    if notes := cautions(result._design):
        found += ["", *notes]
    return found[1:]


def page(result: "BacktestResult", title: str) -> str:
    """The same as one HTML page, with charts."""
    from ..plots._svg import picture
    from ..report._template import render_page

    def section(horizon: Any) -> dict[str, Any]:
        scores = _losses(result, horizon).set_axis(["Log loss", "Brier score", "Calibration error"], axis="columns")
        if len(events := of_horizon(result._event_scores([horizon]), horizon)):
            scores = scores.join(events["score"].unstack("metric").filter(list(_EVENT_COLUMNS)))
        findings = of_horizon(result.findings, horizon)["finding"]
        return {
            "heading": heading(result, horizon),
            "verdicts": zip(findings, result.verdict(horizon).split("\n"), strict=True),
            "second_tests": second_tests(result, horizon),
            "scores": scores.rename(index=label, columns=_EVENT_COLUMNS),
            "reliability": picture(partial(result.plot, horizon, N_BINS), heights=(330,)),
            "trading": trading(result, horizon),
            "profit": picture(partial(result.plot_profit, horizon)) if len(result.trades(horizon)) else None,
        }

    return render_page(
        __package__,
        title=title,
        cautions=cautions(result._design),
        sections=list(map(section, result._judged)),
        gain=picture(result.plot_gain) if len(time_left(result)) > 1 else None,
        after=result.after and [f"{heading(result.after, ALL)}.", *result.after.verdict().split("\n")],
        unit=result._design.unit,
    )
