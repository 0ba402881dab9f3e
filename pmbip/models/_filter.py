"""The parameters of the fair-price model, as the core's table lists them."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from .. import _core
from .._common._pickles import public

_Class = TypeVar("_Class", bound=type)


class Parameter(NamedTuple):
    name: str
    default: float
    meaning: str
    #: What a fit learns it from: "grid", "bars", "siblings", or "none" if it is the same on every venue.
    learner: str
    least: float
    greatest: float


PARAMETERS = [Parameter(*row) for row in _core.filter_parameters()]
#: The parameters that may be given by position, before ``learn``.
_POSITIONAL = 9


def _with_parameters(cls: _Class) -> _Class:
    names = [parameter.name for parameter in PARAMETERS]
    cls.__annotations__ = dict.fromkeys(names, float) | cls.__annotations__
    for position, (name, default, meaning, learner, *_) in enumerate(PARAMETERS):
        setattr(cls, name, field(default=default, kw_only=position >= _POSITIONAL, repr=learner != "none"))
        cls.__doc__ = f"{cls.__doc__}{name} : float\n        {meaning}\n    "
    return cls


@public
@dataclass(frozen=True)
@_with_parameters
class FairPriceFilter:
    """How the fair price is told from noise: log-odds = fair + pressure + noise. The defaults suit an unknown venue.

    It also holds how far an event's contracts give way to each other. Its printed form shows the parameters that a fit
    learns. The others are the same on every venue. The manual's page on the fair price states the model.

    Attributes
    ----------
    learn : bool
        Whether ``fit`` learns the venue's parameters, starting from these values.
    siblings : bool
        Whether the contracts of an event inform each other.
    """

    learn: bool = True
    siblings: bool = True

    if TYPE_CHECKING:

        def __init__(self, *values: float, **named: float) -> None: ...
        def __getattr__(self, name: str) -> Any: ...
