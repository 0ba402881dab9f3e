"""Any long table of bars or trades, which covers PredictIt, Intrade and pmxt."""

import re
from dataclasses import dataclass

import polars as pl

from .._names import CLOSES, CONTRACTS, DAYS, KNOWN, NAMES, PERIODS, name_key
from .._numbers import read_numbers, read_prices, read_volumes
from .._table import Table
from .._times import SECOND, is_period_number, read_times
from ._common import Rows, by_market, join_ids, market_columns, read_facts
from .candles import stamp_at_ends, without_settlements
from .tokens import orient

_TRADE_IDS = ("tradeid", "id", "transactionhash")
_NOT_MARKETS = re.compile("side|direction|type|buy|trader|wallet|user|maker|taker|note|comment")


@dataclass
class _Habits:
    """What a venue's own downloads leave unsaid."""

    zone: str = "UTC"
    dayfirst: bool | None = None
    unit: str | None = None
    has_local_ids: bool = False


def histories(table: Table) -> Rows:
    if _lists_markets(table):
        raise table.error("lists markets, not their histories; give it apart from those, as markets= or outcomes=")
    log_odds_column = table.find("log_odds")
    price_column = table.find("price") if log_odds_column else table.require("price")
    price_key = name_key(price_column or "")
    volume_column = None if table.chosen("size") else table.find("volume")
    amount_column = volume_column or table.find("size")
    is_trades = price_key not in CLOSES and (amount_column != volume_column or table.has("tradeid"))
    time_column = table.find("time")
    habits = _recognise(table, time_column)

    market = read_market_ids(table, is_trades)
    time, has_clock = _read_time(table, time_column, habits, market, is_trades)
    log_odds = None
    if log_odds_column is not None:
        log_odds, habits.unit = read_numbers(table, log_odds_column), "probability"
        table.flag(log_odds_column, ~log_odds.is_finite().fill_null(False), "which is not a finite number")
    if price_column is not None:
        price = read_prices(table, price_column, habits.unit, market)
    else:
        price = 1 / (1 + (-read_numbers(table, log_odds_column)).exp())
    frame = table.frame(
        market=market,
        time=time,
        price=price,
        log_odds=log_odds,
        volume=read_volumes(table, amount_column, price_column) if amount_column else None,
        trade_id=table.text(column) if is_trades and (column := table.named(*_TRADE_IDS)) else None,
        signed_volume=read_numbers(table, column) if (column := table.find("signed_volume")) else None,
        **_read_quotes(table, market),
        **read_facts(table, *(() if price_key in CLOSES else ("closetime",))),
    )
    if market is None and table.reading.market_id is None:
        _check_one_market(table, frame)
    if price_key in CLOSES:
        frame = without_settlements(table, frame)
    elif log_odds is None and "yes" not in price_key:
        frame = orient(table, frame, is_trades)
    if has_clock and not is_trades:
        zone = table.reading.timezone or habits.zone
        frame = stamp_at_ends(table, frame, name_key(time_column or ""), price_key in CLOSES, zone)
    return Rows(frame, is_trades, has_clock, habits.has_local_ids)


def _read_quotes(table: Table, market: pl.Series | None) -> dict[str, pl.Series]:
    """Return the best bid and ask, less those of a book that is crossed or empty."""
    if not all(columns := [table.find("bid"), table.find("ask")]):
        return {}
    bid, ask = (read_prices(table, str(column), None, market) for column in columns)
    is_void = ((bid > ask) | ((bid == 0) & (ask == 1))).fill_null(False)
    table.reading.note("crossed or empty quotes dropped", is_void.sum())
    return {"bid": bid.set(is_void, None), "ask": ask.set(is_void, None)}


def read_market_ids(table: Table, is_trades: bool, is_listing: bool = False) -> pl.Series | None:
    """Return the ids: a market's, joined to its contract's where the table has both."""
    usual = filter(None, (table.named(*names) for names in (NAMES["market_id"], CONTRACTS)))
    if columns := table.chosen("market_id") or list(usual):
        return join_ids(*map(table.text, columns))
    # Among trades, `id` is the trade's and `name` the trader's. An `id` that never repeats numbers the rows.
    if not is_trades and (column := table.named("id")):
        ids = table.text(column)
        if is_listing or (repeats := by_market(table.frame(id=ids), pl.col("id").is_duplicated().any())).all():
            return ids
        if repeats.any():
            table.judge_files_apart()
    column = table.named("question", "title") or (None if is_trades else table.named("name"))
    return table.text(column) if column else None


def _lists_markets(table: Table) -> bool:
    """A venue's table of markets has a latest price and a time of creation, which would pass for a bar."""
    if table.chosen("time"):
        return False
    time = table.find("time")
    if not table.find("price") and not table.find("log_odds") and not time:
        return table.find("outcome") is not None
    is_venues = table.has("ticker", "status", "result") or table.has("outcomeprices") or table.has("outcometype")
    return is_venues and name_key(time or "createdat") in ("createdtime", "createdat") and not table.find("size")


def _recognise(table: Table, time_column: str | None) -> _Habits:
    """Tell PredictIt's and Intrade's files by their columns, and by dates that no spreadsheet has respelt."""
    if table.has("closeshareprice") or table.has("contractsymbol", "closeprice"):
        is_american = table.text(time_column).str.ends_with("M").all()
        has_market = table.chosen("market_id") or table.named(*NAMES["market_id"])
        has_local_ids = not has_market and table.has("contractname")
        return _Habits("America/New_York", False if is_american else None, has_local_ids=has_local_ids)
    if table.columns == ["Date", "Open", "Low", "High", "Close", "Volume"]:
        is_intrade = table.text(time_column).str.contains(r"^\w{3} \d\d?, (200\d|201[0-3])$")
        if is_intrade.all():
            return _Habits(unit="cents")
        if is_intrade.any():
            table.judge_files_apart()
    return _Habits()


def _unknown_columns(table: Table) -> list[str]:
    named = {name for role in table.reading.columns for name in table.chosen(role)}
    return [column for column in table.columns if name_key(column) not in KNOWN and column not in named]


def _read_time(
    table: Table, column: str | None, habits: _Habits, market: pl.Series | None, is_trades: bool
) -> tuple[pl.Series, bool]:
    """Return each row's place in time, and whether that is a clock's time or only an order."""
    if column is None:
        if _unknown_columns(table):
            table.require("time")  # One of them may be the time, and the rows in any order.
        table.reading.note("rows taken in the order given, for want of times", table.height)
        return table.rows.cast(pl.Int64), False
    is_counter = name_key(column) in PERIODS and not table.text(column).head(20).str.contains(r"\d[-/:]|\d{9}").any()
    has_clock = not (is_counter or is_period_number(table, column))
    if has_clock:
        values, day_column = None, table.named(*DAYS)
        if day_column not in (None, column) and table.text(column).head(20).str.contains(r"^\s*\d\d?:\d\d").any():
            values = table.text(day_column) + " " + table.text(column)
        series = None if is_trades else table.text(None) if market is None else market
        time = read_times(table, column, zone=habits.zone, dayfirst=habits.dayfirst, values=values, markets=series)
    else:
        time = (read_numbers(table, column) * SECOND).round().cast(pl.Int64, strict=False)
    table.flag(column, time.is_null(), "and every row needs a time")
    return time, has_clock


def _check_one_market(table: Table, frame: pl.DataFrame) -> None:
    """Refuse a table with no known id column if another column sorts its rows into far smoother paths."""
    travel = pl.col("price").diff().abs()
    is_several = (pl.col("group").n_unique() <= pl.len() / 3) & ~pl.col("is_measure").any()
    is_several &= (pl.col("apart").mean() < 0.5 * travel.mean()) & (travel.mean() > 0.03)
    for column in _unknown_columns(table):
        values = table.raw(column)
        is_label = values.dtype in (pl.String, pl.Categorical, pl.Enum) or values.dtype.is_integer()
        if not is_label or _NOT_MARKETS.search(name_key(column)):
            continue
        if not 1 < values.n_unique() <= frame.height / (1 if table.is_stack else 3):
            continue
        is_measure = table.text(column).str.contains(r"^\W*\d*[.,]\d+\W*$|^(?i:buy|sell|yes|no)$")
        ordered = frame.with_columns(group=values, is_measure=is_measure).sort("time", maintain_order=True)
        if by_market(ordered.with_columns(apart=travel.over("group", *market_columns(frame))), is_several).any():
            raise table.error(
                f"column {column!r} seems to tell several markets apart; say so with "
                f'columns={{"market_id": "{column}"}}, or name the one market with market_id="NAME"'
            )
