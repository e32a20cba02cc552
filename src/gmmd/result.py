"""The result of `compare`: a comparison that can also print, draw and save itself."""

import os
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from gmmd.explain.comparison import Comparison
from gmmd.output import check_writable, plain, plain_fields, write_whole
from gmmd.report import text

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(Comparison):
    """Follow-ups may read the rows again, so leave the data unchanged while you use them."""

    def plot(self) -> "Figure":
        from gmmd.report.figures import overview_figure

        return overview_figure(self)

    def report(self, path: str | os.PathLike[str], *, control: Hashable = None, adjust: str = "holm") -> None:
        """Write one self-contained HTML page."""
        from gmmd.report.sections import page

        check_writable(path, self.inputs)
        write_whole(path, page(self, control, adjust), self.inputs)

    def _repr_html_(self) -> str:
        from gmmd.report.html import render

        parts = [text.findings(self), text.methods(self)]
        return render("card.html", verdict=text.verdict(self), parts=parts)

    def to_dict(self) -> dict[str, Any]:
        """Values that JSON can hold; one that is undefined is None."""
        passes, outcome, samples = self.passes, self.significance, self.samples
        return {
            "statistic": plain(self.statistic),
            "pvalue": self.pvalue,
            "groups": {plain(label): count for label, count in self.groups.items()},
            "interval": plain_fields(self.confidence_interval() if self.has_interval else None),
            "effect_size": plain_fields(self.effect_size() if self.has_interval else None),
            "anova": plain_fields(self.anova),
            "view": self.view,
            "views": self.views.to_dicts(),
            "method": type(self.method).__name__.lower(),
            "permutations": outcome.relabellings,
            "enumerated": outcome.is_complete,
            "smallest_pvalue": outcome.floor,
            "z": outcome.z,
            "skewness": outcome.skewness,
            "asymptotics": plain_fields(self.asymptotics),
            "kernel": str(self.kernel),
            "bandwidth": self.bandwidth,
            "metric": text.metric_name(passes.space),
            "scaled": passes.space.scaled,
            "transform": str(samples.counts.transform) or None if samples.counts else None,
            "totals_differ": self.totals_differ,
            "engine": str(passes.engine),
            "seed": self.seed,
            "strata": None if samples.strata is None else len(samples.strata.labels),
            "clusters": None if samples.clusters is None else len(samples.clusters.labels),
            "covariates": [own.name for own in samples.covariates],
            "time": plain_fields(self.time),
            "findings": [plain_fields(own) for own in self.findings],
            "columns_used": None if self.schema is None else list(self.schema.names),
            "columns_left_out": {} if self.schema is None else dict(self.schema.left_out),
            "rows_left_out": dict(samples.rows_left_out),
            "blanks": {plain(label): count for label, count in samples.blanks.items()},
            "read": list(samples.read),
        }

    def __repr__(self) -> str:
        return text.summary(self)
