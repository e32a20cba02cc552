"""BIOM tables, as JSON, HDF5 or text. Their samples become rows."""

import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gmmd.errors import bad_file
from gmmd.io import delimited
from gmmd.io.content import Request, parsing
from gmmd.io.objects import as_source
from gmmd.io.source import Source
from gmmd.io.text import Text
from gmmd.io.turning import measurements, turned

_TEXT_START = re.compile(r'"?# ?(Constructed from biom file|QIIME \S+ OTU table)', re.IGNORECASE)


def is_hdf5(request: Request, start: bytes) -> bool:
    if not start.startswith(b"\x89HDF"):
        return False
    with parsing(request.content.title, "a BIOM or AnnData file"):
        try:
            import h5py
        except ImportError:  # either reader will now only say what to install
            return ".h5ad" not in request.content.title
        with h5py.File(request.content.seekable()) as file:
            return "observation" in file and "sample" in file


def read_hdf5(request: Request) -> tuple[Source, list[str]]:
    from scipy.sparse import csr_array

    with parsing(request.content.title, "a BIOM file"):
        import h5py

        with h5py.File(request.content.seekable()) as file:
            samples, features = _values(file["sample/ids"]), _values(file["observation/ids"])
            stored = tuple(file["sample/matrix"][name][:] for name in ("data", "indices", "indptr"))
            matrix = csr_array(stored, shape=(len(samples), len(features)))
            matrix.check_format()  # damaged indices would otherwise be followed out of bounds
            about = file.get("sample/metadata", {})
            if isinstance(about, h5py.Dataset):  # version 2.0 keeps it as JSON
                about = [own or {} for own in json.loads(about[0]) or ()]
            else:
                flat = {name: own for name, own in about.items() if getattr(own, "ndim", 0) == 1}
                about = {name.replace("@@SLASH@@", "/"): _values(own) for name, own in flat.items()}
        return _source(matrix, samples, features, about)


def _values(dataset: Any) -> list[Any]:
    return [own.decode() if isinstance(own, bytes) else own for own in dataset[:].tolist()]


def is_json(request: Request, lines: list[str]) -> bool:
    return bool(re.match(r'\s*(\[\s*)?\{\s*"', "".join(line[:100] for line in lines[:20])))


def read_json(request: Request) -> tuple[Source, list[str]]:
    from scipy.sparse import csr_array

    title = request.content.title
    with (
        parsing(title, "BIOM or JSON Lines"),
        Text.of(request.content, request.file.encoding).open() as stream,
    ):
        table = json.load(stream)
        if not isinstance(table, dict) or not {"rows", "columns", "data"} <= table.keys():
            advice = "Write one object on each line, as `jq -c '.[]'` does with a list of them."
            raise bad_file(f"{title} is JSON, but neither a BIOM table nor JSON Lines. {advice}")
        samples, features = ([own["id"] for own in table[axis]] for axis in ("columns", "rows"))
        shape, values = (len(samples), len(features)), np.array(table.pop("data"), float)
        if table["matrix_type"].lower() == "sparse":
            rows, columns, entries = values.T if values.size else np.empty((3, 0))
            with np.errstate(invalid="raise"):
                matrix: Any = csr_array((entries, (columns.astype(int), rows.astype(int))), shape=shape)
        elif (matrix := np.ascontiguousarray(values.T)).shape != shape:
            raise ValueError(f"its data do not have {shape[1]:,} rows of {shape[0]:,} numbers")
        return _source(matrix, samples, features, [own.get("metadata") or {} for own in table["columns"]])


def _source(matrix: Any, samples: list[Any], features: list[Any], about: Any) -> tuple[Source, list[str]]:
    source, obs = measurements(matrix, samples, features), pd.DataFrame(about)
    if obs.size:
        if len(obs) != len(samples):
            raise ValueError(f"it has metadata for {len(obs):,} of {len(samples):,} samples")
        source = replace(source, obs=replace(as_source(obs), title="its sample metadata"))
    return source, [f"{len(samples):,} samples of {len(features):,} features"]


def is_text(request: Request, lines: list[str]) -> bool:
    return any(map(_TEXT_START.match, lines[:5]))


def read_text(request: Request) -> tuple[Source, list[str]]:
    # In chunks, so that the zeros are never all held.
    table, _ = delimited.read(replace(request, file=replace(request.file, kind="table", stream=True)))
    source, said = turned(replace(table, title=request.content.title), None, request.workers)
    return source, [said]
