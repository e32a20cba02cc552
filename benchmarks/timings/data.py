"""The rows and labels that are timed. The peers' environment reads this too, so it needs only NumPy."""

import numpy as np

DESIGNS = "batches", "blocks", "subjects", "subjects in batches"


def normal_rows(rows: int, columns: int, signed: bool = True) -> np.ndarray:
    """Metrics for abundances need rows that are not `signed`."""
    values = np.random.default_rng(0).standard_normal((rows, columns))
    return values if signed else np.abs(values)


def group_labels(rows: int, groups: int) -> np.ndarray:
    return np.arange(rows) % groups


def design_labels(design: str | None, rows: int, groups: int) -> dict[str, np.ndarray]:
    """The `strata` and `clusters` that go with `group_labels`."""
    turn, group = np.divmod(np.arange(rows), groups)
    subject = turn // 5 * groups + group
    batch = turn // 5 % 5
    return {
        None: {},
        "batches": {"strata": batch},
        "blocks": {"strata": turn},
        "subjects": {"clusters": subject},
        "subjects in batches": {"strata": batch, "clusters": subject},
    }[design]


def distance_matrix(rows: np.ndarray) -> np.ndarray:
    from scipy.spatial.distance import pdist, squareform

    return squareform(pdist(rows))
