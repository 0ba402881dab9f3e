"""Templates of self-contained pages, which share one style sheet."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup

from . import _words


@cache
def page_template(package: str) -> Template:
    """That package's ``page.html``. It gets ``style``, ``script`` and ``script_hash``, and escapes all other text."""
    style, script = (files(__package__).joinpath(f"page.{kind}").read_text("utf-8") for kind in ("css", "js"))
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(percent=_words.percent, points=_words.points, amount=_words.amount)
    # A page may run this script and no other, and may load nothing.
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.from_string(
        files(package).joinpath("page.html").read_text("utf-8"),
        {"style": Markup(style), "script": Markup(script), "script_hash": Markup(script_hash)},
    )
