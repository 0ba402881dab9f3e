"""Numbers and findings in plain words."""

from typing import Any

import pandas as pd

from ..models._model import LatentTypeModel
from ..models._source import Source

#: Two ticks of a one-cent grid. Less than that cannot be told from the spread.
LEAST_DIFFERENCE = 0.02
#: In log-odds: half of such a tick, at a price of one half.
PRICE_NOISE = 0.02

EPISODES = {"round_trip": "Round trip", "churn": "Churn", "news": "News", "stray_print": "Stray print"}

_DOUBTS = {
    "no_moves": "The price never moved.",
    "stale": "It has not traded for a long time.",
    "no_volume": "It rests on prices alone.",
    "budget": "The computation stopped short of its target accuracy.",
    "heavy_tails": "The error bar may be too narrow.",
    "unreliable": "The method failed its own check.",
    "restarted": "The particles had lost part of the posterior, and were drawn again.",
    "contradicted": "Its event's prices contradict the stated kind of event.",
}
_MECHANISMS = {
    "confounding": "No type that is active here drifts with the outcome, so YES and NO look alike.",
    "symmetry": "The model is symmetric: with every drift turned round, the other outcome fits exactly as well.",
    "mimicry": "Other parameters that the prior allows make the other outcome fit exactly as well.",
}


def percent(probability: float) -> str:
    """A probability that is not certain never rounds to certainty."""
    if 0 < probability < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= probability < 1 else f"{probability:.1%}"


def points(difference: float, signed: bool = False) -> str:
    size = f"{100 * abs(difference):.1f}"
    return size if not signed or size == "0.0" else ("+" if difference > 0 else "\N{MINUS SIGN}") + size


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def model_name(source: Source) -> str:
    if source.forecaster is not None:
        return "a model fitted to resolved markets"
    known = {LatentTypeModel.market(): "the default model, unfitted", LatentTypeModel.paper(): "the paper's model"}
    return known.get(source.model, "a custom model")


def verdict(market: Any) -> tuple[str, str]:
    """The kind of a row of the summary, and what to say of it."""
    if market.status.startswith("invalid"):
        return "invalid", f"Could not be used: {market.status.removeprefix('invalid: ')}"
    doubts = market.status.split("+")
    if abs(market.difference) >= max(LEAST_DIFFERENCE, market.error):
        kind = "higher" if market.difference > 0 else "lower"
        text = f"{points(market.difference)} points {'above' if kind == 'higher' else 'below'} the price"
        if abs(market.recalibration) >= LEAST_DIFFERENCE / 4:
            rest = market.difference - market.recalibration
            text += f": {points(market.recalibration, True)} from recalibration, {points(rest, True)} from the history"
    elif market.error > LEAST_DIFFERENCE:
        kind, text = "unclear", "The computation's error is too wide to tell this from the price"
    else:
        kind, text = "nothing", "Agrees with the price"
    return kind, " ".join([f"{text}.", *(_DOUBTS[doubt] for doubt in doubts if doubt in _DOUBTS)])


def rarity(p_value: float) -> str:
    """How many ordinary markets it takes to see one such episode. The far tail is not known well."""
    return "under 1 in 10,000" if p_value < 1e-4 else f"1 in {float(f'{1 / p_value:.2g}'):,.0f}"


def identifiability(found: Any, periods: int, log_bf: float) -> tuple[str, str]:
    """A rating and its reason, from a row of `KLGapAnalyzer.analyze`."""
    if found.kl_gap == 0:
        return "None", _MECHANISMS[found.mechanism]
    if not found.identifiable:
        return "None", "These moves cannot tell the gap between the two outcomes from zero."
    nats = found.kl_gap * periods
    # The gap grows with the size of the moves even where they cancel, so it earns no more than the history gave.
    earned = min(nats, abs(log_bf))
    rating = "Weak" if earned < 1 else "Moderate" if earned < 3 else "Strong"  # Odds of about 3 and of 20 to 1.
    text = (
        f"If {'YES' if found.outcome == 1 else 'NO'} is true, the other outcome's best imitation falls short by "
        f"{found.kl_gap:.2g} nats a move: {nats:.2g} over this history. The moves in fact gave {abs(log_bf):.2g}."
    )
    if not pd.isna(found.theorem_holds):
        text += f" {found.clean_share:.0%} of the moves came at volumes where no type can push against the outcome."
    return rating, text


def stability(largest_effect: float, noise_effect: float) -> tuple[str, str]:
    """A rating and its reason, from the shifts in the posterior that one move and noise on the prices make."""
    rating = (
        "Sensitive to single moves"
        if largest_effect >= 0.1
        else "Sensitive to noise"
        if noise_effect >= 0.05
        else "Steady"
    )
    return rating, (
        f"Leaving out one move shifts the posterior by at most {points(largest_effect)} points. Random errors of "
        f"{points(PRICE_NOISE / 4)} points in the prices (less toward 0 and 100%) shift it by about "
        f"{points(noise_effect)} points."
    )


FILTERS = {"percent": percent, "points": points, "amount": amount}
