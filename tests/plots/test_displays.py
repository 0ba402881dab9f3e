from io import BytesIO

import numpy as np
import pandas as pd
import pytest

import pmbip
from pmbip import (
    PAPER_THETA,
    InformativenessDisplay,
    LatentTypeModel,
    MarketDisplay,
    StabilityAnalyzer,
    StabilityDisplay,
)

pytest.importorskip("matplotlib").use("agg")
plt = pytest.importorskip("matplotlib.pyplot")

PAPER = LatentTypeModel.paper()
X, _ = pmbip.simulate(2, 30, random_state=0)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def heights(lines):
    return [segment[1, 1] for segment in lines.get_segments()]


def test_a_market_shows_its_own_numbers():
    top, middle, bottom = MarketDisplay.from_estimator(PAPER, X, 1).axes_
    price, fair, posterior = (line.get_ydata() for line in top.lines)
    np.testing.assert_allclose(price, X.price[1])
    np.testing.assert_allclose(fair, pmbip.posterior_path(X).fair_price[1])
    np.testing.assert_allclose(posterior, pmbip.posterior_path(X, PAPER).posterior[1])
    np.testing.assert_allclose(heights(middle.collections[0]), X.volume[1])
    assert [text.get_text() for text in bottom.get_legend().get_texts()] == ["informed", "noise", "manipulator"]


def test_the_default_shows_the_fair_price_its_band_and_the_quotes():
    row = pd.DataFrame({"price": [[0.5, 0.6, 0.4]], "bid": [[0.48, np.nan, 0.5]], "ask": [[0.52, 0.62, 0.55]]})
    top = MarketDisplay.from_estimator(None, row).axes_[0]
    path = pmbip.posterior_path(row)
    np.testing.assert_allclose([line.get_ydata() for line in top.lines[1:4]], [path.fair_price, row.bid[0], row.ask[0]])
    band, _, _ = top.collections  # The other two are the fan of later prices.
    assert set(band.get_paths()[0].vertices[:, 1]) == {*path.fair_lower, *path.fair_upper}


def test_a_jump_shows_among_thousands_of_moves():
    log_odds = np.random.default_rng(0).normal(0, 0.02, 3000).cumsum() + 3 * (np.arange(3000) >= 1500)
    jumps = MarketDisplay.from_estimator(None, pd.DataFrame({"log_odds": [log_odds]})).axes_[2].collections[2]
    assert [jumps.get_paths()[0].contains_point((bar, 0.5)) for bar in (1470, 1500, 1530)] == [False, True, False]


def test_stability_on_given_axes():
    figure, axes = plt.subplots(3)
    analyzer = StabilityAnalyzer(PAPER).fit(X)
    assert StabilityDisplay.from_estimator(analyzer, X, 0, ax=axes).figure_ is figure
    table = analyzer.sensitivity(X).loc[0]
    drawn = [height for lines in axes[0].collections for height in heights(lines)]
    np.testing.assert_allclose(sorted(drawn), sorted(table.influence))
    np.testing.assert_allclose(heights(axes[1].collections[0]), table.by_move)


def test_informativeness():
    volume = np.linspace(0, 10, 21)
    display = InformativenessDisplay.from_parameters(volume, PAPER_THETA, PAPER)
    expected = pmbip.effective_informativeness(volume, PAPER_THETA, PAPER).informativeness
    np.testing.assert_allclose(display.ax_.lines[1].get_ydata(), expected)
    learnt = InformativenessDisplay.from_estimator(PAPER, X, 0)
    assert learnt.terms.index.max() == max(X.volume[0])
    assert (learnt.band[0] < learnt.band[1])[1:].all()


@pytest.mark.parametrize("prices", [[0.5], [0.5, 0.5], [0.5, 0.6, 1.0]])
def test_odd_markets_and_titles_draw(prices):
    title = r"Above $1 \frac or $2?"
    times = pd.date_range("2024-01-01", periods=len(prices), tz="UTC").tolist()
    row = pd.DataFrame({"price": [prices], "time": [times], "title": title})
    for display in (
        MarketDisplay.from_estimator(None, row),
        StabilityDisplay.from_estimator(None, row),
        InformativenessDisplay.from_estimator(None, row),
    ):
        display.figure_.savefig(BytesIO(), dpi=30)
        assert display.figure_.axes[0].get_title("left") == title


def test_the_market_must_be_named():
    with pytest.raises(ValueError, match="2 markets"):
        MarketDisplay.from_estimator(None, X)
    with pytest.raises(ValueError, match="0 markets called 'x'"):
        MarketDisplay.from_estimator(None, X, "x")
    with pytest.raises(ValueError, match="3 axes"):
        MarketDisplay.from_estimator(None, X, 0, ax=plt.subplots(2)[1])
