"""Options as axes, fair tuning, several data sets, and runs that grow."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score
from sklearn.tree import DecisionTreeClassifier
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app
from sims.common import penalty
from tests import folds, reference

X, Y = DATA = reference.cancer()
UNEVEN = "class-conditional:pos=0.4,neg=0.1"
SCORES = ["accuracy", "auc", "objective"]


def tempered(margin, *, t=1.0):
    return jax.nn.softplus(-t * margin)


@pytest.mark.slow
def test_a_grid_equals_its_models_one_by_one_and_compiles_nothing_new():
    study = {"data": DATA, "noise": UNEVEN, "repeats": 2, "alpha": [1, 3, 9]}
    models = ["logistic", "gce:q=0.1", tempered]
    jn.sweep(**study, models=models)
    with reference.compilations() as compiled:
        table = jn.sweep(**study, models=models, model_grid={"q": [0.3, 0.7], "t": [0.5, 2, 3]})
    assert not compiled
    assert table.model.value_counts().to_dict() == {"tempered": 18, "gce": 12, "logistic": 6}
    assert table.query("model == 'logistic'")[["model_q", "model_t"]].isna().all(axis=None)
    for rows, model in (("model_q == 0.7", "gce"), ("model_t == 2", lambda m: tempered(2 * m))):
        alone = jn.sweep(**study, models=model)
        np.testing.assert_allclose(table.query(rows)[SCORES], alone[SCORES], 1e-8)


@pytest.mark.slow
def test_a_noise_grid_and_misstate_cross_and_rows_give_the_rates_in_force():
    study = {"data": DATA, "models": "forward-logistic", "repeats": 2}
    alone = jn.sweep(**study, noise="class-conditional:pos=0.2,neg=0.1", misstate=0.5)
    with reference.compilations() as compiled:
        grid = {"pos": [0, 0.2], "neg": [0.1, 0.3]}
        table = jn.sweep(**study, noise="class-conditional", noise_grid=grid, misstate=[0.5, 1])
    assert not compiled
    assert (len(table), set(table.noise)) == (16, {"class-conditional"})
    np.testing.assert_allclose(table[["flip_pos", "flip_neg"]], table[["noise_pos", "noise_neg"]])
    cell = table.query("noise_pos == 0.2 and noise_neg == 0.1 and misstate == 0.5")
    np.testing.assert_array_equal(cell[["rate", *SCORES]], alone[["rate", *SCORES]])

    scaled = jn.sweep(DATA, noise=UNEVEN, rates=0.3, models="logistic", repeats=1).iloc[0]
    share = (Y[jn.sweep_cell(DATA, noise=UNEVEN, rate=0.3).train_index] > 0).mean()
    assert scaled.flip_pos == pytest.approx(4 * scaled.flip_neg)
    assert share * scaled.flip_pos + (1 - share) * scaled.flip_neg == pytest.approx(0.3)


@pytest.mark.slow
def test_grids_reach_a_users_noise_and_a_scikit_learn_classifier():
    def beyond(X, y, rate, *, edge=0.0):
        return jnp.where(X[:, 0] > edge, rate, 0)

    def flipping(key, X, y, rate, *, edge=0.0):
        return X, jnp.where(X[:, 0] > edge, -y, y)

    table = jn.sweep(
        DATA, noise=[jn.noise.from_probability(beyond), flipping], rates=1, repeats=1,
        noise_grid={"edge": [0.5, 1]}, models=DecisionTreeClassifier(),
        model_grid={"max_depth": [1, 2]},
    )  # fmt: skip
    cell = jn.sweep_cell(DATA, rate=0)
    for row in table.itertuples():
        noisy = np.where(cell.X_train[:, 0] > row.noise_edge, -cell.y_train, cell.y_train)
        tree = DecisionTreeClassifier(max_depth=int(row.model_max_depth), random_state=0)
        assert row.accuracy == tree.fit(cell.X_train, noisy).score(cell.X_test, cell.y_test)


def test_a_users_noise_may_have_an_index_or_a_scale_as_its_option():
    def beyond(X, y, rate, *, column=0, scale=1.0):
        return jnp.where(scale * X[:, column] > 1, rate, 0)

    def flipping(key, X, y, rate, *, column=0, scale=1.0):
        return X, jnp.where(scale * X[:, column] > 1, -y, y)

    table = jn.sweep(
        DATA, noise=[jn.noise.from_probability(beyond), flipping], rates=1, repeats=1,
        noise_grid={"column": [2], "scale": [2]}, models=DecisionTreeClassifier(max_depth=1),
    )  # fmt: skip
    share = np.mean(2 * jn.sweep_cell(DATA, rate=0).X_train[:, 2] > 1)
    np.testing.assert_allclose(table.realized_rate, [share, share])


@pytest.mark.parametrize(("values", "kind"), [((0.5, 1.0), float), ((1.0, 2.0), int)])
def test_a_classifiers_grid_is_all_shares_or_all_counts(values, kind):
    fitted = []

    class Noting(DecisionTreeClassifier):
        def fit(self, X, y):
            fitted.append(self.max_features)
            return super().fit(X, y)

    jn.sweep(DATA, rates=0, repeats=1, models=Noting(), model_grid={"max_features": values})
    assert [(type(value), value) for value in fitted] == [(kind, value) for value in values]


@pytest.mark.slow
def test_a_users_loss_is_told_the_rates():
    def told(score, y, *, pos, neg):
        return (1 + y * (pos - neg)) * jax.nn.softplus(-y * score)

    table = jn.sweep(DATA, noise=UNEVEN, models=[told, "weighted-logistic"], repeats=2)
    np.testing.assert_allclose(table[SCORES][:2], table[SCORES][2:], 1e-8)


def corrected(labels, right, pos=0.4, neg=0.1):
    own, other = np.where(labels > 0, pos, neg), np.where(labels > 0, neg, pos)
    return np.mean((1 - other) * right - own * ~right) / (1 - pos - neg)


CRITERIA = {
    "accuracy": lambda y, true, p: np.mean(y * (p - 0.5) > 0),
    "corrected-accuracy": lambda y, true, p: corrected(y, y * (p - 0.5) > 0),
    "clean-accuracy": lambda y, true, p: np.mean(true * (p - 0.5) > 0),
    "balanced-accuracy": lambda y, true, p: balanced_accuracy_score(y, np.sign(p - 0.5)),
    "auc": lambda y, true, p: roc_auc_score(y, p),
    "log-loss": lambda y, true, p: -log_loss(y, p),
}


@pytest.mark.slow
@pytest.mark.parametrize("tune_by", CRITERIA)
def test_tuning_equals_a_plain_search_over_options_and_penalties(tune_by):
    """`tempered` at (t, α) is logistic regression at α/t²."""
    cell, alphas = jn.sweep_cell(DATA, noise=UNEVEN), [300, 30, 1]
    rows, y, true, inner = cell.X_train, cell.y_train, Y[cell.train_index], folds.of_tuning(cell)

    def score(alpha):
        def one(held):
            fit = LogisticRegression(**penalty(alpha), tol=1e-10).fit(rows[~held], y[~held])
            return CRITERIA[tune_by](y[held], true[held], fit.predict_proba(rows[held])[:, 1])

        return np.mean([one(inner == fold) for fold in range(5)])

    model, ts = (tempered, [0.5, 2]) if tune_by in list(CRITERIA)[:3] else ("logistic", [1])
    study = {"data": DATA, "noise": UNEVEN, "models": model, "alpha": alphas, "repeats": 1}
    study |= {"tune": True, "tune_by": tune_by, "model_grid": {"t": ts} if len(ts) > 1 else None}
    # Without a `tol`, the folds are fitted only as closely as a choice needs.
    row, precise = (jn.sweep(**study, tol=tol).iloc[0] for tol in (None, 1e-10))
    scores = {(alpha, t): round(score(alpha / t**2), 9) for alpha in alphas for t in ts}
    for one in (row, precise):
        assert (one.alpha, one.get("model_t", 1)) == max(scores, key=scores.get)
    assert row.tuning_score == pytest.approx(precise.tuning_score, abs=1e-5)
    assert precise.tuning_score == pytest.approx(abs(max(scores.values())), abs=1e-6)
    assert row.tuned_by == tune_by + " (oracle)" * (tune_by == "clean-accuracy")
    chosen = penalty(row.alpha / row.get("model_t", 1) ** 2)
    fit = LogisticRegression(**chosen, tol=1e-10).fit(rows, y)
    assert row.accuracy == pytest.approx(fit.score(cell.X_test, cell.y_test))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*predicts one class")
def test_tuning_keeps_a_correction():
    rng = np.random.default_rng(1)
    labels = np.sign(X[:, 0] + 0.3 + rng.normal(size=len(X)))
    study = {"data": (X, -labels), "noise": UNEVEN, "repeats": 12, "tune": True}
    fair = jn.sweep(**study, models=["forward-logistic", "logistic"])
    assert fair.tuned_by.unique().tolist() == ["corrected-accuracy", "accuracy"]
    naive = jn.sweep(**study, models="forward-logistic", tune_by="accuracy")
    assert fair.accuracy[:12].mean() > naive.accuracy.mean() + 0.01


@pytest.mark.slow
def test_a_search_over_a_corrections_rates_is_not_scored_by_those_rates():
    def default(**grid):
        study = {"noise": UNEVEN, "models": "forward-logistic", "repeats": 1, "tune": True}
        return jn.sweep(DATA, **study, model_grid=grid).tuned_by.item()

    assert (default(pos=(0.1,)), default(pos=(0.1, 0.3))) == ("corrected-accuracy", "accuracy")
    with pytest.raises(ValueError, match="cannot choose them"):
        jn.compare(
            DATA,
            models="weighted-hinge:pos=0.1",
            model_grid={"neg": [0, 0.2]},
            tune_by="corrected-accuracy",
        )


@pytest.mark.slow
def test_a_choice_that_predicts_one_class_is_warned_of():
    rare = X, np.where(np.random.default_rng(0).random(len(X)) < 0.05, 1, -1)
    with pytest.warns(RuntimeWarning, match="predicts one class.*tune_by"):
        assert jn.sweep(rare, noise=UNEVEN, models="logistic", repeats=2, tune=True).one_class.all()
    with pytest.warns(RuntimeWarning, match="predicts one class.*tune_by"):
        assert jn.compare(rare, models="logistic", folds=5, repeats=1).one_class.all()


@pytest.mark.slow
def test_a_comparison_tunes_options_and_corrects_by_a_models_own_rates():
    study = {"data": DATA, "folds": 5, "repeats": 2, "protocol": "best-of-grid", "alpha": [1, 99]}
    each = [jn.compare(**study, models=f"gce:q={q}").accuracy for q in (0.2, 1)]
    models = ["gce", "forward-logistic:pos=0.1,neg=0"]
    table = jn.compare(**study, models=models, model_grid={"q": [0.2, 1]})
    np.testing.assert_allclose(table.accuracy[:2], np.max(each, 0))
    np.testing.assert_allclose(table.tuning_score[:2], table.accuracy[:2])
    assert table.tuned_by.tolist() == ["accuracy"] * 2 + ["corrected-accuracy"] * 2
    assert (table.tuning_score[2:] != table.accuracy[2:]).all()


@pytest.mark.slow
def test_several_data_sets_equal_each_alone_and_share_a_program():
    small = pd.DataFrame(X[:301, :4], columns=list("abcd")), Y[:301]
    study = {"noise": UNEVEN, "models": "logistic", "repeats": 2, "coefficients": True}
    table = jn.sweep([DATA, small], **study)
    with reference.compilations() as compiled:
        jn.sweep([DATA, (X[:200, :5], Y[:200])], **study)
    assert not compiled
    assert table.data.tolist() == ["data"] * 2 + ["data-2"] * 2
    for rows, source in ((table[:2], DATA), (table[2:], small)):
        alone = jn.sweep(source, **study).select_dtypes("number").drop(columns="steps")
        np.testing.assert_allclose(rows[alone.columns], alone, 1e-7)
    assert table.coef_a.isna().tolist() == [True, True, False, False]


class Counting(DummyClassifier):
    """Adds a character to the file `log` for each fit."""

    def __init__(self, log):
        super().__init__()
        self.log = log

    def fit(self, X, y):
        with Path(self.log).open("a") as file:
            file.write(".")
        return super().fit(X, y)


@pytest.mark.slow
def test_a_finished_run_grows_by_its_new_repeats_alone(tmp_path, monkeypatch):
    log = tmp_path / "fits"
    study = {"data": DATA, "noise": UNEVEN, "noise_grid": {"neg": [0.1, 0]}}
    study |= {
        "models": ["gce", "logistic", Counting(str(log))],
        "model_grid": {"q": [0.3, 0.7]},
        "train_size": [99, 300],
    }
    jn.sweep(**study, repeats=2, out=tmp_path / "grown")
    fresh = jn.sweep(**study, repeats=5, out=tmp_path / "fresh")
    log.unlink()
    assert_frame_equal(
        jn.sweep(**study, repeats=5, out=tmp_path / "grown"), fresh, check_exact=True
    )
    assert len(log.read_text()) == len(fresh.query("model == 'Counting' and repeat >= 2")) == 12
    for name in ("results.csv", "run.toml"):
        assert (tmp_path / "grown" / name).read_text() == (tmp_path / "fresh" / name).read_text()
    with pytest.raises(ValueError, match="a different run: seed was"):
        jn.sweep(**study, repeats=6, seed=1, out=tmp_path / "grown")
    monkeypatch.setattr(jn, "__version__", "9.0")
    with pytest.raises(ValueError, match="a different run: jaxnoise was"):
        jn.sweep(**study, repeats=6, out=tmp_path / "grown")


@pytest.mark.slow
def test_an_edit_is_noticed_in_a_branch_that_only_one_point_of_a_grid_takes(tmp_path):
    def run(scale):
        def branching(margin, *, q=0.0):
            return scale * jnp.exp(-q * margin) if q == 0.5 else tempered(margin)

        grid = {"q": [0, 0.5, 1]}
        return jn.sweep(DATA, models=branching, model_grid=grid, rates=0, repeats=1, out=tmp_path)

    assert_frame_equal(run(1), run(1))
    with pytest.raises(ValueError, match="a different run: the model branching changed"):
        run(2)


def test_an_edit_is_noticed_in_any_branch_of_a_noise(tmp_path):
    def run(edge):
        def branching(key, X, y, rate, *, mode=0):
            return X, jnp.where(X[:, 0] > edge, -y, y) if mode == 1 else y

        study = {"noise": branching, "noise_grid": {"mode": [0, 1, 2]}, "rates": 1, "repeats": 1}
        return jn.sweep(DATA, **study, models=DummyClassifier(), out=tmp_path)

    assert_frame_equal(run(1), run(1))
    with pytest.raises(ValueError, match="a different run: the noise branching changed"):
        run(2)


@pytest.mark.slow
def test_a_comparison_grows(tmp_path):
    study = {"data": DATA, "folds": 5, "protocol": "best-of-grid", "alpha": [1, 99]}
    study["models"] = ["gce", "logistic"]
    jn.compare(**study, repeats=2, out=tmp_path)
    assert_frame_equal(jn.compare(**study, repeats=4, out=tmp_path), jn.compare(**study, repeats=4))


@pytest.mark.slow
def test_the_command_takes_grids_and_a_users_options(tmp_path, monkeypatch):
    loss = "import jax\ndef soft(m, *, t=1.0, k=1): return k * jax.nn.softplus(-t * m)"
    (tmp_path / "my_grid_losses.py").write_text(loss)
    pd.DataFrame(X).add_prefix("x").assign(label=Y).to_csv(tmp_path / "a.csv", index=False)
    monkeypatch.chdir(tmp_path)
    models = "--models gce,my_grid_losses:soft:t=2,k=3,weighted-my_grid_losses:soft"
    words = f"sweep a.csv --noise class-conditional:neg=0.1 --noise-grid pos=0.1/0.2 {models}"
    flags = " --model-grid q=0.3/0.7 --misstate 0.5,1 --repeats 2 --out run"
    assert CliRunner().invoke(app, (words + flags).split()).exit_code == 0
    table = pd.read_csv(tmp_path / "run" / "results.csv")
    counts = {"gce": 16, "soft:t=2,k=3": 8, "weighted-soft": 8}
    assert table.model.value_counts().to_dict() == counts
    more = CliRunner().invoke(app, f"sweep --spec run {models} --repeats 3 --out run".split())
    assert more.exit_code == 0, more.output
    assert len(pd.read_csv(tmp_path / "run" / "results.csv")) == 48


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model_grid": {"qq": [0.5]}, "models": "gce"}, "model_grid.*'qq'. Did you mean 'q'"),
        ({"model_grid": {"q": [0.5, 2]}, "models": "gce"}, "q must be between 0 and 1"),
        ({"model_grid": {"q": []}, "models": "gce"}, "at least one value of `model_grid`'s q"),
        ({"model_grid": [0.5]}, "maps options to values"),
        ({"noise_grid": {"lam": [1]}}, "noise_grid.*'lam'"),
        ({"noise_grid": {"p": [0.1]}, "rates": 0.2}, "`rates` would override"),
        ({"tune_by": "auc"}, "tune=True"),
        ({"tune": True, "tune_by": "acuracy"}, "Did you mean 'accuracy'"),
        ({"tune": True, "tune_by": "log-loss"}, "squared gives no probabilities"),
        ({"data": [DATA, DATA], "test": DATA}, "one data set"),
        ({"data": []}, "at least one data set"),
    ],
)
def test_bad_grids_are_named(options, words):
    with pytest.raises(ValueError, match=words):
        jn.sweep(**{"data": DATA} | options)
