"""A folder fits only the cells that it lacks, and its table equals a fresh run's."""

import importlib.metadata
import shutil
import tomllib
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import sklearn
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app
from tests.records import replayed, settings_of
from tests.runs.kills import states_at_a_kill

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "error:Set aside")

FORMAT_3 = Path(__file__).parents[1] / "fixtures" / "format-3"


def frame(rows, seed):
    X = np.random.default_rng(seed).normal(size=(rows, 4))
    return pd.DataFrame(X[:, :3], columns=["age", "income", "height"]).assign(y=X.sum(1) > 0.4)


A, B = frame(90, 0), frame(70, 1)
SMALL = {"data": A, "label": "y", "models": ["squared"], "rates": [0.2], "repeats": 2}


def assert_as_fresh(table, fresh):
    """A fit that starts from another α takes other steps to the same minimum."""
    assert table.attrs == fresh.attrs
    assert list(table.dtypes.items()) == list(fresh.dtypes.items())
    same = [name for name in table if name != "steps"]
    assert_frame_equal(table[same], fresh[same], rtol=1e-6)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.rglob("[!.]*") if file.is_file()}


@pytest.fixture
def grows(tmp_path, fitted):
    """Runs a study and then each change on top of the last, all in one folder."""

    def check(study, settings, *changes):
        first = study(**settings, out=tmp_path / "run")
        rows = fitted()
        for change in changes:
            settings = settings | change
            table, new_rows = study(**settings, out=tmp_path / "run"), fitted()
            fresh = study(**settings)
            assert 0 < new_rows == fitted() - rows, change
            assert_as_fresh(table, fresh)
            rows = len(table)
        return first, table

    return check


@pytest.mark.slow
def test_a_sweep_grows_along_every_axis_and_gives_back_any_part(grows, tmp_path, fitted):
    study = SMALL | {"models": ["gce"], "model_grid": {"q": [0.7]}, "coefficients": True}
    study |= {"noise": ["uniform"], "train_size": [40], "test_rates": [0.1]}
    first, table = grows(
        jn.sweep,
        study,
        {"repeats": 3},
        {"rates": [0.3, 0.2]},
        {"models": ["forward-logistic", "gce", DummyClassifier()]},
        {"model_grid": {"q": [0.3, 0.7]}},
        {"alpha": [10, 1, 0.1]},
        {"train_size": [55, 40]},
        {"misstate": [0.5, 1]},
        {"test_rates": [0, 0.1], "repeats": 4},
        {"noise": ["pair-flip", "uniform"], "rates": [0.3, 0.2, 0.1]},
        {"data": [A, B]},
    )
    out = tmp_path / "run"
    assert len(pd.read_csv(out / "results.csv")) == len(table) == 2 * 2 * 2 * 3 * 2 * 2 * 4 * 10
    whole = settings_of(out) | {"data": [A, B]}
    whole["models"] = ["forward-logistic", "gce", DummyClassifier()]
    assert_frame_equal(jn.sweep(**study, out=out), first, check_exact=True)
    assert len(pd.read_csv(out / "results.csv")) == len(first)
    again = jn.sweep(**whole, out=out)
    assert_frame_equal(again, table, check_exact=True)
    assert fitted() == 0


@pytest.mark.slow
def test_learned_columns_and_penalties_come_and_go_with_their_model(grows, tmp_path, fitted):
    first, table = grows(
        jn.sweep,
        SMALL,
        {"models": ["flip-logistic", "squared", "asym-logistic"]},
        {"alpha": [4, 1], "beta": [9, 1]},
    )
    assert set(table) - set(first)
    assert_frame_equal(jn.sweep(**SMALL, out=tmp_path / "run"), first, check_exact=True)
    assert fitted() == 0


@pytest.mark.slow
def test_a_rate_that_depends_on_the_rows_has_one_label(grows):
    study = SMALL | {"noise": "class-conditional:pos=0.3,neg=0.1", "rates": None, "repeats": 1}
    _, table = grows(jn.sweep, study, {"repeats": 3}, {"train_size": [30, 72]})
    assert table.groupby("train_size").rate.nunique().tolist() == [1, 1]


@pytest.mark.slow
def test_a_larger_training_size_changes_no_cell_and_no_noise_of_ones_own(grows):
    def shaken(key, X, y, rate):
        return X + rate * jax.random.normal(key, X.shape), y

    study = SMALL | {"noise": ["additive", shaken], "train_size": [30]}
    grows(jn.sweep, study, {"train_size": [30, 70]})


@pytest.mark.slow
@pytest.mark.parametrize("model", ["logistic", "denoised-logistic"])
def test_a_fit_that_stops_short_is_kept_for_its_own_grid_of_alpha(tmp_path, model):
    study = SMALL | {"models": model, "max_steps": 2}
    jn.sweep(**study, alpha=1, out=tmp_path)
    assert_frame_equal(
        jn.sweep(**study, alpha=[2, 1], out=tmp_path), jn.sweep(**study, alpha=[2, 1])
    )


@pytest.mark.slow
def test_a_forecast_grows_and_its_worth_of_a_row_takes_every_repeat(grows):
    study = SMALL | {"data": frame(300, 2), "noise": "class-conditional:pos=0.2,neg=0.19"}
    _, table = grows(jn.forecast, study, {"repeats": 4}, {"rates": [0.1, 0.2], "alpha": [9, 1]})
    assert np.isfinite(table.rows_per_clean_row).any()


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["nested", "best-of-grid"])
def test_a_comparison_grows(grows, protocol):
    study = {"data": [A], "label": "y", "models": ["squared"], "folds": 3, "repeats": 2}
    study |= {"alpha": [99, 1], "protocol": protocol, "precision": "float64"}
    more = {"models": [DummyClassifier(), "squared"], "data": [A, B]}
    grows(jn.compare, study, {"repeats": 3}, more)


@pytest.mark.slow
def test_another_grid_to_tune_over_conflicts_for_the_models_that_have_it(grows, tmp_path, fitted):
    study = SMALL | {"tune": True, "alpha": 2.0 ** np.arange(12)}
    study |= (more := {"models": ["squared", DummyClassifier()], "repeats": 3})
    grows(jn.sweep, study | {"models": ["squared"], "repeats": 2}, more)
    study["alpha"] = 2.0 ** np.array([*range(11), 12])
    message = r"in squared, alpha was \[\.\.\., .*2048.0\] and is now \[\.\.\., .*4096.0\]"
    with pytest.raises(ValueError, match=message):
        jn.sweep(**study, out=tmp_path / "run")
    table = jn.sweep(**study, out=tmp_path / "run", overwrite=True)
    assert fitted() == 3
    assert_as_fresh(table, jn.sweep(**study))


def own_loss(scale):
    return lambda margin: scale * (1 - margin) ** 2


@pytest.mark.slow
def test_an_edited_loss_is_named_and_alone_fitted_again(tmp_path, fitted):
    def run(scale, **options):
        models = {"base": "squared", "mine": own_loss(scale)}
        return jn.sweep(**SMALL | {"models": models} | options)

    run(1.0, out=tmp_path)
    before = contents(tmp_path)
    for other_cells in ({}, {"rates": [0.1]}):
        with pytest.raises(ValueError, match=r"a different run: the model mine changed\. Choose"):
            run(2.0, out=tmp_path, **other_cells)
    assert contents(tmp_path) == before and fitted() == 4
    table = run(2.0, out=tmp_path, overwrite=True)
    assert fitted() == 2
    assert_frame_equal(table, run(2.0), check_exact=True)


@pytest.mark.slow
def test_an_edit_that_shows_only_on_a_later_data_set_is_seen(tmp_path, fitted):
    def run(weight, **options):
        def mine(scores, label):
            return weight(len(scores)) * (scores**2).sum() - scores[label]

        three = B.assign(y=np.digitize(B.age + B.income, [-0.6, 0.6]))
        return jn.sweep(**SMALL | {"data": [A, three], "models": mine} | options)

    run(lambda classes: 0.1, out=tmp_path)
    with pytest.raises(ValueError, match=r"run: the model mine changed\."):
        run(lambda classes: 0.1 / (classes - 1), out=tmp_path)
    fitted()
    table = run(lambda classes: 0.1 / (classes - 1), out=tmp_path, overwrite=True)
    assert fitted() == 2
    assert_frame_equal(table, run(lambda classes: 0.1 / (classes - 1)), check_exact=True)


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [[40], [40, 60]])
def test_an_edited_noise_is_named_and_alone_fitted_again(tmp_path, fitted, sizes):
    def run(edge, **options):
        def mine(key, X, y, rate):
            return jnp.minimum(X, edge) if len(X) < 50 else X, y

        return jn.sweep(**SMALL, noise=[mine, "uniform"], train_size=sizes, **options)

    run(1.0, out=tmp_path)
    with pytest.raises(ValueError, match=r"run: the noise mine changed\. .*only what changed"):
        run(0.5, out=tmp_path)
    fitted()
    table = run(0.5, out=tmp_path, overwrite=True)
    assert fitted() == 2
    assert_frame_equal(table, run(0.5), check_exact=True)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"test_size": 0.3}, "test_size was unset and is now 0.3"),
        ({"data": B}, "the data in data changed"),
        ({"drop": ["age"]}, r"the data in data changed; drop was unset and is now \['age'\]"),
        ({"data": "square", "label": None}, r"data was \['data'\] and is now \['square'\]"),
        ({"test": B}, "in data, test was unset and is now '.*'"),
        ({"coefficients": True}, "coefficients was False and is now True"),
    ],
)
def test_a_real_conflict_is_named_and_the_growth_beside_it_is_not(tmp_path, change, named):
    jn.sweep(**SMALL, out=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=rf"a different run: {named}\. Choose"):
        jn.sweep(**SMALL | {"repeats": 3, "rates": [0.1, 0.2]} | change, out=tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_test_set_is_not_taken_for_a_second_data_set(tmp_path):
    train, test = tmp_path / "train.csv", tmp_path / "test.csv"
    A.to_csv(train, index=False)
    B.to_csv(test, index=False)
    studies = [SMALL | {"data": [train, test]}, SMALL | {"data": train, "test": test}]
    jn.sweep(**studies[1], out=tmp_path / "run")
    for study in studies:
        with pytest.raises(ValueError, match=r"in train\S*, test was"):
            jn.sweep(**study, out=tmp_path / "run")
        table = jn.sweep(**study, out=tmp_path / "run", overwrite=True)
        assert_frame_equal(table, jn.sweep(**study))


def test_an_upgraded_package_conflicts_for_its_classifiers_alone(tmp_path, monkeypatch, fitted):
    study = SMALL | {"models": {"base": "squared", "theirs": make_pipeline(DummyClassifier())}}
    jn.sweep(**study, out=tmp_path)
    monkeypatch.setattr(sklearn, "__version__", "99")
    with pytest.raises(ValueError, match=r"run: in theirs, sklearn's version was .* now '99'\. "):
        jn.sweep(**study | {"repeats": 3}, out=tmp_path)
    fitted()
    jn.sweep(**study | {"repeats": 3}, out=tmp_path, overwrite=True)
    assert fitted() == 1 + 3


def test_cells_of_other_versions_can_be_read_but_not_added_to(tmp_path, monkeypatch, fitted):
    table = jn.sweep(**SMALL, out=tmp_path)
    version = importlib.metadata.version
    monkeypatch.setattr("importlib.metadata.version", lambda name: version(name) + ".1")
    assert_frame_equal(jn.sweep(**SMALL | {"repeats": 1}, out=tmp_path), table[:1])
    assert_frame_equal(jn.sweep(**SMALL, out=tmp_path), table)
    with pytest.raises(ValueError, match="numpy was"):
        jn.sweep(**SMALL | {"repeats": 3}, out=tmp_path)
    assert fitted() == 2


def test_results_that_lost_their_cells_open_but_do_not_give_way(tmp_path):
    table = jn.sweep(**SMALL, out=tmp_path)
    (tmp_path / "cells.npz").unlink()
    assert_frame_equal(jn.sweep(**SMALL, out=tmp_path), table)
    with pytest.raises(ValueError, match=r"cannot grow without a sound cells\.npz: repeats was 2"):
        jn.sweep(**SMALL | {"repeats": 1}, out=tmp_path)


@pytest.mark.slow
def test_an_unfinished_run_grows_in_chunks_of_another_size(tmp_path, fitted):
    study = SMALL | {"repeats": 12, "chunk_size": 2}
    (out := tmp_path / "run").mkdir()
    states = states_at_a_kill(lambda: jn.sweep(**study, out=out), out)
    out = next(state for state in states if len(list(state.glob("chunks/*"))) == 3)
    fitted()
    study |= {"rates": [0.1, 0.2], "chunk_size": 5}
    table = jn.sweep(**study, out=out)
    assert fitted() == 24 - 6
    assert_as_fresh(table, jn.sweep(**study))


@pytest.mark.slow
def test_growth_and_an_edit_survive_a_kill_at_any_moment(tmp_path, fitted):
    def run(out, strategy, **options):
        models = {"mine": DummyClassifier(strategy=strategy), "base": "squared"}
        return jn.sweep(**SMALL | {"models": models} | options, out=out, overwrite=True)

    out = tmp_path / "run"
    first = run(out, "prior", rates=[0.1, 0.2])
    states = states_at_a_kill(lambda: run(out, "uniform", repeats=3), out)
    assert len(states) > 20
    for killed in states:
        run(killed, "uniform", repeats=3)
        assert contents(killed) == contents(out)
    fitted()
    aside = jn.sweep(**SMALL | {"models": {"base": "squared"}, "rates": [0.1, 0.2]}, out=out)
    assert fitted() == 0
    assert_frame_equal(aside, first[first.model == "base"].reset_index(drop=True))


@pytest.mark.slow
def test_a_study_without_the_edited_model_loses_neither_version_of_it(tmp_path, fitted):
    study = SMALL | {"repeats": 6, "chunk_size": 2}

    def run(strategy, **options):
        models = {"base": "squared", "mine": DummyClassifier(strategy=strategy)}
        return jn.sweep(**study | {"models": models}, **options, overwrite=True)

    out = tmp_path / "run"
    tables = {"prior": run("prior", out=out)}
    states = states_at_a_kill(lambda: run("uniform", out=out), out)
    tables["uniform"] = run("uniform")
    killed = next(state for state in states if len(list(state.glob("chunks/*"))) == 2)
    jn.sweep(**study | {"models": {"base": "squared"}}, out=killed)
    for strategy, lacking in (("prior", 0), ("uniform", 2)):
        fitted()
        table = run(strategy, out=shutil.copytree(killed, tmp_path / strategy))
        assert fitted() == lacking
        assert_frame_equal(table, tables[strategy])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "more"),
    [
        (
            {"models": ["gce", "agce"], "model_grid": {"gce": {"q": [0.3, 0.7]}}},
            {"model_grid": {"gce": {"q": [0.5, 0.3, 0.7]}}},
        ),
        pytest.param(
            {"models": ["mlp:epochs=2"], "model_grid": {"hidden": [(8, 4), 16]}, "history": True},
            {"model_grid": {"hidden": [16, 4, [8, 4]]}},
            marks=pytest.mark.slow,
        ),
        ({"noise": "additive", "noise_grid": {"features": "each"}}, {"rates": [0.1, 0.2]}),
        (
            {"noise": ["missing:features=age", jn.noise.Additive({"age": 3.0, "height": 1})]},
            {"repeats": 3},
        ),
        (
            {"noise": jn.noise.Additive(0.5, features=["income"]) + jn.noise.Uniform(0.1)},
            {"repeats": 3},
        ),
        ({"noise": "flips.csv"}, {"repeats": 3}),
    ],
    ids=["own grid", "layers", "each column", "named columns", "two kinds", "matrix"],
)
def test_a_record_replays_and_grows(first, more, tmp_path, monkeypatch, fitted, no_figures):
    monkeypatch.chdir(tmp_path)
    A.assign(y=np.where(A.y, "yes", "no")).to_csv("a.csv", index=False)
    Path("flips.csv").write_text(",yes,no\nyes,0.7,0.3\nno,0.1,0.9\n")
    study = SMALL | {"data": "a.csv"} | first
    table = jn.sweep(**study, out="run")
    assert replayed("sweep", "run", "again") == Path("run/results.csv").read_bytes()
    fitted()
    grown = jn.sweep(**settings_of("run") | more, out="run")
    assert fitted() == len(grown) - len(table) > 0
    assert_frame_equal(grown, jn.sweep(**study | more), rtol=1e-5)


@pytest.mark.slow
def test_the_command_grows_a_folder_from_its_record(tmp_path, monkeypatch, fitted):
    def run(line):
        result = CliRunner().invoke(app, f"sweep {line}".split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output

    monkeypatch.chdir(tmp_path)
    A.to_csv("a.csv", index=False)
    grids = "--model-grid gce:q=0.3/0.7 --noise additive --noise-grid features=each"
    run(f"a.csv --label y --models gce {grids} --rates 0.2 --repeats 2 --out run")
    assert fitted() == 12
    run("--spec run --models squared,gce --rates 0.1,0.2 --out run")
    assert fitted() == 36 - 12
    run("--spec run --out fresh")
    for name in ("results.csv", "summary.csv"):
        assert_frame_equal(*(pd.read_csv(Path(out, name)) for out in ("run", "fresh")))


@pytest.mark.filterwarnings("ignore:.*was made by jaxnoise")
@pytest.mark.parametrize("command", ["sweep", "compare", "forecast"])
def test_a_stored_folder_of_format_3_opens(command, tmp_path, fitted, no_figures):
    """Once that format is released, never write these fixtures again."""
    out = shutil.copytree(FORMAT_3 / command, tmp_path / "run")
    assert tomllib.loads((out / "run.toml").read_text())["format"] == 3
    table = getattr(jn, command)(**settings_of(out), out=out)
    expected = pd.read_csv(out / "results.csv", dtype={"positive": str})
    assert_frame_equal(table, expected, check_dtype=False, rtol=1e-12)
    assert fitted() == 0 and contents(out) == contents(FORMAT_3 / command)
    assert replayed(command, out, out) == (FORMAT_3 / command / "results.csv").read_bytes()
    assert fitted() == 0
