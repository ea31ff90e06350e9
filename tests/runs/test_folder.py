"""No failure or kill harms finished results or a user's file, whichever command writes."""

import errno
import itertools
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app
from jaxnoise.runs.folder import OutputFolder, publishing_file
from jaxnoise.runs.runner import execute
from tests.fixtures.toy_plan import ToyPlan
from tests.runs.kills import states_at_a_kill

STUDY = "my.csv --label y --overwrite"
# Each command, and what makes its results others.
COMMANDS = {
    "sweep": (f"{STUDY} --models squared --rates 0.1 --repeats 2", "--seed 1"),
    "compare": (f"{STUDY} --models squared --alpha 1 --folds 2 --repeats 2", "--seed 1"),
    "audit": (f"{STUDY} --accounts none --folds 2 --repeats 1", "--seed 1"),
    "verdict": ("case-2 --noise sy-de:p=0.1 --no-breaking-rate", "--noise sy-de:p=0.2"),
    "surface": ("case-2 --noise sy-de:p=0.1 --grid-size 3", "--noise sy-de:p=0.2"),
}


def files(path):
    return {file.name: file.read_bytes() for file in path.glob("[!.]*") if file.is_file()}


def publish(path, outdated=(), **texts):
    with OutputFolder.locked(path) as folder, folder.publishing("run", outdated=outdated) as staged:
        for name, text in texts.items():
            (staged / name).write_text(text)


@pytest.fixture
def run(tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    X = np.random.default_rng(0).normal(size=(40, 3))
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": X.sum(1) > 0}).to_csv("my.csv", index=False)
    return lambda line: CliRunner().invoke(app, [*line.split(), "--out", "out"])


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_a_disk_that_fills_at_any_write_leaves_the_old_results(command, run, monkeypatch):
    line, change = COMMANDS[command]
    assert run(f"{command} {line}").exit_code == 0
    before = files(Path("out"))
    for room in itertools.count():
        writes = itertools.count()

        def fsync(descriptor, room=room, writes=writes):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(os, "fsync", fsync)
        result = run(f"{command} {line} {change}")
        if result.exit_code == 0:
            break
        assert "No space left" in result.stderr and result.stderr.count("\n") == 1
        assert files(Path("out")) == before
    assert room >= len(before)
    assert {path.name for path in Path("out").iterdir()} == {*before, ".lock", ".jaxnoise-ledger"}
    assert files(Path("out")) != before


@pytest.mark.slow
@pytest.mark.parametrize("command", ["sweep", "compare", "audit"])
def test_a_figure_is_written_under_the_lock_and_half_of_one_replaces_nothing(
    command, run, monkeypatch
):
    def stop_midway(figure, path, **options):
        with pytest.raises(ValueError, match="Another run is writing"), OutputFolder.locked("out"):
            pass
        path.write_bytes(b"half")
        raise KeyboardInterrupt

    line, change = COMMANDS[command]
    run(f"{command} {line}")
    before = files(Path("out"))
    monkeypatch.setattr(Figure, "savefig", stop_midway)
    for again in (line, f"{line} {change}"):
        assert run(f"{command} {again}").exit_code == 130
        assert files(Path("out")) == before


@pytest.mark.filterwarnings("ignore:Set aside")
def test_a_publication_that_is_killed_at_any_moment_arrives_whole_or_not_at_all(tmp_path):
    out = tmp_path / "out"
    publish(out, a="old", b="old", c="old", d="old")
    for name in "bde":
        (out / name).write_text("mine")
    before = files(out)
    after = dict.fromkeys("abe", b"new") | dict.fromkeys(("b.kept", "d.kept", "e.kept"), b"mine")

    def work():
        publish(out, outdated="abcd", a="new", b="new", e="new")

    outcomes = []
    for killed in states_at_a_kill(work, out):
        publish(killed)
        outcomes.append([before, after].index(files(killed)))
        assert not list(killed.glob(".jaxnoise-*/"))
        # The ledger knows the files that arrived, so they can be replaced in their turn.
        publish(killed, outdated="abcd", a="newer", b="newer", e="newer")
        assert files(killed) == after | dict.fromkeys("abe", b"newer")
    assert outcomes == sorted(outcomes) and set(outcomes) == {0, 1}


@pytest.mark.filterwarnings("ignore:Set aside")
def test_an_edit_between_a_kill_and_the_next_run_is_kept(tmp_path):
    out = tmp_path / "out"
    publish(out, a="old", b="old")
    for killed in states_at_a_kill(lambda: publish(out, "ab", a="new"), out):
        for name in "ab":
            (killed / name).write_text(f"my {name}")
        publish(killed, "ab", a="new")
        assert sorted(files(killed).values()) == [b"my a", b"my b", b"new"]


@pytest.mark.filterwarnings("ignore:Set aside")
def test_a_run_that_is_killed_at_any_moment_ends_as_an_unbroken_one(tmp_path):
    out, plan = tmp_path / "out", ToyPlan(chunks=2)
    execute(ToyPlan(seed=1), out=out)
    (out / "results.csv").write_text("my notes")
    states = states_at_a_kill(lambda: execute(plan, out=out, overwrite=True), out)
    assert files(out).keys() == {
        "run.toml",
        "results.csv",
        "results.npz",
        "cells.npz",
        "results.kept.csv",
    }
    assert files(out)["results.kept.csv"] == b"my notes" and len(states) > 20
    for killed in states:
        execute(plan, out=killed, overwrite=True)
        assert files(killed) == files(out) and not (killed / "chunks").exists()


def test_a_link_is_set_aside_and_what_it_leads_to_is_untouched(tmp_path):
    (tmp_path / "elsewhere").write_text("old")
    publish(out := tmp_path / "out", a="old")
    (out / "a").unlink()
    (out / "a").symlink_to(tmp_path / "elsewhere")
    with pytest.warns(UserWarning, match=r"a\.kept"):
        publish(out, a="new")
    assert (out / "a.kept").is_symlink() and files(out) == {"a": b"new", "a.kept": b"old"}


@pytest.mark.parametrize("name", ["../mine", "link/mine", "{outside}/mine"])
def test_a_ledger_has_no_say_outside_its_folder(tmp_path, name):
    (tmp_path / "mine").write_text("text")
    publish(out := tmp_path / "out", a="text")
    (out / "link").symlink_to(tmp_path)
    name, ledger = name.format(outside=tmp_path), out / ".jaxnoise-ledger"
    ledger.write_text(ledger.read_text().replace('"a"', json.dumps(name)))
    publish(out, outdated=[name], b="new")
    assert files(tmp_path) == {"mine": b"text"}


@pytest.mark.parametrize("kept_bytes", [0, 5, -20])
def test_a_damaged_ledger_loses_nothing(tmp_path, kept_bytes):
    publish(tmp_path, a="old")
    ledger = tmp_path / ".jaxnoise-ledger"
    ledger.write_bytes(ledger.read_bytes()[:kept_bytes])
    with pytest.warns(UserWarning, match="Set aside"):
        publish(tmp_path, a="new")
    publish(tmp_path, a="newer")
    assert files(tmp_path) == {"a": b"newer", "a.kept": b"old"}


def test_a_page_replaces_only_the_same_page(tmp_path):
    pytest.importorskip("plotly")
    grid, page = np.linspace(0, 1, 3), tmp_path / "page.html"
    for _ in range(2):
        jn.plot.interactive_surface(grid, grid, np.eye(3), title="first", out=page)
    assert list(tmp_path.iterdir()) == [page]
    page.write_text("edited")
    with pytest.warns(UserWarning, match=r"page\.kept\.html"):
        jn.plot.interactive_surface(grid, grid, np.eye(3), title="third", out=page)
    assert files(tmp_path)["page.kept.html"] == b"edited"
    assert b"<title>third" in page.read_bytes()
    with pytest.raises(ValueError, match="is a folder"):
        jn.plot.interactive_surface(grid, grid, np.eye(3), out=tmp_path)


def test_a_single_file_never_takes_the_place_of_its_input(tmp_path):
    (data := tmp_path / "data.csv").write_text("mine")
    with pytest.raises(ValueError, match="its own data"), publishing_file(data, inputs=[data]):
        pytest.fail("The work began.")
    assert files(tmp_path) == {"data.csv": b"mine"}


def test_a_folder_in_use_is_refused(run):
    with OutputFolder.locked("out"):
        assert "Another run is writing" in run(f"verdict {COMMANDS['verdict'][0]}").stderr
    assert not list(Path("out").glob("[!.]*"))
