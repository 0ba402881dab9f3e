"""Refuse every address but loopback. conftest.py loads this, and puts it where each child interpreter loads it too."""

import ipaddress
import sys

_LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
_CONTACTS = {"socket.connect", "socket.sendto", "socket.sendmsg"}


def is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in (None, "localhost")


def refuse_others(event, arguments):
    """It raises no OSError, which a client would take for a passing fault and retry."""
    if event in _LOOKUPS:
        host = arguments[0]
    elif event in _CONTACTS and isinstance(arguments[1], tuple):  # A Unix socket's address is a path.
        host = arguments[1][0]
    else:
        return
    if not is_loopback(host.decode() if isinstance(host, bytes) else host):
        raise RuntimeError(f"the tests may reach only loopback, and not {host!r}")


sys.addaudithook(refuse_others)
