"""Networks and kernels: `jn.train`, and their place in a study."""

import jax
import numpy as np
import optax
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.datasets import make_circles
from sklearn.svm import SVC
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app
from tests import reference
from tests.reference_networks import apply, init, logistic

X, Y = (array[:100] for array in reference.cancer())
RINGS = make_circles(300, noise=0.12, factor=0.4, random_state=0)
SMALL = "mlp:hidden=16,epochs=30,learning_rate=0.02"
STUDY = {"data": RINGS, "repeats": 3, "alpha": 0.01, "metrics": "accuracy"}


@pytest.mark.slow
def test_a_studys_groups_reach_early_stopping():
    """Two groups train, and one is held out however few rows are asked for: 4 batches, not 8."""
    model = "mlp:hidden=2,epochs=1,early_stopping=0.1,batch_size=25"
    study = {"group": np.arange(300) % 3, "rates": 0, "repeats": 2, "test_size": 0.3}
    assert jn.sweep(**STUDY | study, models=model).steps.tolist() == [4, 4]


@pytest.mark.slow
def test_an_objective_that_runs_away_below_zero_is_unbounded():
    def status(epochs, loss, hidden):
        model = jn.models.mlp(loss=loss, hidden=hidden, epochs=epochs, learning_rate=0.03)
        trained = jn.train(jax.random.key(0), model, X, Y, alpha=0.1)
        return jn.Status(trained.status).label, bool(trained.objective < 0)

    assert status(50, "unbiased-logistic:pos=0.3,neg=0.3", 8) == ("unbounded", True)
    assert status(50, "unhinged", ()) == ("converged", True)  # the penalty holds a line


def test_an_optimizer_can_freeze_a_layer_of_the_users_own_weights():
    parts = {"frozen": optax.set_to_zero(), "free": optax.sgd(0.1)}
    optimizer = optax.multi_transform(parts, ("frozen", "free", "free"))
    model, start = jn.models.network(init, apply, epochs=2), init(None, X.shape[1], 1)
    weights = jn.train(jax.random.key(0), model, X, Y, optimizer=optimizer).weights
    np.testing.assert_allclose(weights[0], start[0], 1e-6)
    assert not np.allclose(weights[2], start[2])


def test_a_network_learns_the_parameters_of_its_loss():
    trained = jn.train(jax.random.key(0), "mlp:loss=flip-logistic,hidden=4,epochs=2", X, Y)
    assert trained.converged
    assert abs(trained.params["pos"] - 0.05) > 1e-5


@pytest.mark.slow
def test_training_is_differentiable_and_a_run_that_diverges_says_so(x64):
    def run(rate):
        model = jn.models.mlp(
            loss="squared", hidden=4, epochs=2, optimizer=optax.sgd, learning_rate=rate
        )
        return jn.train(jax.random.key(0), model, X, Y)

    trained = jax.vmap(run)(np.array([0.01 - 1e-7, 0.01 + 1e-7, 50, -1]))
    labels = [jn.Status(code).label for code in trained.status.tolist()]
    assert labels == ["converged", "converged", "diverged", "invalid-input"]
    slope = jax.grad(lambda rate: run(rate).objective)(0.01)
    assert float(slope) == pytest.approx(float(np.diff(trained.objective)[0]) / 2e-7, rel=1e-4)


@pytest.mark.slow
def test_an_equinox_network_in_a_sweep_equals_a_plain_loop():
    eqx = pytest.importorskip("equinox")
    weights, rest = eqx.partition(eqx.nn.MLP(2, 1, 8, 1, key=jax.random.key(0)), eqx.is_array)

    def scores(weights, X):
        return jax.vmap(eqx.combine(weights, rest))(X)

    model = jn.models.network(lambda key, X: weights, scores, epochs=20, batch_size=999)
    study = {"data": RINGS, "rates": 0.2, "repeats": 2, "alpha": 0, "metrics": "log_loss"}
    table = jn.sweep(**study, models=model, optimizer=optax.adam(0.05))

    cell, adam = jn.sweep_cell(RINGS, rate=0.2, repeat=1), optax.adam(0.05)
    slope = jax.jit(jax.grad(lambda w: logistic(scores(w, cell.X_train), cell.y_train).mean()))
    state, point = adam.init(weights), weights
    for _ in range(20):
        updates, state = adam.update(slope(point), state)
        point = optax.apply_updates(point, updates)
    expected = logistic(scores(point, cell.X_test), cell.y_test).mean()
    assert table.log_loss[1] == pytest.approx(float(expected), rel=1e-4)


@pytest.mark.slow
def test_a_cell_is_the_same_in_any_grid_and_values_compile_nothing():
    models = [SMALL, SMALL + ",loss=gce"]
    alone = jn.sweep(**STUDY, models=models, rates=0.2).query("model == @models[1]")
    assert alone.accuracy.mean() > 0.9
    assert (alone.status == "converged").all()
    grid = {"learning_rate": [1e9, 0.02], "q": [0.3, 0.7], "epochs": [2, 30]}
    with reference.compilations() as compiled, pytest.warns(RuntimeWarning, match="diverged"):
        table = jn.sweep(**STUDY | {"repeats": 5}, models=models, rates=[0, 0.2], model_grid=grid)
    assert not compiled
    assert ((table.status == "diverged") == (table.model_learning_rate > 1)).all()
    cell = table.query("rate == 0.2 and repeat < 3 and model_q == 0.7 and model_epochs == 30")
    np.testing.assert_array_equal(cell.query("status == 'converged'").objective, alone.objective)


@pytest.mark.slow
def test_a_history_ends_where_the_plain_sweep_does_and_counts_what_is_memorized():
    study = STUDY | {
        "rates": [0, 0.3],
        "models": [SMALL, "logistic"],
        "metrics": ["accuracy", "auc"],
    }
    history, plain = jn.sweep(**study, history=True), jn.sweep(**study)
    assert history.epoch.dropna().tolist() == list(range(1, 31)) * 6
    last = history.query("epoch == 30 or epoch != epoch").reset_index(drop=True)
    scores = ["accuracy", "auc", "objective"]
    np.testing.assert_allclose(last[scores], plain[scores], 1e-5)
    assert last.memorized.isna().tolist() == (last.rate == 0).tolist()

    noisy, clean = (jn.sweep_cell(RINGS, rate=rate) for rate in (0.3, 0))
    with jax.enable_x64(True):
        right = jn.fit("logistic", noisy.X_train, noisy.y_train, alpha=0.01).predict(noisy.X_train)
    right = np.asarray(right) == noisy.y_train
    row = last.query("model == 'logistic' and rate > 0").iloc[0]
    assert row.train_accuracy == pytest.approx(right.mean())
    assert row.memorized == pytest.approx(right[noisy.y_train != clean.y_train].mean())
    assert len(jn.plot.history(history).axes) == 6


@pytest.mark.slow
def test_a_linear_models_history_follows_its_optimizer():
    study = {"rates": 0.2, "repeats": 1, "models": "logistic", "metrics": "accuracy"}
    table = jn.sweep((X, Y), **study, optimizer=optax.sgd(0.01), max_steps=5, history=True)
    cell, theta, values = jn.sweep_cell((X, Y), rate=0.2), np.zeros(7), []
    signed = cell.y_train[:, None] * np.column_stack([cell.X_train, np.ones(80)])
    for _ in range(5):
        theta -= 0.01 * (np.append(theta[:-1], 0) - signed.T @ (1 / (1 + np.exp(signed @ theta))))
        values.append(np.logaddexp(0, -signed @ theta).sum() + theta[:-1] @ theta[:-1] / 2)
    np.testing.assert_allclose(table.objective, values, 1e-4)


@pytest.mark.slow
def test_early_stopping_keeps_an_epoch_from_before_the_noise_is_learned():
    rng = np.random.default_rng(0)
    labels = rng.choice([-1.0, 1.0], 400)
    rows = rng.normal(size=(400, 30)) + 0.5 * labels[:, None]
    noisy = np.where(rng.random(400) < 0.3, -labels, labels)

    def run(**options):
        model = jn.models.mlp(epochs=80, learning_rate=0.003, **options)
        return jn.train(jax.random.key(0), model, rows, noisy, alpha=0.0)

    whole, stopped = run(), run(early_stopping=0.2)
    assert stopped.steps < whole.steps / 3
    assert (whole.predict(rows) == noisy).mean() > 0.95
    assert (stopped.predict(rows) == labels).mean() > (whole.predict(rows) == labels).mean() + 0.1


@pytest.mark.slow
def test_a_kernel_gives_any_linear_model_a_curved_boundary_near_the_exact_kernels():
    models = ["logistic", "rbf:features=128", "rbf:loss=hinge,features=128", SVC()]
    table = jn.sweep(**STUDY | {"alpha": 1}, rates=0.1, models=models, coefficients=True)
    linear, *curved, exact = table.groupby("model", sort=False).accuracy.mean()
    assert linear < 0.7
    assert curved == pytest.approx([exact] * 2, abs=0.03)
    assert (table.status == "converged").all()
    assert table.intercept.notna().tolist() == (table.model == "logistic").tolist()


@pytest.mark.slow
def test_tuning_finds_a_kernels_width_and_a_comparison_takes_both():
    grid = {"width": [0.001, 1, 1000], "learning_rate": [1e-6, 0.02]}
    models = ["rbf:features=32", "mlp:hidden=16,epochs=30"]
    table = jn.compare(
        RINGS,
        models=models,
        model_grid=grid,
        alpha=0.1,
        folds=3,
        repeats=1,
        protocol="best-of-grid",
    )
    assert (table.model_width[0], table.model_learning_rate[1]) == (1, 0.02)
    assert (table.accuracy > 0.9).all()


@pytest.mark.slow
def test_the_command_keeps_a_history_that_grows(tmp_path):
    pd.DataFrame(RINGS[0]).add_prefix("x").assign(label=RINGS[1]).to_csv(
        tmp_path / "a.csv", index=False
    )
    models = f"{SMALL},loss=gce:q=0.5,{SMALL}"
    command = f"sweep {tmp_path}/a.csv --rates 0.3 --models {models} --metrics accuracy --history"
    for repeats, out in ((2, "grown"), (3, "grown"), (3, "fresh")):
        result = CliRunner().invoke(
            app, f"{command} --repeats {repeats} --out {tmp_path / out}".split()
        )
        assert result.exit_code == 0, result.output
    assert len(result.output.splitlines()) < 25
    grown, fresh = (pd.read_csv(tmp_path / out / "results.csv") for out in ("grown", "fresh"))
    assert_frame_equal(grown, fresh)
    assert (len(fresh), fresh.model.nunique()) == (180, 2)
    assert (tmp_path / "fresh" / "history.png").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"models": "mlp:hiden=3"}, "Did you mean 'hidden'"),
        ({"models": "mlp:hidden=0"}, "hidden must be a whole number"),
        ({"models": "mlp:loss=gec"}, "Did you mean 'gce'"),
        ({"models": "mlp:early_stopping=true"}, "share of the training rows"),
        ({"models": "rbf:loss=corrected-squared"}, "cannot be curved"),
        ({"models": "rbf:width=0"}, "width must be above 0"),
        ({"models": "mlp:learning_rate=0.1", "optimizer": optax.sgd(0.1)}, "learning rate already"),
        ({"models": jn.models.network(init, lambda w, X: X @ w[0])}, r"scores of shape"),
        ({"models": "logistic", "history": True}, "mlp.*optimizer"),
        ({"models": "mlp", "history": True, "tune": True}, "history"),
    ],
)
def test_bad_networks_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        jn.sweep(**STUDY | options)


def test_fit_points_a_network_to_train():
    with pytest.raises(ValueError, match=r"jn\.train"):
        jn.fit("mlp", X, Y)
