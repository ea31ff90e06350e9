"""Sweeps against scikit-learn on tables built the plain way."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import jaxnoise as jn
from sims.common import penalty
from tests import reference

Z, Y = reference.cancer()
X, _ = DATA = reference.mixed_cancer()
BITS, _ = reference.bits()


def logistic(alpha=1.0, **options):
    return LogisticRegression(**penalty(alpha), solver="newton-cholesky", tol=1e-12, **options)


def standardised(cell):
    train = X[cell.train_index]
    mean, scale = (
        np.where(np.arange(6) < 4, s, d) for s, d in ((train.mean(0), 0), (train.std(0), 1))
    )
    return (train - mean) / scale, (X[cell.test_index] - mean) / scale


def test_a_cell_is_standardised_on_its_training_rows_and_then_corrupted():
    cell = jn.sweep_cell(DATA, noise="sy-de", rate=0.3, repeat=2)
    train, test = standardised(cell)
    assert sorted([*cell.train_index, *cell.test_index]) == list(range(len(Y)))
    assert len(cell.test_index) == 114
    signs = cell.X_train[:, 5] * train[:, 5]
    np.testing.assert_allclose(cell.X_train, signs[:, None] * train, atol=1e-10)
    np.testing.assert_allclose(cell.X_test, test, atol=1e-10)
    np.testing.assert_array_equal(cell.y_train, Y[cell.train_index])
    np.testing.assert_array_equal(cell.y_test, Y[cell.test_index])
    assert cell.realized_rate == pytest.approx((signs < 0).mean())


def test_draws_nest_across_rates_and_sizes():
    def flipped(rate, size):
        cell = jn.sweep_cell(DATA, noise="uniform", rate=rate, train_size=size)
        return set(cell.train_index[cell.y_train != Y[cell.train_index]])

    assert set() == flipped(0, 400) < flipped(0.1, 200) < flipped(0.1, 400) < flipped(0.3, 400)


def test_stratified_splits_keep_the_proportions():
    for repeat in range(5):
        cell = jn.sweep_cell(DATA, rate=0, repeat=repeat, stratify=True, train_size=50)
        for y in (cell.y_train, cell.y_test):
            assert abs((y > 0).sum() - (Y > 0).mean() * len(y)) <= 1


@pytest.mark.slow
def test_a_cell_is_the_same_alone_in_a_grid_and_at_any_chunk_size():
    options = {"models": "asym-logistic", "seed": 5}
    alone = jn.sweep(DATA, noise="uniform", rates=0.2, repeats=2, chunk_size=1, **options)
    grid = jn.sweep(
        DATA, noise=["class-conditional:pos=0.1,neg=0.2", "uniform"], rates=[0.3, 0.2], repeats=40,
        alpha=[1, 8], beta=[1, 4], **options,
    )  # fmt: skip
    within = grid.query("noise == 'uniform' and rate == 0.2 and repeat < 2 and alpha == beta == 1")
    # A warm start from the stronger α saves steps, and changes nothing else.
    within = within.reset_index(drop=True).assign(steps=alone.steps)
    pd.testing.assert_frame_equal(alone, within, rtol=1e-6)
    cell = jn.sweep_cell(DATA, noise="uniform", rate=0.2, seed=5)
    expected = reference.likelihood_fit("asym-logistic", cell.X_train, cell.y_train, 1.0, 1.0)
    assert alone.objective[0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow
def test_a_second_sweep_compiles_nothing():
    jn.sweep(DATA, noise="sy-de", rates=[0.1], repeats=3)
    with reference.compilations() as compiled:
        jn.sweep(
            DATA, noise="sy-de", rates=[0, 0.2, 0.35], repeats=50, seed=9, alpha=[0, 0.3, 7], beta=2
        )
        assert not compiled
        jax.jit(lambda x: x + 1)(1)  # the listener does hear a compilation
        assert compiled


@pytest.mark.slow
@pytest.mark.parametrize(
    "noise",
    [
        "class-conditional:pos=0.3,neg=0.1",
        "boundary-far",
        "categorical",
        "boundary-probit:lam=0.3+sy-de",
    ],
)
def test_the_rate_asked_for_is_delivered(noise):
    table = jn.sweep(DATA, noise=noise, rates=[0, 0.1, 0.3], models="squared", repeats=60)
    np.testing.assert_allclose(
        table.groupby("rate").realized_rate.mean(), [0, 0.1, 0.3], atol=0.009
    )


def test_without_a_grid_a_noise_stands_as_written():
    table = jn.sweep(DATA, noise="class-conditional:pos=0.3,neg=0.1", models="squared", repeats=60)
    assert table.rate.nunique() == 1
    expected = np.where(Y > 0, 0.3, 0.1).mean()
    assert (table.rate[0], table.realized_rate.mean()) == pytest.approx((expected,) * 2, abs=0.008)


@pytest.mark.slow
def test_the_default_boundary_is_logistic_regression_on_the_clean_training_rows():
    cell = jn.sweep_cell(DATA, noise="boundary-laplace:relabel=true", rate=0)
    peer = logistic().fit(cell.X_train, Y[cell.train_index])
    np.testing.assert_array_equal(cell.y_train, peer.predict(cell.X_train))
    np.testing.assert_array_equal(cell.y_test, peer.predict(cell.X_test))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "noise", "model", "told"),
    [
        (DATA, "uniform", "forward-logistic", {"pos": 0.1, "neg": 0.1}),
        ((BITS, Y), "asy-in", "corrected-squared", {"p": 0.1}),
    ],
)
def test_models_are_told_the_rates_times_misstate(data, noise, model, told, x64):
    table = jn.sweep(data, noise=noise, rates=0.2, models=model, repeats=1, misstate=0.5)
    cell = jn.sweep_cell(data, noise=noise, rate=0.2)
    fit = jn.fit(jn.models.get(model, **told), cell.X_train, cell.y_train)
    assert table.objective[0] == pytest.approx(float(fit.objective), rel=1e-8)
    assert table.accuracy[0] == pytest.approx(
        float(np.mean(fit.predict(cell.X_test) == cell.y_test))
    )


@pytest.mark.slow
def test_own_losses_noises_and_classifiers_see_the_same_rows():
    def flip_largest(key, X, y, rate):
        assert X.shape == (455, 6)
        ranks = jnp.argsort(jnp.argsort(-X[:, 0] - 0.1 * jax.random.normal(key, y.shape)))
        return X, jnp.where(ranks < rate * len(y), -y, y)

    models = {"ours": "logistic", "mine": lambda m: jax.nn.softplus(-m), "theirs": logistic()}
    table = jn.sweep(DATA, noise=flip_largest, rates=[0.2], models=models, repeats=3)
    assert set(table.noise) == {"flip_largest"}
    np.testing.assert_allclose(table.realized_rate, 0.2, atol=0.003)
    wide = table.pivot(index="repeat", columns="model")
    for metric in ("accuracy", "auc"):
        np.testing.assert_allclose(wide[metric], wide[metric][["ours"] * 3])
    np.testing.assert_allclose(wide.log_loss.theirs, wide.log_loss.ours)


@pytest.mark.slow
def test_a_noisy_label_column_trains_and_a_clean_one_tests():
    noisy = np.where(np.random.default_rng(0).random(len(Y)) < 0.3, -Y, Y)
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(crowd=noisy, expert=Y)
    cell = jn.sweep_cell(frame, label="crowd", clean_label="expert")
    np.testing.assert_array_equal(cell.y_train, noisy[cell.train_index])
    np.testing.assert_array_equal(cell.y_test, Y[cell.test_index])
    table = jn.sweep(frame, label="crowd", clean_label="expert", models="logistic", repeats=1)
    peer = logistic().fit(cell.X_train, cell.y_train)
    assert table.accuracy[0] == pytest.approx(peer.score(cell.X_test, cell.y_test))


@pytest.mark.slow
def test_float32_agrees_with_float64():
    fine, coarse = (
        jn.sweep(DATA, noise="sy-de", models="logistic", repeats=3, precision=p)
        for p in ("float64", "float32")
    )
    np.testing.assert_allclose(coarse.objective, fine.objective, rtol=1e-5)
    np.testing.assert_array_equal(coarse.realized_rate.round(5), fine.realized_rate.round(5))


@pytest.mark.slow
def test_failed_fits_stay_in_the_table_with_one_warning():
    with pytest.warns(RuntimeWarning, match="separable") as caught:
        table = jn.sweep(
            DATA,
            noise="sy-de",
            rates=0,
            models="logistic",
            alpha=0,
            train_size=[3, 455],
            repeats=20,
        )
    assert len(caught) == 1
    statuses = table.groupby("train_size").status.agg(set)
    assert statuses.to_dict() == {3: {"separable", "single-class"}, 455: {"converged"}}
    assert table.accuracy.notna().all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"noise": "asy-in"}, "not binary: 'x1'"),
        ({"rates": [0.1, 1.2]}, "between 0 and 1"),
        ({"rates": [float("nan")]}, "between 0 and 1"),
        ({"noise": "boundary-laplace", "rates": 0.5}, "cannot reach"),
        ({"noise": "class-conditional:pos=0.3", "rates": 0.45}, "cannot reach"),
        ({"noise": "class-conditional"}, "Give class-conditional its rates"),
        ({"models": ["logistc"]}, "Did you mean"),
        ({"noise": "uniform:p=0.1+sy-de"}, "every part"),
        ({"noise": "sy-de", "rates": 0.1, "misstate": [1, -2]}, "not negative"),
        ({"rates": 0.4, "misstate": 1.5}, "cannot be undone"),
        ({"models": LogisticRegression}, "Give an instance"),
        ({"models": []}, "at least one model"),
        ({"repeats": 0}, "`repeats` must be"),
        ({"repeats": 10**9}, "the limit is"),
        ({"alpha": range(10**9)}, "the limit is"),
        ({"alpha": -1}, "not negative"),
        ({"train_size": 500}, "has 455 rows"),
        ({"test_size": 1.5}, "test_size"),
        ({"precision": "half"}, "Unknown `precision`"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(ValueError, match=words):
        jn.sweep(DATA, **options)


@pytest.mark.slow
def test_tuning_passes_over_unbounded_fits():
    options = {"noise": "asy-in", "rates": 0.4, "models": "corrected-squared", "repeats": 8}
    with pytest.warns(RuntimeWarning, match="unbounded"):
        jn.sweep((BITS, Y), alpha=1, **options)
    assert set(jn.sweep((BITS, Y), alpha=[1, 1e5], tune=True, **options).alpha) == {1e5}


@pytest.mark.slow
def test_training_sizes_share_compiled_code_and_match_scikit_learn():
    options = {"noise": "boundary-laplace", "test_size": 300}
    sizes = [40, 512, 513, 1100]  # around the edges of the blocks in which rows are summed
    with reference.compilations() as compiled:
        table = jn.sweep(
            "square", rates=0.2, models="logistic", repeats=2, train_size=sizes, **options
        )
    assert len(compiled) == len(set(compiled)) > 0
    for row in table.itertuples():
        cell = jn.sweep_cell(
            "square", rate=0.2, repeat=row.repeat, train_size=row.train_size, **options
        )
        peer = logistic().fit(cell.X_train, cell.y_train)
        losses = np.logaddexp(0, -cell.y_train * peer.decision_function(cell.X_train))
        assert row.objective == pytest.approx(losses.sum() + np.sum(peer.coef_**2) / 2, rel=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("repeats", "rates", "chunk_size"), [(1, 70, None), (37, 3, None), (5, 9, 7)]
)
def test_every_cell_is_fitted_once_however_the_lanes_are_filled(repeats, rates, chunk_size):
    grid = np.linspace(0, 0.4, rates)
    table = jn.sweep(DATA, rates=grid, models="squared", repeats=repeats, chunk_size=chunk_size)
    cells = list(zip(table.rate, table["repeat"], strict=True))
    assert cells == [(rate, repeat) for rate in grid for repeat in range(repeats)]
    last = jn.sweep_cell(DATA, rate=0.4, repeat=repeats - 1)
    assert table.realized_rate.iloc[-1] == pytest.approx(last.realized_rate)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["asym-probit", "flip-logistic", "hinge"])
def test_sums_in_one_pass_give_the_fit_of_matrix_products(model, x64):
    options = {"noise": "uniform+sy-de", "train_size": 700, "test_size": 50}
    row = jn.sweep("square", rates=0.1, models=model, repeats=1, **options).iloc[0]
    cell = jn.sweep_cell("square", rate=0.1, **options)
    assert row.status == "converged"
    expected = float(jn.fit(model, cell.X_train, cell.y_train).objective)
    assert row.objective == pytest.approx(expected, rel=1e-5)


def test_least_squares_is_refined_on_nearly_collinear_columns():
    close = np.column_stack([Z[:, :5], Z[:, 4] + 1e-6 * Z[:, 5]])
    options = {"rates": 0, "models": "squared", "alpha": 0, "repeats": 2}
    expected, table = (jn.sweep((features, Y), **options) for features in (Z, close))
    np.testing.assert_allclose(table.objective, expected.objective, rtol=1e-3)
    assert (table.status == "converged").all() and (table.steps > expected.steps).all()
