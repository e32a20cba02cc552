"""Awkward tables, and every route by which one can reach a comparison.

`python tests/routes.py 5000` tries that many tables; the test suite tries a few.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import patch

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gmmd


def late(rng, values, surprise):
    """Only the last rows have the surprise, so that no early chunk shows it."""
    values = pd.Series(values, dtype=None if surprise is None else object)
    values.iloc[-int(rng.integers(1, 4)) :] = surprise
    return values


def blanked(rng, values):
    return pd.Series(values).mask(rng.random(len(values)) < rng.choice([0.03, 0.3, 0.8]))


def stamps(rng, n):
    return pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(10**7, size=n)), "s")


# Each takes a generator, the number of rows and their groups.
COLUMNS = {
    "mass": lambda rng, n, group: rng.normal(size=n) + group / 4,
    "far": lambda rng, n, _: 1e9 + rng.normal(size=n),
    "count": lambda rng, n, _: rng.poisson(rng.choice([0.2, 3, 200]), n),
    "age": lambda rng, n, _: blanked(rng, rng.integers(18, 70, n)),
    "gaps": lambda rng, n, _: blanked(rng, rng.normal(size=n)),
    "flag": lambda rng, n, _: rng.random(n) < 0.3,
    "maybe": lambda rng, n, _: blanked(rng, (rng.random(n) < 0.5).astype(object)),
    "constant": lambda rng, n, _: np.full(n, 2.5),
    "empty": lambda rng, n, _: np.full(n, np.nan),
    "colour": lambda rng, n, _: rng.choice(["red", "green", "a, b", 'say "hi"', "two\nlines", "Köln"], n),
    "region": lambda rng, n, _: blanked(rng, rng.choice(["EU", "NA", "None", " EU "], n)),
    "declared": lambda rng, n, _: pd.Categorical(rng.choice(["low", "high"], n), ["unused", "low", "high"]),
    "version": lambda rng, n, _: rng.choice(["3.1", "3.10", "3.11.2", "3.12.1", "beta"], n),
    "n": lambda rng, n, _: np.arange(n) + rng.choice([0, 1, 500]),
    "again": lambda rng, n, group: pd.Series(group).groupby(group).cumcount(),
    "sample_id": lambda rng, n, _: [f"S{i:04}" for i in rng.permutation(n)],
    "order number": lambda rng, n, _: rng.integers(10**17, size=n),
    "digest": lambda rng, n, _: ["81e3104049863b72", *(rng.bytes(8).hex() for _ in range(n - 1))],
    "comments": lambda rng, n, _: blanked(rng, rng.choice(["dry", "wet"], n)),
    "seen": lambda rng, n, _: stamps(rng, n),
    "zoned": lambda rng, n, _: stamps(rng, n).tz_localize("UTC"),
    "day": lambda rng, n, _: blanked(rng, stamps(rng, n).date),
    "spelt": lambda rng, n, _: stamps(rng, n).strftime("%d.%m.%Y"),
    "year": lambda rng, n, _: rng.integers(2001, 2004, n),
    "took": lambda rng, n, _: blanked(rng, pd.to_timedelta(rng.integers(-99, 9999, n) / 4, "s")),
    "as text": lambda rng, n, _: rng.normal(size=n).round(3).astype(str),
    "price": lambda rng, n, _: [f"${value:,.2f}" for value in rng.lognormal(6, 2, n)],
    "weight": lambda rng, n, _: [f"{value:.1f} kg" for value in rng.normal(70, 9, n)],
    "children": lambda rng, n, _: [[0, 1, 2, "3+"][code] for code in rng.integers(4, size=n)],
    "sex": lambda rng, n, _: late(rng, rng.choice(["Male", "Female"], n), "male"),
    "city": lambda rng, n, _: [f"city {code}" for code in rng.zipf(1.3, n)],
    "lap": lambda rng, n, _: [f"{time // 60}:{time % 60:02}" for time in rng.integers(50, 400, n)],
    "vector": lambda rng, n, _: blanked(rng, [str(row) for row in rng.normal(size=(n, 3)).tolist()]),
    "dt": lambda rng, n, _: stamps(rng, n).strftime("%Y%m%d").astype(int),
    "site_id": lambda rng, n, _: rng.integers(3, size=n),
    "coded": lambda rng, n, _: np.where(rng.random(n) < 0.1, -999, rng.normal(size=n)),
    "late blank": lambda rng, n, _: late(rng, rng.integers(9, size=n), None),
    "late dash": lambda rng, n, _: late(rng, rng.normal(size=n), rng.choice(["-", "N/A", "?"])),
    "late level": lambda rng, n, _: late(rng, rng.choice(["u", "v"], n), "w"),
    "late fraction": lambda rng, n, _: np.r_[np.arange(n - 1), 0.5],
    "late value": lambda rng, n, _: late(rng, [None] * n, rng.choice(["x", "1.5"])),
}
REFUSED = {
    "late word": lambda rng, n, _: late(rng, rng.normal(size=n), "error"),
    "late infinity": lambda rng, n, _: np.r_[rng.normal(size=n - 1), np.inf],
    "SEQN": lambda rng, n, _: 7000 + rng.integers(1, 300, n).cumsum(),
    "wave": lambda rng, n, group: group + 5,
    "rating": lambda rng, n, _: late(rng, rng.integers(1, 6, n), "ERR"),
    "tank": lambda rng, n, group: [f"t{g}-{k}" for g, k in zip(group, rng.integers(5, size=n), strict=True)],
}


def draw(seed):
    """A frame with its groups in `arm`, and the options to compare it with."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([12, 40, 150, 700], p=[0.15, 0.4, 0.35, 0.1]))
    group = np.sort(np.arange(n) % rng.integers(2, 5)) if rng.random() < 0.6 else rng.integers(3, size=n)
    makers = COLUMNS | (REFUSED if rng.random() < 0.4 else {})
    names = rng.choice(list(makers), rng.integers(1, 8), replace=False).tolist()
    frame = pd.DataFrame({name: makers[name](rng, n, group) for name in names})
    # A row of nothing but blanks is an empty line once its label is in the file's name.
    frame["base"] = rng.normal(size=n)
    frame["arm"] = np.array([["a", "b", "c", "d"], [1, 2, 10, 20], ["007", "07", "x", "y"]][rng.integers(3)])[
        group
    ]

    options = {"missing": str(rng.choice(["keep", "drop", "raise"], p=[0.7, 0.25, 0.05]))}
    if rng.random() < 0.25:
        frame["batch"], options["strata"] = rng.choice(["p", "q", None], n, p=[0.49, 0.49, 0.02]), "batch"
    elif rng.random() < 0.3:
        frame = (
            frame.iloc[np.argsort(group, kind="stable")]
            .groupby("arm")
            .head(np.bincount(group).min() // 2 * 2)
        )
        frame = frame.reset_index(drop=True).assign(animal=np.arange(len(frame)) // 2)
        options |= {"clusters": "animal", "missing": "keep"}
    if rng.random() < 0.2:
        options["columns"] = [*names[:3], "base"]
    elif rng.random() < 0.15:
        options["exclude"] = names[0]
    if rng.random() < 0.3:
        options["na_values"] = [-999, "ERR", "err*"]
    if rng.random() < 0.15:
        options["groups"] = [str(label) for label in frame.arm.unique()[:2]]
    return frame, options


def typed(frame):
    """Arrow holds one type a column, so a mixed one is saved as text."""
    mixed = [
        name
        for name in frame
        if frame[name].dtype == object and len(set(map(type, frame[name].dropna()))) > 1
    ]
    return frame.assign(**{name: frame[name].map(str, na_action="ignore") for name in mixed})


def routes(frame, folder, seed):
    """For each route, its name, its data and its `by`."""
    rng, table = np.random.default_rng(seed), pa.Table.from_pandas(typed(frame), preserve_index=False)
    frame.to_csv(folder / "all.csv", index=False)
    typed(frame).set_axis(rng.random(len(frame))).to_parquet(folder / "all.parquet", row_group_size=50)
    files = {}
    for place, (label, rows) in enumerate(frame.groupby("arm")):
        rows, files[label] = rows.drop(columns="arm"), folder / f"group{place}"
        rows = rows if place == 0 else rows.iloc[:, ::-1]
        typed(rows).to_parquet(files[label]) if place == 1 else rows.to_csv(files[label], index=False)
    keyed = dd.from_pandas(typed(frame).assign(on=rng.integers(9, size=len(frame))), npartitions=3)
    merged = keyed.merge(
        dd.from_pandas(pd.DataFrame({"on": range(9)}), npartitions=2), on="on", broadcast=False
    )
    restless = dd.from_pandas(typed(frame), npartitions=2).map_partitions(pd.DataFrame.sample, frac=1)

    yield "pandas", frame, "arm"
    yield "polars", pl.from_arrow(table), "arm"
    yield "Arrow", table, "arm"
    for stream in False, True:
        yield f"CSV, {stream=}", gmmd.File(folder / "all.csv", stream=stream), "arm"
        yield f"Parquet, {stream=}", gmmd.File(folder / "all.parquet", stream=stream), "arm"
        if files:
            yield (
                f"a file a group, {stream=}",
                {own: gmmd.File(path, stream=stream) for own, path in files.items()},
                None,
            )
    yield "Dask after a merge", merged.drop(columns="on"), "arm"
    yield "Dask in a new order on each pass", restless, "arm"


def answer(data, by, options):
    try:
        result = gmmd.compare(data, by, kernel="gaussian", method=gmmd.Permutation(9), **options)
    except gmmd.InputError as error:
        # Rows in another order may show another of several bad cells first.
        return {"refusal": error.kind, "column": None if error.kind == "cell" else error.fields.get("column")}
    return {
        "schema": str(result.schema),
        "groups": {str(label): count for label, count in result.groups.items()},
        "blanks": sorted(result.to_dict()["blanks"].values()),
        "statistic": result.statistic,
    }


def check(seed):
    """Whether the table was compared, rather than refused. It fails unless all routes agree."""
    frame, options = draw(seed)
    with tempfile.TemporaryDirectory() as folder, dask.config.set(scheduler="synchronous"):
        found = {}
        for name, data, by in routes(frame, Path(folder), seed):
            rows = len(frame) // 4 + 1 if "stream=True" in name else 100_000
            with patch("gmmd.io.chunks.CHUNK_ROWS", rows):
                found[name] = answer(data, by, options)
    expected = found["pandas"]
    if "statistic" in expected:
        expected = expected | {"statistic": pytest.approx(expected["statistic"], abs=1e-9, nan_ok=True)}
    for name, own in found.items():
        assert own == expected, f"Table {seed}, {options}, by {name}:\n{own}\n{expected}"
    return "statistic" in expected


def checked(seed):
    try:
        return check(seed)
    except Exception as error:
        print(seed, repr(error)[:1500], flush=True)


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        outcomes = list(pool.map(checked, range(*map(int, sys.argv[1:])), chunksize=5))
    print(
        f"{outcomes.count(True)} compared alike, {outcomes.count(False)} refused alike, {outcomes.count(None)} failed"
    )
    sys.exit(None in outcomes)
