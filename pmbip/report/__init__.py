"""One self-contained page that says, in plain words, what each market's history adds to its price."""

from ._page import render_report, write_report

__all__ = ["render_report", "write_report"]
