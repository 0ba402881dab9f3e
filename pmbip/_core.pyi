from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Ragged: TypeAlias = tuple[_Floats, NDArray[np.int64], NDArray[np.int64]]

# histories.cpp

PRICE_BOUND: float
MAX_PERIODS: int

class Histories:
    def __init__(
        self, count: int, lists: Mapping[str, _Ragged], prior: _Floats | None, close_time: _Floats | None
    ) -> None: ...
    def __len__(self) -> int: ...
    def faults(self) -> dict[int, str]: ...

class Run:
    def __init__(self, threads: int, progress: Callable[[int, int], None] | None = None) -> None: ...

def price_to_log_odds(price: ArrayLike, /) -> Any: ...
def default_threads() -> int: ...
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
    def log_density(
        self,
        moves: ArrayLike,
        volumes: ArrayLike,
        thetas: ArrayLike,
        outcome: int,
        covariates: Mapping[str, ArrayLike],
        /,
    ) -> _Floats: ...

def paper_theta() -> list[float]: ...
def simulate(
    model: Model,
    volume: ArrayLike,
    offsets: ArrayLike,
    outcome: ArrayLike,
    first_log_odds: ArrayLike,
    theta: ArrayLike,
    covariates: Mapping[str, ArrayLike],
    seed: int,
    run: Run,
    /,
) -> _Floats: ...

# inference.cpp

class Options:
    def __init__(self, method: str, tol: float, max_draws: int, n_particles: int, seed: int, on_error: str) -> None: ...

def describe_status(status: int, /) -> str: ...
def infer(model: Model, histories: Histories, options: Options, run: Run, /) -> NDArray[Any]: ...
def log_likelihood(
    model: Model, histories: Histories, thetas: ArrayLike, outcomes: ArrayLike, single: bool, run: Run, /
) -> _Floats: ...

# posterior.cpp

MAX_KEPT_DRAWS: int

class OnlinePosterior:
    def __init__(self, model: Model, options: Options, prior: float | None, /) -> None: ...
    def update(self, columns: dict[str, _Floats], close_time: float | None, run: Run, /) -> None: ...
    @property
    def n_bars(self) -> int: ...
    @property
    def posterior_log_odds(self) -> float: ...
    @property
    def last_log_odds(self) -> float: ...
    def evidence(self) -> NDArray[Any]: ...
    def draws(self) -> tuple[NDArray[Any], list[tuple[NDArray[np.float32], _Floats]]]: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(saved: bytes, /) -> OnlinePosterior: ...

def posterior_draws(
    model: Model, histories: Histories, n_draws: int, options: Options, run: Run, /
) -> tuple[NDArray[Any], list[tuple[NDArray[np.float32], _Floats]]]: ...
def compare_models(
    models: list[Model], histories: Histories, outcomes: ArrayLike, events: ArrayLike, options: Options, run: Run, /
) -> list[dict[str, Any]]: ...
def summarize(theta: ArrayLike, weights: ArrayLike, level: float, /) -> NDArray[Any]: ...
def posterior_path(model: Model, histories: Histories, options: Options, run: Run, /) -> NDArray[Any]: ...
def type_probabilities(
    model: Model, histories: Histories, outcomes: ArrayLike, options: Options, run: Run, /
) -> tuple[NDArray[Any], NDArray[np.int64], _Floats]: ...

# forecaster.cpp

MAX_SAVED_BYTES: int

class FitSummary:
    events: int
    converged: bool
    mean_covariance: list[float]
    anchor_covariance: list[float]
    types: NDArray[Any]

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

def forecast(forecaster: Forecaster, posterior_log_odds: ArrayLike, last_log_odds: ArrayLike, /) -> Any: ...
def normalize_exclusive(probabilities: ArrayLike, events: ArrayLike, /) -> _Floats: ...

# diagnostics.cpp

_Gaps: TypeAlias = tuple[NDArray[Any], _Floats, _Floats]

class GapOptions:
    def __init__(
        self, n_starts: int, n_simulations: int, target_error: float, max_periods: int, whole_support: bool, /
    ) -> None: ...

class StabilityOptions:
    def __init__(
        self,
        noise: float,
        volume_noise: float,
        n_perturbations: int,
        radius: float | None,
        move_weight: float,
        volume_weight: float,
        with_bound: bool,
        /,
    ) -> None: ...

def kl_gap(
    model: Model, volume: ArrayLike, theta: ArrayLike, outcome: int, gap: GapOptions, options: Options, run: Run, /
) -> _Gaps: ...
def identifiability(
    model: Model, histories: Histories, theta: ArrayLike, gap: GapOptions, options: Options, run: Run, /
) -> tuple[NDArray[Any], NDArray[np.int32], _Floats, _Gaps]: ...
def effective_informativeness(model: Model, volume: ArrayLike, theta: ArrayLike, /) -> _Floats: ...
def lipschitz_constants(model: Model, radius: float, largest_volume: float, /) -> NDArray[Any]: ...
def sensitivity(
    model: Model, histories: Histories, options: Options, run: Run, /
) -> tuple[NDArray[Any], NDArray[np.int64]]: ...
def stability(
    model: Model, histories: Histories, stability: StabilityOptions, options: Options, run: Run, /
) -> NDArray[Any]: ...
def compare(
    model: Model, histories: Histories, others: Histories, stability: StabilityOptions, options: Options, run: Run, /
) -> NDArray[Any]: ...
def leave_out(model: Model, histories: Histories, ends: ArrayLike, options: Options, run: Run, /) -> NDArray[Any]: ...
def design_gain(
    model: Model, volumes: list[_Floats], prior: float, count: int, options: Options, run: Run, /
) -> NDArray[Any]: ...
def expected_gain(model: Model, histories: Histories, count: int, options: Options, run: Run, /) -> NDArray[Any]: ...
