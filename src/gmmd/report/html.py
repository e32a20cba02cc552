"""Templates, in which every value is escaped unless it is marked as safe."""

import math
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gmmd.output import printable


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("gmmd.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    )


def _number(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.3g}"


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(number=_number, **values)
