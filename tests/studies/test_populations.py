import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app

# Three points, as long-servedio has, so that all of these share compiled code.
POINTS = np.array([(0.5, 2.0), (1.5, -1.0), (0.5, 2.0)])
LABELS, MASS = np.array([1, -1, -1]), np.array([0.45, 0.4, 0.15])
POPULATION = jn.Population(POINTS, LABELS, MASS, name="mine")
OPTIONS = {"train_size": 800, "repeats": 4, "models": "logistic", "rates": [0.1, 0.3]}


@pytest.mark.slow
def test_every_metric_is_the_populations_own():
    models = {"ours": "logistic", "theirs": LogisticRegression(tol=1e-10)}
    table = jn.sweep(POPULATION, **OPTIONS | {"models": models}, coefficients=True)
    ours, theirs = (table[table["model"] == name] for name in models)
    for row in ours.itertuples():
        scores, weighted = (
            POINTS @ [row.coef_x1, row.coef_x2] + row.intercept,
            {"sample_weight": MASS},
        )
        assert (row.accuracy, row.balanced_accuracy, row.auc, row.log_loss) == pytest.approx(
            (
                metrics.accuracy_score(LABELS, np.sign(scores), **weighted),
                metrics.balanced_accuracy_score(LABELS, np.sign(scores), **weighted),
                metrics.roc_auc_score(LABELS, scores, **weighted),
                metrics.log_loss(LABELS, special.expit(scores), **weighted),
            )
        )
    columns = ["accuracy", "balanced_accuracy", "auc", "log_loss"]
    np.testing.assert_allclose(ours[columns], theirs[columns], atol=2e-3)
    assert set(jn.contrast(table, baseline="ours")["covers"]) == {"samples and noise"}


def test_rows_are_drawn_by_mass_and_nest():
    large, small = (jn.sweep_cell(POPULATION, rate=0, train_size=n) for n in (5000, 800))
    drawn = np.column_stack([large.X_train, large.y_train])
    counts = [(drawn == row).all(1).sum() for row in np.column_stack([POINTS, LABELS])]
    assert stats.chisquare(counts, 5000 * MASS).pvalue > 0.01
    np.testing.assert_array_equal(small.X_train, large.X_train[:800])
    np.testing.assert_array_equal(small.X_test, POINTS)
    np.testing.assert_allclose(small.test_weights, MASS)


@pytest.mark.slow
@pytest.mark.parametrize("g", ["1/2", "1/24"])
def test_hinge_on_long_servedio_errs_as_a_linear_program_does(g):
    name = f"long-servedio:g={g}"
    options = OPTIONS | {"models": "hinge", "rates": [0.1, 0.49], "alpha": 1e-6}
    for row in jn.sweep(name, **options, fit_intercept=False, metrics="accuracy").itertuples():
        cell = jn.sweep_cell(name, rate=row.rate, repeat=row.repeat, train_size=800)
        signed, counts = np.unique(cell.X_train * cell.y_train[:, None], axis=0, return_counts=True)
        coef = optimize.linprog(
            np.r_[0, 0, counts],
            -np.hstack([signed, np.eye(6)]),
            -np.ones(6),
            bounds=[(None, None)] * 2 + [(0, None)] * 6,
        ).x[:2]
        assert row.accuracy == (cell.X_test @ coef > 0) @ cell.test_weights


@pytest.mark.slow
def test_a_forecast_weighs_the_points_and_takes_one_class_through_the_origin():
    name = "long-servedio:g=1/2"
    options = {"models": "squared", "train_size": 200, "repeats": 4, "fit_intercept": False}
    table = jn.forecast(name, rates=[0, 0.4], alpha=0, **options)
    assert set(table["flag"]) == {"ok"} and table["rows_per_clean_row"].ge(1).all()
    cell = jn.sweep_cell(name, rate=0, train_size=200)
    X, points = cell.X_train, cell.X_test
    inverse = np.linalg.inv(X.T @ X)
    deviation = np.sqrt(4 * 0.4 * 0.6 * np.diag(points @ inverse @ points.T))
    right = stats.norm.cdf(0.2 * points @ inverse @ X.sum(0) / deviation)
    assert table["forecast_accuracy"][4] == pytest.approx(right @ cell.test_weights)
    with pytest.raises(ValueError, match="no history"):
        jn.forecast(name, history=True, optimizer="adam:learning_rate=0.1", **options)


def test_long_servedio_takes_its_g():
    for spec in ("long-servedio:g=0.25", "Long_Servedio:g=1/4"):
        assert jn.Population.load(spec).points.tolist() == [[1, 0], [0.25, 1.25], [0.25, -0.25]]


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ("long-servedio:g=0", {}, "g must be above 0"),
        ("long-servedio:g=1/0", {}, "g must be above 0"),
        ("and:g=0.5", {}, "Unknown option of and"),
        ("and", {"positive": -1}, "built in"),
        ("and", {"group": "x1"}, "takes no `group`"),
        ("and", {"corrupt_test": True}, "give a `test_size`"),
        ("and", {"test_size": 0.2}, "a count of rows"),
        ("and", {"test": "wdbc"}, "its own test set"),
        (POPULATION, {"label": "y"}, "takes no `label`"),
    ],
)
def test_what_a_population_cannot_do_is_refused(data, options, words):
    with pytest.raises(ValueError, match=words):
        jn.sweep(data, **options)


@pytest.mark.slow
def test_the_command_takes_names_and_files_and_its_record_runs_again(tmp_path, monkeypatch):
    def sweep(line):
        result = CliRunner().invoke(app, ["sweep", *line.split()])
        return result.output, result.exit_code

    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(POINTS, columns=["x1", "x2"]).assign(y=LABELS, share=MASS)
    frame.to_csv("mine.csv", index=False)
    flags = "--train-size 800 --repeats 4 --models logistic --rates 0.1,0.3"
    assert "a population of 3 points" in sweep(f"mine.csv --weight share {flags} --out a")[0]
    expected = jn.sweep(POPULATION, **OPTIONS)["log_loss"]
    np.testing.assert_allclose(pd.read_csv("a/results.csv")["log_loss"], expected)
    frame.assign(share=MASS + np.array([1e-6, -1e-6, 0])).to_csv("mine.csv", index=False)
    assert "the data in mine changed" in sweep("--spec a --out a")[0]

    assert sweep(f"long-servedio:g=1/2 {flags} --out b")[1] == sweep("--spec b --out c")[1] == 0
    pd.testing.assert_frame_equal(pd.read_csv("b/results.csv"), pd.read_csv("c/results.csv"))


def test_a_file_with_a_populations_name_is_still_that_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "and").write_text("not a table")
    with pytest.raises(ValueError, match="and"):
        jn.sweep("and")
