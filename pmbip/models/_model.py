"""The paper's latent-type family."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import asdict
from functools import cache, cached_property
from os import PathLike
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._common._arrays import Floats
from .._common._pickles import public
from .._common._run import RandomState, running, to_seed
from .._core import Model
from ..histories._frame import Histories, as_frame, pack
from ..histories._labels import outcomes_of, to_outcomes
from ._filter import FairPriceFilter
from ._parts import Covariate, Dynamics, Gate, Preparation, TraderType
from ._priors import Learnt, decode_omega, decode_parameter, encode_omega, encode_parameter
from ._theta import Priors, Theta, ThetaLayout


def _definitions(node: Any) -> Iterator[dict[str, Any]]:
    """The entries of a model's JSON that define a parameter."""
    if isinstance(node, dict) and {"name", "kind"} <= node.keys():
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _definitions(child)


@public
class LatentTypeModel:
    """A mixture of latent trader types, gated by volume (sections 3.3 to 3.8). It is immutable.

    Every parameter is a number (fixed) or a prior, and is called by its symbol and its type's number: ``mu1``,
    ``sigma2``, ``gamma3``. The orientation constraint and the bounds of Proposition A.1 are checked here.

    Parameters
    ----------
    types : sequence of TraderType
    gate : Gate, optional
        Equal, constant weights by default.
    dynamics : Dynamics, optional
        Bid-ask bounce and volatility clustering; none by default.
    preparation : Preparation, optional
        How bars become periods. By default a bar with no move is skipped, since most real bars have none and would pull
        every scale to its lower bound. Volume is in X's own unit; ``Preparation.real_bars()`` makes it relative.
    covariates : sequence of Covariate or str, optional
        The list columns of X that the parts take as arguments; at most 6. A plain name is not signed.
    filter : FairPriceFilter, optional
        It gives every result its fair price, and gives the types their moves under ``Preparation(fair_price=True)``.
    """

    _core: Model

    def __init__(
        self,
        types: Sequence[TraderType],
        gate: Gate | None = None,
        *,
        dynamics: Dynamics | None = None,
        preparation: Preparation | None = None,
        covariates: Sequence[Covariate | str] = (),
        filter: FairPriceFilter | None = None,
    ) -> None:
        if isinstance(covariates, str) or not all(isinstance(given, Covariate | str) for given in covariates):
            raise TypeError(f"covariates must be a list of Covariate objects or names, not {covariates!r}")
        description = {
            "format": 2,
            "covariates": [asdict(Covariate(given) if isinstance(given, str) else given) for given in covariates],
            "types": [trader._encode() for trader in types],
            "gate": (gate or Gate())._encode(),
            "dynamics": (dynamics or Dynamics())._encode(),
            "preparation": asdict(preparation or Preparation(skip_flat=True)),
            "filter": asdict(filter or FairPriceFilter()),
        }
        self.__setstate__(json.dumps(description))

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """Example 3.1 with the log-volume gate, on raw volumes, under the reference prior.

        Overrides are those of `replace`: ``paper(mu1=Uniform(0, 0.5), sigma1=0.2)``.
        """
        return cls._preset("paper").replace(**overrides)

    @classmethod
    def market(cls, **overrides: Any) -> Self:
        """The default model, for real venues. It reads the fair price. Overrides are those of `replace`."""
        return cls._preset("market").replace(**overrides)

    def replace(
        self, *, preparation: Preparation | None = None, filter: FairPriceFilter | None = None, **parameters: Any
    ) -> Self:
        """A copy with other numbers or priors for the named parameters, or with another preparation or filter.

        A number stays as it is in a fit, even where it replaces a `Learnt`.
        """
        if preparation is None and filter is None and not parameters:
            return self
        description = self._description()
        if parameters and description["population"]:
            raise ValueError("the priors of a model with a learnt population cannot be changed")
        if preparation is not None:
            description["preparation"] = asdict(preparation)
        if filter is not None:
            description["filter"] = asdict(filter)
        if "omega" in parameters:
            description["gate"]["omega"] = encode_omega(parameters.pop("omega"))
        definitions = {entry["name"]: entry for entry in _definitions(description)}
        self._theta.check_names(parameters)
        for name, value in parameters.items():
            definitions[name].clear()
            definitions[name].update(encode_parameter(name, value), name=name)
        return self._from_description(description)

    @property
    def types(self) -> list[TraderType]:
        return [TraderType._decode(trader) for trader in self._description()["types"]]

    @property
    def gate(self) -> Gate:
        return Gate._decode(self._description()["gate"])

    @property
    def dynamics(self) -> Dynamics:
        return Dynamics._decode(self._description()["dynamics"])

    @property
    def preparation(self) -> Preparation:
        return Preparation(**self._description()["preparation"])

    @property
    def filter(self) -> FairPriceFilter:
        return FairPriceFilter(**self._description()["filter"])

    @property
    def covariates(self) -> list[Covariate]:
        return [Covariate(**covariate) for covariate in self._description()["covariates"]]

    @property
    def parameters(self) -> dict[str, Any]:
        """Every parameter as it is declared, by name: fixed, a prior or `Learnt`. `replace` takes these."""
        description = self._description()
        found = {entry["name"]: decode_parameter(entry) for entry in _definitions(description)}
        rest = {name: found[name] for name in self._core.parameter_names[len(description["types"]) :]}
        return {"omega": decode_omega(description["gate"]["omega"]), **rest}

    @property
    def priors(self) -> Priors:
        """Every parameter's stated prior or fixed value, by name. Those of a `Learnt` are the unfitted ones."""
        return deepcopy(self._theta.priors)

    @cached_property
    def _theta(self) -> ThetaLayout:
        priors: dict[str, Any] = {
            name: given.unfitted if isinstance(given, Learnt) else given for name, given in self.parameters.items()
        }
        return ThetaLayout(self._core.parameter_names, priors)

    @cached_property
    def _columns(self) -> tuple[str, ...]:
        """The covariates' names."""
        return tuple(covariate.name for covariate in self.covariates)

    def _check_columns(self, given: Iterable[str]) -> None:
        if unknown := sorted(set(given) - set(self._columns)):
            known = ", ".join(self._columns) or "none"
            raise ValueError(f"the model has no covariate {unknown[0]!r}; its covariates are {known}")

    @property
    def free_parameters(self) -> list[str]:
        """The names of the parameters that have a prior."""
        return list(self._theta.free)

    def sample_prior(self, n_draws: int, random_state: RandomState = None) -> dict[str, Floats]:
        """Draws of the free parameters, as a ``theta``; from the learnt population, if the model has one."""
        points = np.random.default_rng(to_seed(random_state)).standard_normal((n_draws, self._core.dimension))
        return self._theta.unpack(self._parameters_at(points, n_draws))

    def _parameters_at(self, points: ArrayLike, count: int) -> Floats:
        """A row of all the parameters for each of `count` points in the samplers' space."""
        return self._core.parameters_at(points, count).reshape(count, len(self._theta.names))

    def log_density(
        self,
        dx: ArrayLike,
        volume: ArrayLike,
        theta: Theta,
        outcome: int,
        *,
        covariates: Mapping[str, ArrayLike] | None = None,
    ) -> Floats:
        """Equation (3) for each period, in double precision.

        Parameters
        ----------
        dx, volume : array-like of shape (T,)
            Moves in log-odds, and their volumes. Dynamics read them as one path from a price of one half.
        theta : mapping
            A number for each free parameter, or equally long arrays of draws. ``omega`` has a last axis of types.
        outcome : {0, 1}
        covariates : mapping, optional
            The values in each period of each of the model's covariates.

        Returns
        -------
        ndarray of shape (T,), or (T, n_draws) for arrays of draws
        """
        moves, volumes = np.broadcast_arrays(np.asarray(dx, float), np.asarray(volume, float))
        thetas, shape = self._theta.pack(theta)
        self._check_columns(covariates or ())
        columns = {name: np.broadcast_to(values, moves.shape) for name, values in (covariates or {}).items()}
        values = self._core.log_density(moves, volumes, thetas, int(to_outcomes(outcome, 1)[0]), columns)
        return values.reshape(len(thetas), moves.size).T.reshape(moves.shape + shape)

    def log_likelihood(
        self,
        X: Histories,
        theta: Theta,
        outcome: ArrayLike,
        *,
        precision: Literal["double", "single"] = "double",
        n_jobs: int | None = None,
    ) -> Floats:
        """Equation (4) for each market.

        ``outcome`` is 0, 1 or one of them for each market. Arrays of draws in ``theta`` add a last axis.
        ``precision="single"`` runs the kernel that the methods use, which is several times as fast on many draws.
        """
        if precision not in {"double", "single"}:
            raise ValueError(f"precision must be 'double' or 'single', not {precision!r}")
        frame = as_frame(X)
        packed = pack(frame, covariates=self._columns)
        thetas, shape = self._theta.pack(theta)
        outcomes = outcomes_of(frame, outcome)
        with running(n_jobs) as run:
            values = _core.log_likelihood(self._core, packed.core, thetas, outcomes, precision == "single", run)
        return values.reshape(len(packed), *shape)

    @classmethod
    @cache
    def _preset(cls, name: str) -> Self:
        return cls._wrap(Model.paper() if name == "paper" else Model.market())

    @classmethod
    def _wrap(cls, core: Model) -> Self:
        model = cls.__new__(cls)
        model._core = core
        return model

    @classmethod
    def _from_description(cls, description: dict[str, Any]) -> Self:
        return cls._wrap(_core.Model.from_json(json.dumps(description)))

    def _description(self) -> dict[str, Any]:
        return dict(json.loads(self._core.to_json()))

    def __getstate__(self) -> str:
        return self._core.to_json()

    def __setstate__(self, state: str) -> None:
        self._core = _core.Model.from_json(state)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LatentTypeModel) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self.__getstate__())

    def __repr__(self) -> str:
        for name in ("paper", "market"):
            if self == self._preset(name):
                return f"LatentTypeModel.{name}()"
        types = ", ".join(trader.name for trader in self.types)
        return f"<LatentTypeModel of {types}; free: {', '.join(self.free_parameters) or 'nothing'}>"


def resolve_model(model: LatentTypeModel | None) -> LatentTypeModel:
    """`model`, or the default one."""
    if hasattr(model, "fit"):
        raise TypeError(
            "model must be a LatentTypeModel here. Call the estimator's evidence, or pass its model_, "
            "which lacks the calibration and the price forecast that it learnt"
        )
    if model is not None and not isinstance(model, LatentTypeModel):
        found = type(model).__name__
        if isinstance(model, str | PathLike):
            found = f"{model!r}; MarketOutcomeEstimator.load reads a saved one"
        raise TypeError(f"model must be a LatentTypeModel, such as LatentTypeModel.paper(), or None, not {found}")
    return model or LatentTypeModel.market()
