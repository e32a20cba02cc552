"""Files are whole or absent, and never replace an input."""

import errno
import os

import numpy as np
import pandas as pd
import pytest

import gmmd


@pytest.fixture
def source(rng, tmp_path):
    path = tmp_path / "data.csv"
    pd.DataFrame({"x": rng.normal(size=20), "arm": ["a", "b"] * 10}).to_csv(path, index=False)
    return path


@pytest.fixture
def result(source):
    return gmmd.compare(source, "arm", method=gmmd.Permutation(99))


@pytest.mark.parametrize("is_new", [True, False])
@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), gmmd.InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
    ids=["full", "interrupted"],
)
def test_a_failed_write_changes_nothing(result, tmp_path, monkeypatch, is_new, fault, raised):
    def fail(_):
        raise fault

    if not is_new:
        (tmp_path / "out").write_text("earlier")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(os, "fsync", fail)
    for write in (result.columns().to_csv, result.report):
        with pytest.raises(raised):
            write(tmp_path / "out")
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_no_output_replaces_an_input(result, source, tmp_path):
    content = source.read_bytes()
    (tmp_path / "link.csv").symlink_to(source)
    for write in (result.pairwise().to_csv, result.views.to_csv, result.report):
        for name in (source, tmp_path / "link.csv"):
            with pytest.raises(gmmd.InputError, match="one of the input files"):
                write(name)
    assert source.read_bytes() == content


@pytest.mark.parametrize(
    ("name", "message"),
    [(".", "it is a folder"), ("none/out.csv", "folder does not exist"), ("x" * 300, "Cannot write")],
    ids=["folder", "no folder", "long name"],
)
def test_a_path_that_cannot_be_written(result, tmp_path, name, message):
    with pytest.raises(gmmd.InputError, match=message):
        result.columns().to_csv(tmp_path / name)


def test_a_replaced_file_keeps_its_permissions_and_its_link(result, tmp_path):
    target, link = tmp_path / "out.csv", tmp_path / "link.csv"
    target.touch(0o600)
    link.symlink_to(target)
    result.columns().to_csv(link)
    assert link.is_symlink()
    assert target.read_text().startswith("name,statistic")
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_label_cannot_steer_the_terminal(rng):
    result = gmmd.compare(rng.normal(size=20), np.repeat(["\x1b[2J", "two\nlines"], 10))
    for text in (str(result), str(result.pairwise()), str(result.typical_rows())):
        assert "\x1b" not in text
        assert r"\x1b[2J" in text
        assert r"two\nlines" in text
