"""A small run of benchmarks/calibration.py."""

import runpy
from pathlib import Path

import pytest
from scipy import stats

import pmbip

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration.py"))


def least_p_value(ranks):
    """With Bonferroni's correction."""
    return ranks.shape[1] * min(stats.kstest(column, "uniform").pvalue for _, column in ranks.items())


@pytest.mark.parametrize("method", ["auto", "smc"])
def test_posteriors_are_calibrated(paper, method):
    table, ranks = BENCHMARK["calibrate"](paper, 300, 15, method=method, tol=0.1, n_particles=400)
    assert least_p_value(ranks) > 1e-3
    assert max(map(abs, BENCHMARK["outcome_scores"](table).values())) < 3.5


def test_the_check_fails_a_method_that_ignores_the_moves(paper, monkeypatch):
    honest = pmbip.posterior_draws
    monkeypatch.setattr(
        pmbip, "posterior_draws", lambda X, *args, **options: honest([[[0.5, 0]]] * len(X), *args, **options)
    )
    assert least_p_value(BENCHMARK["calibrate"](paper, 50, 15)[1]) < 1e-6
