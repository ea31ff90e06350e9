"""A failed write never harms finished results, whichever command writes."""

import errno
import itertools
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from jaxnoise.cli import app
from jaxnoise.runs import folder as protocol
from jaxnoise.runs.folder import claimed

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
    return {file.name: file.read_bytes() for file in path.iterdir() if file.is_file()}


def publish(path, outdated=(), **texts):
    with claimed(path) as folder, folder.publishing(outdated) as staged:
        for name, text in texts.items():
            (staged / name).write_text(text)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = np.random.default_rng(0).normal(size=(40, 3))
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": X.sum(1) > 0}).to_csv("my.csv", index=False)
    # Rendering is the slowest part of a small run.
    monkeypatch.setattr(Figure, "savefig", lambda _, path, **__: path.write_bytes(os.urandom(8)))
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
    assert room >= len(before) - 1  # the lock is never written
    assert {path.name for path in Path("out").iterdir()} == set(before)
    assert files(Path("out")) != before


@pytest.mark.slow
@pytest.mark.parametrize("command", ["sweep", "compare", "audit"])
def test_a_figure_is_written_under_the_lock_and_half_of_one_replaces_nothing(
    command, run, monkeypatch
):
    def stop_midway(figure, path, **options):
        with pytest.raises(ValueError, match="Another run is writing"), claimed("out"):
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


@pytest.mark.parametrize("moves", [0, 1])
def test_a_publication_cut_off_while_moving_is_completed_by_the_next(tmp_path, monkeypatch, moves):
    publish(tmp_path, a="old", b="old", c="old", mine="kept")
    replace, count = Path.replace, itertools.count()

    def dying(file, target):
        if next(count) >= moves:
            raise SystemExit
        replace(file, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", dying)
        publish(tmp_path, outdated="abc", a="new", b="new")
    with claimed(tmp_path):
        shown = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert shown == {"a": "new", "b": "new", "mine": "kept", protocol.LOCK: ""}


def test_what_a_killed_process_had_staged_is_dropped(tmp_path):
    (tmp_path / protocol.STAGED / "new").mkdir(parents=True)
    (tmp_path / protocol.STAGED / "new" / "a").write_text("half")
    publish(tmp_path, b="new")
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["b"]
    assert not (tmp_path / protocol.STAGED).exists()
