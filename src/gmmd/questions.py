"""What gmmd asks rather than guesses. Each question stops the run, and none changes what is compared.

A test that is stopped gives no false positive, so the level holds whatever these checks make of the labels.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gmmd.arrays import Ints
from gmmd.data.factors import Factor, combine
from gmmd.data.names import names_ids
from gmmd.data.samples import Doubts, Samples, as_list
from gmmd.design.design import Design
from gmmd.design.draws import Draw
from gmmd.engine.passes import Passes
from gmmd.errors import InputError, listing, pasted, quote
from gmmd.explain.aside import differing, totals_differ
from gmmd.explain.series import in_time
from gmmd.io.blanks import EVERY_COLUMN, markers_of
from gmmd.options import Options
from gmmd.preparing import prepare
from gmmd.report.text import totals_by_group
from gmmd.stats.methods import Permutation

_DOUBT_LEVEL, _SUBJECT_LEVEL = 0.01, 0.05
_MOST_SUBJECTS = 200  # of one column, in its test
_MOST_COLUMNS = 4


def ask_of_subjects(samples: Samples, options: Options) -> list[str]:
    """Stop if rows that share a value are more alike than chance. Otherwise, a sentence on each column tried."""
    columns, notes = _likeliest(samples.doubts.subjects), []
    for subjects in columns:
        if (pvalue := _alikeness(samples, subjects, options)) is None:
            continue
        if pvalue <= _SUBJECT_LEVEL / len(columns):
            raise _subjects_question(
                samples, subjects, pvalue, [own.name for own in columns if own is not subjects]
            )
        notes.append(f"{subjects.name} (p = {pvalue:.2g})")
    return notes


def _likeliest(columns: Sequence[Factor]) -> list[Factor]:
    """Of columns named as subjects the coarsest come first, and of others the finest: those may be its traits."""

    def rank(column: Factor) -> tuple[bool, int]:
        is_named = names_ids(str(column.name))
        return not is_named, len(column.labels) * (1 if is_named else -1)

    found = list[Factor]()
    for column in sorted(columns, key=rank):
        is_new = all(
            len(combine([column, own]).labels) != _count(column) or _count(own) != _count(column)
            for own in found
        )
        found += [column] * (is_new and len(found) < _MOST_COLUMNS)
    return found


def _count(column: Factor) -> int:
    return int(np.count_nonzero(np.bincount(column.codes[column.codes >= 0])))


def _alikeness(samples: Samples, subjects: Factor, options: Options) -> float | None:
    """The default test's p for a difference between the subjects of one group and stratum."""
    cells = combine([samples.groups, *filter(None, [samples.strata])])
    subjects = combine([subjects, cells])
    known = np.flatnonzero(subjects.codes >= 0)
    cell_of = np.zeros(len(subjects.labels), int)
    cell_of[subjects.codes[known]] = cells.codes[known]
    repeated = np.flatnonzero(subjects.taken(known).sizes() > 1)
    chosen = _with_company(
        Draw.ROWS.rng(options.seed).permutation(_with_company(repeated, cell_of))[:_MOST_SUBJECTS], cell_of
    )
    if not len(chosen):
        return None
    rows, method = np.flatnonzero(np.isin(subjects.codes, chosen)), Permutation(999)
    some = replace(samples, groups=subjects, strata=cells, covariates=(), doubts=Doubts(), times=None)
    _, passes = prepare(some.subset(rows, ""), replace(options, kernels=None, method=method))
    return method.test(passes.summary, passes.plan, options.seed, options.workers).pvalue


def _with_company(subjects: Ints, cell_of: Ints) -> Ints:
    return subjects[np.bincount(cell_of[subjects])[cell_of[subjects]] > 1]


def _subjects_question(samples: Samples, subjects: Factor, pvalue: float, others: list[Any]) -> InputError:
    groups = samples.groups
    name, count, split = subjects.name, _count(subjects), combine([subjects, groups])
    known = np.flatnonzero(split.codes >= 0)
    counts = groups.taken(known[np.unique(split.codes[known], return_index=True)[1]]).sizes()
    enough = [label for label, own in zip(groups.labels, counts, strict=True) if own > 1]
    is_nested = counts.sum() == count
    advice: dict[str, Any] = {"clusters": name if is_nested else [name, *str(groups.name).split(" / ")]}
    advice |= {"groups": enough} if len(enough) < len(counts) else {}
    advice |= {"time": False} if samples.times and not samples.times.is_default else {}
    way = f"To compare whole subjects{'' if is_nested else ', split by group'}, give {pasted(advice)}."
    if len(enough) < 2:
        way, advice = (
            "Comparing whole subjects would take two of them in each of two groups.",
            {"clusters": False},
        )
    return InputError(
        f"Column {name!r} looks like a subject: its {count:,} values {'each' if is_nested else 'mostly'} keep to one "
        f"group, and rows that share one are more alike than chance (p = {pvalue:.2g}). Taking them as independent "
        f"would make the p-value too small. {way} If they are independent, give {pasted({'clusters': False})} or "
        f"{pasted({'exclude': [name]})}. If it is a measurement in the table, list it in `columns=`, or give "
        f"{pasted({'include': [name]})}."
        + f" {listing(others)} also {'nests' if len(others) == 1 else 'nest'} in the groups."
        * bool(others),
        "subjects",
        column=name,
        advice=advice,
    )


def ask_of_time(samples: Samples, passes: Passes) -> None:
    """Clusters take the place of blocks in time, which will not do if they all share the same slow movement."""
    if (times := samples.times) is None or (clusters := samples.clusters) is None:
        return

    def spread_within(codes: Ints) -> float:
        return float(np.var(times.values - (np.bincount(codes, times.values) / np.bincount(codes))[codes]))

    if 2 * spread_within(clusters.codes) <= spread_within(samples.groups.codes):
        return  # each keeps to a time of its own, and so carries that time's noise with it
    by_row = replace(passes, design=Design(samples.groups.codes, passes.design.n_groups))
    if (blocks := in_time(by_row, times).design.blocks) and blocks.is_shown:
        advice = {"time": False}
        raise InputError(
            f"The groups keep to separate stretches of {times.name}, and the rows move together in time across the "
            "clusters. Clusters do not allow for that, so the p-value could be far too small. If the movement is "
            f"part of what is compared, as growth is, give {pasted(advice)}. To test by blocks of time instead, give "
            f"{pasted({'clusters': False})} in place of the clusters.",
            "time",
            column=times.name,
            advice=advice,
        )


def ask_of_doubts(doubts: Doubts, passes: Passes) -> None:
    names = list(doubts.reasons)
    if (aside := doubts.untested) is not None and aside.schema is not None:
        level = _DOUBT_LEVEL / max(1, len(aside.schema.names) / 5)
        alike = set(aside.schema.names) - set(differing(passes, aside, level))
        names = [name for name in names if name not in alike]
    if names:
        it, reasons = (
            "it" if len(names) == 1 else "they",
            (f"{quote(name)} ({doubts.reasons[name]})" for name in names),
        )
        raise InputError(
            f"The groups differ in {'a column' if len(names) == 1 else 'columns'} that may be only bookkeeping: "
            f"{'; '.join(reasons)}. If {it} should be left out, give {pasted({'exclude': names})}. "
            f"If {it} should be compared, give {pasted({'include': names})}.",
            "doubtful",
            column=names[0],
            columns=names,
            advice={"exclude": names},
        )


def ask_of_depth(samples: Samples, passes: Passes) -> None:
    if (counts := samples.counts) is not None and counts.are_reads and totals_differ(passes, counts):
        advice = {"transform": "rarefy"}
        raise InputError(
            f"These look like sequencing reads, and their totals differ by group: {totals_by_group(samples)}. Depth "
            f"alone would make the groups differ. To compare composition, give {pasted(advice)}. If the totals are "
            f"part of the question, give {pasted({'transform': False})}.",
            "depth",
            advice=advice,
        )


def together(questions: Sequence[InputError]) -> InputError:
    """One error for several questions, with the advice that answers them all."""
    first, *others = questions
    if not others:
        return first
    advice: dict[str, Any] = {}
    for question in questions:
        advice = with_advice(advice, question.fields["advice"])
    lines = [*map(str, questions), f"With the first answer to each, that is {pasted(advice)}."]
    return InputError("\n".join(lines), first.kind, **first.fields | {"advice": advice, "questions": lines})


def with_advice(options: dict[str, Any], advice: dict[str, Any]) -> dict[str, Any]:
    """Names to leave out and words for a blank add to those already given. Other advice replaces."""
    merged = options | advice
    if "exclude" in advice:
        merged["exclude"] = [*(as_list(options.get("exclude")) or ()), *advice["exclude"]]
    if "na_values" in advice:
        given = markers_of(options.get("na_values"))
        words = [*given.get(EVERY_COLUMN, ()), *advice["na_values"]]
        merged["na_values"] = {**given, EVERY_COLUMN: words} if given.keys() - {EVERY_COLUMN} else words
    return {option: value for option, value in merged.items() if option not in advice or value != []}
