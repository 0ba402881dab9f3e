"""A venue's noise."""

import json
from dataclasses import dataclass

from .. import _core
from .._common._pickles import public

_DEFAULTS = json.loads(_core.Model.market().to_json())["filter"]


@public
@dataclass(frozen=True)
class FairPriceFilter:
    """How the fair price is told from noise: log-odds = fair + pressure + noise. The defaults suit an unknown venue.

    Attributes
    ----------
    tick : float
        The grid that prices are rounded to.
    noise_ratio : float
        Passing variance over lasting variance. Each market adjusts it as its bars arrive.
    calm_scale : float
        The lasting move of a calm bar, over the market's lasting scale. An ordinary step's is 1.37.
    pressure_odds, jump_odds, stray_odds : float
        The odds, against a calm bar and at typical volume, of pressure, of a large lasting move, and of a large move
        that does not last.
    persistence : float
        The share of pressure that is left at the next trade.
    quote_noise : float
        Multiplies ``noise_ratio`` where a tight quote backs the price.
    time_exponent : float
        Lasting variance grows as the time since the last trade, to this power.
    learn : bool
        Whether ``fit`` learns all of the above, starting from these values.
    """

    tick: float = _DEFAULTS["tick"]
    noise_ratio: float = _DEFAULTS["noise_ratio"]
    calm_scale: float = _DEFAULTS["calm_scale"]
    pressure_odds: float = _DEFAULTS["pressure_odds"]
    jump_odds: float = _DEFAULTS["jump_odds"]
    stray_odds: float = _DEFAULTS["stray_odds"]
    persistence: float = _DEFAULTS["persistence"]
    quote_noise: float = _DEFAULTS["quote_noise"]
    time_exponent: float = _DEFAULTS["time_exponent"]
    learn: bool = True
