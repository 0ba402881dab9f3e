"""The figures of docs/traders.md. Usage: traders.py [ranks] [nulls] [informed] [rings] [speed]

ranks     how well a score from half of the events predicts markouts in the other half
nulls     how often anyone is flagged in real trades whose traders or sides have been made meaningless
informed  how many planted informed traders are found, beside a t statistic
rings     how many members of planted rings are found, beside a count of mutual trades
speed     the time and memory of ten million trades by a million traders
"""

import resource
import sys
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import SHARED

import pmbip

SETS = ("scicast_traders", "polymarket_wallets")
FALSE_ALARMS = (0.01, 0.001)
PLANTED = 10**6  # Planted accounts are numbered from here.
OPPOSITE = {"yes": "no", "no": "yes"}


def load(name: str) -> tuple[pd.DataFrame, pd.Series]:
    folder = SHARED / "microstructure" / name
    markets = pd.read_csv(folder / "markets.csv", parse_dates=["event_time"], index_col="market_id")
    trades = pd.read_parquet(folder / "trades.parquet").join(markets[["event_id", "event_time"]], on="market_id")
    return trades[trades["time"] <= trades.pop("event_time")].reset_index(drop=True), markets["outcome"]


def markouts(trades: pd.DataFrame) -> pd.Series:
    """To the median of the 5th to 14th later trades."""
    prices = trades.groupby("market_id")["price"]
    later = prices.transform(lambda price: price[::-1].rolling(10, min_periods=3).median()[::-1].shift(-5))
    return np.where(trades["taker_side"] == "yes", 1, -1) * (later - trades["price"])


def by_event(trades: pd.DataFrame) -> pd.Series:
    return trades.groupby(["trader", "event_id"])["markout"].mean().dropna()


def simple_scores(means: pd.Series) -> dict[str, pd.Series]:
    own = (means - means.mean()).groupby("trader")
    t = (own.mean() / own.sem()).fillna(0)
    return {"mean": own.mean(), "t statistic": t.clip(-5, 5), "shrunk mean": own.sum() / (own.size() + 5)}


def ranks() -> Iterator[dict]:
    for name in SETS:
        trades = load(name)[0]
        trades["markout"] = markouts(trades)
        for seed in range(10):
            is_seen = trades["event_id"].isin(trades["event_id"].drop_duplicates().sample(frac=0.5, random_state=seed))
            scores = simple_scores(by_event(trades[is_seen])) | {"pmbip": pmbip.traders(trades[is_seen])["edge"]}
            later = by_event(trades[~is_seen]).droplevel("event_id")
            yield {"case": name, **later.to_frame().join(pd.DataFrame(scores)).dropna().corr()["markout"][1:]}


def shuffled(trades: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    return trades.assign(trader=trades.groupby("market_id")["trader"].transform(random.permutation))


def flipped(trades: pd.DataFrame, random: np.random.Generator, together: list[str] | None = None) -> pd.DataFrame:
    coin = trades.groupby(together).ngroup() if together else np.arange(len(trades))
    is_flipped = random.random(len(trades))[coin] < 0.5
    return trades.assign(taker_side=trades["taker_side"].mask(is_flipped, trades["taker_side"].map(OPPOSITE)))


def nulls(runs: int = 100) -> Iterator[dict]:
    for name in SETS:
        trades, outcomes = load(name)
        for seed in range(runs):
            random = np.random.default_rng(seed)
            cases = {
                "traders shuffled within markets": shuffled(trades, random),
                "each trade flipped": flipped(trades, random),
                "each trader's event flipped": flipped(trades, random, ["trader", "event_id"]),
            }
            for case, null in cases.items():
                givens = {"by prices": None, "with outcomes": outcomes}
                found = {how: pmbip.traders(null, given)["flagged"].any() for how, given in givens.items()}
                yield {"case": f"{name}, {case}", **found}


def found_at_equal_false_alarms(case: str, scores: pd.DataFrame) -> Iterator[dict]:
    is_planted = scores.index >= PLANTED
    for rate in FALSE_ALARMS:
        yield {"case": f"{case}, at {rate:.1%}", **(scores[is_planted] > scores[~is_planted].quantile(1 - rate)).mean()}


def informed(runs: int = 20, n_planted: int = 10) -> Iterator[dict]:
    """A planted trader is given real trades, of which 70% are in the best third of their market's markouts.

    The other traders are shuffled. False alarms are counted among those who traded in three events or more.
    """
    for name in SETS:
        trades = load(name)[0]
        trades["markout"] = markouts(trades)
        is_good = trades.groupby("market_id")["markout"].rank(pct=True) > 2 / 3
        weights = np.where(is_good, 0.7 / is_good.sum(), 0.3 / (~is_good).sum())
        for n_trades, seed in np.ndindex(2, runs):
            n_trades, random = (25, 100)[n_trades], np.random.default_rng(seed)
            tape = shuffled(trades, random)
            rows = random.choice(len(tape), n_planted * n_trades, replace=False, p=weights)
            tape.loc[rows, "trader"] = PLANTED + np.arange(len(rows)) % n_planted
            means, table = by_event(tape), pmbip.traders(tape)
            events, own = (means - means.mean()).groupby("trader"), tape.groupby("trader")["markout"]
            scores = {
                "t by event": events.mean() / events.sem(),
                "t by trade": (own.mean() - tape["markout"].mean()) / own.sem(),
                "p_informed": table["p_informed"],
            }
            flagged = table["flagged"][table.index >= PLANTED].mean()
            scores = pd.DataFrame(scores)[table["n_events"].sort_index() >= 3].fillna(0).clip(-1e9, 1e9)
            for row in found_at_equal_false_alarms(f"{name}, {n_trades} trades", scores):
                yield row | {"flagged": flagged}


def ring(market: pd.DataFrame, members: np.ndarray, n_trades: int, random: np.random.Generator) -> pd.DataFrame:
    """Members pass about one lot round at real times and prices. One trade in five is with an outsider instead."""
    rows = market.sample(n_trades, replace=True, random_state=random).sort_values("time")
    seller, buyer = np.resize(members, n_trades), np.resize(np.roll(members, -1), n_trades)
    buyer = np.where(random.random(n_trades) < 0.2, rows["maker"], buyer)
    buyer_takes = random.random(n_trades) < 0.5
    return rows.assign(
        trader=np.where(buyer_takes, buyer, seller),
        maker=np.where(buyer_takes, seller, buyer),
        taker_side=np.where(buyer_takes, "yes", "no"),
        size=market["size"].mean() * random.uniform(0.5, 1.5, n_trades),
    )


def rings(runs: int = 10, n_planted: int = 10) -> Iterator[dict]:
    """Every real account counts as a false alarm, though some may be in rings of their own."""
    trades = load("polymarket_wallets")[0]
    markets = [market for _, market in trades.groupby("market_id") if len(market) >= 100]
    for size, laps, seed in ((size, laps, seed) for size in (2, 3, 5) for laps in (5, 20) for seed in range(runs)):
        random = np.random.default_rng(seed)
        members = PLANTED + np.arange(n_planted * size).reshape(n_planted, size)
        tape = pd.concat(
            [trades, *(ring(markets[random.integers(len(markets))], m, size * laps, random) for m in members)]
        )
        pairs = pd.concat([tape[["trader", "maker"]], tape[["maker", "trader"]].set_axis(["trader", "maker"], axis=1)])
        taken = tape.value_counts(["trader", "maker"])
        table = pmbip.traders(tape)
        scores = {
            "trades with one account": pairs.value_counts().groupby("trader").max(),
            "trades taken both ways": np.minimum(*taken.align(taken.swaplevel().rename_axis(taken.index.names)))
            .groupby("trader")
            .max(),
            "circular_trades": table["circular_trades"],
        }
        yield from found_at_equal_false_alarms(f"{size} accounts, {laps} laps", pd.DataFrame(scores).fillna(0))


def speed(n_trades: int = 10**7, n_traders: int = 10**6, n_markets: int = 10**4) -> Iterator[dict]:
    """The markets are interleaved, and the peak of memory includes the table of trades."""
    random = np.random.default_rng(0)
    market = random.integers(n_markets, size=n_trades)
    columns = {
        "market_id": market,
        "event_id": market // 5,
        "time": np.arange(n_trades).view("M8[s]"),
        "price": (0.5 + 0.4 * np.sin(market + np.arange(n_trades) / 1e6) + random.normal(0, 0.01, n_trades)).round(2),
        "size": random.lognormal(3, 2, n_trades),
        "taker_side": pd.Series(["yes", "no"]).array.take(random.integers(2, size=n_trades)),
        "trader": random.integers(n_traders, size=n_trades),
        "maker": random.integers(n_traders // 100, size=n_trades),
    }
    trades, start = pd.DataFrame(columns, copy=False), time.process_time()
    table = pmbip.traders(trades, pd.Series(random.integers(2, size=n_markets)))
    yield {
        "case": f"{n_trades:,} trades by {len(table):,} traders",
        "CPU seconds": time.process_time() - start,
        "peak GiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "flagged": table["flagged"].sum(),
    }


if __name__ == "__main__":
    for part in sys.argv[1:] or ("speed", "ranks", "nulls", "informed", "rings"):
        rows = {job.__name__: job for job in (ranks, nulls, informed, rings, speed)}[part]()
        print(pd.DataFrame(rows).groupby("case", sort=False).mean().round(3).to_string(), end="\n\n", flush=True)
