"""Write examples/bars.csv and examples/markets.csv: 100 invented markets, with 49 hourly bars each.

    python examples/make_example_files.py [FOLDER]

Each event has a quantity that follows a random walk, so every contract's true probability is known. Quotes surround
that probability with a little noise, and trades print at the bid or the ask. There are 50 single markets, five days
of temperature brackets and four ladders of strikes. One market has a planted pump, and another a stray print.

It also writes jobs_bars.csv and jobs_markets.csv: 36 invented ladders on the unemployment rate, with realised values.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

BARS = 49
PUMP, STRAY = "m07", "m03"

random = np.random.default_rng(0)


def events():
    """Each event's id, kind, closing day, the mean and sd of its quantity, and its contracts' titles and bounds."""
    for number in range(50):
        contract = (f"Invented question {number}", 0, np.inf)
        yield f"e{number:02}", None, number // 2, random.normal(0, 0.6), 1, [contract]
    brackets = list(pairwise([-np.inf, 40, 42, 44, 46, 48, np.inf]))
    names = ["40 or below", *(f"{lower} to {upper}" for lower, upper in brackets[1:-1]), "above 48"]
    for number in range(5):
        contracts = [(f"High of {name}", *bounds) for name, bounds in zip(names, brackets, strict=True)]
        yield f"temperature-{number + 1}", "exclusive", 5 * number + 1, random.normal(44, 0.7), 3, contracts
    for number in range(4):
        contracts = [(f"Payrolls above {strike},000", strike, np.inf) for strike in range(100, 201, 25)]
        yield f"payrolls-{number + 1}", "nested", 6 * number + 3, random.normal(150, 10), 40, contracts


def expectations(mean, sd, revealed):
    """A quantity's mean and sd as known at each bar, and its value. The bars reveal a share of its variance."""
    variance = np.append(0, random.gamma(3, size=BARS - 1))
    variance *= revealed * sd**2 / variance.sum()
    means = mean + random.normal(0, np.sqrt(variance)).cumsum()
    sds = np.sqrt(sd**2 - variance.cumsum())
    return means, sds, random.normal(means[-1], sds[-1])


def trade(market, probability):
    """The bars of a market that quotes around `probability`."""
    volume = random.lognormal(4.5, 0.5, BARS).round() * (random.random(BARS) < 0.85)
    centre = probability + random.normal(0, 0.02, BARS) * np.sqrt(probability * (1 - probability))
    if market == PUMP:
        centre[24:31] += 0.35 * np.array([1, 2, 3, 4, 3, 2, 1]) / 4
        volume[24:32] += 1500
    half_spread = random.uniform(0.005, 0.025)
    bid = (centre - half_spread).round(2).clip(0.01, 0.98)
    ask = (centre + half_spread).round(2).clip(bid + 0.01, 0.99).round(2)
    price = np.where(random.random(BARS) < 0.5, bid, ask)
    if market == STRAY:
        price[30], volume[30:32] = round(price[30] - 0.4, 2), (2, 90)
    last_trade = np.maximum.accumulate(np.arange(BARS) * (volume > 0))
    return pd.DataFrame({"price": price[last_trade], "volume": volume.astype(int), "bid": bid, "ask": ask})


bars, markets = {}, []
for event, kind, day, mean, sd, contracts in events():
    end = pd.Timestamp("2026-01-03", tz="UTC") + pd.Timedelta(days=day, hours=int(random.integers(24)))
    means, sds, value = expectations(mean, sd, revealed=0.3 if kind else 0.08)
    for title, lower, upper in contracts:
        market = f"m{len(markets):02}"
        table = trade(market, norm.cdf(upper, means, sds) - norm.cdf(lower, means, sds))
        bars[market] = table.set_axis(pd.date_range(end=end, periods=BARS, freq="h"))
        bounds = [bound if kind and np.isfinite(bound) else None for bound in (lower, upper)]
        markets.append((market, int(lower < value <= upper), title, event, end, kind, *bounds))

folder = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent)
style = {"date_format": "%Y-%m-%dT%H:%M:%SZ", "float_format": "%g"}
pd.concat(bars, names=["market_id", "time"]).reset_index().to_csv(folder / "bars.csv", index=False, **style)
columns = ["market_id", "outcome", "title", "event_id", "event_time", "event_kind", "lower", "upper"]
pd.DataFrame(markets, columns=columns).to_csv(folder / "markets.csv", index=False, **style)
print(f"Wrote {len(markets)} markets to {folder}")

# Three years of ladders on the unemployment rate, which is published to a tenth of a point. Prices are in cents.
days, bars, markets, rate = 12, {}, [], 4.2
for month in pd.period_range("2023-01", periods=36, freq="M"):
    release = (month + 1).to_timestamp().tz_localize("UTC") + pd.Timedelta(days=4, hours=13.5)
    means = rate + random.normal(0, 0.025, days).cumsum()
    sds = np.sqrt(0.1**2 + 0.025**2 * np.arange(days)[::-1])
    strikes, rate = (rate + np.arange(-4, 4) / 10).round(1), round(random.normal(means[-1], sds[-1]), 1)
    for strike in strikes:
        market, event = f"U3-{month}-T{strike}", f"U3-{month}"
        odds = norm.sf(strike + 0.05, means, sds) / norm.cdf(strike + 0.05, means, sds) * random.lognormal(0, 0.1, days)
        columns = {"price": (odds / (1 + odds)).round(2).clip(0.01, 0.99), "volume": random.integers(20, 400, days)}
        bars[market] = pd.DataFrame(columns, pd.date_range(end=release.floor("D"), periods=days).shift(-1))
        title = f"Unemployment rate (%) in {month.strftime('%B %Y')} above {strike}"
        markets.append((market, int(rate > strike), title, event, release, "nested", strike, 0.1, rate))
pd.concat(bars, names=["market_id", "time"]).to_csv(folder / "jobs_bars.csv", date_format="%Y-%m-%d")
columns = ["market_id", "outcome", "title", "event_id", "event_time", "event_kind", "lower", "step", "realised"]
pd.DataFrame(markets, columns=columns).to_csv(folder / "jobs_markets.csv", index=False, **style)
