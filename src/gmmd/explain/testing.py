"""The one way from passes over the rows to a p-value, whatever the design."""

from gmmd.engine.passes import Passes
from gmmd.stats.methods import Method, Significance


def significance_of(passes: Passes, method: Method) -> Significance:
    summary = passes.summary_with_row_means() if method.needs_row_means else passes.summary
    return method.test(summary, passes.plan, passes.seed, passes.rows.workers)
