"""Makes the default values in cpp/include/pmbip/filter_parameters.inc from real markets.

    python tools/fit_filter.py FOLDER... [--write] [--hold-out]

Each folder holds bars.parquet and markets.csv, and its name begins with its venue's. The search starts from the values
that pmbip was built with. `--hold-out` fits once without each venue, and scores that venue's sets.

The objective is the cross-entropy between the fair price and what a contract was later worth, over whole lives. Each
set counts once before its event_time and once after it, and sets with quotes count again without them. The
likelihood of the bars keeps the filter's variances true, and hidden quotes keep its intervals true.
"""

import argparse
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, logit, softmax

import pmbip
from pmbip import _core
from pmbip.histories._frame import pack
from pmbip.models._filter import PARAMETERS

TABLE = Path(__file__).parents[1] / "cpp/include/pmbip/filter_parameters.inc"
FITTED = [parameter for parameter in PARAMETERS if parameter.learner != "grid"]
MOST_BARS = 25_000
CLIP = 0.005
#: A contract's later worth is its mean price 4 to 16 trades later, moved toward its outcome by this share of the ratio
#: of their typical distances. The outcome shows errors that prices are slow to correct, but is far noisier.
OUTCOME_SHARE = 0.6
IDLE_WEIGHT, LIKELIHOOD_WEIGHT, PRIOR_WEIGHT = 0.7, 0.03, 0.002
HIDDEN_WEIGHT, SIMULATED_WEIGHT = 0.5, 0.1
#: Half of the sets stop at their event_time, and people act when news arrives, so the bars after it count more.
NEWS_WEIGHT = 2
STEP = 0.03


def divergence(target, price):
    target, price = target.clip(CLIP, 1 - CLIP), price.clip(CLIP, 1 - CLIP)
    return target * np.log(target / price) + (1 - target) * np.log((1 - target) / (1 - price))


def label_bars(X, y):
    """A row for each bar: the market's price, whether it is news, and what the contract was later worth."""
    columns = [name for name in ("price", "volume", "bid", "ask", "time") if name in X]
    bars = pd.DataFrame({name: X[name].list.flatten().to_numpy() for name in columns if name != "volume"})
    bars = bars.reindex(columns=["price", "bid", "ask", "time"]).astype({"price": float, "bid": float, "ask": float})
    market = np.repeat(np.arange(len(X)), X["price"].list.len())
    spread = bars["ask"] - bars["bid"]
    bars["price"] = (bars["bid"] + spread / 2).where(spread <= 0.1001, bars["price"].clip(bars["bid"], bars["ask"]))
    bars["mid"] = bars["price"].where((spread <= 0.0201) & bars["price"].between(0.05, 0.95))
    volume = X["volume"].list.flatten().to_numpy(float) if "volume" in X else -np.ones(len(bars))
    moved = bars["price"].groupby(market).diff().abs().to_numpy() > 1e-9
    bars["is_trade"] = _core.is_trade(volume if len(volume) == len(bars) else -1, moved)
    trades = bars["price"][bars["is_trade"]].groupby(market[bars["is_trade"]])
    ahead = sum(trades.shift(1 - k).fillna(trades.transform("last")) for k in range(4, 17, 2)) / 7
    bars["later"] = ahead.reindex(bars.index).groupby(market).bfill().groupby(market).shift(-1)
    bars["outcome"] = y.to_numpy(float)[market]
    end = pd.to_datetime(X.get("event_time", pd.Series(pd.NaT, X.index)), utc=True).array[market]
    return bars.assign(after=pd.to_datetime(bars["time"], utc=True) > end, event=pd.factorize(X["event_id"])[0][market])


@dataclass
class Set:
    name: str
    histories: _core.Histories
    bars: pd.DataFrame
    share: float = 1
    interval_weight: float = 0.02

    def __post_init__(self):
        bars = self.bars
        weight = np.where(bars["is_trade"], 1, IDLE_WEIGHT) * bars["later"].notna()
        later = bars["later"].fillna(bars["price"])
        total, of_outcome = (
            (weight * divergence(label, bars["price"])).groupby(bars["after"]).transform("sum") + 1e-9
            for label in (later, bars["outcome"])
        )
        events = bars["event"].where(weight > 0).groupby(bars["after"]).transform("nunique")
        share = self.share * np.where(bars["after"], NEWS_WEIGHT, 1)
        self.weight = (share * weight * np.minimum(events / 50, 1) * (events >= 5) / total).to_numpy()
        self.target = (
            (later + OUTCOME_SHARE * np.sqrt(total / of_outcome) * (bars["outcome"] - later))
            .to_numpy()
            .clip(CLIP, 1 - CLIP)
        )
        self.tight = np.flatnonzero(bars["mid"].notna())
        self.mid = logit(bars["mid"].to_numpy()[self.tight])

    def run(self, forecaster):
        """The fair log-odds at each bar, their log scale under hidden quotes, and each market's log likelihood."""
        points = forecaster.path(self.histories, _core.Run(1))
        found = forecaster.predict(self.histories, _core.Run(1))["evidence"]
        likelihood = np.logaddexp(np.log(found["prior"]) + found["log_m1"], np.log1p(-found["prior"]) + found["log_m0"])
        fair = logit(points["fair_price"].clip(CLIP, 1 - CLIP))
        return fair, np.log(points["fair_variance"][self.tight]) / 2, likelihood / found["n_periods"].sum()

    def loss(self, fair, log_scale, likelihood):
        errors = (self.mid - fair[self.tight]) / np.exp(log_scale)
        interval = (log_scale + 4 * np.log1p(errors**2 / 7)).sum() / max(len(errors), 1)
        later = self.weight @ divergence(self.target, expit(fair))
        return later + self.interval_weight * interval - LIKELIHOOD_WEIGHT * likelihood.sum()

    def expand(self, centre, shifted):
        """The loss's gradient and its Gauss-Newton curvature."""
        by_fair, by_scale, by_market = (
            (np.array(part) - at) / STEP for at, *part in zip(centre, *shifted, strict=True)
        )
        price = expit(centre[0])
        errors = (self.mid - centre[0][self.tight]) / np.exp(centre[1])
        square = errors**2
        interval_weight = self.interval_weight / max(len(square), 1)
        gradient = by_fair @ (self.weight * (price - self.target)) - LIKELIHOOD_WEIGHT * by_market.sum(axis=1)
        gradient += interval_weight * by_scale @ (1 - 8 * square / (7 + square))
        gradient -= interval_weight * by_fair[:, self.tight] @ (8 * errors / (7 + square) / np.exp(centre[1]))
        by_market = by_market - by_market.mean(axis=1, keepdims=True)
        curvature = (
            by_fair * (self.weight * price * (1 - price))
        ) @ by_fair.T + 1.4 * interval_weight * by_scale @ by_scale.T
        return gradient, curvature + LIKELIHOOD_WEIGHT * by_market.shape[1] * by_market @ by_market.T


def read_sets(folders):
    for folder in folders:
        with warnings.catch_warnings(action="ignore"):
            X, y = pmbip.read_markets(folder / "bars.parquet", folder / "markets.csv", until=None)
        events, names = pd.factorize(X["event_id"])
        kept = (
            np.random.default_rng(0).permutation(len(names))[events]
            < len(names) * MOST_BARS / X["price"].list.len().sum()
        )
        X, bars = X[kept], label_bars(X[kept], y[kept])
        yield Set(folder.name, pack(X, events=True).core, bars.assign(mid=np.nan))
        if "bid" in X and (X["price"].list.flatten().to_numpy(float) != bars["price"]).mean() > 0.5:
            hidden = X.drop(columns=["bid", "ask", "bid_size", "ask_size"], errors="ignore")
            yield Set(f"{folder.name}, quotes hidden", pack(hidden, events=True).core, bars, HIDDEN_WEIGHT)


def simulated_sets():
    """Known fair prices under several kinds of noise, so that the defaults also suit noisier venues."""
    random = np.random.default_rng(0)
    shape = 40, 5, 40  # Events, contracts and bars.
    walks = random.normal(0, 0.05, (40, 1, 40)).cumsum(axis=2) + random.normal(0, 0.01, shape).cumsum(axis=2)
    ladder = expit(np.linspace(1.5, -1.5, 5)[:, None] + walks)
    field = softmax(random.normal(0, 0.05, shape).cumsum(axis=2) + random.normal(0, 0.7, (40, 5, 1)), axis=1)
    normal, side = random.normal(size=shape), random.choice([-1, 1], shape)
    cases = {
        "noisy ladder": ("nested", ladder, expit(logit(ladder) + 0.2 * normal)),
        "noisy field": ("exclusive", field, expit(logit(field) + 0.2 * normal)),
        "stray prints": (
            "nested",
            ladder,
            np.where(random.random(shape) < 0.03, random.random(shape), ladder + 0.01 * side),
        ),
        "bounce": (None, ladder, ladder + 0.02 * side),
        "pressure": (None, ladder, expit(logit(ladder) + lfilter([1], [1, -0.4], 0.08 * normal))),
    }
    events, strikes = np.divmod(np.arange(200), 5)
    for name, (kind, fair, exact) in cases.items():
        price, volume = exact.round(2).clip(0.01, 0.99).reshape(200, 40), random.lognormal(0, 1, (200, 40))
        X = pd.DataFrame({"price": list(price), "volume": list(volume), "event_id": events, "event_kind": kind})
        X["lower"] = strikes if kind == "nested" else np.nan
        bars = pd.DataFrame({"price": price.ravel(), "event": events.repeat(40), "is_trade": True, "after": False})
        bars[["mid", "later", "outcome"]] = fair.reshape(-1, 1).repeat(3, axis=1)
        yield Set(f"simulated {name}", pack(X, events=True).core, bars, SIMULATED_WEIGHT, interval_weight=0.15)


def on_scale(parameter, value):
    return np.log(value) if parameter.least > 0 else value


def to_point(values):
    """Each parameter's place between its bounds, in log-odds."""
    ends = np.array([[on_scale(p, end) for end in (p.least, p.greatest, values[p.name])] for p in FITTED])
    return logit(((ends[:, 2] - ends[:, 0]) / (ends[:, 1] - ends[:, 0])).clip(0.02, 0.98))


def to_values(point):
    return {
        p.name: p.least * (p.greatest / p.least) ** share if p.least > 0 else p.least + (p.greatest - p.least) * share
        for p, share in zip(FITTED, expit(point), strict=True)
    }


def forecaster_at(point):
    return _core.Forecaster(pmbip.LatentTypeModel.market(filter=pmbip.FairPriceFilter(**to_values(point)))._core)


def fit(sets, point, rounds):
    """By Levenberg-Marquardt, under a weak prior that is centred between each parameter's bounds."""

    def objective(point):
        forecaster = forecaster_at(point)
        return sum(one.loss(*one.run(forecaster)) for one in sets) + PRIOR_WEIGHT * point @ point / 2

    for _ in range(rounds):
        centre, *shifted = map(forecaster_at, [point, *(point + STEP * np.eye(len(point)))])
        parts = [one.expand(one.run(centre), list(map(one.run, shifted))) for one in sets]
        gradient, curvature = map(sum, zip(*parts, strict=True))
        steps = [
            np.linalg.solve(curvature + (PRIOR_WEIGHT + damping) * np.eye(len(point)), gradient + PRIOR_WEIGHT * point)
            for damping in (0, 0.003, 0.03, 0.3, 3)
        ]
        point = min([point, *(point - size * step.clip(-1, 1) for step in steps for size in (1, 2))], key=objective)
    return point


def score(sets, point):
    """At the trades: the divergence from the later price, and the log loss, each over the market price's."""
    rows = {}
    for one in sets:
        bars = one.bars.assign(fair=expit(one.run(forecaster_at(point))[0])).query("is_trade")
        for after, part in bars.groupby("after"):
            later = [divergence(part["later"], part[name]).sum() for name in ("fair", "price")]
            loss = [
                -np.log((part[name] + part["outcome"] - 1).abs().clip(CLIP, 1 - CLIP)).sum()
                for name in ("fair", "price")
            ]
            if len(part) >= 1000:
                rows["after" if after else "before", one.name] = {
                    "later": later[0] / later[1],
                    "log_loss": loss[0] / loss[1],
                }
    return pd.DataFrame(rows).T.sort_index()


def write(point):
    text = TABLE.read_text()
    for name, value in to_values(point).items():
        text = re.sub(rf"(PMBIP_PARAMETER\({name}, )[^,]+", rf"\g<1>{value:.3g}", text)
    TABLE.write_text(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--hold-out", action="store_true")
    arguments = parser.parse_args()
    sets = [*read_sets(arguments.folders), *simulated_sets()]
    start = to_point({parameter.name: parameter.default for parameter in FITTED})
    if arguments.hold_out:
        tables = []
        for venue in sorted({re.split("[_ ]", one.name)[0] for one in sets} - {"simulated"}):
            # The built values have seen this venue, so the search starts between the bounds.
            point = fit([one for one in sets if not one.name.startswith(venue)], 0 * start, arguments.rounds)
            tables.append(score([one for one in sets if one.name.startswith(venue)], point))
        print(pd.concat(tables).sort_index().round(4).to_string())
        return
    point = fit(sets, start, arguments.rounds)
    print(pd.Series(to_values(point)).round(4).to_string(), score(sets, point).round(4).to_string(), sep="\n")
    if arguments.write:
        write(point)


if __name__ == "__main__":
    main()
