"""What to tell the caller about a table whose columns are not understood. Only options that work are suggested."""

import re
from collections.abc import Callable, Iterator
from itertools import product

from .._names import KNOWN, name_key, word_set, words_of
from .._reading import Choice, KindError, ReadError, columns_option
from .plan import Plan, dated_columns

_WANTED = (
    "pmbip wants a table with a row for each price of YES, such as the header market_id,time,price over rows like "
    "rain,2026-01-05 09:00,0.57. Reshape it so or, if only the names differ, give them with columns="
)
_MOST_TRIALS = 12
_PRICE_WORDS = word_set("price px prob probability close mid midpoint")
_NOT_THE_PRICE = word_set(
    "open high low no bid ask strike change diff delta return prev previous next lag mean avg std min max time date "
    "entry exit limit target final settlement btc eth spot underlying model forecast our down put spread size"
)
_PROBABILITY = re.compile(r"\$?(0?[.,]\d+|[01]([.,]0*)?)|[\d.,]+ ?[%¢]")
_DIGIT = re.compile(r"[^\[{]*\d")
_CENTS = re.compile(r"(\d?\d|100)([.,]\d+)?")


def require_roles(plan: Plan) -> None:
    """Refuse a plan that has no price, or has no time though an unused column might be one."""
    table, roles = plan.table, plan.roles.keys()
    has_price = roles & {"price", "no_price", "log_odds"} or (roles & {"bid", "no_ask"} and roles & {"ask", "no_bid"})
    if has_price and "time" in roles:
        return
    heads = {column: head for column in plan.unused()[:100] if (head := table.head(column))}
    others = (head for column, head in heads.items() if name_key(column) not in KNOWN)
    has_time = "time" in roles or all(
        _PROBABILITY.fullmatch(cell) or not _DIGIT.match(cell) for head in others for cell in head
    )
    if has_price and has_time:
        return
    if not has_price and (nested := next((column for column in heads if heads[column][0][0] in "[{"), None)):
        raise table.error(f"has no price column, and {nested!r} holds nested lists or objects", KindError).with_choices(
            []
        )
    times = [{}] if has_time else [{"time": [column]} for column in dated_columns(table)]
    choices = [time | price for time, price in product(times, [{}] if has_price else _prices(heads))]
    lacks = " and ".join(f"no {role} column" for role, has in (("time", has_time), ("price", has_price)) if not has)
    shown = ", ".join(repr(column[:40]) for column in table.columns[:12]) + " and more" * (len(table.columns) > 12)
    problem = f"has {lacks} among {shown}" if table.has_header else f"has no header, and so {lacks}"
    raise table.error(problem, KindError).with_choices(choices)


def _prices(heads: dict[str, list[str]]) -> list[Choice]:
    """The columns that may be the price, likeliest first. A column of cents needs a fitting name, or no rival."""
    numbers = [
        name for name, head in heads.items() if all(_PROBABILITY.fullmatch(x) or _CENTS.fullmatch(x) for x in head)
    ]
    fitting = [
        name for name in numbers if not words_of(name) & _NOT_THE_PRICE and not words_of(name) >= {"last", "close"}
    ]
    sides = ([name for name in numbers if words_of(name) & {"no", "down", side} == {side}] for side in ("bid", "ask"))
    fractions = [
        name for name in fitting if all(map(_PROBABILITY.fullmatch, heads[name])) and set(heads[name]) - {"0", "1"}
    ]
    return (
        [{"price": [name]} for name in fitting if words_of(name) & _PRICE_WORDS]
        or [{"bid": [bid], "ask": [ask]} for bid, ask in zip(*sides, strict=False)]
        or [{"price": [name]} for name in fractions or fitting * (len(numbers) == 1)]
    )


def advised(error: ReadError, trial: Callable[[Choice], object]) -> ReadError:
    """Add the remedy to an error that has `choices`. The `trial` reads the source again, with more columns named."""
    budget = iter(range(_MOST_TRIALS))

    def working(error: ReadError, earlier: Choice) -> Iterator[Choice]:
        """Yield each choice that gives a sound result, with whatever further columns it needs for that."""
        for choice, _ in zip(error.choices or (), budget, strict=False):
            try:
                trial(earlier | choice)
            except ReadError as further:
                yield from filter(None, [next(working(further, earlier | choice), None)])
            else:
                yield earlier | choice

    if not (first := next(found := working(error, {}), None)):
        return type(error)(f"{error}{error.otherwise}. {_WANTED}")
    others = [other["price"][0] for other in found if other["price"] != first["price"]] if "price" in first else []
    also = f"; the price could also be {' or '.join(map(repr, dict.fromkeys(others)))}" * bool(others)
    return type(error)(f"{error}; name it with {columns_option(**first)}{also}{error.otherwise}")
