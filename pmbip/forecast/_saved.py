"""An estimator's file: the core's saved forecaster, with Python's labels and settings in its notes."""

import json
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._common._atomic import atomic_write
from ..models._model import LatentTypeModel

#: The estimator's arguments that the notes hold.
SETTINGS = ("model", "pooling", "anchor", "event", "pos_label", "decided")


def _are_classes(labels: Any) -> bool:
    return (
        isinstance(labels, list)
        and len(labels) == len({label for label in labels if isinstance(label, str | int | float)}) == 2
    )


_NOTES: dict[str, Callable[[Any], bool]] = {
    "classes": _are_classes,
    "yes": lambda yes: type(yes) is int and yes in {0, 1},
    "freq": lambda freq: isinstance(freq, str | None),
    "settings": lambda settings: isinstance(settings, dict) and {"model"} <= settings.keys() <= set(SETTINGS),
}


class Saved(NamedTuple):
    forecaster: _core.Forecaster
    classes: NDArray[Any]
    #: Which of the classes is YES.
    yes: int
    freq: str | None
    #: The estimator's arguments. `write` needs only those that the forecaster does not hold.
    settings: dict[str, Any]


def _plain(value: Any) -> Any:
    if isinstance(value, LatentTypeModel):
        return value._description()
    if not isinstance(value, np.generic):
        raise TypeError(f"a saved model holds class labels that are text, numbers or booleans, not {value!r}")
    return value.item()


def write(path: str | os.PathLike[str], saved: Saved) -> None:
    notes = {"classes": saved.classes.tolist(), "yes": saved.yes, "freq": saved.freq, "settings": saved.settings}
    saved.forecaster.notes = json.dumps(notes, default=_plain)
    with atomic_write(path) as stream:
        stream.write(saved.forecaster.to_json().encode())


def read(path: str | os.PathLike[str]) -> Saved:
    with open(path, "rb") as stream:
        text = stream.read(_core.MAX_SAVED_BYTES + 1)
    try:
        return _parse(text)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


def _parse(text: bytes) -> Saved:
    forecaster = _core.Forecaster.from_json(text)
    notes = json.loads(forecaster.notes)
    if not (isinstance(notes, dict) and {"classes", "yes", "settings"} <= notes.keys()):  # Fitted in C++.
        notes = {"classes": [0, 1], "yes": 1, "settings": {"model": json.loads(forecaster.model.to_json())}}
    if odd := [name for name, is_valid in _NOTES.items() if not is_valid(notes.get(name))]:
        raise ValueError(f"the saved model is damaged: its note {odd[0]!r} cannot be right")
    inference = json.loads(text)["content"]["inference"]
    settings = notes["settings"] | {name: inference[name] for name in ("method", "tol", "max_draws", "n_particles")}
    if settings["model"] is not None:
        settings["model"] = LatentTypeModel._from_description(settings["model"])
    settings |= {"outcome_prior": forecaster.outcome_prior, "random_state": forecaster.seed}
    settings["outside"] = [forecast.name for forecast in forecaster.outside] or None
    return Saved(forecaster, np.array(notes["classes"]), notes["yes"], notes.get("freq"), settings)
