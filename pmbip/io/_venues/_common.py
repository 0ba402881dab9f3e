"""What every venue's module returns, and the steps that several of them share."""

from dataclasses import dataclass

import polars as pl

from .._numbers import read_numbers, read_prices
from .._table import Table, each_distinct
from .._times import read_times

FACTS = ("title", "event_id", "event_time", "close_time", "event_kind", "lower", "upper", "prior", "cutoff")

PAYOUTS_DROPPED = "payouts kept out of the prices"
RESTAMPED = "bars restamped from their start to their end"

OPEN = "not resolved"
VOID = "voided"
SPLIT = "paid out in part"


@dataclass
class Rows:
    """One table in the common long form.

    Attributes
    ----------
    frame : pl.DataFrame
        `row`; `time`, in microseconds, at which the price was known; and `price` of YES. Optionally `market`,
        `file`, `volume`, `log_odds`, `trade_id`, `price_before`, `fault`, and any of `FACTS`.
    is_trades : bool
        Whether rows are single trades, as against bars or quotes.
    has_clock : bool
        False if `time` only numbers the periods.
    has_local_ids : bool
        Whether ids such as "Biden" mean something only within this file.
    is_newest_first : bool
        The venue's usual order, for when the times show none.
    """

    frame: pl.DataFrame
    is_trades: bool = False
    has_clock: bool = True
    has_local_ids: bool = False
    is_newest_first: bool = False


def join_ids(*parts: pl.Series) -> pl.Series:
    """Join the parts of an id with colons, leaving out those that are empty or "n/a"."""
    if len(parts) == 1:
        return parts[0]
    rest = [pl.lit(part).str.strip_chars().replace(["", "n/a", "N/A"], None) for part in parts[1:]]
    return pl.select(
        pl.concat_str(pl.lit(parts[0]).str.strip_chars(), *rest, separator=":", ignore_nulls=True)
    ).to_series()


def read_ids(table: Table, *names: str) -> pl.Series | None:
    """Return the market ids from the caller's columns, else from any of `names` in order of preference."""
    if chosen := table.chosen("market_id"):
        return join_ids(*map(table.text, chosen))
    found = [pl.lit(table.text(column)) for name in names if (column := table.named(name))]
    return pl.select(pl.coalesce(found)).to_series() if found else None


def required_times(table: Table, column: str) -> pl.Series:
    times = read_times(table, column)
    table.flag(column, times.is_null(), "and every row needs a time")
    return times


def read_facts(table: Table, *close_names: str) -> dict[str, pl.Series]:
    """Return the columns that describe a market as a whole."""
    facts = {}
    for role in FACTS:
        column = table.find(role, *(close_names if role == "close_time" else ()))
        if column is None:
            continue
        if role == "prior":
            facts[role] = read_prices(table, column, "probability")
        elif role in ("lower", "upper"):
            facts[role] = read_numbers(table, column).fill_nan(None)
        elif role in ("title", "event_id", "event_kind"):
            facts[role] = each_distinct(table.text(column), _tidy)
        else:
            facts[role] = read_times(table, column).cast(pl.Datetime("us", "UTC"))
    return facts


def _tidy(texts: pl.Series) -> pl.Series:
    return texts.str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars().replace("", None)


def read_objects(table: Table, column: str, *fields: str) -> pl.Series:
    """Read lists of objects, as text: native in a frame, JSON in a file, or Python's spelling from a CSV."""
    values, dtype = table.raw(column), pl.List(pl.Struct(dict.fromkeys(fields, pl.String)))
    if values.dtype.is_nested():
        return values.cast(dtype, strict=False)
    text = table.text(column)
    if text.str.starts_with("[{'").any():
        text = text.str.replace_many({"'": '"', ": None": ": null", ": True": ": true", ": False": ": false"})
    return text.str.json_decode(dtype)


def as_yes(table: Table, prices: pl.Series, is_no: pl.Series) -> pl.Series:
    table.reading.note("NO prices flipped to YES", is_no.sum())
    return (1 - prices).round(14).zip_with(is_no, prices)


def drop(table: Table, frame: pl.DataFrame, where: pl.Series, what: str, *, surprise: bool = False) -> pl.DataFrame:
    """Drop and count some rows. One with a fault stays, to be reported."""
    where = where.fill_null(False)
    if "fault" in frame.columns:
        where &= frame["fault"].is_null()
    table.reading.note(what, where.sum(), surprise=surprise)
    return frame.filter(~where) if where.any() else frame


def market_columns(frame: pl.DataFrame) -> list[str]:
    """The columns that tell one market's rows, in one file, from the others."""
    return [name for name in ("file", "market") if name in frame.columns]


def by_market(frame: pl.DataFrame, expression: pl.Expr) -> pl.Series:
    """Evaluate an expression within each market of each file."""
    grouped = expression.over(keys) if (keys := market_columns(frame)) else expression
    return frame.with_columns(result=grouped)["result"]


def labels(
    table: Table,
    ids: pl.Series | None,
    payout: pl.Series,
    reason: pl.Series | None = None,
    **facts: pl.Series,
) -> pl.DataFrame:
    """Return the common table of outcomes, from what YES paid: 1, 0, a fraction, or null for `reason`."""
    paid = pl.col("outcome")
    why = pl.lit(OPEN) if reason is None else pl.lit(reason).fill_null(OPEN)
    return table.frame(market=ids, outcome=payout.cast(pl.Float64), **facts).with_columns(
        outcome=pl.when(paid.is_in([0.0, 1.0])).then(paid).cast(pl.Int64),
        reason=pl.when(paid.is_null()).then(why).when(~paid.is_in([0.0, 1.0])).then(pl.lit(SPLIT)),
    )


def lookup(words: pl.Series, meanings: dict[str, float] | dict[str, str]) -> pl.Series:
    """Return each word's meaning, or null."""
    return words.replace_strict(meanings, default=None)
