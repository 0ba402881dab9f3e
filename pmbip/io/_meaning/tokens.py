"""Tables that quote each row in its own token. Every price becomes that of YES.

A yes/no column may instead be the market's result, or the taker's side beside a YES price. Unless the table shows
which it is, the caller must say.
"""

import numpy as np

from ..._common._arrays import Floats
from ...histories._labels import OUTCOME_WORDS
from .._names import TOKEN_IDS, name_key, words_of
from .._reading import columns_option
from .._tables.labels import Labels
from .._tables.table import MISSING
from .plan import Kind, Plan
from .rows import Rows

SIDES = dict.fromkeys(("yes", "y", "token1", "up", "over"), 1)
SIDES |= dict.fromkeys(("no", "n", "token2", "down", "under"), -1)
SIDES |= {f"{verb}{word}": side for verb in ("buy_", "buy ", "sell_", "sell ") for word, side in SIDES.items()}
_SIDE_NAMES = ("side", "direction", "position", "action")
_TAKERS = {"buy": 1, "b": 1, "sell": -1, "s": -1, "yes": 2, "no": -2}  # A buyer of the row's token; a buyer of YES.
_TWO_TOKEN_WORDS = frozenset(("condition", "asset", "usdc", "wallet", "hash", "polymarket"))


def levels(rows: Rows) -> Floats:
    """Each row's price, or else its mid; NaN for neither."""
    price = np.where(rows["price"] > 0, rows["price"], np.nan)
    return np.where(np.isnan(price), (rows["bid"] + rows["ask"]) / 2, price) if "bid" in rows else price


def complement(prices: Floats, *, are_bids: bool = False) -> Floats:
    """The other token's prices. A price or an ask of 0 stays, since it stands for none."""
    return np.where((prices == 0) & (not are_bids), 0, (1 - prices).round(14))


def _token_column(plan: Plan) -> str | None:
    """The column that names each row's token, by a word such as No or by its id."""
    table, column = plan.table, plan.roles.pop("token", None)
    if table.chosen("token") or plan.is_fixed:
        return column
    is_one_token = not set(map(name_key, plan.ids)).isdisjoint(TOKEN_IDS)
    if is_one_token or {"log_odds", "no_price"} & set(plan.roles) or "yes" in words_of(plan.roles.get("price", "")):
        return None
    words = set(table.words(column).names) - MISSING
    are_results = all(word in OUTCOME_WORDS or word == "void" or word[0].isdigit() for word in words)
    is_result = table.reading.has_own_outcomes or (are_results and not words <= SIDES.keys())
    if words and column not in plan.ids and not (name_key(column or "") == "outcome" and is_result):
        return column
    for name in _SIDE_NAMES if plan.kind == Kind.TRADES else ["side"]:
        column = table.find("token", name)
        if column not in plan.sources and not SIDES.keys().isdisjoint(table.words(column).names):
            return column
    return table.named(*TOKEN_IDS)


def as_yes(plan: Plan, rows: Rows) -> Rows:
    table, is_no = plan.table, np.zeros(len(rows), bool)
    if len(rows) and (column := _token_column(plan)) is not None:
        plan.roles["token"] = column
        rows["side"] = table.words(column).map(lambda word: SIDES.get(word, 0), np.int8)[rows["index"]]
        if _holds_tokens(plan, rows, column):
            rows = _with_named_sides(plan, rows, table.labels(column))
            is_no = rows["side"] < 0
        del rows.columns["side"]
    if is_no.any():
        table.reading.note("NO prices flipped to YES", is_no.sum())
        flipped = {"price": complement(rows["price"])}
        if "bid" in rows:  # A bid for NO is an offer of YES.
            flipped |= {"bid": complement(rows["ask"]), "ask": complement(rows["bid"], are_bids=True)}
        if "bid_size" in rows:
            flipped |= {"bid_size": rows["ask_size"], "ask_size": rows["bid_size"]}
        rows.columns |= {name: np.where(is_no, values, rows[name]) for name, values in flipped.items()}
    is_makers, lists_trades = rows.columns.pop("is_makers", False), table.reading.lists_trades
    if "taker_side" in plan.roles and ("volume" in rows or lists_trades) and "signed_volume" not in rows:
        sign = table.words(plan.roles["taker_side"]).map(lambda side: _TAKERS.get(side, 0), int)[rows["index"]]
        if name_key(plan.roles["taker_side"]) == "side":  # Beside a side of yes or no, an action may say "sell".
            sign[table.words(table.named("action")).is_in(["sell"])[rows["index"]] & (abs(sign) == 2)] *= -1
        direction = np.where(is_no & (abs(sign) == 1), -sign, np.sign(sign))
        if lists_trades:
            rows["direction"] = np.where(is_makers, -direction, direction)
        elif sign.any():
            rows["signed_volume"] = np.where(rows.spread(rows.any(sign != 0)), direction * rows["volume"], np.nan)
    if plan.kind == Kind.TRADES or plan.is_stream or not is_no.any():
        return rows
    return rows.drop(is_no & rows.spread(rows.any(~is_no)), "NO bars dropped where YES bars are given", table.reading)


def _holds_tokens(plan: Plan, rows: Rows, column: str) -> bool:
    """Tell whether a No makes a row's price that of NO, and flag the rows if that is in doubt."""
    table, key, side = plan.table, name_key(column), rows["side"]
    if plan.is_fixed or table.chosen("token") or not (side < 0).any():
        return True
    level = levels(rows)
    before = rows.previous(level)
    is_switch = (side * rows.previous(side, 0) < 0) & ~np.isnan(level + before)
    # Where the side changes, two tokens' prices sum to one, and prices of YES stay as they were.
    off_mirror, off_equal = abs(level + before - 1)[is_switch].sum(), abs(level - before)[is_switch].sum()
    is_clear = off_mirror <= max(5 * off_equal, off_equal + 0.1)
    if key in _SIDE_NAMES:
        is_clear = off_equal > max(2 * off_mirror, off_mirror + 0.1)
    elif key == "outcome" and not rows.any(side > 0)[rows.any(side < 0)].any():  # It may be each market's result.
        has_token_ids = bool(table.named(*TOKEN_IDS, "result", "resolution", "marketoutcome", "winner"))
        if plan.kind != Kind.TRADES and not has_token_ids and side.all():
            return False
        is_sided = "buy" in (words := table.words(plan.roles.get("taker_side")).names) or "sell" in words
        is_clear = plan.kind == Kind.TRADES and (has_token_ids or is_sided)
    if not is_clear:
        other = columns_option(**{"taker_side" if key in _SIDE_NAMES else "outcome": column})
        remedies = f"give {columns_option(token=column)} if it does, and {other} if not"
        table.flag(column, rows["index"][side < 0], f"which may or may not make the price that of NO; {remedies}")
    return bool(is_clear)


def _with_named_sides(plan: Plan, rows: Rows, labels: Labels) -> Rows:
    """Find the `side` of labels such as teams: 1 for YES and -1 for NO.

    In Polymarket's tables, two such labels are the tokens of one market, which bears the name of the first unless the
    table of markets says which is YES. Elsewhere each is a market of its own.
    """
    table, codes = plan.table, labels.codes[rows["index"]]
    is_named = (rows["side"] == 0) & ~labels.map(lambda name: name.lower() in MISSING, bool)[rows["index"]]
    if is_named.any() and (listing := table.reading.listing) is not None:
        pairs = Labels(rows["market"], rows.ids).joined(Labels(codes, labels.names))
        rows["side"] = np.where(is_named, pairs.map(listing.side_of, np.int8), rows["side"])
        is_named &= rows["side"] == 0
    if not is_named.any():
        return rows
    is_open, at_start = rows.any(is_named), rows["time"] == rows.spread(rows.first(rows["time"]))
    first = rows.spread(rows.reduce(np.minimum, np.where(at_start, codes, len(labels.names))))
    second = rows.spread(rows.reduce(np.maximum, np.where(codes != first, codes, -1), -1))
    has_two, has_many = rows.any(codes != first), rows.any((codes != first) & (codes != second))
    is_binary = plan.kind == Kind.TRADES and any(words_of(column) & _TWO_TOKEN_WORDS for column in table.columns)
    is_binary |= plan.is_fixed and bool(plan.ids)
    needs_no_name = name_key(plan.roles["token"]) in TOKEN_IDS and plan.kind != Kind.TRADES
    is_pair = rows.spread(is_open & ~has_many & is_binary & (has_two | (not needs_no_name)))
    table.reading.note("markets of two named tokens, read as the one in the id", rows.any(is_pair).sum())
    rows["side"] = np.where(is_pair, np.where(codes == first, 1, -1), rows["side"] * ~rows.spread(is_open))
    suffix = np.where(is_pair, first, np.where(rows.spread(is_open & has_two), codes, len(labels.names)))
    return rows.divided(Labels(suffix, [*labels.names, ""]))
