import csv
import io
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import gmmd
from gmmd.cli import main

PENGUINS = str(Path(__file__).parents[1] / "examples" / "penguins.csv")
SPECIES = ["compare", PENGUINS, "--by", "species"]
COMMAND = [sys.executable, "-m", "gmmd"]


@pytest.fixture
def frame(rng):
    values = rng.normal(size=(36, 3)) + np.repeat([0, 0, 3], 12)[:, None]
    return pd.DataFrame(values, columns=["x", "y", "w,kg"]).assign(arm=np.repeat(["a", "b", "c"], 12))


@pytest.fixture
def trial(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("trial.csv", index=False)
    return ["compare", "trial.csv", "--by", "arm"]


@pytest.fixture
def answer(capsys):
    def run(*arguments):
        assert main([*arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run


@pytest.fixture
def refusal(capsys):
    def run(*arguments):
        assert main(arguments) == 2
        out, err = capsys.readouterr()
        assert (out, err.count("\n")) == ("", 1)
        return err

    return run


def test_it_prints_what_the_library_says(capsys, answer):
    result = gmmd.compare(PENGUINS, by="species")
    assert main(SPECIES) == 0
    assert capsys.readouterr().out == f"{result}\n"
    assert answer(*SPECIES) == result.to_dict()


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("--bandwidth 2", {"kernel": gmmd.Gaussian(2)}),
        ("--nu 2.5 --bandwidth 2", {"kernel": gmmd.Matern(2, 2.5)}),
        ("--exponent 2 --no-scale", {"kernel": gmmd.Energy(2.0), "scale": False}),
        ("--kernel energy --kernel laplace --bandwidth 3", {"kernel": [gmmd.Energy(), gmmd.Laplace(3)]}),
        ("--permutations 99 --seed 4", {"method": gmmd.Permutation(99), "rng": 4}),
        ("--method normal --gamma 0.4 --no-corrected", {"method": gmmd.Normal(0.4, corrected=False)}),
        ("--method moments --metric cityblock", {"method": gmmd.Moments(), "metric": "cityblock"}),
        ("--rank 8 --threads 1", {"engine": gmmd.Features(8)}),
        ("--threads 1", {}),
        ("--columns x,y --groups c --groups a", {"columns": ["x", "y"], "groups": ["c", "a"]}),
        ("--exclude w,kg", {"exclude": "w,kg"}),
        ("--columns x,y --columns w,kg", {}),
        (r"--columns x,w\,kg", {"columns": ["x", "w,kg"]}),
    ],
)
def test_options_reach_the_library(trial, answer, arguments, options):
    assert answer(*trial, *arguments.split()) == gmmd.compare("trial.csv", by="arm", **options).to_dict()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--gamma 0.3", "--gamma applies to --method normal"),
        ("--method moments --permutations 9", "--n-resamples applies to --method permutation"),
        ("--kernel energy --bandwidth 1", "--bandwidth applies to"),
        ("--exponent 1 --nu 0.5", "applies to --kernel"),
        ("--kernel auto --bandwidth 1", "--kernel auto"),
        ("--engine exact --rank 5", "--rank applies to --engine features"),
        ("--adjust fdr", "--adjust applies to"),
        ("--level 95", "between 0 and 1"),
        ("--sheet 1", "does not apply"),
        ("--distances --gram", "not allowed with"),
        ("--distances --column-tests", "no columns"),
        ("--seed many", "invalid int"),
        ("--colour", "unrecognized"),
        ("--columns x,weight", "no column 'weight'"),
        ("--control z", "no group 'z'"),
        ("--fail-below 5", "between 0 and 1"),
        ("--fail-below 0.001 --permutations 99", "could never fire"),
        ("--fail-below 0.05 --method normal --no-corrected", "holds its level"),
        ("--report trial.csv", "one of the input files"),
        ("--report out --views-csv ./out", "would both write"),
        ("--pairwise-csv absent/out.csv", "folder does not exist"),
    ],
)
def test_bad_usage_gets_one_message_and_writes_nothing(trial, refusal, arguments, message):
    assert message in refusal(*trial, *arguments.split())
    assert [path.name for path in Path().iterdir()] == ["trial.csv"]


def test_follow_ups(trial, answer, capsys):
    asked = "--control a --column-tests --views --typical-rows 2 --equivalence 0.1 --adjust fdr --level 0.9"
    found, result = answer(*trial, *asked.split()), gmmd.compare("trial.csv", by="arm")
    assert found["pairwise"] == result.pairwise("a", adjust="fdr", level=0.9).to_dicts()
    assert found["columns"] == result.columns(adjust="fdr").to_dicts()
    assert found["typical_rows"] == result.typical_rows(2).to_dicts()
    assert found["equivalence"]["pvalue"] == result.equivalence(0.1).pvalue
    assert found["interval"]["high"] == result.confidence_interval(0.9).high
    main([*trial, *asked.split()])
    assert result.columns(adjust="fdr").text() in capsys.readouterr().out


def test_labels_stay_text(frame, trial, capsys):
    frame.replace({"a": "[red]", "b": "=1+1", "c": "\x1b[2J"}).to_csv("trial.csv", index=False)
    assert main([*trial, "--pairwise-csv", "pairs.csv"]) == 0
    out = capsys.readouterr().out
    assert "[red] (12)" in out
    assert r"\x1b[2J" in out
    rows = list(csv.DictReader(io.StringIO(Path("pairs.csv").read_text())))
    assert {row[side] for row in rows for side in "ab"} == {"[red]", "'=1+1", "\x1b[2J"}


def test_fail_below(frame, trial, refusal):
    frame.iloc[[0, 1, 2, 30, 31, 32]].to_csv("six.csv", index=False)
    assert "allow is 0.1" in refusal("compare", "six.csv", "--by", "arm", "--fail-below", "0.05")
    assert main([*trial, "--fail-below", "0.01"]) == 3
    assert main([*trial, "--fail-below", "0.01", "--groups", "a,b"]) == 0


def test_one_file_a_group(frame, trial, answer):
    for name, rows in frame.groupby("arm"):
        rows.drop(columns="arm").to_csv(f"{name}.csv", sep="|", index=False)
    found = answer("compare", "a.csv", "b.csv", "c.csv", "--sep", "|")
    assert found["groups"] == {"a": 12, "b": 12, "c": 12}
    assert found["statistic"] == pytest.approx(answer(*trial)["statistic"])


def test_distances_with_metadata(frame, trial, answer):
    frame.index = pd.Index([f"s{row}" for row in range(36)], name="id")
    values = frame.drop(columns="arm")
    pd.DataFrame(cdist(values, values), frame.index, frame.index).to_csv("distances.tsv", sep="\t")
    frame["arm"][::-1].to_csv("samples.csv")
    found = answer("compare", "distances.tsv", "--distances", "--metadata", "samples.csv", "--by", "arm")
    assert found["statistic"] == pytest.approx(answer(*trial, "--no-scale")["statistic"])


def test_standard_input(trial, answer, refusal, monkeypatch):
    def pipe():
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("trial.csv").read_bytes())))
        return ["compare", "-", "--by", "arm"]

    assert answer(*pipe())["statistic"] == answer(*trial)["statistic"]
    assert r"Write \," in refusal(*pipe(), "--columns", "w,kg")


def test_estimate(trial, answer, refusal):
    command = ["estimate", *trial[1:]]
    expected = gmmd.estimate("trial.csv", "arm", estimator="weighted", gamma=0.3, eta=[0.5, 0.25, 0.25])
    found = answer(*command, "--estimator", "weighted", "--gamma", "0.3", "--eta", "0.5,0.25,0.25")
    assert found == {"statistic": expected}
    assert "--estimator weighted" in refusal(*command, "--gamma", "0.3")


@pytest.mark.parametrize("arguments", [["--version"], ["--help"], ["compare", "-h"], ["estimate", "-h"]])
def test_help_and_version(capsys, arguments):
    with pytest.raises(SystemExit, match="0"):
        main(arguments)
    assert "gmmd" in capsys.readouterr().out


def test_scheduler(trial, answer, refusal):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = [*trial, "--scheduler", cluster.scheduler_address]
        assert "no workers" in refusal(*remote)
        cluster.scale(1)
        cluster.wait_for_workers(1)
        assert answer(*remote)["statistic"] == pytest.approx(answer(*trial)["statistic"])
        assert cluster.scheduler.n_tasks > 0


def test_an_absent_scheduler_or_extra(trial, refusal, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("gmmd.cli.settings._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        remote = [*trial, "--scheduler", f"127.0.0.1:{deaf.getsockname()[1]}"]
        assert "dask scheduler" in refusal(*remote)
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "dask[distributed]" in refusal(*remote)


def test_out_of_memory(refusal, monkeypatch):
    monkeypatch.setattr("gmmd.pipeline.compare", lambda *_, **__: np.empty(1 << 58))
    assert "Out of memory" in refusal(*SPECIES)


def test_the_plain_command_is_light_and_bears_an_ascii_terminal():
    heavy = {"matplotlib", "jinja2", "scipy", "rich"}
    script = f"import sys, gmmd.cli; gmmd.cli.main({SPECIES!r}); assert not {heavy} & sys.modules.keys()"
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=env)
    assert (done.returncode, done.stderr) == (0, "")
    assert "The groups differ" in done.stdout


def test_a_closed_pipe_keeps_the_status():
    command = [*COMMAND, *SPECIES, "--fail-below", "0.01"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 3)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*COMMAND, *SPECIES], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "gmmd: Cannot write the output: No space left on device.\n")


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_is_quiet(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with subprocess.Popen(
        [*COMMAND, "compare", pipe, "--by", "species", "--permutations", "5000000"],
        stderr=subprocess.PIPE,
        # A shell starts background jobs with the signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        pipe.write_bytes(Path(PENGUINS).read_bytes())  # waits until the command is reading
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


@pytest.mark.parametrize("arguments", ["--control z", "--control c --groups a,b"])
def test_a_wrong_control_is_refused_before_the_test(trial, refusal, monkeypatch, arguments):
    monkeypatch.setattr("gmmd.pipeline.prepare", lambda *_: pytest.fail("the test began"))
    assert "(`--control`). The groups are 'a', 'b'" in refusal(*trial, *arguments.split())


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--columns weight", {"kind": "unknown_column", "name": "weight", "option": "columns"}),
        ("--groups a,z", {"kind": "unknown_group", "name": "z", "option": "groups"}),
        ("--seed many", {"kind": "option"}),
        ("--metadata absent.csv", {"kind": "file"}),
        ("--report absent/out.html", {"kind": "output"}),
    ],
)
def test_a_refusal_is_json_too(trial, capsys, arguments, expected):
    assert main([*trial, *arguments.split(), "--json"]) == 2
    out, err = capsys.readouterr()
    assert json.loads(out) == {"error": err.removeprefix("gmmd: ").strip(), **expected}


def test_a_protected_output_is_refused_before_the_test(trial, refusal, monkeypatch):
    monkeypatch.setattr("gmmd.pipeline.prepare", lambda *_: pytest.fail("the test began"))
    Path("kept.html").touch(0o444)
    assert "it is write-protected" in refusal(*trial, "--report", "kept.html")
    if os.name == "posix":
        Path("locked").mkdir(0o555)
        assert "folder is write-protected" in refusal(*trial, "--report", "locked/out.html")
