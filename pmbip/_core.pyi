from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Ragged: TypeAlias = tuple[_Floats, NDArray[np.int64], NDArray[np.int64]]
_Contracts: TypeAlias = tuple[ArrayLike, ArrayLike, ArrayLike, ArrayLike, ArrayLike, bool]
_Draws: TypeAlias = tuple[NDArray[Any], list[tuple[NDArray[np.float32], _Floats, float]]]

# histories.cpp

PRICE_BOUND: float
MAX_PERIODS: int

class Histories:
    def __init__(
        self,
        count: int,
        lists: Mapping[str, _Ragged],
        prior: _Floats | None,
        times: Mapping[str, _Floats],
        contracts: _Contracts | None = None,
        outside: Mapping[str, _Ragged] = ...,
    ) -> None: ...
    def __len__(self) -> int: ...
    def bar_times(self) -> tuple[_Floats, NDArray[np.uint8]]: ...
    def faults(self) -> dict[int, str]: ...

class Calendar:
    def __init__(self, histories: Histories, events: ArrayLike, is_after: bool, /) -> None: ...
    def lifetimes(self) -> NDArray[Any]: ...
    def spread(self, count: int, pools: ArrayLike, /) -> NDArray[Any]: ...
    def for_fitting(self, keeps_decided: bool, /) -> NDArray[Any]: ...
    def at(self, moments: ArrayLike, /) -> NDArray[Any]: ...

class EventQuery:
    def __init__(self, levels: ArrayLike, values: ArrayLike, realised: dict[int, tuple[float, float]], /) -> None: ...

class Run:
    def __init__(self, threads: int, progress: Callable[[int, int], None] | None = None) -> None: ...

def price_to_log_odds(price: ArrayLike, /) -> Any: ...
def quote_passes(histories: Histories, /) -> NDArray[np.float64]: ...
def is_trade(volume: ArrayLike, moved: ArrayLike, /) -> Any: ...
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

def filter_parameters() -> list[tuple[str, float, str, str, float, float]]: ...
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
def log_likelihood(
    model: Model, histories: Histories, thetas: ArrayLike, outcomes: ArrayLike, single: bool, run: Run, /
) -> _Floats: ...

# posterior.cpp

MAX_KEPT_DRAWS: int

def posterior_draws(model: Model, histories: Histories, n_draws: int, options: Options, run: Run, /) -> _Draws: ...
def compare_models(
    models: list[Model], histories: Histories, outcomes: ArrayLike, events: ArrayLike, options: Options, run: Run, /
) -> list[dict[str, Any]]: ...
def summarize(theta: ArrayLike, weights: ArrayLike, level: float, /) -> NDArray[Any]: ...
def type_probabilities(
    model: Model, histories: Histories, outcomes: ArrayLike, options: Options, run: Run, /
) -> tuple[NDArray[Any], NDArray[np.int64], _Floats]: ...

# live.cpp

class LiveMarkets:
    notes: str
    ids: list[str]
    events: NDArray[np.int64]
    forecaster: Forecaster
    def __init__(self, forecaster: Forecaster, /) -> None: ...
    def add(self, id: str, prior: float | None, /) -> None: ...
    def set_anchor(self, forecaster: Forecaster, /) -> None: ...
    def find(self, text: ArrayLike, offsets: ArrayLike, /) -> NDArray[np.int64]: ...
    def remove(self, markets: ArrayLike, /) -> None: ...
    def update(
        self,
        markets: ArrayLike,
        bars: Histories,
        ids: list[str],
        priors: _Floats | None,
        contracts: _Contracts | None,
        run: Run,
        /,
    ) -> tuple[int, str] | None: ...
    def update_only(self, columns: dict[str, _Floats], times: dict[str, float], run: Run, /) -> None: ...
    def __len__(self) -> int: ...
    def n_bars(self, markets: ArrayLike, /) -> Any: ...
    def quotes(self) -> NDArray[Any]: ...
    def forecasts(self, markets: ArrayLike, run: Run, /) -> NDArray[Any]: ...
    def probabilities(self, market: int, /) -> tuple[float, float]: ...
    def draws(self, market: int, /) -> _Draws: ...
    def event_distribution(self, run: Run, /) -> NDArray[Any]: ...
    def event_summary(self, query: EventQuery, run: Run, /) -> _Summaries: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(saved: bytes, /) -> LiveMarkets: ...

# prices.cpp

_Question: TypeAlias = tuple[ArrayLike, int, ArrayLike, ArrayLike]
_PriceTerms: TypeAlias = dict[str, list[float]]

def price_forecast(
    forecaster: Forecaster, histories: Histories, question: _Question, run: Run, /
) -> tuple[Any, Any]: ...
def live_price_forecast(live: LiveMarkets, markets: ArrayLike, question: _Question, run: Run, /) -> tuple[Any, Any]: ...
def learn_price_terms(sets: list[Histories], weights: ArrayLike, start: _PriceTerms, /) -> _PriceTerms: ...
def with_price_terms(forecaster: Forecaster, terms: _PriceTerms, /) -> Forecaster: ...

# forecaster.cpp

MAX_SAVED_BYTES: int

class FitSummary:
    markets: int
    events: int
    converged: bool
    mean_covariance: list[float]
    anchor_covariance: list[float]
    types: NDArray[Any]

class OutsideForecast:
    name: str
    weight: float
    weight_se: float
    n_events: int
    fresh_age: float
    old_age: float
    fresh_weight: float
    old_weight: float

class Forecaster:
    outside: list[OutsideForecast]
    model: Model
    anchor: tuple[float, float, float]
    outcome_prior: float | str
    slope_terms: NDArray[Any]
    seed: int
    summary: FitSummary
    notes: str
    def __init__(self, model: Model, /) -> None: ...
    @staticmethod
    def fit(
        model: Model,
        histories: Histories,
        outcomes: ArrayLike,
        events: ArrayLike,
        weights: ArrayLike,
        clocks: ArrayLike,
        keep_decided: bool,
        pooling: int,
        anchoring: int,
        prior: float | str,
        options: Options,
        outside: Sequence[str],
        run: Run,
        /,
    ) -> Forecaster: ...
    @staticmethod
    def from_json(text: str | bytes, /) -> Forecaster: ...
    def to_json(self) -> str: ...
    def with_options(self, options: Options, /) -> Forecaster: ...
    def without_prior(self) -> Forecaster: ...
    def predict(self, histories: Histories, run: Run, /) -> NDArray[Any]: ...
    def calibrate(self, posterior_log_odds: ArrayLike, last_log_odds: ArrayLike, /) -> Any: ...
    def path(self, histories: Histories, run: Run, /) -> NDArray[Any]: ...
    def predict_log_odds(self, histories: Histories, run: Run, /) -> _Floats: ...

# events.cpp

AFTER_EVENT_TIME: int
CONTRADICTED: int
_Summaries: TypeAlias = tuple[NDArray[Any], _Floats, _Floats]

def event_distribution(forecaster: Forecaster, histories: Histories, run: Run, /) -> NDArray[Any]: ...
def event_distribution_path(forecaster: Forecaster, histories: Histories, run: Run, /) -> NDArray[Any]: ...
def event_summary(forecaster: Forecaster, histories: Histories, query: EventQuery, run: Run, /) -> _Summaries: ...
def event_summary_path(forecaster: Forecaster, histories: Histories, query: EventQuery, run: Run, /) -> _Summaries: ...
def describe_event_status(status: int, /) -> str: ...
def crps(values: ArrayLike, probabilities: ArrayLike, realised: float, /) -> float: ...
def implausible_totals(probabilities: ArrayLike, events: ArrayLike, /) -> list[int]: ...
def normalize_exclusive(probabilities: ArrayLike, events: ArrayLike, /) -> _Floats: ...

# diagnostics.cpp

_Gaps: TypeAlias = tuple[NDArray[Any], _Floats, _Floats]

class GapOptions:
    def __init__(
        self,
        n_starts: int,
        n_simulations: int,
        target_error: float,
        max_periods: int,
        whole_support: bool,
        tilt_se: float,
        direction_is_known: bool,
        /,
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

LEAST_TRADES_TO_SCAN: int

class Listing:
    def __init__(self, level: float, top: int, /) -> None: ...

def scan(
    model: Model, histories: Histories, events: ArrayLike, listing: Listing, options: Options, run: Run, /
) -> NDArray[Any]: ...
def top_episodes(constants: list[float], histories: Histories, /) -> NDArray[Any]: ...
def traders(
    *,
    market: ArrayLike,
    price: ArrayLike,
    side: ArrayLike,
    taker: ArrayLike,
    maker: ArrayLike,
    time: ArrayLike,
    size: ArrayLike,
    price_after: ArrayLike,
    event: ArrayLike,
    outcome: ArrayLike,
    run: Run,
) -> tuple[NDArray[Any], NDArray[Any]]: ...
def attribute(model: Model, histories: Histories, run: Run, /) -> NDArray[Any]: ...
def attribute_moves(model: Model, histories: Histories, run: Run, /) -> NDArray[Any]: ...
def check_model(
    forecaster: Forecaster, histories: Histories, level: float, run: Run, /
) -> tuple[NDArray[Any], NDArray[Any]]: ...
