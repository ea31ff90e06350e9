"""Settings that could be taken for something else, and defaults that must not mislead."""

import time
from typing import ClassVar

import jax
import numpy as np
import optax
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import jaxnoise as jn

X, Y = make_blobs(300, 4, centers=2, cluster_std=6, random_state=0)
SIGNS = np.random.default_rng(0).choice([-1.0, 1.0], (2000, 8))


@pytest.mark.parametrize("model", ["forward-logistic", "unbiased-hinge", "corrected-squared"])
def test_a_correction_that_can_get_no_rates_is_refused(model):
    table, y = SIGNS[:100], SIGNS[:100, 0]
    for call in (
        lambda: jn.fit(model, table, y),
        lambda: jn.NoiseClassifier(model).fit(table, y),
        lambda: jn.compare((table, y), models=model),
    ):
        with pytest.raises(ValueError, match="no noise rates"):
            call()


def test_corrected_squared_refuses_columns_that_are_not_signs():
    skewed = np.where(np.random.default_rng(0).random((200, 2)) < 0.8, -1.0, 1.0)
    with pytest.raises(ValueError, match="±1"):
        jn.NoiseClassifier("corrected-squared:p=0.25").fit(scale(skewed), skewed[:, 0])


def test_a_model_that_estimates_its_rates_has_no_forecast_and_no_verdict():
    with pytest.raises(ValueError, match="auto-logistic"):
        jn.forecast((X, Y), models="auto-logistic", repeats=1)
    with pytest.raises(ValueError, match="auto-logistic"):
        jn.robustness("example-1", "uniform:p=0.2", loss="auto-logistic")


def test_a_rate_is_that_of_the_columns_which_the_noise_touches():
    cell = jn.sweep_cell(
        (SIGNS, SIGNS[:, 3]), noise="asy-in:p=0/0/0/0.1/0.3/0/0/0", rate=0.3, group=False
    )
    flipped = (cell.X_train != SIGNS[cell.train_index]).mean(0)
    np.testing.assert_allclose(flipped, [0, 0, 0, 0.15, 0.45, 0, 0, 0], atol=0.03)


def test_a_fit_with_no_minimum_has_no_score():
    with pytest.warns(RuntimeWarning, match="unbounded"):
        table = jn.sweep(
            (SIGNS[:40], SIGNS[40:80, 0]),
            noise="asy-in",
            rates=0.45,
            models="corrected-squared",
            repeats=4,
        )
    unbounded = table[table["status"] == "unbounded"]
    assert len(unbounded) > 0
    assert unbounded["accuracy"].isna().all()


def test_each_repeat_of_instance_noise_draws_its_own_weights():
    """With one draw of the weights, a row that flips would always go to much the same class."""
    features, y = make_blobs(400, 30, centers=4, random_state=0)
    wrong = []
    for repeat in (0, 1):
        cell = jn.sweep_cell((features, y), noise="instance", rate=0.6, repeat=repeat)
        labels = pd.Series(cell.y_train, cell.train_index)
        wrong.append(labels[labels != y[cell.train_index]])
    both = pd.concat(wrong, axis=1, join="inner")
    assert (both[0] == both[1]).mean() < 0.7


@pytest.mark.slow
def test_optimizers_that_freeze_different_layers_are_different():
    def freezing(count):
        def labels(weights):
            leaves, tree = jax.tree.flatten(weights)
            return tree.unflatten(["fixed" if k < count else "free" for k in range(len(leaves))])

        return optax.multi_transform(
            {"free": optax.adam(0.01), "fixed": optax.set_to_zero()}, labels
        )

    models = {str(n): jn.models.mlp(optimizer=freezing(n), epochs=5, hidden=8) for n in (1, 99)}
    objective = jn.sweep((X, Y), models=models, rates=0, repeats=1).set_index("model")["objective"]
    assert objective["1"] < objective["99"]


@pytest.mark.slow
def test_a_grid_keeps_layer_shapes_and_nadam_can_be_named():
    model, grid = "mlp:epochs=2,optimizer=nadam", {"hidden": [(8, 4), 16]}
    table = jn.sweep((X, Y), models=model, model_grid=grid, rates=0, repeats=1)
    alone = jn.sweep((X, Y), models=model + ",hidden=8/4", rates=0, repeats=1)
    assert table["model_hidden"].tolist() == ["8/4", "16"]
    assert table["objective"][0] == pytest.approx(alone["objective"][0])


@pytest.mark.slow
def test_only_a_flax_modules_params_are_trained():
    nn = pytest.importorskip("flax.linen")

    class Normalised(nn.Module):
        @nn.compact
        def __call__(self, rows):
            return nn.Dense(1)(nn.BatchNorm(use_running_average=True)(nn.Dense(8)(rows)))[:, 0]

    model = jn.models.network(Normalised().init, Normalised().apply, epochs=30, learning_rate=0.02)
    trained = jn.train(jax.random.key(0), model, scale(X), 2 * Y - 1)
    statistics = trained.weights["batch_stats"]["BatchNorm_0"]
    assert (statistics["mean"] == 0).all()
    assert (statistics["var"] == 1).all()
    best = LogisticRegression().fit(X, Y).score(X, Y)
    assert (trained.predict(scale(X)) == 2 * Y - 1).mean() > best - 0.03


@pytest.mark.slow
def test_the_default_network_is_trained_to_the_end_on_few_rows():
    assert jn.sweep("iris", noise="none", models="mlp", repeats=16)["accuracy"].mean() > 0.93


@pytest.mark.slow
def test_a_kernel_keeps_up_with_a_line_on_a_wide_table():
    wide = np.random.default_rng(0).normal(size=(1500, 100))
    table = jn.sweep((wide, wide.sum(1) > 0), models=["logistic", "rbf"], rates=0, repeats=2)
    accuracy = table.groupby("model")["accuracy"].mean()
    assert accuracy["rbf"] > accuracy["logistic"] - 0.04


@pytest.mark.parametrize(
    "options",
    [
        {"models": "mlp:hidden=1000000/1000000"},
        {"models": "mlp:hidden=" + "/".join(["4000"] * 10)},
        {"models": "mlp:hidden=" + "/".join(["2"] * 5000)},
        {"models": "mlp:epochs=3000000000"},
        {"models": "mlp:epochs=100000", "history": True, "repeats": 1000},
    ],
)
def test_a_network_too_large_to_train_is_refused(options):
    with pytest.raises(ValueError, match=r"limit|at most|between|too large"):
        jn.sweep((X, Y), **options)


def test_a_networks_size_goes_by_the_tables_own_width():
    wide = jn.models.mlp(hidden=20_000)
    with pytest.raises(ValueError, match="40,020,000 weights"):
        jn.train(jax.random.key(0), wide, np.ones((4, 2000)), np.array([1, -1, 1, -1]))


@pytest.mark.slow
def test_naming_the_default_optimizer_changes_nothing():
    models = ["mlp:epochs=2", "mlp:epochs=2,optimizer=adam"]
    plain, named = jn.sweep((X, Y), models=models, rates=0, repeats=1).objective
    assert named == pytest.approx(plain, rel=1e-5)


class KeepsGlobalState(LogisticRegression):
    fitting: ClassVar[list[object]] = []

    def fit(self, X, y):
        self.fitting.append(self)
        time.sleep(0.02)
        assert self.fitting == [self]
        self.fitting.clear()
        return super().fit(X, y)


@pytest.mark.parametrize("model", [KeepsGlobalState(), make_pipeline(KeepsGlobalState())])
def test_a_classifier_of_unknown_make_is_fitted_one_at_a_time(model):
    study = {"data": (X, Y), "rates": 0, "repeats": 8, "chunk_size": 1}
    own, plain = (jn.sweep(**study, models=[one]) for one in (model, LogisticRegression()))
    assert own.accuracy.tolist() == plain.accuracy.tolist()


@pytest.mark.slow
def test_tuning_on_a_rare_class_does_not_choose_a_constant():
    rng = np.random.default_rng(0)
    y = rng.random(1500) < 0.06
    features = rng.normal(size=(1500, 3)) + 0.7 * y[:, None]
    table = jn.sweep((features, y), models="logistic", rates=0, tune=True, repeats=4)
    assert (table["alpha"] < 100).all()
    assert table["balanced_accuracy"].mean() > 0.505


@pytest.mark.slow
def test_a_model_that_learns_its_rates_is_tuned_by_its_own_likelihood():
    table = jn.sweep((X, Y), models="flip-logistic", rates=0.2, tune=True, alpha=[1, 10], repeats=1)
    assert table["tuned_by"].tolist() == ["own-loss"]


def test_a_scikit_learn_classifier_gets_the_users_own_labels():
    y, model = Y + 1, LogisticRegression(class_weight={1: 10})
    cell = jn.sweep_cell((X, y), rate=0)
    predicted = model.fit(cell.X_train, y[cell.train_index]).predict(cell.X_test)
    table = jn.sweep((X, y), models=[model], rates=0, repeats=1)
    expected = balanced_accuracy_score(y[cell.test_index], predicted)
    assert table["balanced_accuracy"].item() == pytest.approx(expected)


@pytest.mark.slow
def test_our_classifier_in_a_study_takes_the_studys_positive_class():
    model = "forward-logistic:pos=0.4,neg=0"
    models = {"own": model, "wrapped": make_pipeline(jn.NoiseClassifier(model))}
    data = X, np.where(Y > 0, "sick", "well")
    table = jn.sweep(data, positive="sick", models=models, rates=0, repeats=2)
    own, wrapped = (rows.balanced_accuracy for _, rows in table.groupby("model"))
    assert wrapped.tolist() == pytest.approx(own.tolist())


@pytest.mark.slow
def test_our_classifier_in_a_study_leaves_codes_to_the_study():
    wide = np.column_stack([X, np.where(np.arange(len(X)) % 50, X[:, 0], 50_000)])
    table = jn.sweep((wide, Y), models=jn.NoiseClassifier(), rates=0, repeats=1, detect_codes=False)
    assert table.accuracy.notna().all()


@pytest.mark.slow
def test_a_mask_names_the_weights_and_the_losses_own_parameters():
    def only_weights(pair):
        return pair._replace(weights="train", raw="freeze")

    rules = {"train": optax.adam(0.01), "freeze": optax.set_to_zero()}
    frozen = optax.multi_transform(rules, only_weights)
    model = jn.models.mlp(hidden=4, loss="asym-logistic", epochs=3)
    lam = [
        jn.train(jax.random.key(0), model, X, 2 * Y - 1, optimizer=optimizer).params["lam"]
        for optimizer in (frozen, rules["train"])
    ]
    assert lam[0] == 1 != lam[1]


def test_scores_of_pairs_of_classes_are_not_taken_for_those_of_classes():
    table = jn.sweep("iris", models=[SVC(decision_function_shape="ovo")], rates=0, repeats=2)
    assert not table["auc"].mean() < 0.9


@pytest.mark.slow
def test_a_corrections_matrix_is_matched_by_its_names():
    features, y = make_blobs(1500, 4, centers=3, cluster_std=5, random_state=0)
    names = np.array(["low", "medium", "high"])
    matrix = pd.DataFrame([[0.6, 0.4, 0], [0, 0.9, 0.1], [0, 0, 1]], names, names)
    models = {
        "told": "forward-logistic",
        "given": jn.models.get("forward-logistic", transition=matrix),
    }
    table = jn.sweep(
        (features, names[y]), noise=jn.noise.Transition(matrix), models=models, repeats=1
    )
    assert table["objective"][0] == pytest.approx(table["objective"][1], rel=1e-6)


@pytest.mark.slow
def test_a_loss_of_k_scores_serves_two_classes_and_each_model_has_its_grid():
    def softmax(scores, y):
        return -jax.nn.log_softmax(scores)[y]

    grid = {"gce": {"q": [0.3, 0.7]}, "agce": {"q": [2.0]}}
    models = {"mine": softmax, "logistic": "logistic", "gce": "gce", "agce": "agce"}
    table = jn.sweep((X, Y), models=models, model_grid=grid, alpha=1e-6, rates=0.1, repeats=1)
    assert table["objective"][0] == pytest.approx(table["objective"][1], rel=1e-5)
    assert table["model_q"].tolist()[2:] == [0.3, 0.7, 2.0]


def test_a_function_that_flips_labels_does_so_beside_another_noise():
    def flip_positives(key, X, y, rate):
        return X, -abs(y)

    flips, y = jn.noise.from_function(flip_positives, rate=0.1), SIGNS[:, 0]
    noisy = jn.corrupt(jax.random.key(0), SIGNS, y, flips + jn.noise.SyDe(1.0))
    np.testing.assert_array_equal(noisy.X, -SIGNS)
    np.testing.assert_array_equal(noisy.y, -1)


@pytest.mark.slow
def test_a_denoised_correction_of_no_flips_is_denoised_logistic_regression():
    plain, corrected = (
        jn.NoiseClassifier(f"denoised-{model}", noise="additive:sd=3").fit(X, Y).coef_
        for model in ("logistic", "forward-logistic:pos=0,neg=0")
    )
    np.testing.assert_allclose(corrected, plain, rtol=1e-4)


def test_rates_given_in_two_ways_are_refused():
    with pytest.raises(ValueError, match="either pos and neg, or a transition"):
        jn.models.get("forward-logistic", transition=[[0.9, 0.1], [0.2, 0.8]], pos=0.4)


def test_a_population_takes_the_label_that_its_file_declares(tmp_path):
    header = "@relation r\n@attribute x numeric\n@attribute y numeric\n@attribute z {-1,1}\n@data\n"
    (tmp_path / "p.arff").write_text(header + "1,1,-1,{0.5}\n1,-1,1,{0.2}\n-1,1,1,{0.3}\n")
    assert jn.Population.load(tmp_path / "p.arff").features == ("x", "y")


def test_a_population_passes_over_ids_as_a_data_set_does(tmp_path):
    table = pd.DataFrame({"id": [*range(39), "A7"], "a": X[:40, 0], "y": Y[:40]})
    table.to_csv(tmp_path / "t.csv", index=False)
    assert jn.Population.load(tmp_path / "t.csv").features == ("a",)
