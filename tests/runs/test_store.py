import errno
import itertools
import os
import shutil
import subprocess
import sys
import time
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import jaxnoise as jn
from jaxnoise.runs import archive
from jaxnoise.runs.runner import execute
from tests.fixtures.toy_plan import ToyPlan, toy_data
from tests.records import replayed
from tests.runs.kills import states_at_a_kill

ROOT = Path(__file__).parents[2]
FINISHED = {"run.toml", "results.csv", "results.npz", "cells.npz"}


@pytest.fixture(autouse=True)
def one_thread(cores):
    """Chunks then finish in order, so a test knows which are stored."""
    cores(1)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "runs" / "one"


@pytest.fixture
def unbroken(tmp_path):
    execute(ToyPlan(), out=tmp_path / "unbroken")
    return (tmp_path / "unbroken" / "results.csv").read_bytes()


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name[0] != ".")
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def never(*arguments):
    raise AssertionError("a chunk was run")


def interrupt(out, at=3, **options):
    def before(chunk, device):
        if chunk >= at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        execute(ToyPlan(before=before, **options), out=out)


def resume(out, **options):
    """The chunks that were run."""
    ran = []
    execute(ToyPlan(before=lambda chunk, device: ran.append(chunk)), out=out, **options)
    return ran


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_finished_folder_has_the_record_and_reopens_without_work(out):
    table = execute(ToyPlan(), out=out)
    before = contents(out)
    assert set(before) == FINISHED
    record = tomllib.loads(before["run.toml"].decode())
    assert (record["format"], record["command"], record["settings"]) == (3, "sweep", {"seed": 0})
    assert record["versions"]["numpy"] == np.__version__
    assert record["datasets"][0]["fingerprint"] == toy_data().fingerprint()
    assert record["datasets"][0]["positive"] == "b"
    saved = pd.read_csv(out / "results.csv", converters={"accuracy": float})
    assert saved["accuracy"].equals(table["accuracy"])
    assert set(saved["model"]) == {"'=toy"}

    again = execute(ToyPlan(before=never), out=out)
    assert_frame_equal(again, table, check_exact=True)
    assert again.attrs == table.attrs
    assert contents(out) == before
    (out / "results.csv").unlink()
    assert resume(out) == []
    assert contents(out) == before


def test_a_finished_folder_outlives_its_layout_and_version(out, monkeypatch):
    table = execute(ToyPlan(), out=out)
    monkeypatch.setattr(jn, "__version__", "9.0")
    # `misstate` stands for a setting that the first release did not have, at its default.
    later = ToyPlan(2, before=never, extra={"chunk_size": 9, "misstate": 1.0})
    with pytest.warns(UserWarning, match=r"made by jaxnoise 0\..*Those of 9\.0 may differ"):
        assert_frame_equal(execute(later, out=out), table, check_exact=True)
    assert resume(out, overwrite=True) == list(range(6))


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_interrupted_run_continues(out, unbroken, overwrite):
    interrupt(out)
    assert not (out / "results.csv").exists()
    assert resume(out, overwrite=overwrite) == [3, 4, 5]
    assert (out / "results.csv").read_bytes() == unbroken


def test_damaged_and_misplaced_chunks_are_recomputed(out, tmp_path, unbroken):
    interrupt(out, at=5)
    interrupt(tmp_path / "other", at=5, seed=1)
    files = sorted((out / "chunks").iterdir())
    files[0].write_bytes(files[0].read_bytes()[:-30])
    np.savez(files[1], header=np.array([{}], object))
    shutil.copy(files[4], files[2])
    shutil.copy(tmp_path / "other" / "chunks" / files[3].name, files[3])
    with pytest.warns(UserWarning, match="Set aside"):
        assert resume(out) == [0, 1, 2, 3, 5]
    assert (out / "results.csv").read_bytes() == unbroken
    assert set(contents(out)) == FINISHED | {f"chunks/chunk-{n:06}.kept.npz" for n in range(4)}


def test_no_flipped_byte_goes_unnoticed(tmp_path):
    path, part = tmp_path / "part.npz", {"a": np.arange(3), "b": np.array([0.5, 1.5, 2.5])}
    archive.save(path, {"chunk": 1}, part)
    sound = path.read_bytes()
    for position, byte in enumerate(sound):
        path.write_bytes(sound[:position] + bytes([byte ^ 1]) + sound[position + 1 :])
        if found := archive.load(path):
            np.testing.assert_equal(found, ({"chunk": 1}, part))


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.floats(), st.integers(-(2**63), 2**63 - 1), st.text()), min_size=1))
def test_tables_come_back_exactly(tmp_path_factory, rows):
    table = pd.DataFrame(rows, columns=["header", "coef_a/β", "file"])
    table["single"] = np.float32(0.1)
    table["objects"] = table["file"].astype(object)
    table["gaps"] = table["file"].where(table.index > 0)
    path = tmp_path_factory.getbasetemp() / "table.npz"
    archive.save_table(path, {}, table)
    assert_frame_equal(archive.load_table(path)[1], table, check_exact=True)


def test_a_cell_that_two_chunks_hold_counts_once(out, unbroken):
    interrupt(out)
    shutil.copy(out / "chunks" / "chunk-000001.npz", out / "chunks" / "chunk-000007.npz")
    (out / ".jaxnoise-ledger").unlink()
    assert resume(out) == [3, 4, 5]
    assert (out / "results.csv").read_bytes() == unbroken


def test_a_disk_that_fills_at_any_write_loses_nothing(tmp_path, unbroken, monkeypatch):
    # The record, the ledger, six chunks, the cells, the table and results.csv are flushed once.
    for room in range(11):
        out, writes = tmp_path / str(room), itertools.count()

        def fsync(descriptor, room=room, writes=writes):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            with pytest.raises(OSError, match=r"No space left.*same command"):
                execute(ToyPlan(), out=out)
        assert not list(out.rglob("*.partial")) and not list(out.rglob("*.csv"))
        assert resume(out) == list(range(max(room - 2, 0), 6))
        assert (out / "results.csv").read_bytes() == unbroken


HANGS_MIDWAY = """
import sys, time
from jaxnoise.runs.runner import execute
from tests.fixtures.toy_plan import ToyPlan
execute(ToyPlan(before=lambda chunk, device: time.sleep(300 * (chunk >= 3))), out=sys.argv[1])
"""


def test_a_live_run_locks_its_folder_and_a_killed_one_continues(out, unbroken):
    with subprocess.Popen([sys.executable, "-c", HANGS_MIDWAY, out], cwd=ROOT) as process:
        try:
            while len(list(out.glob("chunks/*.npz"))) < 3:
                assert process.poll() is None
                time.sleep(0.05)
            with pytest.raises(ValueError, match="Another run is writing"):
                execute(ToyPlan(before=never), out=out, overwrite=True)
        finally:
            process.kill()
    assert resume(out) == [3, 4, 5]
    assert (out / "results.csv").read_bytes() == unbroken


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"extra": {"test_size": 0.1}}, "test_size was unset and is now 0.1"),
        ({"command": "compare"}, "it is a sweep"),
        ({"datasets": [toy_data(1e-9)]}, "the data in .* changed"),
        ({"datasets": [replace(toy_data(), features=("u", "v"))]}, "the data in .* changed"),
        ({"datasets": [toy_data(positive="a")]}, "positive was 'b' and is now 'a'"),
        ({"datasets": [replace(toy_data(), name="other")]}, "data was"),
    ],
)
def test_a_different_run_is_refused_by_name(out, finished, change, named):
    resume(out) if finished else interrupt(out)
    before = contents(out)
    with pytest.raises(ValueError, match=f"{named}.*`overwrite=True`"):
        execute(ToyPlan(before=never, **change), out=out)
    assert contents(out) == before
    plan = ToyPlan(**change)
    assert_frame_equal(execute(plan, out=out, overwrite=True), plan.expected())
    assert set(contents(out)) == FINISHED


@pytest.mark.parametrize("stop", [KeyboardInterrupt, ZeroDivisionError])
@pytest.mark.parametrize("at", [0, 3])
def test_finished_results_stand_until_their_replacement_is_whole(out, unbroken, stop, at):
    old = execute(ToyPlan(seed=1), out=out)
    before = contents(out)

    def fail(chunk, device):
        if chunk >= at:
            raise stop

    with pytest.raises(stop):
        execute(ToyPlan(before=fail), out=out, overwrite=True)
    assert before.items() <= contents(out).items()
    assert_frame_equal(execute(ToyPlan(seed=1, before=never), out=out), old)
    assert resume(out, overwrite=True) == list(range(at, 6))
    assert set(contents(out)) == FINISHED
    assert (out / "results.csv").read_bytes() == unbroken
    assert resume(out) == []


def test_an_edited_record_does_not_pass_off_the_old_table(out):
    resume(out)
    edit(out / "run.toml", "seed = 0", "seed = 1")
    with pytest.raises(ValueError, match="seed was 0 and is now 1"):
        execute(ToyPlan(seed=1), out=out)
    with pytest.warns(UserWarning, match=r"run\.kept\.toml"):
        assert resume(out) == []
    assert "seed = 0" in (out / "run.toml").read_text()
    assert "seed = 1" in (out / "run.kept.toml").read_text()


def test_chunks_of_another_version_are_not_mixed(out, monkeypatch):
    interrupt(out)
    monkeypatch.setattr(jn, "__version__", "9.0")
    with pytest.raises(ValueError, match=r"jaxnoise was .* and is now '9\.0'"):
        resume(out)
    assert resume(out, overwrite=True) == list(range(6))


def test_an_unfinished_run_outlasts_a_replacement_that_fails_at_once(out):
    interrupt(out)
    with pytest.raises(AssertionError):
        execute(ToyPlan(seed=1, before=never), out=out, overwrite=True)
    assert resume(out) == [3, 4, 5]


def test_overwrite_removes_only_our_files(out):
    interrupt(out, seed=1)
    theirs = {"notes.txt", "figure-final.png", "chunks/mine.npz", "chunks/chunk-000099.npz"}
    theirs |= {"summary.csv", "wins.csv", "figure.png", "audit.json", "accounts.csv", "report.txt"}
    for name in theirs:
        (out / name).write_text("kept")
    resume(out, overwrite=True)
    assert set(contents(out)) == FINISHED | theirs


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    ("name", "kept", "text"),
    [
        ("results.csv", "results.kept.csv", "a,b"),
        ("results.npz", "results.kept.npz", "mine"),
        ("cells.npz", "cells.kept.npz", "mine"),
        ("run.toml", "run.kept.toml", "seed = 0"),
        ("run.toml", "run.kept.toml", "[[["),
        ("chunks", "chunks.kept", "mine"),
    ],
)
def test_a_foreign_file_is_set_aside(tmp_path, name, kept, text, overwrite):
    (tmp_path / name).write_text(text)
    with pytest.warns(
        UserWarning, match=f"{name}, which is not known as jaxnoise's, is now {kept}"
    ):
        resume(tmp_path, overwrite=overwrite)
    assert set(contents(tmp_path)) == FINISHED | {kept}
    assert (tmp_path / kept).read_text() == text


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("finished", [False, True])
def test_a_copy_without_the_hidden_files_is_still_the_run(out, tmp_path, finished):
    resume(out) if finished else interrupt(out)
    copy = shutil.copytree(out, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    with pytest.raises(ValueError, match="a different run"):
        execute(ToyPlan(seed=1), out=copy)
    assert resume(copy) == ([] if finished else [3, 4, 5])
    execute(ToyPlan(seed=1), out=copy, overwrite=True)
    assert set(contents(copy)) == FINISHED


@pytest.mark.parametrize("name", ["results.csv", "summary.csv"])
def test_a_run_never_replaces_its_own_data(tmp_path, name):
    jn.datasets.load("wdbc").frame.to_csv(path := tmp_path / name, index=False)
    before = contents(tmp_path)
    options = {"label": "diagnosis", "models": "squared", "repeats": 1}
    for study, data in ((jn.sweep, path), (jn.compare, ["square", path])):
        with pytest.raises(ValueError, match="its own data"):
            study(data, **options, out=tmp_path, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(
    ("name", "key"), [("run.toml", "format = "), (".jaxnoise-ledger", '"format": ')]
)
def test_a_newer_format_is_refused(out, overwrite, name, key):
    resume(out)
    edit(out / name, f"{key}3", f"{key}4")
    with pytest.raises(ValueError, match=r"format 4.*Upgrade"):
        resume(out, overwrite=overwrite)


@pytest.mark.parametrize("name", ["file", "file/below"])
def test_an_unwritable_folder_is_refused_before_any_work(tmp_path, name):
    (tmp_path / "file").write_text("")
    with pytest.raises(ValueError, match="Cannot write"):
        execute(ToyPlan(before=never), out=tmp_path / name)


def test_a_run_that_fails_at_once_does_not_block_its_correction(out):
    with pytest.raises(AssertionError):
        execute(ToyPlan(seed=1, before=never), out=out)
    assert resume(out) == list(range(6))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("sweep", {"noise": jn.noise.Uniform(0.2), "chunk_size": 2, "coefficients": True}),
        ("compare", {"folds": 2, "alpha": [1], "chunk_size": 24}),
    ],
)
def test_a_real_study_resumes_reopens_and_runs_from_its_record(
    tmp_path, monkeypatch, fitted, no_figures, command, options
):
    X = np.random.default_rng(0).normal(size=(40, 2))
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": np.where(X.sum(1) > 0, "yes", "no")})
    frame.to_csv(tmp_path / "my.csv", index=False)
    monkeypatch.chdir(tmp_path)
    study = getattr(jn, command)
    options = options | {"data": "my.csv", "label": "y", "models": "squared", "repeats": 4}
    table = study(**options, out="unbroken")

    (out := tmp_path / "run").mkdir()
    states = states_at_a_kill(lambda: study(**options, out=out), out)
    monkeypatch.chdir(next(one for one in states if len(list(one.glob("chunks/*.npz"))) == 1))
    whole = fitted() // 2  # of the two runs so far
    assert replayed(command, "run.toml", ".") == Path("../unbroken/results.csv").read_bytes()
    assert 0 < fitted() < whole

    moved = options | {"data": shutil.move(tmp_path / "my.csv", "my.csv")}
    assert_frame_equal(study(**moved, out="."), table, check_exact=True)
    assert fitted() == 0
