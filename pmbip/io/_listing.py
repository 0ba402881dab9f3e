"""A table of markets, with the other names by which histories may know them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._common._arrays import Integers

#: The columns of `Listing.names`.
OTHER_NAMES = ("alias", "slug", "yes_token", "no_token", "yes_name", "no_name")


@dataclass
class Listing:
    """`markets` is indexed by id, in order. It has `outcome`, the `reason` for none, and any facts and kept columns."""

    markets: pd.DataFrame
    names: pd.DataFrame

    @cached_property
    def _positions(self) -> dict[Any, int]:
        columns = [self.names[name] for name in ("alias", "slug", "yes_token") if name in self.names]
        return {name: at for names in (*columns, self.markets.index) for at, name in enumerate(names.tolist())}

    def positions(self, ids: list[str]) -> Integers:
        """Find markets by id or by one of the venue's other names for them; -1 for one that is not listed."""
        return np.array([self._positions.get(name, -1) for name in ids], np.int64)

    @cached_property
    def tokens(self) -> dict[str, tuple[str, int]]:
        """Each token's market, and 1 if it is YES or -1."""
        columns = self.names.filter(["yes_token", "no_token"]).items()
        return {
            token: (str(market), 1 if name == "yes_token" else -1)
            for name, tokens in columns
            for market, token in tokens.dropna().items()
        }

    def side_of(self, pair: str) -> int:
        """1 if "market:token", by the token's name or id, is YES; -1 if it is NO; 0 if it is not listed."""
        market, _, token = pair.partition(":")
        if token in self.tokens or (at := self._positions.get(market)) is None:
            return self.tokens.get(token, ("", 0))[1]
        names = self.names.iloc[at]
        return int(token == names.get("yes_name")) - int(token == names.get("no_name"))
