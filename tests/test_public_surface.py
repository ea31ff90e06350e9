"""What is public stays: a line of the pinned files may gain words, but never lose one.

After adding to the surface, `python -m tests.test_public_surface` writes the files again.
"""

import dataclasses
import inspect
import json
import tempfile
import tomllib
import types
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
import typer
from sklearn.dummy import DummyClassifier
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app
from tests.choices import offered, read_options

HERE = Path(__file__).parent
RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
Y = np.sign(X[:, 0] + RNG.normal(size=60))


def public_objects(module, prefix):
    for name in module.__all__:
        value = getattr(module, name)
        if isinstance(value, types.ModuleType):
            yield from public_objects(value, f"{prefix}.{name}")
        else:
            yield f"{prefix}.{name}", value


def members(value):
    kind = value if isinstance(value, type) else type(value)
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    return sorted({name for name in (*fields, *dir(kind)) if not name.startswith("_")})


def arguments(function):
    for position, p in enumerate(inspect.signature(function).parameters.values()):
        default = "" if p.default is p.empty else "=" + repr(p.default).replace(" ", "")
        if p.name == "read_options":
            yield from (f"{name}=None" for name in read_options())
        elif p.kind != p.VAR_KEYWORD:
            yield f"{'' if p.kind == p.KEYWORD_ONLY else f'{position}:'}{p.name}{default}"


def words(value):
    if isinstance(value, tuple):
        return list(value)
    if value is jn.Status:
        return [f"{status.label}={status.value}" for status in value]
    return members(value) if value in (jn.Fit, jn.datasets.Dataset) else arguments(value)


def surface():
    """Names, arguments and their defaults, and flags."""
    lines = [[name, *words(value)] for name, value in public_objects(jn, "jn")]
    for method in (jn.Population.load, jn.Population.from_data, jn.NoiseClassifier.fit):
        lines.append([f"jn.{method.__qualname__}", *arguments(method)])
    for name, command in typer.main.get_command(app).commands.items():
        flags = [
            flag if p.default is None else f"{flag}={p.default}"
            for p in command.params
            for flag in (*p.opts, *p.secondary_opts)
        ]
        lines.append(["jaxnoise", name, *sorted(flags)])
    sets = list(jn.datasets.catalog().name)
    populations = [name for name in offered(jn.Population.load, "absent") if name not in sets]
    accounts = offered(jn.audit, (X, Y), accounts="absent")
    lines += [["data-sets", *sets], ["populations", *populations]]
    return [" ".join(line) for line in (*lines, ["accounts", *accounts])]


def results():
    """The columns, keys and members of what the functions return."""
    options = {"models": ["flip-logistic", DummyClassifier()], "repeats": 2}
    sweep = jn.sweep((X, Y), rates=0, coefficients=True, **options)
    comparison = jn.compare((X, Y), folds=2, alpha=1, **options)
    verdict = jn.robustness("case-2", "asy-in:p=0.1")
    search = jn.robustness_search(2, "asy-in", samples=30)
    classifier = jn.NoiseClassifier("logistic").fit(X, Y)
    return {
        "sweep": sweep,
        "sweep.attrs": sweep.attrs,
        "summarize(sweep)": jn.summarize(sweep),
        "sweep_cell": members(jn.sweep_cell((X, Y), rate=0)),
        "forecast": jn.forecast((X, Y), rates=0, models="squared", repeats=2),
        "compare": comparison,
        "compare(classifier)": jn.compare((X, Y), models=DummyClassifier(), folds=2, repeats=1),
        "summarize(compare)": jn.summarize(comparison),
        "win_tie_loss": jn.win_tie_loss(comparison),
        "contrast": jn.contrast(sweep, baseline="flip-logistic"),
        "ranking": jn.ranking(pd.concat([sweep, sweep.assign(data="other")])),
        "corrupt": jn.corrupt(jax.random.key(0), X, Y, "uniform:p=0.1")._fields,
        "robustness": members(verdict),
        "robustness.witnesses": [*verdict.witnesses, *members(verdict.witnesses["clean"])],
        "excess_map": jn.excess_map("and", p1=0.1, p2=0.1),
        "robustness_search.table": search.table,
        "robustness_search.shares": [*search.shares, *map(repr, search.shares.index)],
        "robustness_search.counterexample": search.counterexample()._fields,
        "datasets.catalog": jn.datasets.catalog(),
        "NoiseClassifier": sorted(
            {name for name in members(classifier) if not name.startswith("set_")}
            | {name for name in vars(classifier) if name.endswith("_")}
        ),
    }


def keys_of(path):
    read = {
        ".csv": pd.read_csv,
        ".json": lambda path: json.loads(path.read_text(encoding="utf-8")),
        ".toml": lambda path: tomllib.loads(path.read_text(encoding="utf-8")),
        ".npz": lambda path: [] if path.stem in ("results", "cells") else np.load(path),
    }
    return read[path.suffix](path) if path.suffix in read else []


def files(folder):
    """The files that each command writes, with their columns or keys."""
    data = folder / "my.csv"
    pd.DataFrame(X, columns=["a", "b"]).assign(label=Y).to_csv(data, index=False)
    commands = {
        "sweep": [data, "--models", "squared", "--repeats", 2],
        "sweep-paper": [
            data,
            data,
            "--models=squared,squared",
            "--repeats=2",
            "--baseline=squared",
        ],
        "forecast": [data, "--models", "squared", "--repeats", 2],
        "compare": [data, "--models", "squared,squared", "--folds", 2, "--repeats", 1],
        "audit": [data, "--accounts", "none", "--repeats", 1],
        "verdict": ["and", "--noise", "asy-in:p=0.1"],
        "surface": ["and", "--noise", "asy-in:p=0.1", "--grid-size", 3],
        "surface-rates": [
            "and",
            "--noise=asy-in",
            "--grid-size=3",
            "--rates=0.1",
            "--format=html",
            "--no-verdict",
        ],
    }
    for name, words in commands.items():
        line = [name.partition("-")[0], *words, "--out", folder / name]
        outcome = CliRunner().invoke(app, list(map(str, line)))
        assert outcome.exit_code == 0, outcome.output
        for path in sorted((folder / name).glob("[!.]*")):
            yield f"{name}/{path.name}", keys_of(path)


def outputs():
    with tempfile.TemporaryDirectory() as folder:
        found = [*results().items(), *files(Path(folder))]
        return [" ".join([name, *keys]) for name, keys in found]


PINS = {"public_surface.txt": surface, "public_outputs.txt": outputs}


def test_the_surface_is_the_pinned_one():
    assert surface() == (HERE / "public_surface.txt").read_text().splitlines()


@pytest.mark.slow
def test_the_outputs_are_the_pinned_ones():
    assert outputs() == (HERE / "public_outputs.txt").read_text().splitlines()


def test_every_public_name_is_in_the_reference():
    reference = (HERE.parent / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name, _ in public_objects(jn, "jn") if f"`{name}" not in reference] == []


if __name__ == "__main__":
    for name, lines in PINS.items():
        (HERE / name).write_text("\n".join(lines()) + "\n")
