"""What compiles and what does not, and a user's code taken as it stands at each call."""

import gc
import importlib
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest

import jaxnoise as jn
from jaxnoise.core import compiling
from jaxnoise.noise.labels import LabelNoise
from tests import reference

X, Y = DATA = reference.cancer()
SMALL = {"rates": 0.2, "repeats": 2}


@pytest.fixture
def programs_built(monkeypatch):
    """The names of the programs that are built from now on, whether compiled or read from disk."""
    built, build = [], compiling.executable
    monkeypatch.setattr(compiling, "programs", compiling._RecentPrograms(48))
    monkeypatch.setattr(
        compiling, "executable", lambda name, **rest: built.append(name) or build(name, **rest)
    )
    return built


def test_a_studys_losses_share_one_solver_and_their_settings_are_data(programs_built):
    models = ["logistic", "hinge", "gce", "forward-logistic"]
    jn.sweep(DATA, noise="class-conditional:pos=0.3,neg=0.1", models=models, **SMALL)
    assert programs_built.count("fit") == 1
    programs_built.clear()
    models = ["forward-logistic:pos=0.1", "forward-logistic", "gce:q=0.3", "hinge", "logistic"]
    table = jn.sweep(
        DATA, noise="class-conditional:pos=0.1,neg=0.2", models=models, rates=0.1, seed=3,
        alpha=[0, 1, 2, 3, 4], repeats=1, misstate=0.9, fit_intercept=False, train_size=200,
    )  # fmt: skip
    assert not programs_built
    assert table.query("alpha == 1").objective.is_unique


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "model", "solvers"),
    [(DATA, "logistic", {"fit"}), ("iris", "gce", {"fit"}), (DATA, "mlp", {"_begin", "_train"})],
)
def test_a_new_noise_or_metric_builds_no_solver(programs_built, data, model, solvers):
    jn.sweep(data, noise="uniform", models=model, **SMALL)
    assert solvers < set(programs_built)
    programs_built.clear()
    jn.sweep(data, noise="pair-flip", models=model, metrics="log_loss", **SMALL)
    assert sorted(programs_built) == ["_corrupt", "_score"]


@pytest.mark.slow
def test_folds_and_final_fits_share_one_solver(programs_built):
    jn.sweep(DATA, models=["logistic", "hinge"], tune=True, **SMALL)
    assert programs_built.count("fit") == 1


@pytest.mark.slow
def test_a_forecast_under_a_new_noise_builds_no_solver(programs_built):
    for noise in ("uniform", "class-conditional:pos=0.3,neg=0.1"):
        jn.forecast(DATA, noise=noise, models="logistic", **SMALL)
    assert programs_built.count("fit") == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", jn.models.NAMES)
def test_the_shared_program_runs_the_loss_that_was_asked_for(name, x64):
    noise = "class-conditional:pos=0.3,neg=0.1"
    row = jn.sweep(DATA, noise=noise, models=name, rates=0.2, repeats=1, coefficients=True).iloc[0]
    cell = jn.sweep_cell(DATA, noise=noise, rate=0.2)
    scale = 0.2 / np.where(Y[cell.train_index] > 0, 0.3, 0.1).mean()
    told = {"pos": 0.3 * scale, "neg": 0.1 * scale} if name[:4] in ("unbi", "forw", "weig") else {}
    model, coef = jn.models.get(name, **told), row.filter(like="coef_").to_numpy(float)
    params = {"lam": row.lam, "pos": row.get("param_pos"), "neg": row.get("param_neg")}
    losses = model.loss(cell.X_train @ coef + row.intercept, cell.y_train, params)
    penalty = (coef @ coef + row.intercept**2 * (not model.bounded_below)) / 2
    expected = losses.sum() + penalty + row.lam - 1 - np.log(row.lam)
    assert row.objective == pytest.approx(float(expected), rel=1e-5)
    assert np.isnan(row.log_loss) != (name in PROBABILISTIC)


PROBABILISTIC = [n for n in jn.models.NAMES if n.split("-")[-1] in reference.FAMILIES]
PROBABILISTIC.remove("weighted-logistic")


def test_losses_that_are_not_convex_take_few_steps():
    table = jn.sweep("wdbc", rates=[0.1, 0.3], models=["sigmoid", "gce"], repeats=16)
    assert (table.status == "converged").all()
    assert table.groupby("model").steps.mean().max() < 14


def scaled_squares_objective(scale):
    cell = jn.sweep_cell(DATA, rate=0.2)
    rows = np.column_stack([cell.X_train, np.ones(len(cell.y_train))])
    ridge = np.diag([0.5] * 6 + [0])
    theta = np.linalg.solve(scale * rows.T @ rows + ridge, scale * rows.T @ cell.y_train)
    return scale * np.sum((cell.y_train - rows @ theta) ** 2) + theta @ ridge @ theta


class Scaled:
    scale = 1.0

    def loss(self, score, y, params):
        return self.scale * (1 - y * score) ** 2


@pytest.mark.slow
def test_a_loss_runs_as_it_stands_at_each_call():
    setting, instance = {}, Scaled()
    kept = jn.models.from_margin(lambda margin: setting["scale"] * (1 - margin) ** 2)
    for setting["scale"] in (0.01, 2.0):
        instance.scale = scale = setting["scale"]
        table = jn.sweep(DATA, models=[kept, instance], rates=0.2, repeats=1)
        np.testing.assert_allclose(table.objective, scaled_squares_objective(scale), rtol=1e-9)
        assert jn.risk("and", [0, 0], loss=kept) == pytest.approx(scale)
        fit = jn.fit(kept, X[:20], Y[:20], alpha=1e9, fit_intercept=False)
        assert float(fit.objective) == pytest.approx(20 * scale, rel=1e-4)


FLIPPED_CLASS = 1


def flip_a_class(key, X, y, rate):
    return X, jnp.where(y == FLIPPED_CLASS, -y, y)


def test_a_noise_runs_as_it_stands_at_each_call(monkeypatch):
    for label in (1, -1):
        monkeypatch.setitem(globals(), "FLIPPED_CLASS", label)
        assert set(jn.sweep_cell(DATA, noise=flip_a_class, rate=0.1).y_train) == {-label}


def test_a_new_function_that_computes_the_same_compiles_nothing():
    def run():
        return jn.sweep(DATA, models=lambda margin: 2.0 * (1 - margin) ** 2, **SMALL)

    run()
    with reference.compilations() as compiled:
        run()
    assert not compiled


@pytest.mark.slow
def test_old_programs_are_let_go(monkeypatch):
    monkeypatch.setattr(compiling, "programs", compiling._RecentPrograms(2))
    live = []
    for k in range(8):
        loss = jn.models.from_margin(lambda margin, k=k: k * margin)
        assert jn.risk("case-4", [0, 0], -1, loss=loss) == pytest.approx(k)
        gc.collect()
        live.append(len(jax.devices()[0].client.live_executables()))
    assert live[-1] == live[3]


def test_a_loss_may_close_over_a_traced_value():
    def risk(scale):
        return jn.risk("case-4", [0, 0], -2, loss=lambda margin: scale * margin**2)

    np.testing.assert_allclose(jax.vmap(risk)(jnp.array([1.0, 3.0])), [4, 12], rtol=1e-6)
    assert jax.grad(risk)(5.0) == pytest.approx(4)


HELPER = """
import jax
def plain(m): return {plain} * (1 - m) ** 2
class Box:
    @classmethod
    def scale(cls): return {method}
@jax.custom_jvp
def ruled(m): return (1 - m) ** 2
ruled.defjvps(lambda tangent, _, m: {rule} * (m - 1) * tangent)
"""


@pytest.mark.parametrize("edit", [{"plain": 2.0}, {"method": 2.0}, {"rule": 2.5}])
def test_a_folder_notices_an_edit_wherever_it_is(edit, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def loss(margin):
        import edited_helper as helper

        return helper.Box.scale() * helper.plain(margin) + helper.ruled(margin)

    def run(text="", **edits):
        source = HELPER.format(**{"plain": 1.0, "method": 1.0, "rule": 2.0} | edits)
        (tmp_path / "edited_helper.py").write_text(source + text)
        sys.modules.pop("edited_helper", None)
        importlib.invalidate_caches()
        return jn.sweep(DATA, models=loss, out=tmp_path / "run", **SMALL)

    pd.testing.assert_frame_equal(run(), run("# a comment\nUNUSED = 1\n"))
    with pytest.raises(ValueError, match="a different run: models was"):
        run(**edit)


def test_a_folder_knows_a_rewritten_loss_that_computes_the_same(tmp_path):
    def shortfall(m):
        return 1 - m

    first = jn.sweep(DATA, models=lambda m: 2.0 * (1 - m) ** 2, out=tmp_path, **SMALL)
    again = jn.sweep(DATA, models=lambda m: 2.0 * shortfall(m) ** 2, out=tmp_path, **SMALL)
    pd.testing.assert_frame_equal(first, again)
    other = jn.sweep(DATA, models=Scaled(), out=tmp_path, overwrite=True, **SMALL)
    assert other.objective[0] == pytest.approx(scaled_squares_objective(1.0))


@pytest.mark.slow
def test_a_study_takes_any_optax_optimizer():
    options = {"models": ["logistic", "gce"], **SMALL}
    newton = jn.sweep(DATA, **options)
    adam = jn.sweep(DATA, optimizer=optax.adam(0.05), **options)
    assert (adam.status == "converged").all() and (adam.steps > 10 * newton.steps).all()
    np.testing.assert_allclose(adam.objective, newton.objective, rtol=1e-7)
    with reference.compilations() as compiled:
        named = jn.sweep(DATA, optimizer="adam:learning_rate=0.05", **options)
    assert not compiled
    np.testing.assert_array_equal(named.objective, adam.objective)


@pytest.mark.slow
def test_an_optimizers_steps_are_its_own():
    cell = jn.sweep_cell(DATA, rate=0.2)
    signed = cell.y_train[:, None] * np.column_stack([cell.X_train, np.ones(len(cell.y_train))])
    theta = np.zeros(7)
    for _ in range(12):  # the thirteenth step is proposed, and never visited
        theta -= 1e-3 * (np.append(theta[:6], 0) - (1 / (1 + np.exp(signed @ theta))) @ signed)
    with pytest.warns(RuntimeWarning, match="step-limit"):
        row = jn.sweep(
            DATA, models="logistic", rates=0.2, repeats=1, optimizer=optax.sgd(1e-3), max_steps=13,
            coefficients=True,
        ).iloc[0]  # fmt: skip
    assert row.steps == 13
    np.testing.assert_allclose(row.filter(regex="^coef_|intercept").astype(float), theta)


@pytest.mark.slow
def test_a_comparison_takes_an_optimizer_and_metrics():
    options = {"models": "logistic", "alpha": [10, 1], "folds": 3, "repeats": 1}
    options["protocol"] = "best-of-grid"
    newton = jn.compare(DATA, precision="float64", **options)
    lbfgs = jn.compare(DATA, optimizer=optax.lbfgs(), metrics="log-loss", **options)
    np.testing.assert_allclose(lbfgs.log_loss, newton.log_loss, rtol=1e-5)
    assert list(lbfgs) == list(newton)
    assert lbfgs[["accuracy", "balanced_accuracy", "fold_0"]].isna().all(axis=None)


@pytest.mark.slow
def test_only_the_metrics_named_are_computed(recwarn):
    every, some = (
        jn.sweep(DATA, models="logistic", metrics=metrics, **SMALL) for metrics in (None, ["auc"])
    )
    unasked = dict.fromkeys(["accuracy", "balanced_accuracy", "log_loss"], np.nan)
    pd.testing.assert_frame_equal(some, every.assign(**unasked))
    assert not [warning for warning in recwarn if warning.category is RuntimeWarning]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metrics": ["acuracy"]}, "Did you mean 'accuracy'"),
        ({"metrics": []}, "at least one metric"),
        ({"optimizer": "adm"}, "Did you mean 'adam'"),
        ({"optimizer": "adam"}, "Give adam its learning_rate"),
        ({"optimizer": "adam:rate=1"}, "option of adam"),
        ({"optimizer": optax.adam}, "must be an optax optimizer"),
    ],
)
def test_bad_metrics_and_optimizers_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        jn.sweep(DATA, **options)


class ByAGlobal(LabelNoise):
    def flip_probability(self, X, y):
        return jnp.where(y == FLIPPED_CLASS, 1.0, 0.0)


def test_a_subclass_of_a_noise_runs_as_it_stands(monkeypatch):
    for label in (1, -1):
        monkeypatch.setitem(globals(), "FLIPPED_CLASS", label)
        assert set(jn.sweep_cell(DATA, noise=ByAGlobal()).y_train) == {-label}
        assert jn.risk("case-4", [0, 0], -1, noise=ByAGlobal()) == (label == -1)


def test_a_program_never_traces_an_earlier_callers_function(x64):
    def loss_of(setting):
        return lambda margin: setting["scale"] * margin

    first = {"scale": 1.0}
    jn.risk("case-4", [0.0, 0.0], -1.0, loss=loss_of(first))
    first["scale"] = 5.0
    assert jn.risk("case-4", np.zeros(2, "f4"), np.float32(-1), loss=loss_of({"scale": 1.0})) == 1


@pytest.mark.slow
def test_a_loss_may_hold_a_number_for_each_row(x64):
    cost = np.linspace(1, 2, len(Y))
    fit = jn.fit(lambda margin: cost * (1 - margin) ** 2, X, Y)
    np.testing.assert_allclose(fit.coef, jn.fit("squared", X, Y, weights=cost).coef, atol=1e-6)
