"""What happened, in sentences: the scan's episodes, and the latest changes of price."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from ..histories._frame import price_lists
from ..histories._optional import times
from ..plots._history import history_picture
from ._estimates import LEAST_DIFFERENCE
from ._markets import Markets, one_for_each_event
from ._words import amount, cents, change, counted, dollars, percent, period

#: A chart of an episode shows at least this many bars on each side of it.
_CONTEXT = 20
_LEAST_SIBLING_MOVE = 0.045


def _course(episode: Any) -> str:
    start, peak, end = episode.price_from, episode.price_peak, episode.price_to
    there = f"The price {change(start, peak)}"
    back = f"{'rose' if end > peak else 'fell'} {'back ' * (abs(end - start) < abs(peak - start) / 4)}to {cents(end)}"
    return {
        "round_trip": f"{there}, and then {back}.",
        "stray_print": f"{there}, and {back} when it next traded.",
        "news": f"The price {change(start, end)}, and the move held through the trades that followed.",
        "jump": f"The price {change(start, end)}. The data has too little around it to say if that was news.",
        "churn": f"Trading was unusually heavy, and the price {change(start, end)}.",
    }[episode.kind]


def _trading(episode: Any) -> str:
    if not episode.volume > 0:
        return ""
    worth = dollars(float(f"{max(episode.money, 1):.2g}"))
    text = f"In that time {counted(episode.volume, 'contract')} changed hands, worth about {worth}"
    if episode.relative_volume >= 1.95:
        return f"{text}, at {amount(float(f'{episode.relative_volume:.2g}'))} times this market's usual pace."
    return f"{text}, which is light trading for this market." if episode.relative_volume <= 0.5 else f"{text}."


def _concentration(episode: Any) -> str:
    """Only the takers are counted: those who accepted an offer, and so chose the moment."""
    if pd.isna(getattr(episode, "n_traders", None)):
        return ""
    accounts, share = counted(episode.n_traders, "account"), percent(episode.top_share)
    part = " of the first move" if episode.kind in ("round_trip", "stray_print") else ""
    if episode.top_share < 0.5:
        return f"The trades{part} came from {accounts}, and none had more than {share} of the volume."
    if episode.top_share > 0.9995:
        return Markup("Account <bdi>{}</bdi> started every trade{}.").format(episode.top_trader, part)
    text = Markup("The trades{} came from {}, and account <bdi>{}</bdi> had {} of the volume.")
    return text.format(part, accounts, episode.top_trader, share)


def _rarity(p_value: float) -> str:
    """The far tail of the scan's p-values is an extrapolation, so it gets no figure."""
    if p_value > 0.05:
        return "Many markets have something like it."
    odds = "Fewer than 1 market in 1,000" if p_value < 1e-3 else f"About 1 market in {float(f'{1 / p_value:.1g}'):,.0f}"
    return f"{odds} has anything like it."


def _sibling_moved(episode: Any) -> bool:
    return bool(abs(episode.sibling_peak - episode.sibling_from) >= _LEAST_SIBLING_MOVE)


def tell(markets: Markets, episode: Any) -> dict[str, Any]:
    """When a row of `scan` happened, and its sentences."""
    sentences = [_course(episode), _trading(episode), _concentration(episode), _rarity(episode.p_value)]
    if _sibling_moved(episode):
        sibling = markets.table["name"][episode.sibling_id]
        moved = change(episode.sibling_from, episode.sibling_peak)
        sentences.insert(-1, Markup("Meanwhile “<bdi>{}</bdi>” {}.").format(sibling, moved))
    return {
        "row": episode.market_id,
        "when": period(markets.bars(episode.market_id), episode.start - 1, episode.end),
        "text": Markup(" ").join(filter(None, sentences)),
    }


def tell_and_draw(markets: Markets, episode: Any) -> dict[str, Any]:
    """The same, with a chart of the bars around it."""
    room = max(2 * (episode.end - episode.start), _CONTEXT)
    bars = markets.bars(episode.market_id).loc[episode.start - room : episode.end + room]
    others = {}
    if _sibling_moved(episode) and "time" in bars and "time" in (sibling := markets.bars(episode.sibling_id)):
        during = sibling[sibling["time"].between(*bars["time"].iloc[[0, -1]])]
        others = {f"“{markets.table['name'][episode.sibling_id]}”": during} if len(during) else {}
    marked = [(episode.start - 1, episode.end)]
    return tell(markets, episode) | {"picture": history_picture(bars, markets.spare, others=others, marked=marked)}


def latest_changes(markets: Markets, span: pd.Timedelta) -> pd.DataFrame:
    """The market of each event whose price changed most in this last span of the data, largest change first."""
    prices = price_lists(markets.frame)
    seconds, starts, stops = times(markets.frame, prices.stops - prices.starts)["time"]
    since = (markets.table["last_time"].max() - span).timestamp()
    # The last bar before the span, or else the first.
    earlier = [
        max(np.searchsorted(seconds[start:stop], since, "right") - 1, 0)
        for start, stop in zip(starts, stops, strict=True)
    ]
    table = markets.table.loc[markets.frame.index].assign(earlier=prices.values[prices.starts + earlier])[
        stops > starts
    ]
    size = (table["price"] - table["earlier"]).abs().round(9)
    return one_for_each_event(
        table.loc[size[size >= LEAST_DIFFERENCE].sort_values(ascending=False, kind="stable").index]
    )
