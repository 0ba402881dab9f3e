"""The section on each notable market."""

from typing import Any

import numpy as np
import pandas as pd

from ..histories._optional import moments_in_seconds, schedule
from ..inference._periods import posterior_path
from ..moves._attribute import attribute
from ..plots._fan import price_fans
from ..plots._history import history_picture
from ._markets import SPANS, Markets
from ._stories import tell
from ._words import amount, cents, change, counted, duration, moment, percent, period

_JUMPS, _EPISODES = 3, 3
#: The table of jumps gives the price at least this many bars after each.
_LATER = 5
#: A last trade that moved the estimate this far is pointed out.
_LEAST_LEAN = 0.05
#: A price this near to 0 or 1 has nowhere to go.
_DECIDED = 0.015
#: A share of the movement is given if its 90% interval is no wider than this.
_WIDEST_SHARE = 0.4


def describe_markets(markets: Markets, rows: "pd.Index[int]", episodes: pd.DataFrame) -> list[dict[str, Any]]:
    """What the template needs for each of these markets. Each analysis takes them all at once."""
    if rows.empty:
        return []
    paths = posterior_path(markets.read_with(rows), markets.model, **markets.settings)
    estimates = paths.get("probability", paths["posterior"])
    threads = markets.settings.get("n_jobs")
    shares = attribute(markets.frame.loc[rows], markets.model, n_jobs=threads)
    fans = price_fans(markets.read_with(rows), markets.model, markets.source.outcome_prior, threads)
    sections = []
    for row in rows:
        bars = markets.bars(row)
        bars["estimate"] = estimates.loc[row].to_numpy()
        own: list[Any] = list(episodes[episodes["market_id"] == row].head(_EPISODES).sort_values("start").itertuples())
        fan = _while_open(fans[fans.index == row], markets, row)
        marked = [(episode.start - 1, episode.end) for episode in own]
        sections.append(
            {
                "row": row,
                "picture": history_picture(bars, markets.spare, marked=marked, fan=fan),
                "when": period(bars, 0, len(bars) - 1),
                "course": _course(bars),
                "lasting": _lasting(shares.loc[row]),
                "lean": _lean(bars),
                "outlook": _outlook(bars, fan),
                "episodes": [tell(markets, episode) for episode in own],
                **_largest_jumps(bars),
            }
        )
    return sections


def _while_open(fan: pd.DataFrame, markets: Markets, row: int) -> pd.DataFrame:
    """The fan up to the market's close or its event, past which the price is only a matter of the outcome."""
    if fan.empty or not _DECIDED < markets.table["price"][row] < 1 - _DECIDED:
        return fan[:0]
    if "time" not in fan:
        return fan
    times, ends = moments_in_seconds(fan["time"]), schedule(markets.frame.loc[[row]])
    # A market may go on trading once its event has begun. If it then fell silent while others traded on, it is over.
    if ends.get("event_time", [np.inf])[0] <= times[0] and fan["time"].iloc[-1] < markets.table["last_time"].max():
        return fan[:0]
    coming = [end for name, (end,) in ends.items() if end > times[0] or (name != "event_time" and end <= times[0])]
    fan = fan[~(times > min(coming, default=np.inf))]
    return fan if len(fan) > 1 else fan[:0]


def _outlook(bars: pd.DataFrame, fan: pd.DataFrame) -> str:
    if fan.empty:
        return ""
    now, then = fan.iloc[0], fan.iloc[-1]
    wait = duration(then["time"] - now["time"]) if "time" in bars else counted(round(then["bar"] - now["bar"]), "bar")
    low, high = (cents(round(then[name], 3)) for name in ("q5", "q95"))
    if then["q95"] - then["q5"] > 0.9:
        return f"Looking {wait} beyond its data, the price could be almost anywhere."
    where = f"still be {low}" if low == high else f"lie between {low} and {high}"
    return f"Looking {wait} beyond its data, there are about 9 chances in 10 that the price will {where}."


def _course(bars: pd.DataFrame) -> str:
    price = bars["price"]
    first, last = price.iloc[[0, -1]]
    beyond = [
        f"a {name} of {cents(price[bar])} ({moment(bars, bar)})"
        for name, bar in (("high", int(price.argmax())), ("low", int(price.argmin())))
        if min(abs(price[bar] - first), abs(price[bar] - last)) > 0.02
    ]
    text = f"The price {change(first, last)}".replace("stayed at", "began and ended at")
    text += f", by way of {' and '.join(beyond)}." if beyond else "."
    return f"{text} In all, {amount(total)} contracts changed hands." if (total := bars["volume"].sum()) else text


def _lasting(shares: Any) -> str:
    if not shares["lasting_upper"] - shares["lasting_lower"] <= _WIDEST_SHARE:
        return ""
    low, high = (5 * round(20 * shares[f"lasting_{end}"]) for end in ("lower", "upper"))
    return f"Of its movement from bar to bar, {low} to {high}% lasted, and the rest was soon undone."


def _lean(bars: pd.DataFrame) -> str:
    """Later trading has tested every earlier price, so only the last one can hold the estimate by itself."""
    moves = bars["price"].diff()
    if (traded := bars.index[(bars["volume"] > 0) | (moves.abs() > 0)].drop([0], errors="ignore")).empty:
        return ""
    before, after = bars["estimate"][[traded[-1] - 1, traded[-1]]]
    if abs(after - before) < _LEAST_LEAN or (after - before) * moves[traded[-1]] <= 0:
        return ""
    return f"The last move took the estimate from {percent(before)} to {percent(after)}, and no trading has followed."


def _largest_jumps(bars: pd.DataFrame) -> dict[str, Any]:
    """The largest changes from one bar to the next, in order of time, and where the price stood a while after each."""
    price = bars["price"]
    sizes = price.diff().abs().round(9)
    clock: Any = pd.Index(bars.get("time", bars.index))
    wait: Any = _LATER
    if "time" in bars:
        wait = SPANS[min(int((_LATER * bars["time"].diff().dropna().quantile() > SPANS).sum()), len(SPANS) - 1)]
    jumps = [
        {
            "when": moment(bars, bar),
            "before": price[bar - 1],
            "after": price[bar],
            "later": price[clock.searchsorted(then, "right") - 1] if (then := clock[bar] + wait) <= clock[-1] else None,
        }
        for bar in sorted(sizes[sizes > 0].nlargest(_JUMPS).index)
    ]
    return {"jumps": jumps, "wait": duration(wait) if "time" in bars else f"{wait} bars"}
