"""Tell the venue and the name in a target. A pasted address is only read, and never fetched."""

import re
from urllib.parse import unquote, urlsplit

from ._kalshi import Kalshi
from ._manifold import Manifold
from ._polymarket import Polymarket
from ._venue import Venue

VENUES: tuple[type[Venue], ...] = (Kalshi, Polymarket, Manifold)


def parse_target(target: str) -> tuple[type[Venue], str]:
    prefix, _, name = (text := target.strip()).partition(":")
    address = urlsplit(text if re.match("(?i)https?://", text) else f"//{text}")
    path = [unquote(part) for part in address.path.split("/") if part]
    for venue in VENUES:
        if prefix.lower() == venue.name and name.strip():
            return venue, name.strip()
        if address.hostname in (venue.site, f"www.{venue.site}") and (found := venue.name_in(path)):
            return venue, found
    raise ValueError(
        "the target must be kalshi:TICKER, polymarket:SLUG or manifold:SLUG, or the address of the page of a series, "
        f"an event or a market on one of those sites; not {target!r}"
    )


def parse_bases(venue: type[Venue], base_url: str | None) -> dict[str, str]:
    if base_url is None:
        return venue.bases
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[^\s?#]*)?", base_url):
        raise ValueError("the base URL must be an http or https address with no user name, password or query")
    return dict.fromkeys(venue.bases, base_url.rstrip("/"))
