"""Checks that each market's rows are one market: no unused column sorts them into several, and no price seesaws."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..._common._arrays import Flags, Floats
from .._names import NAMES, word_set, words_of
from .._reading import columns_option
from .._tables.table import MISSING, Labels, Table
from .numbers import plain_numbers
from .plan import Kind, Plan, join_columns
from .rows import Rows, stable_order
from .times import DAY
from .tokens import holds_tokens, levels, token_labels

_PART_WORDS = word_set("contract candidate runner selection option answer stock platform venue")
_MARKET_WORDS = _PART_WORDS | word_set("market question game match race ticker slug")
_NAME_WORDS = word_set("id name text title label key code")
_CONTRACT_WORDS = _MARKET_WORDS | word_set(
    "id team player state bet subject strike line threshold bracket token outcome"
)
_OTHER_WORDS = word_set(
    "trader wallet user maker taker hash note comment odds price time date timestamp url icon volume size"
)
_SEASON_WORDS = word_set("year season cycle")
_SIDES = word_set("buy sell b s bid ask long short back lay true false maker taker") | MISSING


class _Split(NamedTuple):
    """A column that seems to divide the markets, how rough that leaves their prices, and whether it plainly does."""

    column: str
    cost: float
    is_plain: bool


def separated(plan: Plan, rows: Rows) -> Rows:
    """Add to the ids the columns that plainly tell markets apart, and refuse one that only seems to."""
    table, reading = plan.table, plan.table.reading
    token, divided = token_labels(plan), rows
    if table.chosen("market_id") or (reading.market_id is not None and not plan.ids) or len(rows) < 4:
        return rows
    candidates = [column for column in plan.unused() if _may_name_markets(table, column)]
    candidates += [plan.roles[role] for role in ("event_id", "venue") if role in plan.roles]
    found: list[_Split] = []
    while candidates:
        base = divided["market"] if token is None else _pairs(divided["market"], token.codes[divided["index"]])
        if not (splits := _try(plan, divided, base, candidates, has_ids=bool(plan.ids or found))):
            break
        found.append(min(splits, key=lambda split: (not split.is_plain, split.cost)))
        candidates.remove(found[-1].column)
        if token is None and holds_tokens(plan, divided, found[-1].column):
            plan.roles["token"] = found.pop().column
            token = token_labels(plan)
            continue
        columns = sorted((split.column for split in found), key=lambda column: len(table.labels(column).names))
        labels = join_columns(table, columns)
        divided = rows.divided(Labels(labels.codes[rows["index"]], labels.names))
    for split in found:
        if not split.is_plain:
            keep = columns_option(market_id=plan.ids) if plan.ids else 'market_id="NAME"'
            raise table.error(
                f"column {split.column!r} seems to tell several markets apart; say so with "
                f"{columns_option(market_id=plan.ids + columns)}, or that it does not with {keep}"
            )
    if found:
        reading.note(f"markets told apart by {' and '.join(map(repr, columns))}", len(divided.ids))
        is_global = any(words_of(column) & {"id", "ticker", "slug", "question"} for column in columns)
        plan.has_local_ids |= not plan.ids and not is_global
        plan.ids += columns
    return divided


def _may_name_markets(table: Table, column: str) -> bool:
    values, words = table.raw(column), words_of(column)
    if words & _OTHER_WORDS or pa.types.is_nested(values.type) or pa.types.is_temporal(values.type):
        return False
    if not pa.types.is_dictionary(values.type) and not 1 < pc.count_distinct(values).as_py() <= table.height / 2:
        return False
    return not set(table.words(column).names) <= _SIDES


def _pairs(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Number the distinct pairs of two codes."""
    return np.asarray(pc.dictionary_encode(first.astype(np.int64) * (second.max() + 1) + second).indices.to_numpy())


def _steps(groups: NDArray[Any], level: Floats, time: NDArray[Any]) -> tuple[Floats, Flags, NDArray[Any]]:
    """For each row: the move from the one before in its group, whether they share a time, and which row that is."""
    order, before = stable_order(groups), np.empty(len(groups), np.int64)
    before[order] = np.where(np.diff(groups[order], prepend=-1) == 0, np.roll(order, 1), -1)
    return np.where(before < 0, np.nan, abs(level - level[before])), (time == time[before]) & (before >= 0), before


def _try(plan: Plan, rows: Rows, base: NDArray[Any], columns: list[str], *, has_ids: bool) -> list[_Split]:
    """Judge each column by how it would change the moves and the ties within the `base` groups."""
    table, level = plan.table, rows.carried(levels(rows))
    move, is_tie, before = _steps(base, level, rows["time"])
    is_tie &= plan.kind != Kind.TRADES
    travel, splits = rows.sum(move, move > 0), []
    if table.named(*NAMES["market_id"]) and not is_tie.any() and (travel <= np.maximum(0.3, 0.01 * rows.sizes)).all():
        return []
    for column in columns:
        codes, words = table.labels(column).codes[rows["index"]], words_of(column)
        groups = _pairs(base, codes)
        own_move, is_own_tie, _ = _steps(groups, level, rows["time"])
        is_own_tie &= own_move > 0  # A repeated row contradicts nothing.
        n_groups, is_switch = groups.max() + 1, (codes != codes[before]) & (move >= 0)
        if (codes == codes[0]).all() or n_groups > 0.75 * len(rows):
            continue
        is_named, is_text = bool(words & _CONTRACT_WORDS), plain_numbers(table, column) is None
        is_named &= is_text or bool(words & {"id", "strike", "line", "threshold", "outcome"})
        is_label = is_named or is_text
        own_travel = np.nansum(own_move)  # None is left by a column that only restates the price.

        # Where the column comes back to a label, is the price far nearer to that label's last than to the row before?
        returns = is_switch & (own_move >= 0)
        count, apart, together = rows.sum(returns), rows.sum(move, returns), rows.sum(own_move, returns)
        is_smoother = (together < 0.5 * count / (count + 6) * apart) & (count >= np.maximum(3, 0.1 * rows.sizes))
        is_smoother &= apart > np.maximum(0.3, count * (0.02 if is_named else 0.06))  # More than a spread's bounce.
        is_smoother &= apart * rows.sum(own_move >= 0) > 3 * count * rows.sum(own_move, own_move > 0)
        interleaves = count[is_smoother].sum() > 0.5 * count.sum()
        # Or do markets follow one another, each starting far from where the last one ended?
        follows = not has_ids and 2 <= is_switch.sum() < n_groups
        follows = follows and np.median(move[is_switch]) > 0.2 + 5 * own_travel / len(rows)
        # Or does it tell apart bars that share a time?
        settled = rows.sum(is_tie & is_switch & ~is_own_tie)
        is_orderly = own_travel < 0.7 * travel.sum() or (is_label and not is_own_tie.any())
        settles = (settled >= np.maximum(2, 0.1 * rows.sizes)).any()
        settles = settles and (is_named or (2 * settled.sum() >= is_tie.sum() and is_orderly))

        is_an_id = words <= _MARKET_WORDS | _NAME_WORDS | {"event"} and (words & _MARKET_WORDS or len(words) == 2)
        # A name such as "Yes" may recur under a heading that is fixed for most markets, or in a later season.
        is_heading = not plan.ids and is_named and is_text and 0 < rows.any(is_switch).mean() < 0.25
        is_heading |= (
            bool(words & _SEASON_WORDS)
            and is_switch.any()
            and (rows["time"] - rows["time"][before])[is_switch].min() > 180 * DAY
        )
        is_part = bool(words & _PART_WORDS) and words <= _PART_WORDS | _NAME_WORDS and returns.any()
        is_plain = (is_an_id and not has_ids) or is_part or is_heading
        is_plain = is_plain or (own_travel > 0 and is_label and (settles or (interleaves and is_named)))
        is_suspect = is_label and (interleaves or follows or (count[is_smoother] >= 30).any())
        is_suspect = is_suspect or (settles and is_own_tie.sum() <= 0.01 * is_tie.sum())
        if is_plain or (is_suspect and (own_travel > 0 or n_groups < 10)):
            splits.append(_Split(column, own_travel + 0.1 * (n_groups + is_own_tie.sum()), bool(is_plain)))
    return splits


def check_levels(plan: Plan, rows: Rows) -> None:
    """Fault a market that keeps leaping between two prices, as two markets or both tokens of one do when mixed."""
    table = plan.table
    if (
        plan.is_fixed
        or table.chosen("market_id")
        or table.reading.market_id is not None
        or "price" not in plan.roles
        or not len(rows)
    ):
        return
    price = rows["price"]
    leap = np.diff(price, prepend=0)
    is_leap = ((leap > 0.2) | (leap < -0.2)) & ~rows.is_first & (price > 0) & np.roll(price > 0, 1)
    at, leaps = np.flatnonzero(is_leap), rows.sum(is_leap)
    leap = leap[at]
    is_back = np.zeros(len(rows), bool)
    is_back[at[1:][abs(leap[1:] + leap[:-1]) < 0.1 * abs(leap[1:])]] = True
    is_back[at[leaps[leaps > 0].cumsum() - leaps[leaps > 0]]] = False  # A market's first leap returns from nothing.
    is_mixed = (rows.sum(is_back) >= np.maximum(7, 0.75 * leaps)) & (leaps >= 0.25 * rows.sizes)
    if is_mixed.any():
        keep = columns_option(market_id=plan.ids) if plan.ids else 'market_id="NAME"'
        table.flag(
            plan.roles["price"],
            rows["index"][is_leap & rows.spread(is_mixed)],
            "and the price keeps leaping between two levels, as when two markets or tokens are mixed; add the column "
            f"that tells them apart, or say that there is none with {keep}",
        )
