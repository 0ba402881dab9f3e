"""Metaculus's data export. The community's forecast stands for the price, from the time at which it was made."""

import numpy as np
import pandas as pd

from .._meaning.listing import NOT_BINARY, VOID, listed_records
from .._meaning.numbers import read_numbers
from .._meaning.plan import Kind, Plan, usual_plan
from .._meaning.times import read_times
from .._reading import KindError
from .._tables.table import Record, Table

_METHODS = ("recency_weighted", "unweighted", "single_aggregation", "metaculus_prediction")


def histories(table: Table) -> Plan | None:
    if table.has("questionid") and table.named("questiontype", "commenttext", "scoretype") and not table.find("price"):
        raise table.error("is a part of Metaculus's export that holds no forecasts; use forecast_data.csv", KindError)
    if not table.has("questionid", "starttime", "probabilityyes"):
        return None
    questions, time = table.labels(table.named("questionid")), str(table.named("starttime"))
    # An aggregate has a count of forecasters, and its method in place of a name.
    author = table.words(table.named("forecasterusername", "forecasteranonymized", "forecaster"))
    rank = author.map([*_METHODS, *author.names].index, float)
    if column := table.named("forecastercount"):
        rank[np.isnan(read_numbers(table, column)) & ~author.is_in(_METHODS)] = np.nan
    is_chosen = rank == pd.Series(rank).groupby(questions.codes).transform("min").to_numpy()
    table.reading.note("single forecasters' rows and further aggregates dropped", (~is_chosen).sum())

    yes, ids, times = read_numbers(table, table.named("probabilityyes")), questions.map(str), read_times(table, time)
    options = table.objects(table.named("probabilityyespercategory"))
    found: list[Record] = []
    latest: dict[str, Record] = {}
    for row in sorted(np.flatnonzero(is_chosen).tolist(), key=times.__getitem__):
        if not np.isnan(yes[row]):
            found.append({"row": row, "market_id": ids[row], "price": yes[row].item()})
        elif not options[row]:
            table.reading.note("forecasts of a continuous quantity dropped", 1, surprise=True)
        for number, chance in enumerate(options[row] if np.isnan(yes[row]) else (), 1):
            option = {"row": row, "market_id": f"{ids[row]}:{number}", "event_id": ids[row], "event_kind": "exclusive"}
            if chance is not None:
                found.append(option | {"price": chance})
                latest[option["market_id"]] = found[-1]
            elif option["market_id"] in latest:  # The option has been removed.
                latest.pop(option["market_id"])["withdrawn_time"] = int(times[row])
    if not found:
        raise table.error("has no community forecast of a yes/no or multiple-choice question", KindError)
    plan = usual_plan(table.expanded(found), "Metaculus forecasts", time=time, price="price", size=None)
    plan.kind, plan.unit, plan.is_fixed, plan.stamp = Kind.UPDATES, "probability", True, None
    return plan


def outcomes(table: Table) -> pd.DataFrame | None:
    if not table.has("questionid", "questiontype", "resolution"):
        if table.has("questionid") and table.named("probabilityyes", "commenttext", "scoretype"):
            problem = "is a part of Metaculus's export that holds no outcomes; use question_data.csv"
            raise table.error(problem, KindError)
        return None
    ids, verdicts, types = (table.strings(name) for name in ("questionid", "resolution", "questiontype"))
    # Forecasts have a place for every option that there ever was, and not only for the current ones.
    column = table.named("mcoptionsall", "mcoptions")
    found: list[Record] = []
    for row, (question, verdict, options) in enumerate(zip(ids, verdicts, table.objects(column), strict=True)):
        reason = None if options or types[row] == "binary" else NOT_BINARY
        own = {"row": row, "reason": VOID if verdict in ("annulled", "ambiguous") else reason}
        if not options:
            found.append(own | {"market_id": question, "payout": {"yes": 1, "no": 0}.get(verdict)})
        for number, option in enumerate(options, 1):
            paid = {"payout": int(option == verdict)} if verdict in options else {}
            found.append(
                own | paid | {"market_id": f"{question}:{number}", "event_id": question, "event_kind": "exclusive"}
            )
    return listed_records(table, found, event_time=table.named("resolutionknowntime"), lower=None, upper=None)
