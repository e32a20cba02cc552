"""The look that all panels share."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from gmmd.output import printable

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
MARKERS = "os^DvP"
INK, MUTED, FAINT = "#1c2530", "#5b6672", "#d5dae0"
SIZE = 9
# For the user's words, which are never mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def colour(code: int, n_groups: int) -> str:
    """More groups than colours are told apart by their place alone."""
    return COLOURS[code if n_groups <= len(COLOURS) else 0]


def short(label: object, most: int = 24) -> str:
    """A long name loses its middle, since names often differ at either end."""
    name = printable(label)
    if any(unicodedata.east_asian_width(char) == "W" for char in name):
        most = most * 3 // 5
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-((most - 1) // 2) :]}"


def tidy(axes: Axes, xlabel: str = "", ylabel: str = "") -> None:
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(FAINT)
    axes.tick_params(color=FAINT, labelcolor=MUTED, labelsize=SIZE - 1, left=False)
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel(xlabel, color=MUTED, size=SIZE)
    axes.set_ylabel(ylabel, color=MUTED, size=SIZE)
    axes.set_axisbelow(True)


def title(axes: Axes, words: str) -> None:
    axes.set_title(words, loc="left", color=INK, size=SIZE + 1, weight="bold", **LITERAL)


def name_rows(axes: Axes, names: Sequence[str], count: int) -> None:
    """Rows run down from 0. The names are plain text, which draws several times faster than ticks."""
    axes.set_ylim(count - 0.5, -0.5)
    axes.set_yticks([])
    place = axes.get_yaxis_transform()
    for row, name in enumerate(names):
        axes.text(-0.02, row, name, transform=place, ha="right", va="center", c=INK, size=SIZE, **LITERAL)


def legend(axes: Axes, handles: Sequence[Artist], names: Sequence[str], **where: Any) -> None:
    # Matplotlib drops a name that starts with an underscore, so the names go in afterwards.
    box = axes.legend(
        handles,
        ["."] * len(handles),
        frameon=False,
        fontsize=SIZE - 1,
        handlelength=1,
        handletextpad=0.4,
        columnspacing=1,
        **where,
    )
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, color=INK, **LITERAL)
