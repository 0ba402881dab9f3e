"""One-line messages on stderr, in the command line's own terms."""

import json
import re
import shlex
import sys
from argparse import Namespace

UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+"

_OPTIONS = (
    "columns|keep|market_id|event_kind|price_unit|volume_kind|decimal|dayfirst|timezone|stamp|encoding|blocks|freq|"
    "until|markets|outcomes|on_error|decided|by"
)
_TEXT = r'"(?:[^"\\]|\\["\\nrt]|\\u[0-9a-f]{4})*"'
_ROLE = rf'"\w+": (?:{_TEXT}|\[{_TEXT}(?:, {_TEXT})*\])'
_SETTINGS = (
    "n_(?:splits|repeats|cuts|particles|jobs|markets(?= must))|min_edge|random_state|tol|max_draws|outcome_prior"
)


def say(kind: str, text: str) -> None:
    print(f"pmbip: {kind}: {printable(text)}", file=sys.stderr)


def note(args: Namespace, text: str) -> None:
    if not args.quiet:
        say("note", text)


def printable(text: str) -> str:
    """Keep a file's text from breaking the line or steering the terminal."""
    return re.sub(UNPRINTABLE, " ", text)


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory; try fewer markets at a time, or wider bars with --freq"
    if isinstance(error, ValueError | ImportError | ConnectionError):
        return with_flags(str(error))
    return f"{type(error).__name__}: {error} (--traceback shows where)"


def with_flags(message: str) -> str:
    """Respell the library's advice: price_unit="cents" becomes --price-unit cents."""
    message = re.sub(rf"columns=(\{{{_ROLE}(?:, {_ROLE})*\}})", _column_flags, message)
    message = message.replace("dayfirst=True", "--dayfirst").replace("dayfirst=False", "--no-dayfirst")
    message = message.replace(" spread=", " --spread ")
    message = re.sub(rf"(?<!\S)({_SETTINGS})(?!\S)", lambda m: _flag(m[1]), message)

    def respell(match: re.Match[str]) -> str:
        return f"{_flag(match['name'])} {match['value'] or match['word'] or ''}".rstrip() + " " * bool(match["quote"])

    pattern = rf"""(?<![^\s(])(?P<name>{_OPTIONS})=(?:"(?P<value>[^"]*)"|(?P<word>None)|(?=(?P<quote>')|[\s:,]|$))"""
    return re.sub(pattern, respell, message)


def _column_flags(match: re.Match[str]) -> str:
    roles = json.loads(match[1], strict=False).items()
    pairs = (f"{role}={name}" for role, names in roles for name in ([names] if isinstance(names, str) else names))
    return " ".join(f"--column {shlex.quote(pair)}" for pair in pairs)


def _flag(name: str) -> str:
    return "--column" if name == "columns" else "--" + name.replace("_", "-")
