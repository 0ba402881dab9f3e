"""Metaculus's data export. The community's forecast stands for the price, from the time at which it was made."""

from typing import Any

import numpy as np
import pandas as pd

from .._meaning.listing import NOT_BINARY, VOID, listed
from .._meaning.numbers import read_numbers
from .._meaning.plan import Kind, Plan, usual_plan
from .._reading import KindError, ReadError
from .._tables.table import Labels, Table

_METHODS = ("recency_weighted", "unweighted", "single_aggregation", "metaculus_prediction")


def histories(table: Table) -> Plan | None:
    if not table.has("questionid"):
        return None
    if table.named("questiontype", "commenttext", "scoretype") and not table.find("price"):
        raise table.error("is a part of Metaculus's export that holds no forecasts; use forecast_data.csv", KindError)
    if not table.has("starttime", "probabilityyes"):
        return None
    questions = table.labels(table.named("questionid"))
    # An aggregate has a count of forecasters, and its method in place of a name.
    author = table.words(table.named("forecasterusername", "forecasteranonymized", "forecaster"))
    rank = author.map(
        lambda name: _METHODS.index(name) if name in _METHODS else len(_METHODS) + author.names.index(name), float
    )
    if column := table.named("forecastercount"):
        rank[np.isnan(read_numbers(table, column)) & ~author.is_in(_METHODS)] = np.nan
    is_chosen = rank == pd.Series(rank).groupby(questions.codes).transform("min").to_numpy()
    table.reading.note("single forecasters' rows and further aggregates dropped", (~is_chosen).sum())

    yes, ids = read_numbers(table, table.named("probabilityyes")), questions.map(str)
    options = table.objects(table.named("probabilityyespercategory"))
    found = [(row, ids[row], yes[row].item(), None) for row in np.flatnonzero(is_chosen & ~np.isnan(yes)).tolist()]
    for row in np.flatnonzero(is_chosen & np.isnan(yes)).tolist():
        found += [(row, f"{ids[row]}:{number}", chance, ids[row]) for number, chance in enumerate(options[row], 1)]
        table.reading.note("forecasts of a continuous quantity dropped", not options[row], surprise=True)
    if table.faults is not None:
        raise ReadError(table.fault(int(table.faults.argmax())))
    if not found:
        raise table.error("has no community forecast of a yes/no or multiple-choice question", KindError)
    origins, markets, prices, events = map(list, zip(*found, strict=True))
    columns = {"market_id": markets, "time": table.raw(table.named("starttime")).take(origins), "price": prices}
    if any(events):
        columns |= {"event_id": events, "event_kind": [event and "exclusive" for event in events]}
    columns |= {column: table.raw(column).take(origins) for column in table.exact(table.reading.keep)}
    plan = usual_plan(table.reshaped(columns, np.array(origins)), "Metaculus forecasts")
    plan.kind, plan.unit, plan.is_fixed = Kind.UPDATES, "probability", True
    return plan


def outcomes(table: Table) -> pd.DataFrame | None:
    if not table.has("questionid", "questiontype", "resolution"):
        if table.has("questionid") and table.named("probabilityyes", "commenttext", "scoretype"):
            raise table.error(
                "is a part of Metaculus's export that holds no outcomes; use question_data.csv", KindError
            )
        return None
    ids, verdicts, types = (
        table.labels(table.named(name)).map(str) for name in ("questionid", "resolution", "questiontype")
    )
    found: list[tuple[Any, ...]] = []
    for row, options in enumerate(table.objects(table.named("mcoptions", "mcoptionsall"))):
        verdict = verdicts[row]
        reason = (
            VOID if verdict in ("annulled", "ambiguous") else None if options or types[row] == "binary" else NOT_BINARY
        )
        if not options:
            found.append((row, ids[row], {"yes": 1, "no": 0}.get(verdict, np.nan), reason, None, None))
        for number, option in enumerate(options, 1):
            paid = option == verdict if verdict in options else np.nan
            found.append((row, f"{ids[row]}:{number}", paid, reason, ids[row], "exclusive"))
    origins, markets, payout, reasons, events, kinds = (np.array(column, object) for column in zip(*found, strict=True))
    origins = origins.astype(np.int64)
    names = {"title": "questiontitle", "close_time": "scheduledclosetime", "event_time": "resolutionknowntime"}
    facts = {role: table.raw(table.named(name)).take(origins) for role, name in names.items() if table.has(name)}
    labels = Labels(np.arange(len(markets)), []).renamed(markets)
    return listed(
        table.reshaped(facts, origins), labels, payout.astype(float), reasons, event_id=events, event_kind=kinds
    )
