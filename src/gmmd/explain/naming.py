"""Which view to name. A view of spread also sees a large shift, so that name must pass a check. No p depends on it.

See docs/dispersion.md, Naming.
"""

import numpy as np

from gmmd.arrays import Floats, Ints, as_dense, places_in_runs
from gmmd.design.design import Design
from gmmd.design.draws import Draw
from gmmd.embedding.default import SPREAD
from gmmd.embedding.space import ColumnSpace
from gmmd.engine.passes import Passes
from gmmd.explain.spread import coordinates, f_ratio, medians_by, pools_of, spread_scores, unit_means
from gmmd.geometry.metrics import SCALED
from gmmd.io.chunks import HeldRows
from gmmd.stats.methods import Significance
from gmmd.workers import ALONE, one_blas_thread

_ROWS, _LEAST_A_GROUP, _MOST_ROWS, _MOST_COLUMNS = 400, 10, 2048, 5000
_FOUND = 0.05
# The evidence that keeps the name, with and without a shift that could explain it.
_STRICT, _LENIENT = 0.005, 0.2


@one_blas_thread()
def named_view(passes: Passes, found: Significance) -> int:
    """The strongest view, unless it is of spread and the rows lie alike about their own groups' centres."""
    views, pvalues = passes.plan.views, found.view_pvalues
    if views[found.strongest].name != SPREAD or views[found.strongest].is_residual or found.pvalue > _FOUND:
        return found.strongest
    other = min((place for place, view in enumerate(views) if view.name != SPREAD), key=pvalues.__getitem__)
    return other if pvalues[other] <= _FOUND and _is_only_moved(passes) else found.strongest


def _is_only_moved(passes: Passes) -> bool:
    index, design, is_whole = _some_rows(passes)
    rows, space = passes.rows.take(index), passes.space
    points = coordinates(HeldRows(rows, ALONE), space)
    scores, idle = spread_scores(points, design)
    if idle == len(index):
        return False
    pvalue = float(_pvalues(scores[:, None], design)[0])
    if isinstance(space, ColumnSpace) and space.metric in SCALED and len(space.low) <= _MOST_COLUMNS:
        pvalue = min(pvalue, _by_columns(as_dense(rows), design))
    if pvalue <= _STRICT:
        return False
    # A sample can miss a slight change of spread, but hardly a shift large enough to pass for one.
    axes = points.axes[0].whole()
    moves = _pvalues(as_dense(axes[:, :_MOST_COLUMNS]), design)
    return _combined(moves) <= _STRICT or (is_whole and pvalue > _LENIENT)


def _some_rows(passes: Passes) -> tuple[Ints, Design, bool]:
    """As many rows from each group as from any other, their design, and whether they are all there are."""
    design, rng = passes.design, Draw.ROWS.rng(passes.seed)
    unit = np.arange(len(design.group)) if design.unit_of_row is None else design.unit_of_row
    is_chosen = np.ones(design.n_groups, bool) if passes.chosen is None else passes.chosen
    order = rng.permutation(np.flatnonzero(is_chosen[design.group[unit]]))
    if design.stratum is not None and design.has_small_strata:  # which are of use only when whole
        order = order[
            np.argsort(rng.permutation(len(design.counts))[design.stratum[unit[order]]], kind="stable")
        ]
    order = order[np.argsort(design.group[unit[order]], kind="stable")]
    share = max(_ROWS // is_chosen.sum(), _LEAST_A_GROUP) if len(order) > _ROWS else _ROWS
    index = np.sort(order[places_in_runs(design.group[unit[order]]) < share][:_MOST_ROWS])
    units, own = np.unique_inverse(unit[index])
    stratum = None if design.stratum is None else np.unique_inverse(design.stratum[units])[1]
    groups, group = np.unique_inverse(design.group[units])
    some = Design(group, len(groups), stratum, None if design.unit_of_row is None else own)
    return index, some, len(index) == len(order)


def _by_columns(rows: Floats, design: Design) -> float:
    """Brown and Forsythe's (1974) test of each column that takes several values, as one p-value."""
    cell = pools_of(design)[1][np.s_[:] if design.unit_of_row is None else design.unit_of_row]
    rows = rows[:, ((rows > rows.min(axis=0)) & (rows < rows.max(axis=0))).any(axis=0)]
    return _combined(_pvalues(np.abs(rows - medians_by(rows, cell)[cell]), design)) if rows.size else 1.0


def _combined(pvalues: Floats) -> float:
    """Simes's (1986) rule."""
    return float(np.min(np.sort(pvalues) * len(pvalues) / np.arange(1, len(pvalues) + 1), initial=1))


def _pvalues(values: Floats, design: Design) -> Floats:
    """Of each column's F between the groups' units, within strata."""
    from scipy.special import fdtrc

    values, between = unit_means(values, design), design.n_groups - 1
    freedom = len(values) - design.n_groups
    left = max(freedom + 1 - len(design.counts), 1)
    if design.stratum is not None:
        values = (
            values - unit_means(values, Design(design.counts[:, 0], 1, None, design.stratum))[design.stratum]
        )
    ratios = f_ratio(values, design.group) * left / max(freedom, 1)
    return np.asarray(np.nan_to_num(fdtrc(between, left, ratios), nan=1.0))
