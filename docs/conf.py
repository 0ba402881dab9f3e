"""Sphinx's settings: `sphinx-build -W docs build/manual` makes the manual as a site."""

from pathlib import Path

import pmbip
import pmbip.dask
import pmbip.io

project, release = "pmbip", pmbip.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
html_theme, html_title, html_show_copyright = "furo", f"pmbip {release}", False

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
myst_dmath_allow_digits = False  # So that amounts of money are no formulas.

autosummary_generate = False
default_role = "code"
napoleon_use_ivar = True
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator, _MetadataRequester, TransformerMixin, _SetOutputMixin, BaseException, object",
    "exclude-members": "set_fit_request, set_score_request",
}


def write_reference(app):
    """A page for each public name, and one that lists them all."""
    folder = Path(app.srcdir, "reference")
    folder.mkdir(exist_ok=True)
    listing = ["Functions and classes", "=" * 21, "", ".. autosummary::", "   :toctree:", "   :nosignatures:", ""]
    for module in (pmbip, pmbip.io, pmbip.dask):
        for member in sorted(set(module.__all__) - (set() if module is pmbip else set(pmbip.__all__)), key=str.lower):
            value, name = getattr(module, member), f"{module.__name__}.{member}"
            if callable(value):
                kind = "class" if isinstance(value, type) else "function"
                (folder / f"{name}.rst").write_text(f"{name}\n{'=' * len(name)}\n\n.. auto{kind}:: {name}\n", "utf-8")
                listing.append(f"   {name}")
    (folder / "index.rst").write_text("\n".join(listing) + "\n", "utf-8")


def setup(app):
    app.connect("config-inited", lambda app, _: write_reference(app))
