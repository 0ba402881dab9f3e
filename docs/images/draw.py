"""Draw the manual's pictures from the example files: python docs/images/draw.py"""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt

import pmbip

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"

X = pmbip.read_histories(EXAMPLES / "bars.csv", markets=EXAMPLES / "markets.csv")
market = pmbip.MarketDisplay.from_estimator(None, X, "m03")
market.axes_[0].set_ylim(0.1, 0.7)
market.figure_.savefig(HERE / "market.png", dpi=100)

figure, axes = plt.subplots(2, figsize=(8, 4.8), layout="constrained")
pmbip.EventDisplay.from_estimator(None, X, "payrolls-1", ax=axes)
figure.savefig(HERE / "event.png", dpi=100)

X = pmbip.read_histories(EXAMPLES / "jobs_bars.csv", markets=EXAMPLES / "jobs_markets.csv", until="event_time")
pmbip.EventDisplay.from_estimator(None, X, "U3-2025-12").figure_.savefig(HERE / "jobs.png", dpi=90)
pmbip.PitDisplay.from_estimator(None, X).figure_.savefig(HERE / "pit.png", dpi=90)

# The report's picture needs Chromium.
with TemporaryDirectory() as folder:
    X = pmbip.read_histories(EXAMPLES / "bars.csv", markets=EXAMPLES / "markets.csv")
    pmbip.write_report(X, page := Path(folder, "report.html"))
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--hide-scrollbars"]
    flags += [f"--user-data-dir={folder}", "--window-size=1120,800", f"--screenshot={HERE / 'report.png'}"]
    subprocess.run(["chromium", *flags, page.as_uri()], check=True)
