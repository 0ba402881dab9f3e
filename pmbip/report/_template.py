"""Self-contained pages, which share one base template and one style sheet."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template
from markupsafe import Markup

from . import _words


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


@cache
def _template(package: str) -> Template:
    environment = Environment(
        loader=FunctionLoader(_read), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(_words.FILTERS)
    script = _read("page.js")
    # A page may run this script and no other, and may load nothing.
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals.update(style=Markup(_read("page.css")), script=Markup(script), script_hash=Markup(script_hash))
    return environment.from_string(files(package).joinpath("page.html").read_text("utf-8"))


def render_page(package: str, **fields: Any) -> str:
    """Fill in that package's ``page.html``, which extends ``base.html``. All text is escaped."""
    return _template(package).render(**fields) + "\n"
