"""Download markets from the venues. Nothing else in pmbip uses the network.

`_targets` reads what the user asked for. A venue's module lists the events and walks each market's history through
`_client`, and `_update` puts them in a `_store`, which `pmbip.io._folder` reads.
"""

import os
from pathlib import Path
from typing import Literal


def download(
    target: str,
    folder: str | os.PathLike[str],
    base_url: str | None = None,
    *,
    freq: Literal["1min", "1h", "trade"] | None = None,
    progress: bool = True,
) -> Path:
    """Fetch a series, an event or a market into a folder that every reader and command takes.

    It reads only public data and needs no key. Call it again to resume, or to fetch what is new.
    It needs the extra ``pmbip[download]``.

    Parameters
    ----------
    target : str
        "kalshi:TICKER", "polymarket:SLUG" or "manifold:SLUG", or the address of a page on one of those sites.
    folder : path
        A new or empty folder, or one that holds earlier downloads.
    base_url : str, optional
        The address of the venue's API, in place of the usual one.
    freq : {"1min", "1h", "trade"}, optional
        For Kalshi, the width of the candles, or trades in their place. By default it is what the folder was first
        given, or else hours, with minutes for an event that is scheduled to last under 30 hours.
        The other venues always give trades.
    progress : bool, default True
        Whether to draw a progress bar on standard error.

    Returns
    -------
    pathlib.Path
        The folder.

    Raises
    ------
    ValueError
        If the venue has no such target, or the folder cannot be used.
    ConnectionError
        If some events could not be fetched. The others are kept.

    Examples
    --------
    >>> X, y = pmbip.read_markets(pmbip.download("kalshi:KXHIGHNY", "data"))
    """
    from ._update import update  # It imports the extra's packages.

    path = Path(folder).expanduser()
    update(target, path, base_url, freq, progress)
    return path
