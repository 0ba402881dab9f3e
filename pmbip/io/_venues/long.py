"""Any long table of bars, trades or outcomes, which covers PredictIt, Intrade and pmxt."""

import polars as pl

from .._names import BAR_ENDS, CLOSES, CONTRACTS, DAYS, KNOWN, NAMES, PERIODS, name_key
from .._numbers import read_numbers, read_prices, read_volumes
from .._table import MISSING, Table
from .._times import DAY, SECOND, is_period_number, read_times
from ._common import VOID, Rows, as_yes, by_market, drop, join_ids, labels, lookup, read_facts

_PREDICTIT_ZONE = "America/New_York"
_PAYOUTS = (
    dict.fromkeys(("yes", "y", "true", "t", "won", "win", "winner"), 1.0)
    | dict.fromkeys(("no", "n", "false", "f", "lost", "lose", "loss", "loser"), 0.0)
    | dict.fromkeys(("mkt", "scalar", "split", "50-50", "50/50"), 0.5)
)
_VOID = ("void", "voided", "cancel", "canceled", "cancelled", "invalid", "annulled", "refunded", "removed")
_OPEN = (*MISSING, "nan", "open", "active", "pending", "unresolved", "unknown", "tbd", "?")


def histories(table: Table) -> Rows:
    log_odds_column = table.find("log_odds")
    price_column = table.find("price") if log_odds_column else table.require("price")
    volume_column = None if table.chosen("size") else table.find("volume")
    is_candles = name_key(price_column or "") in CLOSES
    size_column = None if volume_column else table.find("size")
    is_trades = size_column is not None and not is_candles
    is_predictit = table.has("closeshareprice") or table.has("contractsymbol", "closeprice")
    zone = table.reading.timezone or (_PREDICTIT_ZONE if is_predictit else "UTC")

    market, has_local_ids = _read_markets(table, is_trades)
    time_column = table.find("time")
    time, has_clock = _read_time(table, time_column, zone, market, is_predictit)
    log_odds = None
    if log_odds_column is not None:
        log_odds = read_numbers(table, log_odds_column)
        table.flag(log_odds_column, ~log_odds.is_finite().fill_null(False), "which is not a finite number")
    if price_column is not None:
        price = read_prices(table, price_column, "probability" if log_odds_column else None, market)
    else:
        price = 1 / (1 + (-read_numbers(table, log_odds_column)).exp())
    amount_column = volume_column or size_column
    frame = table.frame(
        market=market,
        time=time,
        price=price,
        log_odds=log_odds,
        volume=None if amount_column is None else read_volumes(table, amount_column, price_column),
        trade_id=table.text(column)
        if is_trades and (column := table.named("tradeid", "id", "transactionhash"))
        else None,
        **read_facts(table),
    )
    if is_candles:
        frame = _without_settlements(table, frame)
    elif log_odds is None and "yes" not in name_key(price_column or ""):
        frame = _orient(table, frame, is_trades)
    if has_clock and not is_trades:
        frame = _stamp_at_ends(table, frame, name_key(time_column or ""), is_candles, zone)
    return Rows(frame, is_trades, has_clock, has_local_ids)


def outcomes(table: Table, need_outcome: bool) -> pl.DataFrame:
    column = table.require("outcome") if need_outcome else table.find("outcome")
    words = table.words(column)
    number = words.str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None)
    payout = lookup(words, _PAYOUTS).fill_null(number)
    is_bad = ~payout.is_between(0, 1).fill_null(False) & ~words.is_in([*_VOID, *_OPEN])
    table.flag(column or "", is_bad, "which is not an outcome such as 1, 0, yes, no, void or an empty cell")
    market, _ = _read_markets(table, is_trades=False, is_market_list=True)
    reason = lookup(words, dict.fromkeys(_VOID, VOID))
    return labels(table, market, payout, reason, **read_facts(table, "closetime"))


def _read_markets(
    table: Table, is_trades: bool, is_market_list: bool = False
) -> tuple[pl.Series | None, bool]:
    """Return the ids, and whether they are only a contract's name within the file's own market."""
    if chosen := table.chosen("market_id"):
        return join_ids(*map(table.text, chosen)), False
    market, contract = table.named(*NAMES["market_id"]), table.named(*CONTRACTS)
    if columns := [column for column in (market, contract) if column is not None]:
        return join_ids(*map(table.text, columns)), market is None and table.has("closeshareprice")
    for column in map(table.named, ("id", "name", "question", "title")):
        # An `id` that differs on every row numbers the rows or the trades.
        if column and (
            is_market_list
            or name_key(column) != "id"
            or (not is_trades and table.text(column).is_duplicated().any())
        ):
            return table.text(column), False
    return None, False


def _read_time(
    table: Table, column: str | None, zone: str, market: pl.Series | None, is_predictit: bool
) -> tuple[pl.Series, bool]:
    """Return each row's place in time, and whether that is a clock's time or only an order."""
    if column is None:
        named = {name for role in table.reading.columns for name in table.chosen(role)}
        if any(name_key(other) not in KNOWN and other not in named for other in table.columns):
            table.require("time")  # One of the unknown columns may be the time, and the rows in any order.
        table.reading.note("rows taken in the order given, for want of times", table.height)
        return table.rows.cast(pl.Int64), False
    has_clock = name_key(column) not in PERIODS or table.raw(column).dtype.is_temporal()
    has_clock = (has_clock or table.text(column).str.contains("[-/:]").any()) and not is_period_number(
        table, column
    )
    if has_clock:
        values, day_column = None, table.named(*DAYS)
        if (
            day_column not in (None, column)
            and table.text(column).head(20).str.contains(r"^\s*\d\d?:\d\d").any()
        ):
            values = table.text(day_column) + " " + table.text(column)
        # PredictIt writes month/day/year with AM or PM; any other spelling has been through a spreadsheet.
        dayfirst = False if is_predictit and table.text(column).str.ends_with("M").all() else None
        markets = table.text(None) if market is None and zone != "UTC" else market
        is_bars = table.find("size") is None
        time = read_times(
            table, column, zone=zone, dayfirst=dayfirst, values=values, markets=markets if is_bars else None
        )
    else:
        time = (read_numbers(table, column) * SECOND).round().cast(pl.Int64, strict=False)
    table.flag(column, time.is_null(), "and every row needs a time")
    return time, has_clock


def _without_settlements(table: Table, frame: pl.DataFrame) -> pl.DataFrame:
    """Handle candles whose range is zero: Intrade's settlement row, and pmxt's stand-in for no price."""
    columns = [table.named(name, name + "price", name + "shareprice") for name in ("open", "high", "low")]
    if None in columns:
        return frame
    is_hollow = (
        pl.select(
            pl.all_horizontal(
                pl.lit(table.text(column)).str.contains(r"^\W*0[.,0]*\W*$") for column in columns
            )
        )
        .to_series()
        .fill_null(False)
    )
    is_settlement = is_hollow & (
        (frame["price"] > 0) | by_market(frame, pl.col("time") == pl.col("time").max())
    )
    frame = frame.with_columns(price=frame["price"].set(is_hollow, None))
    return drop(table, frame, is_settlement, "payouts kept out of the prices")


def _orient(table: Table, frame: pl.DataFrame, is_trades: bool) -> pl.DataFrame:
    """Flip the NO rows of a table that quotes each row in its own token.

    A yes/no column may instead be the market's result, or the taker's side beside a YES price. It names the
    token only if a market's YES and NO rows are nearer to summing to one than to being equal.
    """
    for column in filter(None, map(table.named, ("outcome", "token", "side", "nonusdcside"))):
        if not table.text(column).head(20).str.contains(r"(?i)^\s*(yes|no|token[12])\s*$").any():
            continue
        sided = frame.with_columns(is_no=table.words(column).is_in(["no", "token2"]))
        yes, no = (
            by_market(sided, pl.col("price").filter(pl.col("is_no") == side).mean()) for side in (False, True)
        )
        if name_key(column) == "nonusdcside" or (yes + no - 1).abs().sum() < (yes - no).abs().sum():
            frame = frame.with_columns(price=as_yes(table, frame["price"], sided["is_no"]))
            is_mirror = sided["is_no"] & yes.is_not_null() & (not is_trades)
            return drop(table, frame, is_mirror, "NO bars dropped where YES bars are given")
    return frame


def _stamp_at_ends(
    table: Table, frame: pl.DataFrame, time_key: str, is_candles: bool, zone: str
) -> pl.DataFrame:
    """Move each bar's time to when its price was known.

    Candles are stamped at their start by custom, and a day's price is known at the day's end. Where that is
    wrong, as for pmxt's Kalshi candles, a price counts one bar late, which can never leak the future.
    """
    stamp = table.reading.stamp
    if stamp == "end" or (
        stamp is None
        and (time_key in BAR_ENDS or not (is_candles or time_key in (*DAYS, "starttime", "opentime")))
    ):
        return frame
    time = pl.col("time")
    local = time.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
    gaps = time.sort().diff()
    width = by_market(frame, gaps.filter(gaps > 0).min())
    width = width.fill_null(width.min() or 0)
    is_daily = by_market(frame, (local.dt.replace_time_zone(None).dt.epoch("us") % DAY == 0).all())
    if stamp is None and not is_candles and time_key in DAYS:
        width *= 0  # A `date` with a time of day is a moment, and one without is a whole day.
    days = pl.lit((width / DAY).round().clip(1).cast(pl.Int64))
    day_end = (local.dt.replace_time_zone(None) + pl.duration(days=days)).dt.replace_time_zone(
        zone, ambiguous="latest", non_existent="null"
    )
    ends = frame.select(
        pl.coalesce(pl.when(pl.lit(is_daily)).then(day_end.dt.epoch("us")), time + pl.lit(width))
    ).to_series()
    table.reading.note("bars restamped from their start to their end", (ends != frame["time"]).sum())
    return frame.with_columns(time=ends)
