"""A backtest as one HTML page."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..plots._svg import picture
from ..report._template import render_page
from . import _summary
from ._horizons import ALL
from ._scores import LOSSES, N_BINS
from ._verdict import cautions

if TYPE_CHECKING:
    from ._result import BacktestResult

_EVENT_METRICS = {"log_score": "Log score", "crps": "CRPS", "scaled_crps": "CRPS, in gaps between strikes"}


def _score_table(result: "BacktestResult", horizon: Any) -> pd.DataFrame:
    table = _summary.of_horizon(result.scores, horizon)[list(LOSSES)]
    table.columns = pd.Index(["Log loss", "Brier score", "Calibration error"])
    if len(events := _summary.of_horizon(result.event_scores, horizon)):
        table = table.join(
            events["score"].unstack("metric").filter(list(_EVENT_METRICS)).rename(columns=_EVENT_METRICS)
        )
    return table.rename(index=_summary.label)


def render(result: "BacktestResult", title: str) -> str:
    sections = [
        {
            "heading": _summary.heading(result, horizon),
            "verdicts": zip(
                _summary.of_horizon(result.findings, horizon)["finding"],
                result.verdict(horizon).split("\n"),
                strict=True,
            ),
            "second_tests": _summary.second_tests(result, horizon),
            "scores": _score_table(result, horizon),
            "reliability": picture(partial(result.plot, horizon, N_BINS), heights=(330,)),
            "trading": _summary.trading(result, horizon),
            "profit": picture(partial(result.plot_profit, horizon)) if len(result.trades(horizon)) else None,
        }
        for horizon in result._judged
    ]
    gain = picture(result.plot_gain) if len(_summary.time_left(result)) > 1 else None
    after = (
        [] if result.after is None else [f"{_summary.heading(result.after, ALL)}.", *result.after.verdict().split("\n")]
    )
    fields = {
        "after": after,
        "sections": sections,
        "gain": gain,
        "cautions": cautions(result._design),
        "unit": result._design.unit,
    }
    return render_page(__package__, title=title, **fields)
