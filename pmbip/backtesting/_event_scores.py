"""Scores of whole events: the log score of the outcome that came, and the CRPS of a numeric event.

Every forecast is first made coherent by the least change, and a coherent one is left as it is. `event_distribution`
would also smooth it, and so lend the model's gain to the baselines.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .. import _core
from ._scores import Sample

#: Exclusive contracts whose prices add up to this are taken to be all there.
_COMPLETE = 0.9
#: `normalize_exclusive` refuses totals far from 1, but any forecast must get a score. Those are first scaled to here.
_SHIFTED_TOTALS = (0.6, 1.3)


def score_events(
    predictions: pd.DataFrame, contracts: pd.DataFrame | None, names: list[str], clip: float
) -> pd.DataFrame:
    """A row for each event, cut and ``metric``, with each forecast's score. `contracts` has a row for each market."""
    if contracts is None or (contracts["event_kind"] == "").all():
        return pd.DataFrame({"horizon": [], "metric": []})
    facts = contracts.iloc[predictions["row"]].reset_index(drop=True)
    rows = predictions[["horizon", "repeat", "event", "cluster", "outcome", *names]].reset_index(drop=True).join(facts)
    rows[names] = rows[names].clip(1e-9, 1 - 1e-9)
    rows["case"] = rows.groupby([pd.factorize(rows["horizon"])[0], "repeat", "siblings"]).ngroup()
    rows = rows[rows.groupby("case")["case"].transform("size") > 1]

    book = _books(rows[rows["event_kind"] == "exclusive"], names, clip)
    ladder = _ladders(rows[rows["event_kind"] == "nested"], names)
    paid = book[book["outcome"] == 1].set_index("case")[names]
    crps, gaps = _crps(pd.concat([_complete_brackets(book), _ranges(ladder, names)]), names)
    scores: dict[str, Any] = {
        "log_score": -np.log(pd.concat([paid, _paid_range(ladder, names)]).clip(lower=clip)),
        "crps": crps,
        "scaled_crps": crps.div(gaps, axis=0),
    }
    about = (
        rows.groupby("case")[["horizon", "event", "cluster", "siblings"]].first().rename(columns={"siblings": "row"})
    )
    tables: list[pd.DataFrame] = [table.join(about).assign(metric=metric) for metric, table in scores.items()]
    return pd.concat([table for table in tables if len(table)] or tables[:1])


def _books(rows: pd.DataFrame, names: list[str], clip: float) -> pd.DataFrame:
    """Exclusive contracts, and a row for "another", shifted in log-odds until they sum to one."""
    totals = rows.groupby("case")[["outcome", *names]].sum()
    totals = totals[totals["outcome"] <= 1]
    is_complete = totals["price"] >= _COMPLETE
    another = (1 - totals[names]).clip(clip, 1 - clip).mask(is_complete, 1e-9, axis=0)
    book = pd.concat(
        [
            rows[rows["case"].isin(totals.index)].assign(is_listed=True),
            another.assign(outcome=1 - totals["outcome"], is_listed=False).reset_index(),
        ],
        ignore_index=True,
    )
    codes = pd.factorize(book["case"])[0]
    sums = book.groupby("case")[names].transform("sum")
    scaled = book[names] * sums.clip(*_SHIFTED_TOTALS) / sums
    shifted = {name: _core.normalize_exclusive(scaled[name].to_numpy(float), codes) for name in names}
    return book.assign(**shifted, is_complete=book["case"].isin(totals.index[is_complete]))


def _complete_brackets(book: pd.DataFrame) -> pd.DataFrame:
    """The brackets of the cases in which they are all there."""
    book = book[book["is_listed"] & book["is_complete"]]
    has_bounds = book[["lower", "upper"]].notna().any(axis=1).groupby(book["case"]).transform("all")
    return book[has_bounds & (book.groupby("case")["outcome"].transform("sum") == 1)]


def _ladders(rows: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """By ``case`` and ``strike``: each forecast that the quantity is at most the strike, and whether it was."""
    rows = rows[rows["lower"].isna() != rows["upper"].isna()]
    values = rows[["outcome", *names]]
    below = values.where(rows["lower"].isna(), 1 - values, axis=0)
    ladder = below.groupby([rows["case"], rows["upper"].fillna(rows["lower"]).rename("strike")]).mean().reset_index()
    # Sorting is the monotone rearrangement of Chernozhukov, Fernandez-Val and Galichon (2009).
    cases = ladder["case"].to_numpy()
    return ladder.assign(**{name: ladder[name].to_numpy()[np.lexsort((ladder[name], cases))] for name in names})


def _paid_range(ladder: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The probability of the range between strikes in which the quantity fell."""
    is_under = ladder["outcome"] > 0.5
    top = ladder[names].where(is_under, 1, axis=0).groupby(ladder["case"]).min()
    return top - ladder[names].mask(is_under, 0, axis=0).groupby(ladder["case"]).max()


def _ranges(ladder: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The ranges between and beyond each ladder's strikes, as brackets."""
    values = ["outcome", *names]
    top = ladder.drop_duplicates("case").assign(strike=np.nan, **dict.fromkeys(values, 1.0))
    ladder = pd.concat([ladder, top]).sort_values(["case", "strike"], ignore_index=True)
    before = ladder.groupby("case")[["strike", *values]].shift()
    masses = ladder[values] - before[values].fillna(0)
    return masses.assign(case=ladder["case"], lower=before["strike"], upper=ladder["strike"])


def _crps(brackets: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, "pd.Series[float]"]:
    """Each case's CRPS between its outermost strikes, and their mean gap.

    The outcomes say only which range the quantity fell in. So each range counts as its middle, and an open one as its
    strike. That is the integral of (F - [quantity <= x])^2 by the trapezoid rule on the strikes.
    """
    brackets = brackets.assign(middle=brackets[["lower", "upper"]].mean(axis=1)).sort_values(["case", "middle"])
    middles, outcomes = brackets["middle"].to_numpy(float), brackets["outcome"].to_numpy(float)
    strikes = brackets.melt("case", ["lower", "upper"]).astype({"value": float}).groupby("case")["value"]
    gaps = ((strikes.max() - strikes.min()) / (strikes.nunique() - 1)).dropna()
    forecasts, cases = brackets[names].to_numpy(float), brackets.groupby("case").indices
    scores = [
        [_core.crps(middles[rows], masses, middles[rows][outcomes[rows].argmax()]) for masses in forecasts[rows].T]
        for rows in (cases[case] for case in gaps.index)
    ]
    return pd.DataFrame(scores, gaps.index, names, dtype=float), gaps


def summarise(events: pd.DataFrame, names: list[str]) -> Iterator[dict[str, Any]]:
    """The rows of ``event_scores`` at one horizon."""
    for metric, part in events.groupby("metric", sort=False):
        sample, ours = Sample(part), part["model"].to_numpy(float)
        counts = {"n_events": sample.n_markets, "n_effective": sample.n_effective}
        for name in names:
            theirs = part[name].to_numpy(float)
            scores = sample.mean(theirs).columns("score") | sample.ratio(ours, theirs).columns("ratio")
            yield {"metric": metric, "forecast": name} | scores | counts
