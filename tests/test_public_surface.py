"""What is public stays: a line of public_surface.txt may gain words, but never lose one."""

import dataclasses
import inspect
import types
from pathlib import Path

import typer

import jaxnoise as jn
from jaxnoise.cli import app

HERE = Path(__file__).parent


def public_objects(module, prefix):
    for name in module.__all__:
        value = getattr(module, name)
        if isinstance(value, types.ModuleType):
            yield from public_objects(value, f"{prefix}.{name}")
        else:
            yield f"{prefix}.{name}", value


def words(value):
    if isinstance(value, tuple):
        return list(value)
    if value is jn.Status:
        return [f"{status.label}={status.value}" for status in value]
    if value in (jn.Fit, jn.datasets.Dataset):
        members = [field.name for field in dataclasses.fields(value)] + list(vars(value))
        return sorted({name for name in members if not name.startswith("_")})
    return [
        f"{p.name}=" if p.kind == p.KEYWORD_ONLY else f"{position}:{p.name}"
        for position, p in enumerate(inspect.signature(value).parameters.values())
        if p.kind != p.VAR_KEYWORD
    ]


def surface():
    lines = [[name, *words(value)] for name, value in public_objects(jn, "jn")]
    for name, command in typer.main.get_command(app).commands.items():
        flags = [flag for p in command.params for flag in (*p.opts, *p.secondary_opts)]
        lines.append(["jaxnoise", name, *sorted(flag for flag in flags if flag.startswith("--"))])
    return [" ".join(line) for line in lines]


def test_the_surface_is_the_pinned_one():
    assert surface() == (HERE / "public_surface.txt").read_text().splitlines()


def test_every_public_name_is_in_the_reference():
    reference = (HERE.parent / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name, _ in public_objects(jn, "jn") if f"`{name}" not in reference] == []


def test_result_columns():
    assert list(jn.sweep(models="squared", repeats=1)) == [
        *("data", "noise", "rate", "model", "repeat", "train_size", "alpha", "beta"),
        *("realized_rate", "accuracy", "balanced_accuracy", "auc", "log_loss", "lam"),
        *("objective", "status", "steps", "positive"),
    ]
    assert list(jn.compare("wdbc", models="squared", repeats=1, folds=2, alpha=1)) == [
        *("data", "model", "repeat", "protocol", "accuracy", "balanced_accuracy", "log_loss"),
        *("alpha", "beta", "lam", "objective", "fits", "failed", "steps", "precision"),
        *("positive", "fold_0", "fold_1"),
    ]
