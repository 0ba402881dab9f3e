"""The parts that describe a model. The core knows their kinds and checks them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from .._common._pickles import public
from ._priors import Omega, Parameter, decode_omega, decode_parameter, encode_omega, encode_parameter


@public
@dataclass(frozen=True)
class Covariate:
    """A list column of X that a model's drifts, scales and gate may take as an argument.

    Attributes
    ----------
    name : str
    signed : bool
        It changes sign when YES and NO change places, as signed order flow does and the time left does not.
    """

    name: str
    signed: bool = False


@dataclass(init=False, repr=False)
class _Part:
    kind: str
    parameters: dict[str, Parameter]

    def __init__(self, kind: str, **parameters: Parameter) -> None:
        self.kind = kind
        self.parameters = {symbol.removesuffix("_"): value for symbol, value in parameters.items()}

    def __repr__(self) -> str:
        arguments = "".join(f", {symbol}={value!r}" for symbol, value in self.parameters.items())
        return f"{type(self).__name__}({self.kind!r}{arguments})"

    def _encode(self) -> dict[str, Any]:
        encoded = {symbol: encode_parameter(symbol, value) for symbol, value in self.parameters.items()}
        return {"kind": self.kind, "parameters": encoded}

    @classmethod
    def _decode(cls, encoded: dict[str, Any]) -> Self:
        return cls(encoded["kind"], **{key: decode_parameter(value) for key, value in encoded["parameters"].items()})


@public
class Drift(_Part):
    """A type's mean move under outcome 1; outcome 0 has its negative.

    ``Drift("zero")``, ``Drift("constant", mu=)``, ``Drift("saturating", mu=, lambda_=)``,
    ``Drift("threshold", mu=, tau=)`` or ``Drift("tilt", b=, c=0)``.

    An argument named after a covariate adds that multiple of it: ``Drift("linear", mu=0, flow=Uniform(-1, 1))``.
    """


@public
class Scale(_Part):
    """A type's scale: ``Scale("constant", sigma=)`` or ``Scale("shrinking", sigma=, kappa=)``.

    An argument named after a covariate adds that multiple of it to the scale's logarithm:
    ``Scale("log_linear", sigma=0.3, spread=Uniform(0, 5))``.
    """


@public
class Noise(_Part):
    """A type's base noise: ``Noise("gaussian")`` or ``Noise("student", nu=)``."""


@public
@dataclass
class TraderType:
    """One latent type: its move is ``drift + scale * noise``, equation (2).

    Attributes
    ----------
    name : str
        Labels the type in results; ``type1``, ``type2``... by default.
    against : bool
        The drift points away from the outcome, as the manipulator's does.
    signed : bool
        Lifts the orientation constraint (Remark 3.2), so that the drift may take either sign.
    active_above : number, prior or name, optional
        The type has no weight at or below this volume.
    common_drift : Drift, optional
        A further drift that is the same under both outcomes, such as the price impact of order flow.
    """

    drift: Drift
    scale: Scale
    noise: Noise = field(default_factory=lambda: Noise("gaussian"))
    name: str = ""
    against: bool = False
    signed: bool = False
    active_above: Parameter | None = None
    common_drift: Drift | None = None

    def _encode(self) -> dict[str, Any]:
        encoded: dict[str, Any] = {
            "name": self.name,
            "against": bool(self.against),
            "signed": bool(self.signed),
        }
        for role, cls in _ROLES.items():
            part = (self.common_drift or Drift("zero")) if role == "common_drift" else getattr(self, role)
            if not isinstance(part, cls):
                raise TypeError(f"a type's {role} must be a {cls.__name__}, not {part!r}")
            encoded[role] = part._encode()
        if self.active_above is not None:
            encoded["active_above"] = encode_parameter("active_above", self.active_above)
        return encoded

    @classmethod
    def _decode(cls, encoded: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {role: part._decode(encoded[role]) for role, part in _ROLES.items()}
        if parts["common_drift"] == Drift("zero"):
            parts["common_drift"] = None
        threshold = encoded["active_above"] and decode_parameter(encoded["active_above"])
        return cls(**{**encoded, **parts, "active_above": threshold})


_ROLES: dict[str, type[_Part]] = {"drift": Drift, "scale": Scale, "noise": Noise, "common_drift": Drift}


@public
@dataclass(init=False)
class Gate:
    """The softmax gate (1), which sets each type's weight at a volume ``v``.

    Parameters
    ----------
    kind : {"log_volume", "linear", "threshold"}
        A type's logit is ``intercept + gamma * x``, with ``x`` = ``log(1 + v)``, ``v`` or ``1{v > cut}``.
    omega : sequence of numbers or Dirichlet, optional
        The base weights; equal by default.
    **parameters
        ``gamma``, ``intercept`` (both 0 by default) and ``cut``, each with a number or a prior for each type.
        An argument named after a covariate adds that multiple of it to each type's logit.
    """

    kind: str
    omega: Omega
    parameters: dict[str, Sequence[Parameter]]

    def __init__(self, kind: str = "log_volume", omega: Omega = None, **parameters: Sequence[Parameter]) -> None:
        self.kind, self.omega, self.parameters = kind, omega, parameters

    def _encode(self) -> dict[str, Any]:
        encoded = {}
        for symbol, values in self.parameters.items():
            if isinstance(values, str) or not hasattr(values, "__len__"):
                raise TypeError(f"the gate's {symbol} needs a value for each type, not {values!r}")
            encoded[symbol] = [encode_parameter(symbol, value) for value in values]
        return {"kind": self.kind, "omega": encode_omega(self.omega), "parameters": encoded}

    @classmethod
    def _decode(cls, encoded: dict[str, Any]) -> Self:
        parameters = {key: list(map(decode_parameter, values)) for key, values in encoded["parameters"].items()}
        return cls(encoded["kind"], decode_omega(encoded["omega"]), **parameters)


@public
@dataclass
class Dynamics:
    """Serial dependence, common to all types. At zero, moves are independent as in the paper.

    Attributes
    ----------
    bounce : number or prior
        ``rho``: every mean gains ``-rho`` times the previous move.
    clustering : number or prior
        ``phi``: every scale is multiplied by recent volatility to this power.
    level : number or prior
        ``eta``: every scale is multiplied by ``(4 p (1 - p)) ** -eta`` at the previous price.
    """

    bounce: Parameter = 0.0
    clustering: Parameter = 0.0
    level: Parameter = 0.0

    def _encode(self) -> dict[str, Any]:
        return {item.name: encode_parameter(item.name, getattr(self, item.name)) for item in fields(self)}

    @classmethod
    def _decode(cls, encoded: dict[str, Any]) -> Self:
        return cls(**{key: decode_parameter(value) for key, value in encoded.items()})


@public
@dataclass
class Preparation:
    """How bars become periods. The default is the paper's: every bar, at its raw volume.

    Attributes
    ----------
    skip_flat : bool
        A bar with no move is no period.
    relative_volume : bool
        Divide volume by the mean of the positive volumes so far, so that its unit does not matter.
    initial_volatility, volatility_memory : float
        Recent volatility starts at the first, and after each move becomes ``memory * h + (1 - memory) * |move|``.
    fair_price : bool
        Each trade or tight quote is a period, whose move is that of the fair log-odds and not of the printed price.
    """

    skip_flat: bool = False
    relative_volume: bool = False
    initial_volatility: float = 0.2
    volatility_memory: float = 0.8
    fair_price: bool = False

    @classmethod
    def real_bars(cls) -> Self:
        """For a model of the prices that real venues print: flat bars are skipped, and volume is relative."""
        return cls(skip_flat=True, relative_volume=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Version 0.1.0 had one more member, which is gone.
        vars(self).update({name: value for name, value in state.items() if name != "detect_stalls"})
