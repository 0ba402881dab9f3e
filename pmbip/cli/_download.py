"""`pmbip download`: its arguments, and the summary of what came."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ._messages import say


def add_download(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="TARGET", help="kalshi:TICKER, polymarket:SLUG, manifold:SLUG, or the address of its page")
    add("folder", metavar="FOLDER", help="a new folder, or an earlier download to resume, update or add to")
    add(
        "--freq",
        choices=("1min", "1h", "trade"),
        help="for Kalshi, the candles' width, or trades in their place (default: 1h, or 1min for a short event)",
    )
    add("--base-url", metavar="URL", help="the address of the venue's API, in place of the usual one")


def run(args: Namespace) -> int:
    from ..downloading._update import update

    counts = update(args.target, Path(args.folder).expanduser(), args.base_url, args.freq, not args.quiet)
    n_markets, n_events = counts.pop("markets", 0), counts.pop("events")
    for what, count in counts.items():
        say("warning", f"{what}: {count:,}")
    if not args.quiet:
        say("note", f"{args.folder} is up to date with {n_markets:,} markets in {n_events:,} events")
    return 0
