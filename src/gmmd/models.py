"""Models with several terms, as vegan's `adonis2` has them. See docs/models.md."""

import os
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gmmd import pipeline
from gmmd.data.counting import counted
from gmmd.data.formula import Formula
from gmmd.data.judging import NAMES_GROUPS, NESTS
from gmmd.data.labels import MOST_NAMES
from gmmd.data.samples import Opened, Samples, as_list, read_samples
from gmmd.data.variables import Split
from gmmd.design.design import Design
from gmmd.design.regression import Nuisance
from gmmd.design.terms import Terms
from gmmd.engine.engines import Engine
from gmmd.errors import InputError, bad_option, flag
from gmmd.explain.aside import totals_differ
from gmmd.explain.table import Table
from gmmd.explain.terms import TermRow, table_of
from gmmd.geometry.metrics import Metric
from gmmd.kernels import Gaussian
from gmmd.options import Options
from gmmd.output import check_writable, input_files, plain_fields, write_whole
from gmmd.preparing import passes_for
from gmmd.report import model as words
from gmmd.report.model import Model
from gmmd.report.text import listed, metric_name, of_independence
from gmmd.stats.methods import Method, Permutation
from gmmd.workers import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TESTS = ("marginal", "sequential")


class Fit(Model):
    """`terms` has a row for each term, and `residual` and `total` complete the table."""

    def plot(self) -> "Figure":
        from gmmd.report.model_page import figure

        return figure(self)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from gmmd.report.model_page import page

        check_writable(path, self.terms.inputs)
        write_whole(path, page(self), self.terms.inputs)

    def to_dict(self) -> dict[str, Any]:
        """Values that JSON can hold; one that is undefined is None."""
        samples, schema = self.samples, self.samples.schema
        return {
            "formula": self.formula,
            "tests": self.tests,
            "terms": self.terms.to_dicts(),
            "residual": plain_fields(self.residual),
            "total": plain_fields(self.total),
            "metric": metric_name(self.passes.space),
            "strata": None if samples.strata is None else len(samples.strata.labels),
            "clusters": None if samples.clusters is None else len(samples.clusters.labels),
            "permutations": self.permutations,
            "seed": self.passes.seed,
            "columns_used": None if schema is None else list(schema.names),
            "columns_left_out": {} if schema is None else dict(schema.left_out),
            "rows_left_out": dict(self.samples.rows_left_out),
            "read": list(self.samples.read),
        }

    def __repr__(self) -> str:
        return words.summary(self)


def model(
    data: Any,
    formula: str,
    *,
    tests: Literal["marginal", "sequential"] = "marginal",
    kernel: Any = "auto",
    metric: Metric = "euclidean",
    scale: bool | None = None,
    method: Method | str = Permutation(),  # noqa: B008 (it is frozen)
    engine: Engine | str | None = None,
    device: str | None = None,
    threads: int | None = None,
    client: Any = None,
    rng: Any = 0,
    **table: Any,
) -> Fit:
    """Test each term of a formula such as "diet * sex + age".

    Args:
        formula: R's notation, with the names of columns of the table, the metadata or `.obs`. It cannot run code.
        tests: "marginal" tests each term after all that do not contain it; "sequential", after those before it.
        table: `compare`'s options on columns, blanks, counts, strata, clusters and time. The others mean the same too.
    """
    options = Options.of(data, kernel, metric, scale, method or "", engine, device, threads, client, rng)
    return fitted(data, formula, options, tests, **table)


@one_blas_thread()
def fitted(data: Any, formula: str, options: Options, tests: str = "marginal", **reading: Any) -> Fit:
    if tests not in TESTS:
        raise bad_option(f"{flag('tests')} is 'marginal' or 'sequential', not {tests!r}.")
    if wrong := [
        name for name in ("by", "groups", "covariates", "within") if reading.pop(name, None) is not None
    ]:
        raise bad_option(f"A model takes its variables from the formula, so {flag(wrong[0])} does not apply.")
    if not isinstance(method := options.method, Permutation):
        raise bad_option(f"A model is tested by resampling, so it does not take {type(method).__name__}().")
    parsed = Formula.of(formula)
    opened = Opened.of(
        data,
        options.workers,
        reading | {"by": parsed.columns[:1] if len(parsed.columns) > MOST_NAMES else parsed.columns},
    )
    notes = dict[str, str]()
    samples = pipeline.settled(opened, options, reading, partial(_questioned, parsed.columns, notes)).samples

    if samples.schema is not None and len(samples.schema.names) > 1 and parsed.left in samples.schema.names:
        raise bad_option(
            f"To compare {parsed.left!r} alone, name it in {flag('columns')}, and not left of the ~."
        )

    def rows_of(transform: Any, depth: Any) -> tuple[Samples, Any, list[TermRow]]:
        steps, rules = options.counting(transform, depth)
        own = counted(samples, steps, rules.taker)
        terms = Terms(
            parsed.terms, dict(zip(parsed.columns, own.covariates, strict=True)), tests == "sequential"
        )
        design = Design(np.zeros(own.rows.count, np.int8), 1, covariates=Nuisance.of([], own.rows.count))
        passes = passes_for(own, design, options)
        return own, passes, table_of(terms, own, passes, method)

    own, passes, (*rows, residual, total) = rows_of(reading.get("transform"), reading.get("depth"))
    if "Totals" in notes and (steps := pipeline.rarefied_steps(own, reading)):
        rarefied = pipeline.at_one_depth(partial(rows_of, steps))[2]
        rows = [
            replace(row, pvalue=float(np.maximum(row.pvalue, other.pvalue)))
            for row, other in zip(rows, rarefied, strict=False)
        ]
        notes["Totals"] += ", so each test was rerun on rarefied counts, and the larger p is given"
    table = Table(tuple(rows), "", input_files(data, reading.get("metadata")))
    return Fit(formula, tests, table, residual, total, own, passes, method.n_resamples, list(notes.items()))


def _questioned(
    variables: list[str],
    notes: dict[str, str],
    opened: Opened,
    options: Options,
    transform: Any = None,
    depth: Any = None,
    **reading: Any,
) -> pipeline.Study:
    """A comparison's questions, with each variable in turn as the groups. The samples are as they were read."""
    rules, left_out, independent, uneven = (
        options.counting(transform, depth)[1],
        dict[str, str](),
        list[str](),
        [],
    )
    taken_out, times = list[str](), None
    quick = options if options.kernels else replace(options, kernels=[Gaussian()])
    for place, name in enumerate(variables):
        # A column that one variable's groups have taken out stays out.
        own: dict[str, Any] = reading | {"exclude": [*(as_list(reading.get("exclude")) or ()), *taken_out]}
        samples = read_samples(
            opened,
            Split(place),
            covariates=variables,
            counts=rules,
            workers=options.workers,
            **own,
        )
        times = times or samples.times  # a date is the default if any variable keeps to stretches of it
        left_out |= samples.schema.left_out if samples.schema else {}
        taken_out = [name for name, reason in left_out.items() if reason in (NESTS, NAMES_GROUPS)]
        how = options if samples.matrix else quick
        try:
            study = pipeline.study_of(replace(samples, covariates=(), times=None), how, transform, depth)
        except InputError as error:
            if error.kind != "design":
                raise
            study = pipeline.study_of(
                replace(samples, covariates=(), strata=None, clusters=None, times=None), how, transform, depth
            )
        independent += study.independent
        uneven += [name] * (
            study.samples.counts is not None and totals_differ(study.passes, study.samples.counts)
        )
        if not samples.doubts.can_arise and study.samples.counts is None:
            break
    notes.clear()
    if independent:
        notes["Subjects"] = of_independence(independent)
    if uneven:
        notes["Totals"] = f"they differ with {listed(uneven)}"
    return study._replace(
        samples=replace(
            samples, times=times, schema=samples.schema and replace(samples.schema, left_out=left_out)
        )
    )
