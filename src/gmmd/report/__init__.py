"""A result as a figure, a notebook card or a page. Nothing here computes a statistic."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

from gmmd.report.html import render
from gmmd.results import text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gmmd.results import Result


def card(result: Result) -> str:
    """The summary for a notebook. It draws nothing, so it does not wait for Matplotlib."""
    return render(
        "card.html", verdict=text.verdict(result), parts=[text.findings(result), text.methods(result)]
    )


def overview(result: Result) -> Figure:
    from gmmd.report.figures import overview_figure

    return overview_figure(result)


def page(result: Result, control: Hashable = None, adjust: str = "holm") -> str:
    from gmmd.report.sections import contents

    return render("page.html", **contents(result, control, adjust))
