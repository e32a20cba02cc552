"""The same comparison in each cell type, site or segment, with p-values adjusted across them. See docs/within.md."""

import math
import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from gmmd import pipeline
from gmmd.arrays import AnyArray, Ints, column_ranges, widened
from gmmd.data.factors import Factor, combine
from gmmd.data.samples import Doubts, Opened, Samples, read_samples
from gmmd.design.relabelling import smallest_pvalue
from gmmd.engine.engines import Engine
from gmmd.engine.passes import Passes
from gmmd.errors import InputError, bad_option, flag, listing
from gmmd.explain.table import Table
from gmmd.geometry.metrics import Metric
from gmmd.io import chunks
from gmmd.io.chunks import Chunks, HeldRows, Rows
from gmmd.limits import check_limit
from gmmd.options import Options
from gmmd.output import check_writable, input_files, plain, write_whole
from gmmd.progress import tracked
from gmmd.report import levels
from gmmd.report.levels import LevelRow, Units
from gmmd.report.text import ALPHA
from gmmd.result import Result
from gmmd.stats.methods import Method, Permutation
from gmmd.stats.multiple import ADJUSTMENTS, adjusted, adjustment
from gmmd.workers import one_blas_thread

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, kw_only=True)
class Levels(Table[LevelRow]):
    """A row for each level. Follow-ups may read the data again, so leave them unchanged while you use these."""

    results: Mapping[Hashable, Result] = field(compare=False)
    """The whole result of each level that was tested. Its p-values are not adjusted for the other levels."""
    samples: Samples = field(compare=False)

    def to_dicts(self) -> list[dict[str, Any]]:
        units = (Units({plain(label): count for label, count in row.units.items()}) for row in self)
        return [row | {"units": own} for row, own in zip(super().to_dicts(), units, strict=True)]

    def plot(self) -> "Figure":
        from gmmd.report.levels_page import figure

        return figure(self, self.samples)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from gmmd.report.levels_page import page

        check_writable(path, self.inputs)
        write_whole(path, page(self, self.samples, self.results), self.inputs)

    def text(self, most: int | None = None) -> str:
        return levels.summary(self, self.samples, self.results, most)


def compare_within(
    data: Any,
    by: Any = None,
    *,
    within: Any,
    adjust: str = "holm",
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
) -> Levels:
    """Compare the groups in each level of `within`, such as each cell type.

    Args:
        within: The name of the column that holds the levels, several names, or one label a row.
        adjust: "holm" controls the chance of any false positive among the levels, and "fdr" their share.
        table: `compare`'s options on columns, groups, blanks, counts and designs. The others mean the same too.
    """
    options = Options.of(data, kernel, metric, scale, method or "", engine, device, threads, client, rng)
    return in_levels(data, options, adjust, by=by, within=within, **table)


@one_blas_thread()
def in_levels(data: Any, options: Options, adjust: str = "holm", **reading: Any) -> Levels:
    adjust = adjustment(adjust)
    if reading["within"] is None:
        raise bad_option(f"{flag('within')} takes the name of a column or one label for each row.")
    opened, inputs = Opened.of(data, options.workers, reading), input_files(data, reading.get("metadata"))
    samples, _, independent = pipeline.settled(opened, options, reading, _questioned)
    assert samples.within is not None
    counting = {
        "transform": reading.get("transform"),
        "depth": samples.counts and samples.counts.transform.depth,
    }
    sizes = samples.within.sizes()
    places = np.split(np.argsort(samples.within.codes, kind="stable"), np.cumsum(sizes)[:-1])
    # One level of a stream is held at a time, so that its several passes cost one over the input.
    hold = lru_cache(1)(lambda code: samples.rows.subset(places[code]).whole())

    def compare(code: int) -> tuple[LevelRow, Result | None]:
        own = _level(samples, places[code], partial(hold, code))
        assert own.within is not None
        row = LevelRow(own.within.labels[0], units=_units(own, samples.groups))
        return _compared(row, own, options, counting, inputs, independent)

    # A core for each level is quicker than all cores for each in turn, unless one level is most of the work.
    is_even = isinstance(samples.rows, HeldRows) and 3 * sizes.max() ** 2 < sizes @ sizes
    run = options.workers.here if is_even and options.device.is_host and not options.workers.client else map
    found = list(tracked(run(compare, range(len(sizes))), len(sizes), "Levels"))
    hold.cache_clear()
    results = {row.within: result for row, result in found if result is not None}
    pvalues = np.array([result.pvalue for result in results.values()])
    corrected = dict(zip(results, adjusted(pvalues, adjust).tolist(), strict=True))
    rows = tuple(replace(row, adjusted_pvalue=corrected.get(row.within, math.nan)) for row, _ in found)
    note = f"P-values are adjusted across the levels tested, by {ADJUSTMENTS[adjust]}."
    return Levels(rows, note, inputs, results=results, samples=samples)


def _questioned(
    opened: Opened, options: Options, transform: Any = None, depth: Any = None, **reading: Any
) -> pipeline.Study:
    """The study as a whole, once it raises no question, with its samples as they were read."""
    samples = read_samples(
        opened, workers=options.workers, counts=options.counting(transform, depth)[1], **reading
    )
    assert samples.within is not None
    if samples.within.name and samples.within.name == samples.groups.name:
        raise bad_option(
            f"{flag('within')} and {flag('by')} name the same column, so no level has two groups."
        )
    check_limit("levels", len(samples.within.labels))
    whole = replace(samples, times=None)
    ask = partial(
        pipeline.study_of, options=replace(options, method=Permutation()), transform=transform, depth=depth
    )
    # Levels are strata here, so that a group's mix of them cannot raise a question. A cluster may span them.
    strata = combine([samples.within, *filter(None, [samples.strata])])
    try:
        study = ask(whole if samples.clusters else replace(whole, strata=strata))
    except InputError as error:
        if error.kind != "design":
            raise
        study = ask(whole)
    # One depth for all levels, so that their effects can be set side by side.
    return study._replace(samples=replace(samples, counts=study.samples.counts))


def _level(samples: Samples, places: Ints, held: Callable[[], AnyArray]) -> Samples:
    """As if its rows were all the input, but with the columns that were chosen for the whole."""
    own = replace(samples, doubts=Doubts(), blanks={}, counts=None).subset(places, "in other levels")
    rows, width = own.rows, samples.ranges.shape[1]
    if not isinstance(rows, HeldRows) and 8 * rows.count * width <= chunks.STREAM_BYTES:
        rows = Rows(Chunks.streamed(lambda: [held()]), [rows.count], rows.workers)
    ranges = own.ranges if own.schema is None else reduce(widened, rows.map(column_ranges))
    return replace(own, rows=rows, ranges=ranges)


def _units(own: Samples, groups: Factor) -> Units:
    first = None if own.clusters is None else np.unique(own.clusters.codes, return_index=True)[1]
    counts = dict(zip(own.groups.labels, own.groups.taken(first).sizes().tolist(), strict=True))
    return Units({label: counts.get(label, 0) for label in groups.labels})


def _compared(
    row: LevelRow,
    samples: Samples,
    options: Options,
    counting: dict[str, Any],
    inputs: tuple[str, ...],
    independent: list[str],
) -> tuple[LevelRow, Result | None]:
    def untested(reason: str) -> tuple[LevelRow, None]:
        return replace(row, note=f"not testable: {reason}"), None

    if few := [label for label, count in row.units.items() if count < 2]:
        return untested(f"fewer than two {levels.unit_name(samples)} of {listing(few)}")
    try:
        study = pipeline.study_of(samples, options, asks=False, **counting)._replace(independent=independent)
        if (floor := smallest_pvalue(study.passes.binning.bins)) > ALPHA * (1 + 1e-9):
            return untested(f"the smallest p that its design allows is {floor:.2g}")
        if (blocks := study.passes.design.blocks) and blocks.is_too_short:
            return untested("the series is too short to tell")
        # Before Python 3.12, a cached property has one lock for all objects, and the levels would queue for it.
        if not study.passes.design.has_contrast:
            vars(study.passes)["summary"] = vars(Passes)["summary"].func(study.passes)
        result = pipeline.concluded(study, samples, options, counting, inputs)
    except InputError as error:
        if error.kind not in ("groups", "design"):
            raise InputError(f"In level {row.within!r}: {error}", error.kind, **error.fields) from None
        reason = str(error).split(". ")[0]
        return untested(reason[0].lower() + reason[1:])
    if result.has_interval:
        interval = result.confidence_interval()
        row = replace(row, low=interval.low, high=interval.high)
    note = "totals differ by group" * result.totals_differ
    units = Units(zip(result.groups, study.passes.design.counts.sum(axis=0).tolist(), strict=True))

    return replace(
        row, statistic=result.statistic, pvalue=result.pvalue, units=units, view=result.view, note=note
    ), result
