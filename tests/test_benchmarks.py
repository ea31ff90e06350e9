"""That the benchmarks compare like with like. Nothing here depends on a time."""

import json
import os
import subprocess
import sys

import pytest

import jaxnoise as jn
from benchmarks import study_loop, timing, whole_process
from benchmarks.timing import RELEASE, ROOT
from benchmarks.whole_process import FIRST, LATER, OURS, PEER, WORKS, Run, Target, Work
from benchmarks.workloads import WORKLOADS

# Stands in for the package: it prints its side, and how many runs have used its cache folder.
COUNTING = """
import os, pathlib
runs = pathlib.Path(os.environ["XDG_CACHE_HOME"], "runs")
with runs.open("a") as file:
    file.write("x")
print({side!r}, len(runs.read_text()), os.environ.get("JAXNOISE_NO_CACHE"))
"""


def scored(score):
    return Run(1.0, json.dumps({"hinge": score}))


def test_a_name_selects_one_benchmark():
    assert not WORKS.keys() & WORKLOADS.keys()


def test_each_side_starts_from_an_empty_cache_of_its_own(tmp_path, monkeypatch):
    for side in (OURS, RELEASE):
        (tmp_path / side).mkdir()
        (tmp_path / side / "jaxnoise.py").write_text(COUNTING.format(side=side))
    monkeypatch.setattr(whole_process, "ROOT", tmp_path / OURS)
    monkeypatch.setenv("JAXNOISE_NO_CACHE", "1")
    work = Work(["-m", "jaxnoise"], [Target(FIRST, RELEASE, 1), Target(LATER, RELEASE, 1)])
    runs = whole_process.shortest_runs(work, tmp_path / RELEASE, {})
    for side in (OURS, RELEASE):
        assert runs[side][FIRST].printed == f"{side} 1 None\n"
        assert runs[side][LATER].printed == f"{side} 2 None\n"


def test_the_release_can_run_the_warm_workloads():
    if subprocess.run(["git", "cat-file", "-e", timing.RELEASE_COMMIT], cwd=ROOT).returncode:
        pytest.skip("needs the release's commit, which this copy lacks")
    code = "import benchmarks.workloads, jaxnoise; print(jaxnoise.__file__)"
    with timing.release_tree() as tree:
        assert timing.python(tree, ["-c", code], {}).startswith(str(tree))


def test_a_ratio_is_their_time_over_ours(capsys):
    runs = {
        OURS: {FIRST: Run(20, ""), LATER: Run(10, "")},
        RELEASE: {FIRST: Run(80, "")},
        PEER: {FIRST: Run(22, "")},
    }
    whole_process.print_times("study", WORKS["study"], runs)
    assert [line.split(" | ")[-3:] for line in capsys.readouterr().out.splitlines()] == [
        ["4.00x", "3.5x", "yes |"],
        ["1.10x", "1.2x", "no |"],
        ["2.20x", "2.5x", "no |"],
    ]


@pytest.mark.parametrize(
    ("first", "later", "right"), [(0.802, 0.798, True), (0.796, 0.8, False), (0.8, 0.804, False)]
)
def test_both_runs_must_keep_the_accuracy_of_the_release(first, later, right):
    runs = {OURS: {FIRST: scored(first), LATER: scored(later)}, RELEASE: {FIRST: scored(0.8)}}
    assert whole_process.check_scores("study", WORKS["study"], runs) is right


@pytest.mark.slow
def test_the_loop_does_the_same_study_without_jax():
    code = (
        "import json, sys; from benchmarks.study_loop import mean_accuracies;"
        "print(json.dumps(mean_accuracies(data=['wdbc'], repeats=2)));"
        "assert 'jax' not in sys.modules"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": str(ROOT)}
    )
    table = jn.sweep(
        "wdbc",
        noise=list(study_loop.NOISES),
        rates=study_loop.RATES,
        models=list(study_loop.MODELS),
        tune=True,
        repeats=2,
    )
    ours = table.groupby("model").accuracy.mean().to_dict()
    assert json.loads(printed) == pytest.approx(ours, abs=0.015)
