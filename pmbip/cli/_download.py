"""`pmbip download`, which needs no pandas."""

from argparse import Namespace
from pathlib import Path

from ..downloading._update import update
from ._messages import note, say


def download(args: Namespace) -> int:
    counts = update(args.target, Path(args.folder).expanduser(), args.base_url, args.freq, not args.quiet)
    n_markets, n_events = counts.pop("markets", 0), counts.pop("events")
    for what, count in counts.items():
        say("warning", f"{what}: {count:,}")
    note(args, f"{args.folder} is up to date with {n_markets:,} markets in {n_events:,} events")
    return 0
