"""Where the estimate differs from the last price, why it does, and what casts doubt on it."""

from typing import Any

import pandas as pd

from ..models._model import LatentTypeModel
from ..models._source import Source
from ._markets import Markets
from ._words import CENT, cents, percent, points

#: Two ticks of a one-cent grid. Less than that cannot be told from the spread.
LEAST_DIFFERENCE = 0.02

_DOUBTS = {
    "no_moves": "The price never moved.",
    "stale": "Its last price may be out of date.",
    "budget": "The computation stopped short of its target accuracy.",
    "heavy_tails": "The computation may be less accurate than it seems.",
    "unreliable": "The computation failed its own check.",
    "restarted": "The computation had to be restarted.",
    "contradicted": "Its event's prices contradict the stated kind of event.",
}


def model_name(source: Source) -> str:
    if source.forecaster is not None:
        return "a model fitted to resolved markets"
    known = {LatentTypeModel.market(): "pmbip's default model", LatentTypeModel.paper(): "the paper's model"}
    return known.get(source.model, "a custom model")


def departures(table: pd.DataFrame) -> pd.DataFrame:
    """The markets whose estimate clearly differs from the price, farthest first."""
    departs = table["difference"].abs() >= table["error"].clip(lower=LEAST_DIFFERENCE)
    return table[departs & table["is_usable"]].sort_values("difference", key=abs, ascending=False, kind="stable")


def note(market: Any) -> str:
    """What a reader should know before using a row of `summarise`."""
    if not market.is_usable:
        return f"Could not be used: {market.status.removeprefix('invalid: ')}"
    doubts = [_DOUBTS[doubt] for doubt in market.status.split("+") if doubt in _DOUBTS]
    if market.error > LEAST_DIFFERENCE:
        doubts.append(f"The estimate was computed only to within {points(market.error)} points.")
    return " ".join(doubts)


def explain(markets: Markets, rows: "pd.Index[int]") -> dict[int, str]:
    """A sentence on each of these departures."""
    table = markets.table.loc[rows].assign(alone=lambda table: table["estimate"])
    if len(together := rows[table["is_read_together"]]):
        alone = markets.evaluate(markets.frame.loc[together].drop(columns="event_kind"))
        table.loc[together, "alone"] = alone.get("probability", alone["posterior"])
    return dict(zip(rows, (_reason(markets, market) for market in table.itertuples()), strict=True))


def _reason(markets: Markets, market: Any) -> str:
    """A departure is the sum of parts, and the sentence names the largest."""
    is_above, last = market.difference > 0, markets.bars(market.Index).iloc[-1]
    own = f"its earlier prices point {'higher' if is_above else 'lower'}"
    if not markets.source.model.preparation.fair_price:
        own = "of how the model reads its moves and volumes"
    elif pd.notna(last.get("bid")) and pd.notna(last.get("ask")):
        own = own.replace(" point", f" and its quotes ({cents(last['bid'])} to {cents(last['ask'])}) point")
    event, total = (
        "its price is out of line with the others in its event",
        markets.siblings(market.Index)["price"].sum(),
    )
    if markets.frame.get("event_kind", {}).get(market.Index) == "exclusive" and not is_above and total > 1.005:
        event = f"the prices in its event add up to {100 * total:.0f}{CENT}, and only one contract can win"
    learnt = f"such prices were too {'low' if is_above else 'high'} in the markets that the model was fitted to"
    parts = {
        own: market.alone - market.price - market.recalibration - market.outside,
        event: market.estimate - market.alone,
        learnt: market.recalibration,
        "of the outside forecasts that the model pools with the market": market.outside,
    }
    cause = max(parts, key=lambda part: parts[part] * market.difference)
    return (
        f"The last price is {cents(market.price)} but the estimate is {percent(market.estimate)}, "
        f"mainly because {cause}."
    )
