"""Priors of a model's parameters. All are bounded, as the paper's Proposition A.1 requires."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .._common._pickles import public


@dataclass(frozen=True)
class _Scalar:
    # By default a parameter is called by its symbol and its type's number, as `mu1` is.
    name: str = field(default="", kw_only=True, repr=False, compare=False)


@public
@dataclass(frozen=True)
class Fixed(_Scalar):
    """A known value. A plain number does as well, unless the parameter needs a ``name=``."""

    value: float


@public
@dataclass(frozen=True)
class Uniform(_Scalar):
    """Uniform on ``[lower, upper]``."""

    lower: float
    upper: float


@public
@dataclass(frozen=True)
class LogUniform(_Scalar):
    """The logarithm is uniform; ``lower`` must be positive."""

    lower: float
    upper: float


@public
@dataclass(frozen=True)
class TruncatedNormal(_Scalar):
    """A normal law with this ``mean`` and ``sd``, cut to ``[lower, upper]``."""

    mean: float
    sd: float
    lower: float
    upper: float


@public
@dataclass(frozen=True, init=False)
class Dirichlet:
    """The prior of the base weights ``omega``: ``Dirichlet(2, 2, 1)`` or ``Dirichlet([2, 2, 1])``."""

    concentration: tuple[float, ...]

    def __init__(self, *concentration: float | Sequence[float]) -> None:
        object.__setattr__(self, "concentration", tuple(np.hstack(concentration).astype(float).tolist()))


Prior: TypeAlias = Fixed | Uniform | LogUniform | TruncatedNormal


@public
@dataclass(frozen=True)
class Learnt:
    """A parameter that a fit learns under another prior than the one that the unfitted model uses.

    ``Learnt(0.3, Uniform(0, 0.5))`` is 0.3 until the model is fitted. Without this, a fit keeps a number as it is, and
    learns a parameter under its own prior. For ``omega``, the `prior` is a `Dirichlet`.
    """

    unfitted: float | Prior | Dirichlet | Sequence[float]
    prior: Prior | Dirichlet


# A string is the name of a parameter that another part defines, and shares it.
Parameter: TypeAlias = float | Prior | Learnt | str
Omega: TypeAlias = Dirichlet | Learnt | Sequence[float] | None

_KINDS: dict[str, type[Prior]] = {
    "fixed": Fixed,
    "uniform": Uniform,
    "log_uniform": LogUniform,
    "truncated_normal": TruncatedNormal,
}


def finite(label: str, value: Any) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{label} must be a number or a prior such as Uniform(0, 1), not {value!r}")
    if not np.isfinite(float(value)):
        raise ValueError(f"{label} must be finite and bounded (Proposition A.1), not {value}")
    return float(value)


def encode_parameter(label: str, parameter: Any) -> dict[str, Any]:
    """The core's JSON form. `label` names the parameter in errors."""
    if isinstance(parameter, str):
        return {"same_as": parameter}
    if isinstance(parameter, Learnt):
        if not isinstance(parameter.prior, Uniform | LogUniform | TruncatedNormal) or isinstance(
            parameter.unfitted, str
        ):
            raise TypeError(f"{label} must be Learnt(a number or a prior, a prior), not {parameter!r}")
        fit_prior = encode_parameter(label, parameter.prior)
        unfitted, name = encode_parameter(label, parameter.unfitted), fit_prior.pop("name")
        return unfitted | {"name": unfitted["name"] or name, "fit_prior": fit_prior}
    prior = parameter if isinstance(parameter, _Scalar) else Fixed(parameter)
    numbers = {key: finite(label, value) for key, value in asdict(prior).items() if key != "name"}
    kind = next(kind for kind, cls in _KINDS.items() if isinstance(prior, cls))
    return {"kind": kind, "name": prior.name, **numbers}


def decode_parameter(encoded: dict[str, Any]) -> Any:
    fields = dict(encoded)
    if fit_prior := fields.pop("fit_prior", None):
        return Learnt(decode_parameter(fields), decode_parameter(fit_prior))
    return str(fields["same_as"]) if "same_as" in fields else _KINDS[fields.pop("kind")](**fields)


def encode_omega(omega: Any) -> dict[str, Any]:
    if isinstance(omega, Learnt):
        if not isinstance(omega.prior, Dirichlet):
            raise TypeError(f"omega is learnt under a Dirichlet prior, not {omega.prior!r}")
        return encode_omega(omega.unfitted) | {"fit_prior": encode_omega(omega.prior)["values"]}
    values = omega.concentration if isinstance(omega, Dirichlet) else () if omega is None else omega
    if np.ndim(values) != 1:
        raise TypeError(f"omega must be a share for each type or a Dirichlet prior, not {omega!r}")
    return {
        "values": [finite("omega", value) for value in values],
        "is_dirichlet": isinstance(omega, Dirichlet),
    }


def decode_omega(encoded: dict[str, Any]) -> Dirichlet | Learnt | tuple[float, ...]:
    omega = Dirichlet(encoded["values"]) if encoded["is_dirichlet"] else tuple(encoded["values"])
    return Learnt(omega, Dirichlet(encoded["fit_prior"])) if "fit_prior" in encoded else omega
