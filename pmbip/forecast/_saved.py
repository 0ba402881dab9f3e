"""An estimator's file: the core's saved forecaster, with Python's labels and settings in its notes."""

import json
import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._common._atomic import atomic_write
from ..models._model import LatentTypeModel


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
        forecaster = _core.Forecaster.from_json(text)
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
    notes = json.loads(forecaster.notes)
    if not (isinstance(notes, dict) and {"classes", "yes", "settings"} <= notes.keys()):  # Fitted in C++.
        notes = {"classes": [0, 1], "yes": 1, "settings": {"model": json.loads(forecaster.model.to_json())}}
    settings = notes["settings"] | json.loads(text)["content"]["inference"]
    settings["random_state"] = settings.pop("seed")
    if settings["model"] is not None:
        settings["model"] = LatentTypeModel._from_description(settings["model"])
    settings["outcome_prior"] = forecaster.outcome_prior
    return Saved(forecaster, np.array(notes["classes"]), notes["yes"], notes.get("freq"), settings)
