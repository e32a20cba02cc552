"""Input files for the timings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import csv, parquet

from benchmarks.timings.data import distance_matrix, group_labels

_CHUNK = 500_000


def frame_of(values: np.ndarray, **labels: np.ndarray) -> pd.DataFrame:
    numbers = pd.DataFrame(values).add_prefix("x")
    text = {name: pd.Series(codes).astype(str).radd(name[0]) for name, codes in labels.items()}
    return pd.concat([numbers, pd.DataFrame(text)], axis=1)


def write_long(path: Path, rows: int, columns: int) -> Path:
    """A CSV or Parquet file of two groups, written in chunks."""
    rng = np.random.default_rng(0)

    def chunk(count: int) -> pyarrow.Table:
        values = rng.standard_normal((count, columns)).round(6)
        return pyarrow.Table.from_pandas(frame_of(values, group=group_labels(count, 2)))

    writer = parquet.ParquetWriter if path.suffix == ".parquet" else csv.CSVWriter
    with writer(str(path), chunk(2).schema) as file:
        for start in range(0, rows, _CHUNK):
            file.write_table(chunk(min(_CHUNK, rows - start)))
    return path


@dataclass(frozen=True)
class Format:
    suffix: str
    write: Callable[[pd.DataFrame, Path], object]
    most_cells: float = 3e7  # beyond which writing the file would take most of the run
    has_labels: bool = True  # otherwise they go in a metadata file
    is_square: bool = False


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    return frame.select_dtypes("number").to_numpy()


def _write_h5ad(frame: pd.DataFrame, path: Path) -> None:
    import anndata

    labels = frame.select_dtypes(exclude="number").rename(index=str)
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(_numbers(frame), obs=labels).write_h5ad(path)


def _write_distances(frame: pd.DataFrame, path: Path) -> None:
    np.save(path, distance_matrix(_numbers(frame)).astype(np.float32))


FORMATS = {
    "CSV": Format("csv", lambda frame, path: frame.to_csv(path, index=False)),
    "TSV": Format("tsv", lambda frame, path: frame.to_csv(path, index=False, sep="\t")),
    "regional CSV": Format(
        "de.csv", lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=",")
    ),
    "gzip": Format(
        "csv.gz",
        lambda frame, path: frame.to_csv(
            path, index=False, compression={"method": "gzip", "compresslevel": 1}
        ),
    ),
    "Excel": Format("xlsx", lambda frame, path: frame.to_excel(path, index=False), most_cells=3e5),
    "Parquet": Format("parquet", lambda frame, path: frame.to_parquet(path), most_cells=3e8),
    "Feather": Format("feather", lambda frame, path: frame.to_feather(path), most_cells=3e8),
    "h5ad": Format("h5ad", _write_h5ad, most_cells=3e8),
    "npy": Format("npy", lambda frame, path: np.save(path, _numbers(frame)), 3e8, has_labels=False),
    "distances": Format("square.npy", _write_distances, 1e8, has_labels=False, is_square=True),
}
