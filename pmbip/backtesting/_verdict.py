"""What the evidence allows a backtest to claim, and that in words."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from ._design import Design
from ._scores import FORECASTS, LOSSES, Interval, Sample, compare

#: Below these, neither an interval nor a test can be relied on.
FEWEST_CLUSTERS, FEWEST_UPSETS = 10, 5
#: A smaller change in log loss, as a share of it, is not worth a claim.
LEAST_GAIN = 0.002
#: Stricter than the intervals: folds learn from each other's outcomes, which adds variance that the test cannot see.
_LEVEL = 0.005
#: The share of a gain that must remain forward in time, where fits have less to learn from.
_HELD = 0.25

_ADDITIONS = {
    "better": "The outside forecasts add to what the market knows",
    "worse": "The outside forecasts make the model worse",
    "unclear": "The outside forecasts do not clearly add to what the market knows",
    "negligible": "The outside forecasts change the model by too little to matter",
}


class Evidence(NamedTuple):
    """A gain, in units in which 0 is none."""

    gain: Interval
    #: The chance of as large a gain if the baseline were right.
    p_value: float
    upsets: float
    #: The gain forward in time; NaN if that was not scored.
    forward: float
    #: The least gain that matters.
    least: float


def judge(sample: Sample, evidence: Evidence, design: Design) -> tuple[str, float]:
    """The finding, and about how many more clusters a test needs (NaN if there are enough)."""
    gain, least = evidence.gain, evidence.least
    if round(sample.n_effective) < FEWEST_CLUSTERS:
        return "few_clusters", FEWEST_CLUSTERS - round(sample.n_effective)
    if evidence.upsets < FEWEST_UPSETS:
        return "few_upsets", np.ceil(sample.n_clusters * (FEWEST_UPSETS / evidence.upsets - 1))
    is_unclear = not (gain.lower > 0 or gain.upper < 0)
    if (max(-gain.lower, gain.upper) if is_unclear else abs(gain.estimate)) < least:
        return "negligible", np.nan
    if is_unclear:
        return "unclear", np.nan
    if gain.upper < 0:
        return "worse", np.nan
    if evidence.p_value >= _LEVEL:
        return "unconfirmed", np.nan
    if design.has_hindsight:
        return "lookahead", np.nan
    return "not_forward" if evidence.forward < _HELD * gain.estimate else "better", np.nan


def rank(
    rows: pd.DataFrame, forward: pd.DataFrame | None, baseline: str, clip: float, design: Design
) -> dict[str, Any]:
    """A row of ``findings``: the model's log loss against this baseline's."""

    def columns(table: pd.DataFrame) -> tuple[Any, Any, Any]:
        ours, theirs = (table[name].to_numpy().clip(clip, 1 - clip) for name in ("model", baseline))
        return ours, theirs, table["outcome"].to_numpy()

    sample, (ours, theirs, outcome) = Sample(rows), columns(rows)
    ratio = compare(sample, ours, theirs, outcome, "log_loss")[1]
    forward_ratio = np.nan
    if forward is not None and len(forward):
        *forecasts, later_outcome = columns(forward)
        forward_ratio = np.divide(*(LOSSES["log_loss"](forecast, later_outcome).sum() for forecast in forecasts))
    # The model's gain in log loss is a constant plus the winnings of these stakes.
    stakes = logit(ours) - logit(theirs)
    with np.errstate(divide="ignore"):
        gain = Interval(*-np.log([ratio.estimate, ratio.upper, ratio.lower]))
    p_value = sample.p_value(stakes, theirs, outcome)
    evidence = Evidence(gain, p_value, sample.expected_upsets(theirs), -np.log(forward_ratio), LEAST_GAIN)
    return summary_row(sample, evidence, design) | ratio.columns("ratio") | {"forward_ratio": forward_ratio}


def summary_row(sample: Sample, evidence: Evidence, design: Design) -> dict[str, Any]:
    finding, needed = judge(sample, evidence, design)
    return {
        "finding": finding,
        "p_value": evidence.p_value,
        "n_clusters": sample.n_clusters,
        "n_effective": sample.n_effective,
        "expected_upsets": evidence.upsets,
        "n_more_needed": needed,
    }


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def spell(estimate: float, lower: float, upper: float) -> str:
    """A ratio and its interval, with enough digits to tell a bound from 1."""
    if not np.isfinite(upper):
        return f"{estimate:.3f}"
    digits = 4 if min(abs(lower - 1), abs(upper - 1)) < 0.001 else 3
    return f"{estimate:.{digits}f} ({lower:.{digits}f} to {upper:.{digits}f})"


def shortage(row: Any, unit: str) -> str:
    """Why nothing is claimed for want of evidence; or nothing."""
    if row["finding"] == "unconfirmed":
        chance = f"{100 * row['p_value']:.2f}%"
        return f" Right prices would give as much {chance} of the time, and a finding needs under {_LEVEL:.1%}."
    if not lacking(row, unit):
        return ""
    needed = counted(float(f"{row['n_more_needed']:.2g}"), f"more {unit}")
    if row["finding"] == "few_upsets":
        return f" The prices expect {row['expected_upsets']:.1f}, and a test needs {FEWEST_UPSETS}: about {needed}."
    effective = round(row["n_effective"])
    unequal = f", which weigh as {effective} of equal size" if effective < row["n_clusters"] else ""
    return f" It has {counted(row['n_clusters'], unit)}{unequal}, and a test needs at least {needed}."


def lacking(row: Any, unit: str) -> str | None:
    """What there are too few of, if that is the finding."""
    return {"few_clusters": "independent days" if unit == "day" else "events", "few_upsets": "likely upsets"}.get(
        row["finding"]
    )


def sentence(row: Any, baseline: str, unit: str) -> str:
    noun, ratio = FORECASTS[baseline], spell(row["ratio"], row["ratio_lower"], row["ratio_upper"])
    if few := lacking(row, unit):
        opening = f"There are too few {few} to rank the model and {noun}"
        return f"{opening}: log loss ratio {row['ratio']:.3f}.{shortage(row, unit)}"
    opening = {
        "better": f"The model beats {noun}",
        "worse": f"The model is worse than {noun}",
        "unclear": f"The model is not clearly different from {noun}",
        "unconfirmed": f"The model's gain on {noun} may be luck",
        "negligible": f"The model differs from {noun} by too little to matter",
        "not_forward": f"The model's gain on {noun} does not hold forward in time",
        "lookahead": f"The model's gain on {noun} cannot be trusted, as the horizon was placed with hindsight",
    }[row["finding"]]
    if baseline == "market_alone":
        opening = _ADDITIONS.get(row["finding"], opening)
    is_checked = row["finding"] in {"better", "not_forward"} and np.isfinite(row["forward_ratio"])
    forward = f", and {row['forward_ratio']:.3f} forward in time" if is_checked else ""
    return f"{opening}: log loss ratio {ratio}{forward}.{shortage(row, unit)}"


def cautions(design: Design) -> list[str]:
    found = list(design.notes)
    if design.folds_share_a_day:
        found.append(
            "Most events resolved on one day, so each fold is fitted on that day's results. That flatters the model "
            "and recalibration."
        )
    return found
