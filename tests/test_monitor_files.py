import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gmmd
from gmmd.cli import main

STORED = Path(__file__).parent / "stored"
COMMAND = [sys.executable, "-m", "gmmd", "monitor"]


def table(rng, rows, shift=0.0):
    return pd.DataFrame(
        {"x": rng.normal(size=rows) + shift, "y": rng.random(rows), "kind": rng.choice(list("abc"), rows)}
    )


@pytest.fixture
def saved(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows, shift in ("reference", 1000, 0), ("steady", 300, 0), ("moved", 300, 1):
        table(rng, rows, shift).to_csv(f"{name}.csv", index=False)
    gmmd.Monitor("reference.csv", 1e6).save("state")
    return Path("state")


def test_a_monitor_saved_midway_goes_on_as_if_it_had_not_stopped(saved, rng):
    rows = pd.concat([table(rng, 2500), table(rng, 500, 0.8)], ignore_index=True)
    rows.loc[2700::15, "y"] = -999
    whole = gmmd.Monitor.load(saved)
    expected = whole.update(rows)
    assert expected.onset < expected.alarm_row
    assert expected.findings
    for start in range(0, 3000, 251):
        with gmmd.Monitor.open(saved) as monitor:
            state = monitor.update(rows[start : start + 251])
    assert state == expected
    assert gmmd.Monitor.load(saved).check(rows).statistic == whole.check(rows).statistic


def test_version_1_still_opens_and_goes_on_as_it_did():
    monitor = gmmd.Monitor.load(STORED / "monitor-1.gmmd")
    expected = json.loads((STORED / "monitor-1.json").read_text())
    found = json.loads(json.dumps(monitor.to_dict()))
    assert found == expected["monitor"]
    state = monitor.update(STORED / "monitor-1.csv").to_dict()
    assert state.pop("level") == pytest.approx(expected["state"].pop("level"))
    assert [(own["column"], own["kind"], own["row"]) for own in state.pop("findings")] == [
        (own["column"], own["kind"], own["row"]) for own in expected["state"].pop("findings")
    ]
    assert state == expected["state"]
    assert monitor.check(STORED / "monitor-1.csv").statistic == pytest.approx(expected["statistic"])


def test_a_cut_damaged_newer_or_foreign_file_is_named(saved):
    whole = saved.read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for content in b"", whole[:20], whole[: len(whole) // 2], whole[:-1], flipped:
        saved.write_bytes(content)
        with pytest.raises(gmmd.InputError, match="cut short or damaged"):
            gmmd.Monitor.load(saved)
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr("gmmd-monitor.json", json.dumps({"version": 2}))
    for path, message in (
        (saved, "newer gmmd"),
        ("steady.csv", "not a saved monitor"),
        ("none", "Cannot read"),
    ):
        with pytest.raises(gmmd.InputError, match=message):
            gmmd.Monitor.load(path)


def test_a_pickle_in_the_file_is_never_run(saved):
    with zipfile.ZipFile(saved, "a") as archive, archive.open("extra.npy", "w") as member:
        np.save(member, np.array([{}], object))
    with pytest.raises(gmmd.InputError, match="damaged"):
        gmmd.Monitor.load(saved)


def test_no_other_file_and_no_other_run_is_overwritten(saved):
    first, second, before = (
        gmmd.Monitor.load(saved),
        gmmd.Monitor.load(saved),
        Path("steady.csv").read_bytes(),
    )
    with pytest.raises(gmmd.InputError, match="other file"):
        first.save("steady.csv")
    assert main(["monitor", "fit", "reference.csv", "steady.csv"]) == 2
    assert main(["monitor", "show", "state", "--report", "state"]) == 2
    assert Path("steady.csv").read_bytes() == before
    for _ in range(2):
        first.update("steady.csv")
        first.save(saved)
    with pytest.raises(gmmd.InputError, match="Another run"):
        second.save(saved)
    assert gmmd.Monitor.load(saved).state.rows == 600


def test_a_run_killed_while_saving_leaves_the_last_state(saved):
    script = "import os, sys, gmmd.cli; os.fsync = lambda _: os._exit(9); gmmd.cli.main(sys.argv[1:])"
    assert (
        subprocess.run([sys.executable, "-c", script, "monitor", "update", "state", "moved.csv"]).returncode
        == 9
    )
    assert gmmd.Monitor.load(saved).state.rows == 0
    assert main(["monitor", "update", "state", "steady.csv"]) == 0
    assert gmmd.Monitor.load(saved).state.rows == 300
    assert not list(Path().glob("*.tmp"))


def test_runs_that_overlap_take_turns(saved):
    runs = [
        subprocess.Popen([*COMMAND, "update", "state", "steady.csv"], stdout=subprocess.DEVNULL)
        for _ in range(4)
    ]
    assert {run.wait() for run in runs} <= {0, 3}
    assert gmmd.Monitor.load(saved).state.rows == 1200


def test_a_bad_file_among_several_changes_nothing(saved):
    Path("cut.csv").write_text("x,y,kind\n1,2,a\n1,2,a,4\n")
    assert main(["monitor", "update", "state", "steady.csv", "cut.csv"]) == 2
    assert gmmd.Monitor.load(saved).state.rows == 0


def test_a_quiet_day_is_no_fault(saved):
    Path("quiet.csv").write_text("x,y,kind\n")
    pd.read_csv("steady.csv")[:0].to_parquet("quiet.parquet")
    assert main(["monitor", "update", "state", "quiet.csv", "steady.csv", "quiet.parquet"]) == 0
    assert gmmd.Monitor.load(saved).state.rows == 300


def test_the_command_from_fit_to_report(saved, capsys):
    def run(*words):
        return main(["monitor", *words, "--json"]), json.loads(capsys.readouterr().out)

    assert run("fit", "reference.csv", "state", "--run-length", "1e6", "--exclude", "y")[1][
        "columns_used"
    ] == ["x", "kind"]
    assert run("check", "state", "steady.csv", "--fail-below", "0.001")[0] == 0
    assert run("check", "state", "moved.csv", "--no-record")[0] == 0
    status, found = run("check", "state", "moved.csv", "--fail-below", "0.001", "--column-tests")
    assert (status, found["columns"][0]["name"]) == (3, "x")
    assert run("update", "state", "steady.csv")[0] == 0
    status, found = run("update", "state", "moved.csv", "--report", "page.html")
    assert (status, found["columns"][0]) == (3, "x")
    assert 300 <= found["alarm_row"] < 360
    assert "moved.csv" in Path("page.html").read_text()
    assert run("update", "state", "steady.csv", "--reset-on-alarm")[0] == 3
    assert run("update", "state", "steady.csv")[0] == run("reset", "state")[0] == 0
    found = run("show", "state")[1]
    assert (len(found["batches"]), len(found["alarms"]), found["state"]["rows"]) == (2, 1, 0)
    saved.chmod(0o444)
    assert run("check", "state", "moved.csv", "--fail-below", "0.001")[0] == 3
    assert run("update", "state", "moved.csv")[1]["kind"] == "output"


@pytest.mark.parametrize("command", [["monitor", "check", "state"], ["compare", "reference.csv"]])
def test_the_effect_gate(command, saved, capsys):
    assert main([*command, "moved.csv", "--json"]) == 0
    low = json.loads(capsys.readouterr().out)["effect_size"]["low"]
    for least, status in (0.9 * low, 3), (1.1 * low, 0):
        assert main([*command, "moved.csv", "--fail-below", "0.01", "--min-effect", str(least)]) == status
        assert f"{low:.2g} to" in capsys.readouterr().out.splitlines()[-1]
    assert main([*command, "moved.csv", "--min-effect", "0.1"]) == 2


def test_a_finding_passes_any_gate(saved):
    pd.read_csv("steady.csv").drop(columns="y").to_csv("less.csv", index=False)
    assert (
        main(["monitor", "check", "state", "less.csv", "--fail-below", "0.001", "--min-effect", "0.9"]) == 3
    )
