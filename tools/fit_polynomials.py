"""Prints the minimax polynomials of cpp/src/simd/simd.hpp and sampling.hpp, lowest power first, with their errors.

python tools/fit_polynomials.py
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special, stats

Floats = NDArray[np.float64]


class Fit(NamedTuple):
    """Minimise the largest weight(x) * |polynomial(x) - function(x)| on the interval."""

    function: Callable[[Floats], Floats]
    interval: tuple[float, float]
    terms: int
    weight: Callable[[Floats], Floats] = np.ones_like
    constant: float | None = None


def minimax(fit: Fit) -> tuple[Floats, float]:
    """By linear programming on Chebyshev nodes."""
    x = np.interp(np.cos(np.pi * (np.arange(1000) + 0.5) / 1000), [-1, 1], fit.interval)
    scale = 1e6 * fit.weight(x)  # So that the solver's tolerance is far below the error.
    powers, values = np.vander(x, fit.terms, increasing=True) * scale[:, None], fit.function(x) * scale
    ones = np.ones((len(x), 1))
    solution = optimize.linprog(
        np.append(np.zeros(fit.terms), 1),
        np.block([[powers, -ones], [-powers, -ones]]),
        np.concatenate([values, -values]),
        bounds=[(fit.constant, fit.constant)] + [(None, None)] * fit.terms,
    ).x
    return solution[:-1], solution[-1] / 1e6


def normal_tail(t: Floats) -> Floats:
    """Phi(-z) = t 2^(this - z^2 log2(e) / 2), with t = 1 / (1 + 0.35 z)."""
    z = (1 / t - 1) / 0.35
    return np.asarray((special.log_ndtr(-z) + z**2 / 2 - np.log(t)) / np.log(2))


def normal_tail_quantile(t: Floats) -> Floats:
    """z = r sqrt(2 ln 2) - this, with r = sqrt(-log2 Phi(-z)) and t = 1 / (1 + r / 2)."""
    r = 2 * (1 / t - 1)
    return np.asarray(r * np.sqrt(2 * np.log(2)) + special.ndtri(2 ** -(r**2)))


def student_4_quantile(s: Floats) -> Floats:
    """The quantile at p is this times (2p - 1) / sqrt(s), with s = sqrt(4p (1 - p))."""
    x = np.sqrt(1 - s**2)
    return np.asarray(stats.t.isf(s**2 / (2 + 2 * x), 4) * np.sqrt(s) / x)


FITS = {
    "2^f, AVX-512": Fit(np.exp2, (0, 1 / 16), 3, lambda f: 2**-f, constant=1),
    "2^f": Fit(np.exp2, (-0.5, 0.5), 6, lambda f: 2**-f, constant=1),
    "log2(1 + x) / x": Fit(lambda x: np.log2(1 + x) / x, (0, 1), 8, lambda x: np.maximum(x, 0.05)),
    "normal_tail": Fit(normal_tail, (1 / (1 + 0.35 * 12), 1), 9),
    "normal_tail_quantile": Fit(normal_tail_quantile, (1 / (1 + 0.5 * np.sqrt(-np.log2(1e-37))), 2 / 3), 8),
    "student_4": Fit(student_4_quantile, (0, 1), 7),
}

if __name__ == "__main__":
    for name, fit in FITS.items():
        coefficients, error = minimax(fit)
        print(f"{name}: error {error:.1e}\n  {{{', '.join(f'{value:#.9g}F' for value in coefficients)}}}")
