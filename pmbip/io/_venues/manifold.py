"""Manifold: bets and markets."""

from functools import partial

import numpy as np
import pandas as pd

from ..._common._arrays import Floats, Integers
from .._meaning.listing import NOT_BINARY, VOID, listed_records
from .._meaning.numbers import read_amounts, read_numbers
from .._meaning.plan import Kind, Plan, usual_plan
from .._meaning.rows import Rows
from .._meaning.times import read_times
from .._reading import KindError
from .._tables.labels import Labels
from .._tables.table import Record, Table

_FILL = ("matchedBetId", "amount", "timestamp")
_PAYOUTS = {"YES": 1.0, "NO": 0.0, "MKT": 0.5, "CHOOSE_MULTIPLE": 0.5}  # Which fraction is paid makes no label.
_PLACEMENT_MS = 1000  # A bet and its own fills are stamped by separate readings of the clock.


def histories(table: Table) -> Plan | None:
    if not table.has("probafter", "createdtime"):
        return None
    id_column, time, price = table.named("id", "betid", "idx"), table.named("createdtime"), table.named("probafter")
    given = {"time": time, "price": price, "price_before": table.named("probbefore"), "trade_id": id_column}
    given["close_time"] = None  # An early result overwrites it.
    plan = usual_plan(table, "Manifold bets", token=None, sequence=None, size=None, volume=None, **given)
    market = table.named("contractid", "marketid", "market")
    plan.ids = table.chosen("market_id") or list(filter(None, (market, market and table.named("answerid")))) or plan.ids
    plan.kind, plan.unit, plan.is_fixed, plan.is_newest_first = Kind.TRADES, "probability", True, True
    plan.roles |= {"trade_id": id_column} if id_column else {}
    if column := table.find("size", "amount"):
        _add_takers_mana(plan, column, id_column)
        plan.finish = partial(_in_shares, column) if table.reading.lists_trades else None
    return plan


def _in_shares(amount: str, plan: Plan, rows: Rows) -> Rows:
    """A bet pays its mana over its shares, which but for fees lies between the probabilities before and after it."""
    after, direction = rows["price"], np.sign(rows.columns.get("signed_volume", np.zeros(len(rows))))
    before = rows.columns.get("price_before", after)
    mana, shares = (read_amounts(plan.table, name)[rows["index"]] for name in (amount, plan.table.named("shares")))
    holds_yes = direction * mana >= 0
    price = np.where(holds_yes, abs(mana / shares), 1 - abs(mana / shares))
    price = np.where(np.isfinite(price), price, (before + after) / 2)
    price = price.clip(np.fmin(before, after), np.fmax(before, after))
    price = np.where(np.isnan(price), after, price)
    size = rows["volume"] / np.where(holds_yes, price, 1 - price)
    rows.columns |= {"price": price, "price_after": after, "volume": size, "direction": direction}
    return rows


def _add_takers_mana(plan: Plan, column: str, id_column: str | None) -> None:
    table, time, price = plan.table, plan.roles["time"], plan.roles["price"]
    paid = read_amounts(table, column, price)  # A sale is negative.
    table.flag(column, ~np.isfinite(paid), "which is not a finite number")
    has_moved = read_numbers(table, price) != read_numbers(table, table.named("probbefore") or price)
    amount, bets = abs(paid), table.labels(id_column)
    owners = np.arange(table.height)
    if id_column and table.named("fillsamount"):  # There is a row for each fill, and a bet's first stands for it.
        owners = pd.Series(owners).groupby(bets.codes).transform("first").to_numpy(np.int64)
    if (is_limit := ~np.isnan(read_numbers(table, table.named("limitprob")))).any():
        taken = _taken_at_placement(table, bets, read_times(table, time) // 1000, owners)
        amount = np.where(is_limit, amount * has_moved if taken is None else taken, amount)
    amount = np.where(table.is_true("isredemption") | table.is_true("isrebalance"), 0, amount)
    side = table.words(table.named("outcome")).map(lambda word: {"yes": 1, "no": -1}.get(word, 0), int)
    plan.roles["size"] = table.derive("the takers' mana", amount)
    if side.any():
        plan.roles["signed_volume"] = table.derive("the takers' mana for YES", np.copysign(amount, paid) * side)
    plan.skipped["further fills of one bet merged"] = owners != np.arange(table.height)
    plan.skipped["redemptions and resting orders dropped"] = (amount == 0) & ~has_moved


def _taken_at_placement(table: Table, bets: Labels, placed: Integers, owners: Integers) -> Floats | None:
    """Return what each order traded as it was placed. Its later fills are counted on the takers' bets."""
    if table.named("fillsamount"):
        fills, columns = table, [table.named(f"fills{field.lower()}") for field in _FILL]
    elif column := table.named("fills"):
        found = [
            (row, fill) for row, cell in enumerate(table.objects(column)) for fill in cell if isinstance(fill, dict)
        ]
        owners, columns = np.array([row for row, _ in found], np.int64), list(_FILL)
        fills = table.reshaped({field: [fill.get(field) for _, fill in found] for field in _FILL}, owners)
    else:
        return None
    matched, (amount, time) = fills.labels(columns[0]), (read_amounts(fills, column) for column in columns[1:])
    placed_by_id = dict(zip(bets.map(str).tolist(), placed.tolist(), strict=True))
    is_after_maker = matched.map(lambda bet: placed_by_id.get(bet, 0), np.int64) <= placed[owners]
    is_taker = matched.is_in([""]) | ((time <= placed[owners] + _PLACEMENT_MS) & is_after_maker)
    return np.bincount(owners, np.where(is_taker & np.isfinite(amount), abs(amount), 0), table.height).astype(float)


def outcomes(table: Table) -> pd.DataFrame | None:
    if table.has("probafter") and not table.has("resolution"):
        raise table.error("holds Manifold bets, whose 'outcome' is the side bet on; use Manifold markets", KindError)
    if not table.has("outcometype", "id"):
        return None
    ids, verdicts = (table.labels(name).map(str) for name in (table.find("market_id", "id"), table.named("resolution")))
    is_binary = table.words(table.named("outcometype")).is_in(["binary"])
    sums_to_one = table.is_true("shouldanswerssumtoone")
    questions = table.labels(table.find("title")).map(str)
    found: list[Record] = []
    for row, cell in enumerate(table.objects(table.named("answers"))):
        # Each answer of a multiple-choice market is a yes/no market of its own.
        answers = {str(answer.get("id")): answer for answer in cell if isinstance(answer, dict)}
        if not answers:
            found.append(_result(row, ids[row], questions[row], verdicts[row] if is_binary[row] else NOT_BINARY))
        event = {"event_id": ids[row]} | ({"event_kind": "exclusive"} if sums_to_one[row] else {})
        for name, answer in answers.items():
            verdict = answer.get("resolution") or verdicts[row]
            if verdicts[row] in answers:
                verdict = "YES" if name == verdicts[row] else "NO"
            elif verdicts[row] == "CHOOSE_MULTIPLE" and answer.get("probability") in (0, "0"):  # That is its share.
                verdict = "NO"
            title = f"{questions[row]} {answer.get('text') or ''}"
            found.append(_result(row, f"{ids[row]}:{name}", title, str(verdict)) | event)
    return listed_records(table, found)


def _result(row: int, market: str, title: str, verdict: str) -> Record:
    reason = {"CANCEL": VOID, NOT_BINARY: NOT_BINARY}.get(verdict)
    found = {"row": row, "market_id": market, "payout": _PAYOUTS.get(verdict.upper()), "reason": reason}
    return found | {"title": title} if title.strip() else found
