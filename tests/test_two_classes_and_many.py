"""Each job, for two classes and for three, against NumPy, SciPy, optax and scikit-learn."""

import pickle
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxnoise as jn
from sims.common import penalty, penalty_grid
from tests import folds, reference
from tests import reference_classes as formulas
from tests.reference_classes import NINE, class_scores, softmax
from tests.reference_networks import apply, init, plain_loop


@dataclass(frozen=True, eq=False)
class Problem:
    """A table with labels 0..K-1, and the noise that the tests put on them."""

    X: np.ndarray
    true: np.ndarray
    transition: np.ndarray
    atol: float  # on a tight fit's coefficients: only two classes have Newton's method

    @property
    def count(self):
        return len(self.transition)

    @property
    def classes(self):
        return None if self.count == 2 else self.count

    @property
    def observed(self):
        return drawn(self.transition[self.true])

    @property
    def study(self):
        return {"data": (self.X, self.true), "group": False}

    @property
    def noisy_study(self):
        return self.study | {"noise": jn.noise.Transition(self.transition)}

    def coded(self, index):
        return index if self.classes else 2 * index - 1

    def fit(self, model, X=None, y=None, **options):
        """By default to the observed labels, and always with a `tol`, so that code is shared."""
        X, y = self.X if X is None else X, self.observed if y is None else y
        return jn.fit(model, X, self.coded(y), classes=self.classes, **{"tol": 1e-14} | options)


def drawn(chances):
    return (np.random.default_rng(0).random((len(chances), 1)) > chances.cumsum(1)).sum(1)


def index_of(labels):
    return np.maximum(labels, 0).astype(int)


Z, Y = reference.cancer()
TWO = Problem(Z, index_of(Y), np.array([[0.9, 0.1], [0.3, 0.7]]), atol=1e-7)
THREE = Problem(*formulas.iris(), formulas.T, atol=1e-5)


@pytest.fixture(scope="module", params=[TWO, THREE], ids=["two", "three"])
def problem(request):
    return request.param


def logistic(alpha=1.0, **options):
    return LogisticRegression(**penalty(alpha), solver="newton-cholesky", tol=1e-12, **options)


def peer_of(model, alpha, **options):
    if model == "logistic":
        return logistic(alpha, **options)
    return RidgeClassifier(alpha / 2, **options)


def theta_of(coef, intercept):
    """A line of (coef, intercept) for each score, end to end."""
    lines = np.size(intercept)
    return np.column_stack([np.reshape(coef, (lines, -1)), np.ravel(intercept)]).ravel()


def theta_in(row):
    return theta_of(*(row.filter(regex=name).to_numpy(float) for name in ("^coef_", "^intercept")))


def peers_theta(peer):
    lines = np.atleast_2d(peer.coef_)
    return theta_of(lines, np.broadcast_to(peer.intercept_, len(lines)))


def objective_on(cell, model, alpha, **options):
    y = index_of(cell.y_train)
    return formulas.objective(model, cell.X_train, y, np.ones(len(y)), alpha, **options)


# One fit


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [{"model": "logistic", "alpha": alpha} for alpha in (0.01, 1.0, 100.0)]
    + [
        {"model": "squared", "alpha": 3.0},
        pytest.param({"model": "logistic", "fit_intercept": False}, marks=pytest.mark.slow),
        pytest.param({"model": "squared", "fit_intercept": False}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_a_weighted_fit_is_scikit_learns(problem, options, x64):
    X = problem.X * [1, 10, 0.1, 1, 1, 1] + 2 if problem is TWO else problem.X
    weights, options = np.random.default_rng(0).uniform(0, 2, len(X)), {"alpha": 3.0} | options
    ours = problem.fit(X=X, weights=weights, **options)
    theirs = peer_of(**options).fit(X, problem.coded(problem.observed), weights)
    assert ours.converged
    assert_allclose(theta_of(ours.coef, ours.intercept), peers_theta(theirs), atol=problem.atol)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    if options["model"] == "logistic":
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_converged_means_converged(problem, seed, x64):
    """With collinear columns of any size, any penalty, and of three classes one that is absent."""
    rng, table = np.random.default_rng(seed), problem.X.copy()
    table[:, 3] = np.where(seed % 2, table[:, 3], table[:, 2] + 0.01 * table[:, 3])
    table *= 10.0 ** rng.integers(-1, 2, table.shape[1])
    last_two = np.maximum(problem.observed, problem.count - 2)
    y, alpha = (problem.true, problem.observed, last_two)[seed % 3], 10.0 ** rng.integers(-5, 3)
    fit = problem.fit("logistic", table, y, alpha=alpha, tol=1e-10)
    objective = formulas.objective("logistic", table, y, np.ones(len(y)), alpha)
    assert fit.converged
    assert fit.objective == pytest.approx(objective(theta_of(fit.coef, fit.intercept)), rel=1e-10)
    assert formulas.left_to_gain(objective, theta_of(fit.coef, fit.intercept)) < 1e-8


def test_statuses(problem, x64):
    def status(**change):
        return jn.Status(problem.fit("logistic", tol=1e-10, **change).status).label

    X = problem.X
    blank = np.vstack([np.append(np.nan, X[0, 1:]), X[1:]])
    apart = np.where(X[:, 2] < np.quantile(X[:, 2], 1 / 3), 0, np.maximum(problem.observed, 1))
    assert status(y=apart, alpha=0.0) == "separable"  # one class from the rest
    assert status(alpha=0.0) == "converged"
    assert status(y=problem.true, max_steps=1) == "step-limit"
    assert status(y=0 * apart + 1) == "single-class"
    assert status(X=blank) == "non-finite"
    assert status(X=blank, weights=np.isfinite(blank).all(1)) == "converged"


@pytest.mark.slow
def test_a_mapped_fit_has_derivatives_and_keeps_a_bad_label_to_itself(problem, x64):
    def chance(alpha, y):
        fit = problem.fit("logistic", y=y, alpha=alpha)
        return fit.predict_proba(problem.X)[60, 1] + jnp.ravel(fit.intercept)[0], fit

    y = problem.observed
    mapped = jax.jit(jax.vmap(jax.grad(chance, has_aux=True), (None, 0)))
    slopes, fits = mapped(2.0, np.stack([y, y + 1]))
    difference = (chance(2.01, y)[0] - chance(1.99, y)[0]) / 0.02
    assert slopes[0] == pytest.approx(float(difference), rel=1e-3)
    assert fits.status.tolist() == [jn.Status.CONVERGED, jn.Status.INVALID_INPUT]
    assert fits.predict_proba(problem.X).shape == (2, len(y), problem.count)


@pytest.mark.slow
def test_a_users_loss_of_class_scores_with_an_optimizer_and_a_start(problem, x64):
    def loss(scores, label):
        return optax.softmax_cross_entropy_with_integer_labels(scores, label)

    plain = problem.fit("logistic")
    fit = problem.fit(loss, optimizer="lbfgs", init=(plain.coef / 2, plain.intercept), tol=None)
    assert fit.converged and fit.objective == pytest.approx(float(plain.objective), rel=1e-8)
    with pytest.raises(ValueError, match="gives no probabilities"):
        fit.predict_proba(problem.X)


@pytest.mark.slow
def test_flip_logistic_learns_the_matrix(problem, x64):
    X = np.random.default_rng(0).normal(size=(20_000, 2))  # more than one block of rows
    scores = X @ np.array([[6, -3, -3], [0, 5, -5]])[:, : problem.count]
    y = drawn(softmax(scores) @ problem.transition)
    fit = problem.fit("flip-logistic", X, y, tol=None)
    learned, theta = formulas.matrix_in(fit.params), theta_of(fit.coef, fit.intercept)
    assert fit.converged
    assert_allclose(learned, problem.transition, atol=0.015)
    objective = formulas.objective("forward-logistic", X, y, np.ones(len(y)), transition=learned)
    assert fit.objective == pytest.approx(objective(theta), rel=1e-10)
    assert formulas.left_to_gain(objective, theta) < 1e-8
    assert_allclose(fit.flip_probability(X), fit.predict_proba(X) @ (1 - learned.diagonal()))


@pytest.mark.slow
def test_a_wide_table_matches_scikit_learn(problem, x64):
    rng, y = np.random.default_rng(0), problem.observed[:150]
    wide = rng.normal(size=(150, 600)) * rng.uniform(0.1, 3, 600) + problem.X[:150, 2:3]
    ours = problem.fit("logistic", wide, y, tol=None)
    theirs = LogisticRegression(solver="newton-cg", tol=1e-10).fit(wide, y)
    assert ours.converged
    assert_allclose(np.atleast_2d(ours.coef), theirs.coef_, atol=100 * problem.atol)
    assert_allclose(ours.predict_proba(wide), theirs.predict_proba(wide), atol=1e-4)


@pytest.mark.slow
def test_in_the_limit_the_backward_loss_is_the_clean_fit(problem, x64):
    X, y, noise = problem.X, problem.true, jn.noise.Transition(problem.transition)
    limit = problem.fit("unbiased-logistic", y=y, noise=noise)
    no_flips = np.eye(problem.count)
    clean = formulas.objective("unbiased-logistic", X, y, np.ones(len(y)), transition=no_flips)
    assert limit.converged
    assert limit.objective == pytest.approx(clean(theta_of(limit.coef, limit.intercept)), rel=1e-10)
    assert formulas.left_to_gain(clean, theta_of(limit.coef, limit.intercept)) < 1e-12


# Sweeps

SWEEP = {"repeats": 3, "coefficients": True}
METRICS = ["accuracy", "balanced_accuracy", "auc", "log_loss"]
MIXED, BITS = reference.mixed_cancer(), reference.bits()


@pytest.fixture(scope="module")
def table(problem):
    return jn.sweep(**problem.noisy_study, models=NINE, alpha=[0.1, 1], **SWEEP)


def scikit_learns_metrics(peer, cell):
    X, y = cell.X_test, cell.y_test
    is_logistic = hasattr(peer, "predict_proba")
    ranks = peer.predict_proba(X) if is_logistic and len(peer.classes_) > 2 else None
    ranks = class_scores(peer.decision_function(X)) if ranks is None else ranks
    return [
        metrics.accuracy_score(y, peer.predict(X)),
        metrics.balanced_accuracy_score(y, peer.predict(X)),
        metrics.roc_auc_score(y[:, None] == peer.classes_, ranks),
        metrics.log_loss(y, peer.predict_proba(X)) if is_logistic else np.nan,
    ]


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "noise", "fit_intercept", "options"),
    [
        (MIXED, "class-conditional:pos=0.3,neg=0.1", True, {"corrupt_test": True}),
        ("iris", "pair-flip", True, {"group": False}),
        slow(MIXED, "sy-de", True, {}),
        slow("iris", "instance+additive", False, {"corrupt_test": True}),
        slow(MIXED, "sy-de", False, {"train_size": 100, "stratify": True}),
        slow(
            MIXED,
            "boundary-laplace:lam=0.3",
            True,
            {"test": (MIXED[0][::3] + np.eye(6)[0], Y[::3])},
        ),
        slow(MIXED, "uniform+additive", True, {}),
        slow(BITS, "asy-in", True, {}),
        slow(BITS, "sy-de", True, {}),
        slow("square", "boundary-gaussian", True, {"train_size": 200, "test_size": 500}),
    ],
)
def test_every_column_matches_scikit_learn_on_the_cells_rows(data, noise, fit_intercept, options):
    study = {"data": data, "noise": noise, "seed": 3} | options
    grid = {"rates": [0, 0.25], "alpha": [0.5, 20], "repeats": 2}
    table = jn.sweep(**study, **grid, coefficients=True, fit_intercept=fit_intercept)
    assert len(table) == 16
    assert (table.status == "converged").all()
    many = isinstance(data, str) and data == "iris"
    assert table[["positive", "flip_pos", "flip_neg"]].isna().eq(many).all(axis=None)
    for _, row in table.iterrows():
        cell = jn.sweep_cell(**study, rate=row.rate, repeat=row["repeat"])
        peer = peer_of(row.model, row.alpha, fit_intercept=fit_intercept)
        theta = peers_theta(peer.fit(cell.X_train, cell.y_train))
        assert_allclose(theta_in(row), theta, atol=1e-3 if many else 1e-6)
        objective = objective_on(cell, row.model, row.alpha)
        assert row.objective == pytest.approx(objective(theta), rel=1e-9)
        expected = scikit_learns_metrics(peer, cell)
        assert_allclose(row[METRICS].to_numpy(float), expected, rtol=1e-4 if many else 1e-6)
        assert row.realized_rate == pytest.approx(cell.realized_rate)


def test_a_scikit_learn_classifier_has_its_own_metrics_on_the_cells_rows(problem):
    table = jn.sweep(**problem.noisy_study, models=logistic(), **SWEEP)
    for repeat in range(3):
        cell = jn.sweep_cell(**problem.noisy_study, repeat=repeat)
        expected = scikit_learns_metrics(logistic().fit(cell.X_train, cell.y_train), cell)
        assert_allclose(table[METRICS].iloc[repeat], expected, rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", NINE)
def test_each_loss_ends_at_a_minimum_of_its_own_formula(problem, table, name):
    for _, row in table[table.model == name].iterrows():
        cell = jn.sweep_cell(**problem.noisy_study, repeat=row["repeat"])
        objective = objective_on(cell, name, row.alpha, transition=problem.transition)
        assert row.status == "converged"
        assert row.objective == pytest.approx(objective(theta_in(row)), rel=1e-9)
        assert formulas.left_to_gain(objective, theta_in(row)) < 1e-8
        # Of one score, only a likelihood gives probabilities. Any loss of a softmax does.
        has_none = name == "squared" if problem.classes else "logistic" not in name
        assert np.isnan(row.log_loss) == has_none


@pytest.mark.slow
def test_float32_only_leads_the_way(problem):
    """The objective is float64's wherever a fit stops, and a tighter `tol` is still met."""
    options = problem.noisy_study | SWEEP | {"models": ["squared", "logistic"]}
    with pytest.warns(RuntimeWarning, match="step-limit"):
        early = [jn.sweep(**options, max_steps=steps) for steps in (1, 2)]
    tables = pd.concat([*early, jn.sweep(**options, tol=1e-15)])
    for _, row in tables.query("model == 'logistic'").iterrows():
        cell = jn.sweep_cell(**problem.noisy_study, repeat=row["repeat"])
        objective = objective_on(cell, "logistic", 1.0)
        assert row.objective == pytest.approx(objective(theta_in(row)), rel=1e-13)
    assert row.status == "converged"
    assert formulas.left_to_gain(objective, theta_in(row)) < 1e-13


@pytest.mark.slow
def test_options_and_matrices_are_data_and_a_folder_grows(problem, table, tmp_path):
    def models(transition):
        return {"told": jn.models.get("forward-logistic", transition=transition), "gce": "gce"}

    study = problem.noisy_study | SWEEP
    jn.sweep(**study, models=["gce", "forward-logistic"])
    study |= {"models": models(problem.transition), "model_grid": {"q": [0.3, 0.7]}}
    with reference.compilations() as compiled:
        first = jn.sweep(**study, out=tmp_path)
    assert not compiled
    for here, there in (("model == 'told'", "forward-logistic"), ("model_q == 0.7", "gce")):
        expected = table.query(f"model == '{there}' and alpha == 1").objective
        assert_allclose(first.query(here).objective, expected, rtol=1e-8)
    grown = jn.sweep(**study | {"repeats": 4}, out=tmp_path)
    pd.testing.assert_frame_equal(grown.query("repeat < 3").reset_index(drop=True), first)
    milder = models((problem.transition + np.eye(problem.count)) / 2)
    with pytest.raises(ValueError, match="the model told changed"):
        jn.sweep(**study | {"models": milder, "repeats": 4}, out=tmp_path)


@pytest.mark.slow
def test_a_functions_flips_are_counted_against_the_clean_labels_and_misstated(problem):
    def every_fifth_to_the_last_class(key, X, y, rate):
        return X, jnp.where(jnp.arange(len(y)) % 5 == 0, problem.count - 1, y)

    study = problem.study | {"data": (problem.X, problem.observed), "clean_label": problem.true}
    study["noise"] = every_fifth_to_the_last_class
    row = jn.sweep(**study, rates=0.1, models="forward-logistic", misstate=0.5, **SWEEP).iloc[0]
    cell = jn.sweep_cell(**study, rate=0.1)
    true, observed = problem.true[cell.train_index], index_of(cell.y_train)
    counted = metrics.confusion_matrix(true, observed, normalize="true")
    halved = (counted + np.eye(problem.count)) / 2
    objective = objective_on(cell, "forward-logistic", 1.0, transition=halved)
    assert row.objective == pytest.approx(objective(theta_in(row)), rel=1e-9)


def test_a_given_boundary_is_in_the_datas_own_units(problem):
    rng, (rows, features) = np.random.default_rng(0), problem.X.shape
    gain, centre = np.geomspace(0.01, 100, features), 5 * rng.normal(size=features)
    coef = rng.normal(size=(problem.count, features) if problem.classes else features)
    intercept = -coef @ problem.X.mean(0)

    def cell_on(X, coef, intercept):
        noise = jn.noise.Boundary("laplace", coef=coef, intercept=intercept, relabel=True)
        return jn.sweep_cell((X, problem.true), noise=noise, group=False)

    plain = cell_on(problem.X, coef, intercept)
    moved = cell_on(problem.X * gain + centre, coef / gain, intercept - coef / gain @ centre)
    sides = problem.coded(class_scores(problem.X @ coef.T + intercept).argmax(1))
    assert_array_equal(moved.y_test, sides[moved.test_index])
    assert_array_equal(moved.y_train, plain.y_train)
    assert 0 < np.sum(moved.y_train != sides[moved.train_index]) < rows / 2


# Tuning and comparisons

ALPHAS = [2000.0, 30.0, 0.5]


@pytest.mark.slow
def test_tuning_sees_only_the_noisy_training_rows(problem):
    table = jn.sweep(
        **problem.noisy_study,
        models="logistic",
        repeats=4,
        alpha=ALPHAS,
        tune=True,
        tune_by="accuracy",
    )
    for row in table.itertuples():
        cell = jn.sweep_cell(**problem.noisy_study, repeat=row.repeat)
        inner = PredefinedSplit(folds.of_tuning(cell, row.repeat))
        search = GridSearchCV(logistic(), penalty_grid(ALPHAS), cv=inner)
        search.fit(cell.X_train, cell.y_train)
        assert row.alpha == ALPHAS[search.best_index_]
        assert row.accuracy == pytest.approx(search.score(cell.X_test, cell.y_test))


@pytest.mark.slow
def test_a_nested_comparison_tunes_and_scales_on_the_training_folds_alone(problem):
    X = problem.X * np.geomspace(0.01, 100, problem.X.shape[1]) + 3
    y, log_losses = problem.coded(problem.true), []
    row = jn.compare((X, y), group=False, models="logistic", folds=4, repeats=1, alpha=ALPHAS).iloc[
        0
    ]
    pipeline = make_pipeline(StandardScaler(), logistic())
    for fold in range(4):
        train = folds.of_comparison(y, 4) != fold
        inner = PredefinedSplit(folds.within_fold(y, train, fold))
        search = GridSearchCV(pipeline, penalty_grid(ALPHAS, "logisticregression__"), cv=inner)
        search.fit(X[train], y[train])
        assert row[f"fold_{fold}"] == pytest.approx(search.score(X[~train], y[~train]))
        log_losses.append(metrics.log_loss(y[~train], search.predict_proba(X[~train])))
    assert (row.protocol, row.failed) == ("nested", 0)
    assert row.log_loss == pytest.approx(np.mean(log_losses), rel=1e-3 if problem.classes else 1e-4)


@pytest.mark.parametrize("study", [jn.sweep, jn.compare])
def test_a_model_for_two_classes_points_to_positive(study):
    with pytest.raises(ValueError, match=r"hinge is for two classes, not 3.*positive="):
        study(["wdbc", "iris"], models=["logistic", "hinge"])


# Networks and the estimator


@pytest.mark.slow
def test_a_network_under_a_schedule_equals_a_plain_loop(problem, x64):
    def loss(outputs, y):
        scores = outputs if problem.classes else jnp.hstack([-outputs, outputs]) / 2
        return optax.softmax_cross_entropy_with_integer_labels(scores, y)

    X, y = problem.X, problem.true
    optimizer = optax.sgd(optax.cosine_decay_schedule(0.1, 9), momentum=0.9)
    model = jn.models.network(init, apply, epochs=9, batch_size=999, optimizer=optimizer)
    trained = jn.train(jax.random.key(0), model, X, problem.coded(y), classes=problem.classes)
    weights = plain_loop(loss, X, y, problem.classes or 1, optimizer, [slice(None)] * 9, 1.0)
    scores = class_scores(np.asarray(apply(weights, X)))
    assert_allclose(trained.predict_proba(X), softmax(scores), 1e-8)
    assert_array_equal(trained.predict(X), problem.coded(scores.argmax(1)))


NAMES = np.array(["eel", "cat", "dog"])


@pytest.mark.slow
def test_the_estimator_is_scikit_learns_in_float64_and_pickles(problem):
    X = np.random.default_rng(0).normal(size=(200, 3)) + np.array([0, 1, -2])
    scores = X[:, :2] @ [[2, -1, 0], [0, 1, -2]] + [0, 0, 2]
    scores += np.random.default_rng(2).gumbel(size=scores.shape)
    y = NAMES[scores[:, : problem.count].argmax(1)]
    atol = 1e-5 if problem.classes else 1e-8
    weights = np.random.default_rng(1).uniform(0, 3, len(y))
    ours = pickle.loads(pickle.dumps(jn.NoiseClassifier(alpha=4.0).fit(X, y, weights)))
    theirs = logistic(4).fit(X, y, weights)
    assert type(ours.coef_) is np.ndarray and ours.coef_.dtype == np.float64
    assert not jax.config.jax_enable_x64
    assert list(ours.classes_) == list(theirs.classes_)
    assert ours.positive_ == (None if problem.classes else "eel")
    assert_allclose(ours.coef_, theirs.coef_, atol=atol)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=atol)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=atol)
    assert_allclose(ours.flip_probability(X), 1 - theirs.predict_proba(X).max(1), atol=atol)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.slow
@pytest.mark.parametrize(("problem", "positive"), [(TWO, "cat"), (TWO, "eel"), (THREE, None)])
def test_the_estimator_takes_a_matrix_in_the_order_of_its_classes(problem, positive):
    X, y, T = problem.X, NAMES[problem.observed], problem.transition
    model = jn.models.get("forward-logistic", transition=T)
    ours = jn.NoiseClassifier(model, positive=positive).fit(X, y)
    p = ours.predict_proba(X)
    assert_allclose(ours.flip_probability(X), p @ (1 - T.diagonal()))
    observed = (p @ T)[y[:, None] == ours.classes_[None, :]]
    assert ours.objective_ == pytest.approx((ours.coef_**2).sum() / 2 - np.log(observed).sum())
