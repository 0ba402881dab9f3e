"""Parameters by name, to and from the core's parameter vectors."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._common._arrays import Floats
from ._priors import Dirichlet, Fixed, Prior

Theta: TypeAlias = Mapping[str, ArrayLike]
Priors: TypeAlias = dict[str, Prior | Dirichlet | tuple[float, ...]]


class ThetaLayout:
    """A model's parameter vector: a share for each type, which together are ``omega``, and then the rest."""

    def __init__(self, names: list[str], priors: Priors) -> None:
        self.names = names
        self.priors = priors
        self.n_types = len(names) - (len(priors) - 1)
        #: The parameters that have a prior, and their places in the vector.
        self.free = [name for name, prior in priors.items() if not isinstance(prior, Fixed | tuple)]
        self.free_columns = [i for i, name in enumerate(names) if ("omega" if i < self.n_types else name) in self.free]

    def check_names(self, given: Mapping[str, Any]) -> None:
        if unknown := sorted(given.keys() - self.priors.keys()):
            raise ValueError(f"no parameter is called {unknown[0]!r}; the model has {', '.join(self.priors)}")

    def pack(self, theta: Theta) -> tuple[Floats, tuple[int, ...]]:
        """The vectors, one a row, and the shape of the draws: () or (n_draws,)."""
        self.check_names(theta)
        columns: list[Floats] = []
        for name, prior in self.priors.items():
            if name in self.free and name not in theta:
                raise ValueError(f"theta has no value for {name}")
            value = np.asarray(theta.get(name, getattr(prior, "value", prior)), float)
            if name == "omega" and value.shape[-1:] != (self.n_types,):
                raise ValueError(f"omega needs a last axis of {self.n_types} types, but has shape {value.shape}")
            columns.extend(value.T if name == "omega" else [value])
        shapes = {column.shape for column in columns} - {()}
        if len(shapes) > 1 or any(len(shape) > 1 for shape in shapes):
            raise ValueError(f"theta must hold numbers or equally long arrays of draws, not shapes {sorted(shapes)}")
        return np.stack(np.broadcast_arrays(*columns), axis=-1).reshape(-1, len(columns)), next(iter(shapes), ())

    def unpack(self, vectors: Floats) -> dict[str, Floats]:
        """The free parameters by name, from vectors along the last axis."""
        omega = vectors[..., : self.n_types]
        values = dict(zip(self.names, np.moveaxis(vectors, -1, 0), strict=True))
        values["omega"] = omega / omega.sum(axis=-1, keepdims=True)
        return {name: values[name] for name in self.free}
