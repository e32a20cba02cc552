"""Two-group studies with batches, pairs or repeated measures, and their true effects."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from benchmarks.common.normal import embedding_products

COLUMNS = 5


@dataclass(frozen=True)
class Study:
    rows: np.ndarray
    labels: np.ndarray
    design: dict[str, Any]  # the `strata` and `clusters` to pass
    means: np.ndarray  # of the normal laws that the groups are mixtures of
    contrast: np.ndarray  # each law's weight in the difference between the groups
    variance: float
    apart: np.ndarray | None = None  # each law's stratum, if the effect is a mean over distinct strata

    def gmmd(self, bandwidth: float) -> float:
        weights = np.outer(self.contrast, self.contrast)
        if self.apart is not None:
            weights *= self.apart[:, None] != self.apart
            weights *= 4 / np.abs(weights).sum()
        return float(np.sum(weights * embedding_products(self.means, bandwidth, self.variance)))


def _group_means(shift: float) -> np.ndarray:
    return np.outer([0, shift], np.full(COLUMNS, COLUMNS**-0.5))


def batches(count: int, size: int, shift: float, rng: Generator) -> Study:
    """Batches lie far apart, and the second group's share of them rises from a fifth to four fifths."""
    second = np.round(size * np.linspace(0.2, 0.8, count)).astype(int)
    cell = np.repeat(np.arange(2 * count), np.column_stack([size - second, second]).ravel())
    offsets = np.linspace(0, 3, count)[:, None] + np.random.default_rng(count).normal(size=(count, COLUMNS))
    means = (offsets[:, None] + _group_means(shift)).reshape(-1, COLUMNS)
    information = second * (size - second)
    contrast = np.outer(information / information.sum(), [-1, 1]).ravel()
    rows = means[cell] + rng.normal(size=(len(cell), COLUMNS))
    # Many small strata are paired only with each other, as matched pairs are.
    apart = np.arange(2 * count) // 2 if size < 12 else None
    return Study(rows, cell % 2, {"strata": cell // 2}, means, contrast, 1.0, apart)


def _with_subject_effects(
    subject: np.ndarray, labels: np.ndarray, role: str, spread: float, shift: float, rng: Generator
) -> Study:
    means, effects = _group_means(shift), spread * rng.normal(size=(subject.max() + 1, COLUMNS))
    rows = means[labels] + effects[subject] + rng.normal(size=(len(labels), COLUMNS))
    return Study(rows, labels, {role: subject}, means, np.array([-1.0, 1.0]), 1 + spread**2)


def pairs(count: int, shift: float, rng: Generator) -> Study:
    """Each subject is measured once in each group, in adjacent rows."""
    subject, labels = np.divmod(np.arange(2 * count), 2)
    return _with_subject_effects(subject, labels, "strata", 3.0, shift, rng)


def subjects(count: int, shift: float, rng: Generator) -> Study:
    """Each subject is in one group, with 2 to 12 correlated rows."""
    subject = np.repeat(np.arange(count), rng.integers(2, 13, size=count))
    return _with_subject_effects(subject, subject % 2, "clusters", 1.0, shift, rng)


def subjects_in_batches(count: int, size: int, shift: float, rng: Generator) -> Study:
    """`batches`, with each row turned into a subject of 2 to 12 rows."""
    study = batches(count, size, shift, rng)
    subject = np.repeat(np.arange(len(study.rows)), rng.integers(2, 13, size=len(study.rows)))
    rows = study.rows[subject] + rng.normal(size=(len(subject), COLUMNS))
    design = {"strata": study.design["strata"][subject], "clusters": subject}
    return Study(rows, study.labels[subject], design, study.means, study.contrast, study.variance + 1)


# Each takes a shift and a generator. The larger ones are past the size at which rows are binned.
STUDIES = {
    "3 batches of 30": (batches, 3, 30),
    "4 batches of 100": (batches, 4, 100),
    "60 batches of 6": (batches, 60, 6),
    "25 pairs": (pairs, 25),
    "200 pairs": (pairs, 200),
    "6 against 6 subjects": (subjects, 12),
    "20 against 20 subjects": (subjects, 40),
    "3 batches of 12 subjects": (subjects_in_batches, 3, 12),
}


def draw(name: str, shift: float, rng: Generator) -> Study:
    make, *sizes = STUDIES[name]
    return make(*sizes, shift, rng)
