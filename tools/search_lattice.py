"""Prints the multiplier a of the extensible Korobov lattice in cpp/src/paper/kernel/sampling.hpp.

python tools/search_lattice.py

Its first n points, for n a power of 2, are i * (a, a^2, ...) / n mod 1. A candidate's score is the mean over n of the
log of the weighted P_2 criterion, the squared worst-case error (Hickernell, Hong, L'Ecuyer and Lemieux 2000).
"""

import numpy as np

DIMENSION = 15
SIZES = 2 ** np.arange(4, 14)
#: Only the prior gets so many draws. The multiplier's higher bits are chosen for them, and change no smaller lattice.
LARGER_SIZES = 2 ** np.arange(14, 18)
CANDIDATES = 2000
#: Of each coordinate. A small weight favours even projections on two and three coordinates.
WEIGHT = 0.05


def score(multiplier: int, sizes: np.ndarray = SIZES) -> float:
    n = int(sizes[-1])
    x = np.outer(np.arange(n), [pow(multiplier, j + 1, n) for j in range(DIMENSION)]) % n / n
    terms = np.prod(1 + WEIGHT * 2 * np.pi**2 * (x * x - x + 1 / 6), axis=1)
    return float(np.mean([np.log(terms[:: n // size].mean() - 1) for size in sizes]))


if __name__ == "__main__":
    candidates = [int(word) | 1 for word in np.random.default_rng(0).integers(2**32, size=CANDIDATES)]
    low_bits = min(candidates, key=score) % SIZES[-1]
    print(min(range(low_bits, LARGER_SIZES[-1], SIZES[-1]), key=lambda multiplier: score(multiplier, LARGER_SIZES)))
