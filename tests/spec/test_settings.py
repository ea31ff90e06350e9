"""A setting is one declaration, which Python, a spec and the command line all go by."""

import inspect
import shlex
import tomllib
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 2))
Y = np.sign(X[:, 0] + RNG.normal(size=40))
GRID = [0.0, 1.0]

# A call of each public function that has a switch.
CALLS = {
    jn.noise.Additive: (0.5,),
    jn.sweep: [(X, Y)],
    jn.forecast: [(X, Y)],
    jn.sweep_cell: [(X, Y)],
    jn.compare: [(X, Y)],
    jn.audit: [(X, Y)],
    jn.fit_table: [(X, Y)],
    jn.ranking: [pd.DataFrame()],
    jn.fit: ["logistic", X, Y],
    jn.NoiseClassifier: [],
    jn.robustness: ["and", "asy-in:p=0.1"],
    jn.breaking_rate: ["and", "asy-in:p=0.1"],
    jn.excess_map: ["and"],
    jn.robustness_search: [2, "asy-in"],
    jn.models.from_margin: [jnp.exp],
    jn.models.from_loss: [lambda score, y: jnp.exp(-y * score)],
    jn.noise.Boundary: ["laplace"],
    jn.plot.surface: [GRID, GRID, np.eye(2)],
    jn.plot.interactive_surface: [GRID, GRID, np.eye(2)],
}
SWITCHES = [
    pytest.param(function, parameter.name, id=f"{function.__name__}-{parameter.name}")
    for module in (jn, jn.datasets, jn.models, jn.noise, jn.plot)
    for function in (getattr(module, name) for name in module.__all__)
    if callable(function) and function not in (jn.Fit, jn.Status, jn.datasets.Dataset)
    for parameter in inspect.signature(function).parameters.values()
    if isinstance(parameter.default, bool) or parameter.annotation == bool | None
]


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs a command line in a folder that holds my.csv."""
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(X, columns=["a", "b"]).assign(outcome=Y).to_csv("my.csv", index=False)
    return lambda line: CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.mark.parametrize("value", [0.1, 1, "no"])
@pytest.mark.parametrize(("function", "name"), SWITCHES)
def test_every_switch_refuses_what_is_no_boolean(function, name, value):
    with pytest.raises(ValueError, match=f"{name}`? must be True or False, not {value!r}"):
        made = function(*CALLS[function], **{name: value})
        if function is jn.NoiseClassifier:
            made.fit(X, Y)


def test_a_switch_in_a_name_or_for_a_file_refuses_it_too(command):
    with pytest.raises(ValueError, match="relabel must be True or False"):
        jn.noise.get("boundary-laplace:relabel=0.1")
    with pytest.raises(ValueError, match="`header` must be True or False"):
        jn.datasets.load("my.csv", header="no")


@pytest.mark.slow
@pytest.mark.parametrize(("number", "meant"), [("1", True), ("0.5", True), ("0.0", False)])
def test_an_old_record_with_a_number_for_a_switch_runs_as_it_did(command, number, meant):
    Path("run.toml").write_text(
        'format = 2\n[settings]\ndata = "my.csv"\nlabel = "outcome"\nmodels = ["squared"]\n'
        f'noise = ["boundary-laplace:relabel={number}"]\nrates = [0.1]\nrepeats = 2'
    )
    printed = command("sweep --spec run.toml").stdout
    noise = jn.noise.Boundary("laplace", relabel=meant)
    table = jn.sweep("my.csv", label="outcome", models="squared", noise=noise, rates=0.1, repeats=2)
    assert f"Noise: {noise.spec}\n" in printed and f"{table.accuracy.mean():.4f} ±" in printed


def test_numpys_values_are_recorded_as_pythons(command):
    def recorded(out, **settings):
        jn.sweep("my.csv", label="outcome", models="squared", out=out, **settings)
        return Path(out, "run.toml").read_text()

    plain = {"stratify": True, "header": True, "repeats": 2, "rates": [0.25], "alpha": [2, 1]}
    arrays = {"stratify": np.True_, "header": np.True_, "repeats": np.int64(2)}
    arrays |= {"rates": np.float32(0.25), "alpha": pd.Series([1, 2])}
    text = recorded("plain", **plain)
    assert recorded("arrays", **arrays) == text
    assert plain.items() <= tomllib.loads(text)["settings"].items()


@pytest.mark.parametrize(
    ("keywords", "flags", "keyword", "flag"),
    [
        ({"repeats": 0}, "--repeats 0", "`repeats`", "--repeats"),
        ({"train_size": 1.5}, "--train-size 1.5", "`train_size`", "--train-size"),
        ({"train_size": 99}, "--train-size 99", "`train_size`", "--train-size"),
        ({"skip": -1}, "--skip -1", "`skip`", "--skip"),
        ({"clean_label": "c"}, "--clean-label c", "`clean_label`", "--clean-label"),
        ({"positive": "a b"}, "--positive 'a b'", "`positive='a b'`", "--positive 'a b'"),
        ({"client": " "}, "--scheduler ' '", "`client`", "--scheduler"),
    ],
)
def test_one_error_names_the_keyword_or_the_flag(command, keywords, flags, keyword, flag):
    with pytest.raises(ValueError) as raised:
        jn.sweep("my.csv", label="outcome", **keywords)
    assert keyword in str(raised.value)
    printed = command(f"sweep my.csv --label outcome {flags}").stderr
    assert printed == f"Error: {str(raised.value).replace(keyword, flag)}\n"


def test_a_switchs_value_picks_its_flag(command):
    Path("unsure.csv").write_text("high,2,yes\n" + "1.5,2,yes\n2.5,3,no\n" * 5)
    with pytest.raises(ValueError, match="with `header=True` or `header=False`"):
        jn.datasets.load("unsure.csv")
    assert "with --header or --no-header." in command("sweep unsure.csv").stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "sweep my.csv --models squared --rates 0 --repeats 2",
        "audit my.csv --accounts none --folds 2 --repeats 1",
        "verdict my.csv --noise uniform:p=0.1 --loss squared --no-breaking-rate",
    ],
)
def test_notes_on_the_data_do_too(command, line):
    pd.read_csv("my.csv").assign(a=lambda rows: rows.a.shift()).to_csv("my.csv", index=False)
    assert "(see `missing=`)" in jn.datasets.load("my.csv", label="outcome").describe()
    printed = command(f"{line} --label outcome").output
    assert "(see --missing)" in " ".join(printed.split()) and "`" not in printed


def test_backticks_in_a_users_text_stay(command):
    assert "'`other`'" in command("sweep my.csv --label `other`").stderr


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ('client = "somewhere"', "use --scheduler."),
        ('models = ["mine:loss"]', "--models module:name."),
        ('data = "<python builtins.tuple>"', "as DATA."),
        ('clean_label = "<python builtins.list>"', "as --clean-label."),
    ],
)
def test_what_a_spec_cannot_hold_has_a_flag(command, text, remedy):
    Path("spec.toml").write_text(text)
    assert command("sweep --spec spec.toml").stderr.endswith(f"{remedy}\n")


@pytest.mark.parametrize("study", [jn.sweep, jn.compare])
def test_every_keyword_is_documented(study):
    keywords = set(inspect.signature(study).parameters) - {"read_options"}
    assert {name for name in keywords if f"\n    {name}: " in inspect.getdoc(study)} == keywords
