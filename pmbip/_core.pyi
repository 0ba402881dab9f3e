from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Ragged: TypeAlias = tuple[_Floats, NDArray[np.int64], NDArray[np.int64]]

# histories.cpp

PRICE_BOUND: float
MAX_PERIODS: int

class Histories:
    def __init__(self, levels: _Ragged, priced: bool, volume: _Ragged | None, prior: _Floats | None) -> None: ...
    def __len__(self) -> int: ...
    def faults(self) -> dict[int, str]: ...

class Run:
    def __init__(self, threads: int, progress: Callable[[int, int], None] | None = None) -> None: ...

def price_to_log_odds(price: ArrayLike, /) -> Any: ...
def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...

# model.cpp

class Model:
    @staticmethod
    def paper() -> Model: ...
    @staticmethod
    def market() -> Model: ...
    @staticmethod
    def from_json(text: str, /) -> Model: ...
    def to_json(self) -> str: ...
    @property
    def parameter_names(self) -> list[str]: ...
    @property
    def latent_names(self) -> list[str]: ...
    @property
    def dimension(self) -> int: ...
    def parameters_at(self, points: ArrayLike, count: int, /) -> _Floats: ...
    def log_density(self, moves: ArrayLike, volumes: ArrayLike, thetas: ArrayLike, outcome: int, /) -> _Floats: ...

def paper_theta() -> list[float]: ...
def simulate(
    model: Model,
    volume: ArrayLike,
    offsets: ArrayLike,
    outcome: ArrayLike,
    first_log_odds: ArrayLike,
    theta: ArrayLike,
    seed: int,
    run: Run,
    /,
) -> _Floats: ...

# inference.cpp

class Options:
    def __init__(
        self, method: str, tol: float, max_draws: int, n_particles: int, seed: int, skip_invalid: bool
    ) -> None: ...

def describe_status(status: int, /) -> str: ...
def infer(model: Model, histories: Histories, options: Options, run: Run, /) -> NDArray[Any]: ...
def log_likelihood(
    model: Model, histories: Histories, thetas: ArrayLike, outcomes: ArrayLike, run: Run, /
) -> _Floats: ...

# posterior.cpp

MAX_KEPT_DRAWS: int

class OnlinePosterior:
    def __init__(self, model: Model, options: Options, prior: float | None, /) -> None: ...
    def update(self, levels: ArrayLike, priced: bool, volume: ArrayLike | None, run: Run, /) -> None: ...
    @property
    def bars(self) -> int: ...
    @property
    def posterior_log_odds(self) -> float: ...
    @property
    def last_log_odds(self) -> float: ...
    def evidence(self) -> NDArray[Any]: ...
    def draws(self) -> tuple[NDArray[Any], list[tuple[_Floats, _Floats]]]: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(saved: bytes, /) -> OnlinePosterior: ...

def posterior_draws(
    model: Model, histories: Histories, count: int, options: Options, run: Run, /
) -> tuple[NDArray[Any], list[tuple[_Floats, _Floats]]]: ...
def summarise(theta: ArrayLike, weights: ArrayLike, level: float, /) -> NDArray[Any]: ...
def posterior_path(model: Model, histories: Histories, options: Options, run: Run, /) -> NDArray[Any]: ...
def type_probabilities(
    model: Model, histories: Histories, outcomes: ArrayLike, options: Options, run: Run, /
) -> tuple[NDArray[Any], NDArray[np.int64], _Floats]: ...

# forecaster.cpp

MAX_SAVED_BYTES: int

class FitSummary:
    markets: int
    events: int
    converged: bool
    mean_covariance: list[float]
    anchor_covariance: list[float]
    type_share: list[float]
    type_share_se: list[float]
    type_drift: list[float]

class Forecaster:
    model: Model
    anchor: tuple[float, float, float]
    outcome_prior: float | str
    seed: int
    summary: FitSummary
    notes: str
    @staticmethod
    def fit(
        model: Model,
        histories: Histories,
        outcomes: ArrayLike,
        events: ArrayLike,
        weights: ArrayLike,
        pooling: int,
        anchoring: int,
        prior: float | str,
        options: Options,
        run: Run,
        /,
    ) -> Forecaster: ...
    @staticmethod
    def from_json(text: str | bytes, /) -> Forecaster: ...
    def to_json(self) -> str: ...
    def with_options(self, options: Options, /) -> Forecaster: ...
    def predict(self, histories: Histories, run: Run, /) -> tuple[NDArray[Any], _Floats]: ...
    def predict_log_odds(self, histories: Histories, run: Run, /) -> _Floats: ...

def normalize_exclusive(probabilities: ArrayLike, events: ArrayLike, /) -> _Floats: ...
