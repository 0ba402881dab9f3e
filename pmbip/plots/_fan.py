"""The fan of a market's later prices."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..histories._frame import Histories, OutcomePrior, as_frame
from ..inference._infer import make_options
from ..inference._prices import BARS, PRICE_QUANTILES, Question, forecast_prices
from ..models._source import ModelSource, resolve_source

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOUR = "#009e73"
#: A fan covers this share of the bars that its history has, within these limits.
_SHARE, _FEWEST_BARS, _MOST_BARS = 0.15, 2, 200
#: Its steps are close at first, where it widens fastest.
_STEPS = np.linspace(0, 1, 13) ** 2


def price_fans(
    X: Histories, model: ModelSource = None, outcome_prior: OutcomePrior | None = None, n_jobs: int | None = None
) -> pd.DataFrame:
    """For each market, rows of `price_forecast` from its last bar on, with their ``bar``.

    There are none for a model that does not read the fair price.
    """
    source = resolve_source(model, outcome_prior)
    if not source.model.preparation.fair_price:
        return pd.DataFrame(index=as_frame(X).index[:0])
    packed = source.pack(X, "status")
    ahead = np.outer(_STEPS, np.clip(_SHARE * packed.lengths, _FEWEST_BARS, _MOST_BARS))
    question = Question(ahead.ravel(), BARS, np.array(PRICE_QUANTILES), np.empty(0))
    fans = forecast_prices(source.pipeline(make_options(on_error="status")), packed, question, n_jobs)
    return fans.assign(bar=(packed.lengths - 1 + ahead).ravel())


def draw_fan(ax: "Axes", fan: pd.DataFrame, last: Any) -> None:
    """One market's rows of `price_fans`, on from the abscissa of its `last` bar: a time or the bar's number."""
    if fan.empty:
        return
    along = fan["time" if isinstance(last, np.datetime64) else "bar"]
    x = last + (along - along.iloc[0]).to_numpy()
    style: dict[str, Any] = {"color": _COLOUR, "linewidth": 0}
    ax.fill_between(x, fan["q5"], fan["q95"], alpha=0.2, label="Later price, 50% and 90%", **style)
    ax.fill_between(x, fan["q25"], fan["q75"], alpha=0.3, **style)
    ax.plot(x, fan["q50"], color=_COLOUR, linewidth=1)
