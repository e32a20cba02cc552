"""Figures as SVG that can sit inside a page, with the same bytes on every run."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any

from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure


def inline(name: str, draw: Callable[..., Figure], *data: Any) -> Markup:
    """`name` must be unique in the page: it keeps this figure's ids apart from the others'."""
    saved = io.StringIO()
    # Text stays text, so the reader's own fonts supply the letters that Matplotlib's lack.
    with (
        style.context(["default", {"svg.hashsalt": name, "svg.fonttype": "none"}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        draw(*data).savefig(saved, format="svg", dpi=160, metadata=unsigned)
    svg = saved.getvalue()
    # Groups are numbered from 1 in every figure, and nothing refers to them.
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))
