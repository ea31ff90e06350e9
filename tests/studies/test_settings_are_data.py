"""What compiles and what does not, and a user's code taken as it stands at each call."""

import importlib
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest

import jaxnoise as jn
from tests import reference

X, Y = DATA = reference.cancer()
SMALL = {"rates": 0.2, "repeats": 2}


def of_its_own_shape(rows):
    """A table for which no other test has compiled anything."""
    return X[:rows, :3], Y[:rows]


@pytest.mark.slow
def test_a_studys_losses_share_one_solver_and_their_settings_are_data():
    models = ["logistic", "hinge", "gce", "forward-logistic"]
    with reference.compilations() as compiled:
        jn.sweep(DATA, noise="class-conditional:pos=0.3,neg=0.1", models=models, **SMALL)
    assert compiled.count("jit(fit)") == 1
    models = ["forward-logistic:pos=0.1", "forward-logistic", "gce:q=0.3", "hinge", "logistic"]
    with reference.compilations() as compiled:
        table = jn.sweep(
            DATA, noise="class-conditional:pos=0.1,neg=0.2", models=models, rates=0.1, seed=3,
            alpha=[0, 1, 2, 3, 4], repeats=1, misstate=0.9, fit_intercept=False, train_size=200,
        )  # fmt: skip
    assert not compiled
    assert table.query("alpha == 1").objective.is_unique


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "model", "solver"),
    [
        (of_its_own_shape(400), "logistic", "fit"),
        ((X[:400, :3], np.arange(400) % 3), "gce", "fit"),
        (of_its_own_shape(350), "mlp", "_train"),
    ],
)
def test_a_new_noise_or_metric_builds_no_solver(data, model, solver):
    with reference.compilations() as compiled:
        jn.sweep(data, noise="uniform", models=model, **SMALL)
    assert f"jit({solver})" in compiled
    with reference.compilations() as compiled:
        jn.sweep(data, noise="pair-flip", models=model, metrics="log_loss", **SMALL)
    assert sorted(compiled) == ["jit(_corrupt)", "jit(_score)"]


@pytest.mark.slow
def test_folds_and_final_fits_share_one_solver():
    with reference.compilations() as compiled:
        jn.sweep(of_its_own_shape(400), models=["logistic", "hinge"], tune=True, **SMALL)
    assert compiled.count("jit(fit)") == 1


@pytest.mark.slow
def test_a_forecast_under_a_new_noise_builds_no_solver():
    with reference.compilations() as compiled:
        for noise in ("uniform", "class-conditional:pos=0.3,neg=0.1"):
            jn.forecast(of_its_own_shape(300), noise=noise, models="logistic", **SMALL)
    assert compiled.count("jit(fit)") == 1


UNEVEN = "class-conditional:pos=0.3,neg=0.1"


@pytest.fixture(scope="module")
def every_loss():
    with pytest.warns(RuntimeWarning, match="corrected-squared is given no rates"):
        table = jn.sweep(
            DATA, noise=UNEVEN, models=jn.models.NAMES, rates=0.2, repeats=1, coefficients=True
        )
    return table.set_index("model")


@pytest.mark.slow
@pytest.mark.parametrize("name", jn.models.NAMES)
def test_the_shared_program_runs_the_loss_that_was_asked_for(every_loss, name, x64):
    row, cell = every_loss.loc[name], jn.sweep_cell(DATA, noise=UNEVEN, rate=0.2)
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_noise_runs_as_it_stands_at_each_call():
    flipped = {}

    def flip_a_class(key, X, y, rate):
        return X, jnp.where(y == flipped["class"], -y, y)

    chances = jn.noise.from_probability(lambda X, y, rate: rate * (y == flipped["class"]), rate=1.0)
    for label in (1, -1):
        flipped["class"] = label
        assert set(jn.sweep_cell(DATA, noise=flip_a_class, rate=0.1).y_train) == {-label}
        assert set(jn.sweep_cell(DATA, noise=chances).y_train) == {-label}
        assert jn.risk("case-4", [0, 0], -1, noise=chances) == (label == -1)


@pytest.mark.slow
def test_a_new_function_that_computes_the_same_compiles_nothing():
    def run():
        return jn.sweep(DATA, models=lambda margin: 2.0 * (1 - margin) ** 2, **SMALL)

    run()
    with reference.compilations() as compiled:
        run()
    assert not compiled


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


@pytest.mark.slow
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
    with pytest.raises(ValueError, match="a different run: the model loss changed"):
        run(**edit)


@pytest.mark.slow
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
