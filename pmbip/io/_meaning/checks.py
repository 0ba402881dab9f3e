"""Refuse a table that lacks a price or a time, or whose rows may be of more markets than its ids say."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa

from ..._common._arrays import Floats, Integers
from .._names import KNOWN, name_key, word_set, words_of
from .._reading import WANTED, KindError, MixedError, columns_option
from .._tables.table import MISSING, Table
from .numbers import plain_numbers
from .plan import Kind, Plan
from .rows import Rows, stable_order
from .times import DAY
from .tokens import SIDES, levels

_PROBABILITY = re.compile(r"\$?(0?[.,]\d+|[01]([.,]0*)?)|[\d.,]+ ?[%¢]")
_MARKET_WORDS = word_set(
    "market question subject game match race season ticker slug contract candidate runner selection option answer "
    "stock platform venue strike threshold"
)
_TOKEN_WORDS = word_set("outcome token yes")
_PRICE_WORDS = word_set("close price prob probability bid back yes")
_NAME_WORDS = word_set("id name text title label key code type bet")
_OTHER_WORDS = word_set(
    "trader wallet user maker taker hash note comment odds price time date timestamp url icon volume size"
)
_FLAGS = word_set("0 1 0.0 1.0 true false")
LEAP, _FEWEST_RETURNS = 0.2, 7
_BOUNCE = 0.06  # Trades that cross a spread to and fro move the price by less.
_SIDES = word_set("buy sell b s bid ask long short back lay true false maker taker") | MISSING


def require_roles(plan: Plan) -> None:
    """Rows may go in the order given, but not beside an unknown column that might be their time."""
    table, roles = plan.table, plan.roles.keys()
    has_price = roles & {"price", "no_price", "log_odds"} or (roles & {"bid", "no_ask"} and roles & {"ask", "no_bid"})
    if has_price and "time" in roles:
        return
    cells = [(column, cell) for column in plan.unused()[:100] for cell in table.head(column)]
    unknown = (cell for column, cell in cells if name_key(column) not in KNOWN)
    has_time = "time" in roles or all(_PROBABILITY.fullmatch(x) or not re.match(r"[^\[{]*\d", x) for x in unknown)
    if not has_price and (nested := next((column for column, cell in cells if cell[0] in "[{"), None)):
        raise table.error(f"has no price column, and {nested!r} holds nested lists or objects. {WANTED}", KindError)
    if lacks := [role for role, has in (("time", has_time), ("price", has_price)) if not has]:
        shown = ", ".join(repr(column[:40]) for column in table.columns[:12]) + " and more" * (len(table.columns) > 12)
        asked = "".join(f" {name!r}" for role in lacks for name in table.reading.chosen(role))
        option = f" or, if only the names differ, give {columns_option(**dict.fromkeys(lacks, 'NAME'))}"
        problem = f"has no {' or '.join(lacks)} column{asked} among {shown}"
        raise table.error(f"{problem}. {WANTED}{'' if not has_price and _is_side_by_side(plan) else option}", KindError)


def _is_side_by_side(plan: Plan) -> bool:
    """Tell markets that have a column each, such as close_A, close_B and close_C. To name one would lose the others."""
    table, time = plan.table, plan.roles.get("time")
    counts = Counter(word for column in plan.unused() for word in words_of(column) & _PRICE_WORDS)
    is_long = bool(plan.ids) or table.count_distinct(time) <= table.height / 2
    return not is_long and (max(counts.values(), default=0) > 2 or time is None)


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
        if suspects := sorted((name for name in columns if _sorts(plan, rows, level, name)), key=table.count_distinct):
            if _is_a_flag_of_tokens(table, suspects[0]):
                raise table.error(
                    f"column {suspects[0]!r} seems to say whether each price is of YES or of NO; if it does, write it "
                    f"as yes and no in a column named token, and only if it does not, give {as_they_are}"
                )
            error = MixedError(f"{table.name}: column {suspects[0]!r} seems to tell several markets apart")
            tokens = [{"token": [name]} for name in suspects if set(table.words(name).names) <= {*SIDES, *MISSING}]
            error.choices = tokens + [{"market_id": [*plan.ids, name]} for name in suspects]
            if plan.kind != Kind.BARS or not rows.is_tie().any():
                error.last_resort = f"; only if it does not, give {as_they_are}"
            raise error
    if "price" in plan.roles:
        problem = (
            "and the price keeps leaping between two levels, as when two markets or tokens are mixed; add the column "
            f"that tells them apart, or say that there is none with {as_they_are}"
        )
        table.flag(plan.roles["price"], rows["index"][_seesaws(rows)], problem)


def _is_a_flag_of_tokens(table: Table, column: str) -> bool:
    """Under is_yes a 1 is YES, and under token_index it is NO, so such a column is never read."""
    is_candidate = words_of(column) & _TOKEN_WORDS and {cell.lower() for cell in table.head(column)} <= _FLAGS
    return bool(is_candidate) and table.count_distinct(column) == 2


def _may_name_markets(table: Table, column: str) -> bool:
    """Labels may, and numbers only under a name such as game_id, or as a flag such as is_yes."""
    words, kind = words_of(column), table.raw(column).type
    if _is_a_flag_of_tokens(table, column):
        return True
    if words & _OTHER_WORDS or "price" in name_key(column) or pa.types.is_nested(kind) or pa.types.is_temporal(kind):
        return False
    is_an_id = bool(words & {"line", "year", *_MARKET_WORDS}) or bool(re.search(r"(?i)(?<!b)id$", column))
    if not is_an_id and plain_numbers(table, column) is not None:
        return False
    return 1 < table.count_distinct(column) <= table.height / 2 and not set(table.words(column).names) <= _SIDES


def _sorts(plan: Plan, rows: Rows, level: Floats, column: str) -> bool:
    """Tell whether a column varies within a market, and its name, the times or the prices suggest a second market."""
    codes, words = plan.table.labels(column).codes[rows["index"]], words_of(column)
    move = abs(level - rows.previous(level))
    if not (is_switch := (codes != np.roll(codes, 1)) & (move >= 0)).any():
        return False
    if words & _MARKET_WORDS and words <= _MARKET_WORDS | _NAME_WORDS:
        return True
    if "year" in words and np.diff(rows["time"], prepend=0)[is_switch].min() > 180 * DAY:  # It is a later season.
        return True
    order = stable_order(codes)  # Under each label the rows are still in order of market and time.
    is_same = (np.diff(codes[order]) == 0) & (np.diff(rows["market"][order]) == 0)
    own_moves = np.nan_to_num(abs(np.diff(level[order])))[is_same]
    n_splits = len(rows) - len(own_moves) - np.count_nonzero(rows.sizes)
    if not own_moves.any() and n_splits >= 10:  # The label only restates the price.
        return False
    # Markets share their times, take turns, or follow one another in a table that has no id.
    is_clash, n_switches = rows.is_tie() & (move > 0) & (plan.kind != Kind.TRADES), is_switch.sum()
    if is_clash.sum() >= max(2, 0.1 * n_switches) and is_switch[is_clash].mean() > 0.9:
        return True
    usual = max(_BOUNCE, (2 + 5 / np.sqrt(n_switches)) * own_moves.mean())
    return bool(n_switches >= (n_splits + 3 if plan.ids else 2) and move[is_switch].mean() > usual)


def _seesaws(rows: Rows) -> Integers:
    """Find the leaps of the markets in which most leaps undo the one before."""
    price = rows["price"]
    leap = np.diff(price, prepend=0)
    if np.count_nonzero(is_leap := (leap > LEAP) | (leap < -LEAP)) <= _FEWEST_RETURNS:
        return np.zeros(0, np.int64)
    at = np.flatnonzero(is_leap & ~rows.is_first & (price > 0) & np.roll(price > 0, 1))
    leaps, size = Rows(rows.ids, {"market": rows["market"].take(at)}), leap.take(at)
    is_back = abs(size + leaps.previous(size)) < 0.1 * abs(size)
    is_mixed = (leaps.sum(is_back) >= np.maximum(_FEWEST_RETURNS, 0.75 * leaps.sizes)) & (leaps.sizes >= rows.sizes / 4)
    return at.compress(leaps.spread(is_mixed))
