"""The summary's account of what was done, joined into a methods paragraph."""

from collections.abc import Iterator
from importlib.metadata import version

from gmmd.explain.comparison import Comparison
from gmmd.report import text

_FRAMES = {
    "Design": "In the test, {}.",
    "Counts": "Counts were {}.",
    "Time": "As to time, {}.",
    "Subjects": "The {}.",
    "Pooled": "One category stood for {}.",
    "Test": "Significance was assessed by {}.",
    "Kernel": "Effects are unbiased estimates of GMMD² with the kernel {}.",
    "Engine": "Kernel sums were approximated by {}.",
    "Columns": "The variables were {}.",
}


def paragraph(result: Comparison, pairs_note: str | None, columns_note: str | None) -> str:
    """The notes are those of the follow-ups that the page shows."""
    notes = {"Groups were also compared in pairs": pairs_note, "Variables were then ranked": columns_note}
    more = (f"{lead} ({note[0].lower()}{note[1:].rstrip('.')})." for lead, note in notes.items() if note)
    return " ".join([*_sentences(result), *more])


def _sentences(result: Comparison) -> Iterator[str]:
    name = result.samples.groups.name
    yield (
        f"We compared the distributions of {len(result.groups):,} groups{f' (by {name})' if name else ''}, "
        f"{sum(result.groups.values()):,} rows in all, with the generalised maximum mean discrepancy "
        f"(GMMD; Balogoun, Nkiet and Ogouyandjou), using gmmd {version('gmmd')}."
    )
    for heading, sentence in text.methods(result):
        if heading != "Read":
            yield _FRAMES.get(heading, f"{heading}: {{}}.").format(sentence)
    if result.passes.design.blocks:
        yield _FRAMES["Time"].format(text.of_time(result))
    if len(result.views) > 1:
        lead = "The views covered" if result.passes.plan.is_adaptive else "The test combined"
        yield f"{lead} {text.listed(dict.fromkeys(view.name for view in result.views), 64)}."
    if result.samples.blanks:
        yield "Blank cells were kept as a value of their own."
