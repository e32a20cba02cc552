"""All that comes between the samples and the sums: who may swap, what is fitted without labels, and the engine."""

from gmmd.data.samples import Samples
from gmmd.data.schema import Role
from gmmd.design.design import Design, design_of
from gmmd.design.draws import Draw
from gmmd.embedding.default import default_plan, for_covariates
from gmmd.embedding.plan import plan_for
from gmmd.embedding.space import ColumnSpace, MatrixSpace, Space
from gmmd.engine.passes import Passes
from gmmd.explain.series import in_time
from gmmd.geometry.metrics import check_rows
from gmmd.io.chunks import HeldRows, Rows
from gmmd.options import Options
from gmmd.stats.methods import Method, Moments


def prepare(samples: Samples, options: Options) -> tuple[Samples, Passes]:
    design = design_of(samples.groups, samples.strata, samples.clusters, samples.covariates)
    passes = passes_for(samples, design, options)
    if samples.times is None or samples.clusters is not None:
        return samples, passes
    timed = in_time(passes, samples.times)
    return samples, timed if options.takes_blocks(samples.times, timed.design.blocks) else passes


def passes_for(samples: Samples, design: Design, options: Options) -> Passes:
    kernels = options.kernels_for(samples.matrix, design)
    space = _space(samples, options)
    with_scans = not isinstance(options.method, Moments)
    plan = (
        plan_for(space, kernels)
        if kernels
        else default_plan(space, with_scans=with_scans, evened=_evened(samples, design, options.seed))
    )
    plan = for_covariates(plan, space) if plan.is_adaptive and design.covariates else plan
    engine, target_bins = options.engine_for(space, plan), (options.method or Method).target_bins
    return Passes(samples.rows, design, space, plan, engine, options.seed, target_bins)


def _evened(samples: Samples, design: Design, seed: int) -> Rows | None:
    if not design.has_unequal_clusters:
        return None
    return HeldRows(samples.rows.take(design.evened(Draw.ROWS.rng(seed))), samples.rows.workers)


def _space(samples: Samples, options: Options) -> Space:
    if samples.schema is None:
        assert samples.matrix is not None
        options.check_matrix(samples.matrix)
        return MatrixSpace(samples.matrix, samples.rows.whole(), options.workers)
    is_transformed = samples.counts is not None and bool(samples.counts.transform.steps)
    is_scaled, is_number = options.scales_columns(is_transformed), samples.schema.role == Role.NUMBER
    check_rows(options.metric, samples.rows, samples.ids)
    return ColumnSpace(samples.rows, samples.ranges, is_number, options.metric, is_scaled, options.device)
