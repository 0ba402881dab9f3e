"""Checks that each market's rows are one market: no unused column sorts them into several, and no price seesaws."""

import re

import numpy as np
import pyarrow as pa

from ..._common._arrays import Floats, Integers
from .._names import word_set, words_of
from .._reading import columns_option
from .._tables.table import MISSING, Table
from .numbers import plain_numbers
from .plan import Kind, Plan
from .rows import Rows, stable_order
from .times import DAY
from .tokens import SIDES, levels

_MARKET_WORDS = word_set(
    "market question subject game match race season ticker slug contract candidate runner selection option answer "
    "stock platform venue strike threshold"
)
_NAME_WORDS = word_set("id name text title label key code type bet")
_OTHER_WORDS = word_set(
    "trader wallet user maker taker hash note comment odds price time date timestamp url icon volume size"
)
_FEWEST_RETURNS = 7
_SIDES = word_set("buy sell b s bid ask long short back lay true false maker taker") | MISSING


def check_markets(plan: Plan, rows: Rows) -> None:
    """The caller's own ids are trusted, but those that a message is about to suggest are checked."""
    table, reading = plan.table, plan.table.reading
    is_stated = table.chosen("market_id") or (reading.market_id is not None and not plan.ids)
    if plan.is_fixed or len(rows) < 4 or (is_stated and not reading.is_trial):
        return
    as_they_are = columns_option(market_id=plan.ids) if plan.ids else 'market_id="NAME"'
    columns = plan.unused() + [plan.roles[role] for role in ("event_id", "venue") if role in plan.roles]
    if columns := [column for column in columns if _may_name_markets(table, column)]:
        level = rows.carried(levels(rows))
        costs = {column: cost for column in columns if (cost := _cost_of_split(plan, rows, level, column)) is not None}
        if suspects := sorted(costs, key=costs.__getitem__):
            choices = [{"token": [name]} for name in suspects if set(table.words(name).names) <= {*SIDES, *MISSING}]
            choices += [{"market_id": [*plan.ids, name]} for name in suspects]
            has_clashes = plan.kind == Kind.BARS and rows.is_tie().any()
            error = table.error(f"column {suspects[0]!r} seems to tell several markets apart")
            raise error.with_choices(choices, "" if has_clashes else f"; only if it does not, give {as_they_are}")
    if "price" in plan.roles:
        problem = (
            "and the price keeps leaping between two levels, as when two markets or tokens are mixed; add the column "
            f"that tells them apart, or say that there is none with {as_they_are}"
        )
        table.flag(plan.roles["price"], rows["index"][_seesaws(rows)], problem)


def _may_name_markets(table: Table, column: str) -> bool:
    """Labels may, and numbers only under a name such as game_id."""
    words, kind = words_of(column), table.raw(column).type
    if words & _OTHER_WORDS or pa.types.is_nested(kind) or pa.types.is_temporal(kind):
        return False
    is_an_id = bool(words & {"line", "year", *_MARKET_WORDS}) or bool(re.search(r"(?i)(?<!b)id$", column))
    if not is_an_id and plain_numbers(table, column) is not None:
        return False
    return 1 < table.count_distinct(column) <= table.height / 2 and not set(table.words(column).names) <= _SIDES


def _cost_of_split(plan: Plan, rows: Rows, level: Floats, column: str) -> float | None:
    """How rough the prices would be if this column joined the id; None if nothing suggests that it should."""
    codes, words = plan.table.labels(column).codes[rows["index"]], words_of(column)
    order = stable_order(codes)  # Under each label the rows are still in order of market and time.
    is_same = (np.diff(codes[order], prepend=-1) == 0) & (np.diff(rows["market"][order], prepend=-1) == 0)
    before = np.empty(len(rows), np.int64)
    before[order] = np.where(is_same, np.roll(order, 1), -1)
    move, own_move = abs(level - rows.previous(level)), np.where(before < 0, np.nan, abs(level - level[before]))
    is_switch = (codes != np.roll(codes, 1)) & (move >= 0)
    if not is_switch.any():
        return None
    is_named = bool(words & _MARKET_WORDS) and words <= _MARKET_WORDS | _NAME_WORDS
    is_named |= "year" in words and (rows["time"] - np.roll(rows["time"], 1))[is_switch].min() > 180 * DAY
    # Where the column comes back to a label, is the price far nearer to that label's last than to the row before?
    returns = is_switch & (own_move >= 0)
    count, apart, together = rows.sum(returns), rows.sum(move, returns), rows.sum(own_move, returns)
    is_smoother = (together < 0.5 * count / (count + 6) * apart) & (count >= np.maximum(3, 0.1 * rows.sizes))
    is_smoother &= apart > np.maximum(0.3, 0.06 * count)  # That is more than a spread's bounce.
    is_smoother &= apart * rows.sum(own_move >= 0) > 3 * count * rows.sum(own_move, own_move > 0)
    interleaves = count[is_smoother].sum() > min(0.5 * count.sum(), 30)
    # Or do markets follow one another, each starting far from where the last one ended?
    travel = np.nansum(own_move)
    follows = not plan.ids and is_switch.sum() >= 2 and not returns.any()
    follows = follows and np.median(move[is_switch]) > 0.2 + 5 * travel / len(rows)
    # Or does it tell apart the rows that share a time?
    is_tie = rows.is_tie() & (plan.kind != Kind.TRADES)
    n_clashes = (is_tie & (rows["time"] == rows["time"][before]) & (own_move > 0)).sum()
    settles = (rows.sum(is_tie & is_switch & (move > 0)) >= np.maximum(2, 0.1 * rows.sizes)).any()
    n_groups = (~is_same).sum()
    is_suspect = interleaves or follows or (settles and n_clashes <= 0.1 * is_tie.sum())
    if is_named or (is_suspect and (travel > 0 or n_groups < 10)):  # A label that restates the price leaves no travel.
        return float(travel + 0.1 * (n_groups + n_clashes))
    return None


def _seesaws(rows: Rows) -> Integers:
    """Find the leaps of the markets in which most leaps undo the one before."""
    price = rows["price"]
    leap = np.diff(price, prepend=0)
    if np.count_nonzero(is_leap := (leap > 0.2) | (leap < -0.2)) <= _FEWEST_RETURNS:
        return np.zeros(0, np.int64)
    at = np.flatnonzero(is_leap & ~rows.is_first & (price > 0) & np.roll(price > 0, 1))
    leaps, size = Rows(rows.ids, {"market": rows["market"].take(at)}), leap.take(at)
    is_back = abs(size + leaps.previous(size)) < 0.1 * abs(size)
    is_mixed = (leaps.sum(is_back) >= np.maximum(_FEWEST_RETURNS, 0.75 * leaps.sizes)) & (leaps.sizes >= rows.sizes / 4)
    return at.compress(leaps.spread(is_mixed))
