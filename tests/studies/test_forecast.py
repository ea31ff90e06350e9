import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from sklearn.dummy import DummyClassifier
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app

RNG = np.random.default_rng(0)
X = RNG.choice([-1.0, 1.0], (150, 4))
Y = np.sign(X @ [1, -0.7, 0.5, 0.2] + 0.4 + RNG.normal(size=150))
DATA, RATES = (X, Y), np.array([0.1, 0.3, 0.2, 0.0])
CLASSES = "class-conditional:pos=0.3,neg=0.1"
STAGES = ["clean_accuracy", "limit_accuracy", "forecast_accuracy"]
# The loss of a margin, and its first two derivatives.
LOSSES = {
    "squared": (lambda m: (1 - m) ** 2, lambda m: 2 * (m - 1), lambda m: 2 + 0 * m),
    "logistic": (
        lambda m: np.logaddexp(0, -m),
        lambda m: -special.expit(-m),
        lambda m: special.expit(m) * special.expit(-m),
    ),
}


def flips(X, y):
    chance = np.where(y > 0, 0.3, 0.1)
    return [(X, y, 1 - chance), (X, -y, chance)]


def sy_de(X, y):
    return [(X, y, 0.8 + 0 * y), (-X, y, 0.2 + 0 * y)]


def both(X, y):
    return [
        (X * signs, labels, chance * np.where(np.array(signs) < 0, RATES, 1 - RATES).prod())
        for signs in itertools.product([-1, 1], repeat=4)
        for _, labels, chance in flips(X, y)
    ]


def by_hand(model, outcomes, tested):
    """The limit's accuracy and the forecast, with α = 1, from every outcome of every row."""
    loss, slope, second = LOSSES[model]

    def signed(outcomes):
        rows = [y[:, None] * np.column_stack([X, np.ones(len(y))]) for X, y, _ in outcomes]
        return np.array(rows), np.array([chance for *_, chance in outcomes])

    (rows, chance), ridge = signed(outcomes), np.array([1, 1, 1, 1, 0])
    theta = optimize.minimize(
        lambda t: np.sum(chance * loss(rows @ t)) + ridge @ t**2 / 2, np.zeros(5), tol=1e-10
    ).x
    hessian = np.einsum("oi,oia,oib->ab", chance * second(rows @ theta), rows, rows)
    gradients = slope(rows @ theta)[..., None] * rows
    gradients -= np.einsum("oi,oia->ia", chance, gradients)
    moves = gradients @ np.linalg.inv(hessian + np.diag(ridge))
    covariance = np.einsum("oi,oia,oib->ab", chance, moves, moves)
    test, mass = signed(tested)
    deviation = np.sqrt(np.einsum("oia,ab,oib->oi", test, covariance, test))
    with np.errstate(divide="ignore"):
        right = test @ theta > 0, stats.norm.cdf(test @ theta / deviation)
    return [np.sum(mass * one) / mass.sum() for one in right]


def categorical(X, y):
    return [(np.roll(X, k, 1), y, chance + 0 * y) for k, chance in enumerate([0.7, 0.1, 0.1, 0.1])]


def unchanged(X, y):
    return [(X, y, 1 + 0 * y)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "noise", "outcomes", "corrupt_test"),
    [
        ("logistic", CLASSES, flips, False),
        ("squared", "sy-de:p=0.2", sy_de, True),
        ("squared", f"{CLASSES}+asy-in:p=0.1/0.3/0.2/0", both, False),
    ],
)
def test_a_cell_matches_the_formula_on_the_sweeps_split(model, noise, outcomes, corrupt_test):
    table = jn.forecast(DATA, noise=noise, models=model, repeats=2, corrupt_test=corrupt_test)
    cell = jn.sweep_cell(DATA, rate=0, repeat=1)
    train = cell.X_train, cell.y_train
    test = (outcomes if corrupt_test else unchanged)(cell.X_test, cell.y_test)
    clean, _ = by_hand(model, unchanged(*train), test)
    limit, forecast = by_hand(model, outcomes(*train), test)
    row = table.iloc[1]
    np.testing.assert_allclose(row[STAGES].to_numpy(float), [clean, limit, forecast], atol=1e-5)
    assert row["bias"] + row["variance"] == pytest.approx(clean - forecast, abs=1e-5)
    assert row["flag"] == "ok" and table["repeat"].tolist() == [0, 1]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Held-out scores")
def test_one_hot_columns_are_forecast_from_their_listed_outcomes():
    levels = np.arange(150) % 4
    data = 2 * np.eye(4)[levels] - 1, np.where(levels == 0, -1, Y)
    noise = jn.noise.Categorical(0.3, groups=[0] * 4)
    row = jn.forecast(data, noise=noise, models="squared", repeats=1).iloc[0]
    cell = jn.sweep_cell(data, rate=0)
    train, test = categorical(cell.X_train, cell.y_train), unchanged(cell.X_test, cell.y_test)
    assert row[STAGES[1:]].tolist() == pytest.approx(by_hand("squared", train, test), abs=1e-5)


@pytest.mark.slow
def test_it_predicts_a_sweep_and_how_many_rows_repair_it():
    options = {"noise": "uniform", "models": "squared", "test_size": 2000, "alpha": 0}
    table = jn.forecast("square", rates=[0, 0.3], train_size=200, repeats=32, **options)
    means = table.groupby("rate")[[*STAGES, "rows_per_clean_row"]].mean()
    assert means.loc[0].tolist() == [means.loc[0, "clean_accuracy"]] * 3 + [1]
    enough = round(200 * means.loc[0.3, "rows_per_clean_row"])
    fits = jn.sweep("square", rates=[0, 0.3], train_size=[200, enough], repeats=160, **options)
    found = fits.groupby(["rate", "train_size"])["accuracy"].mean()
    assert found[0.3, 200] == pytest.approx(means.loc[0.3, "forecast_accuracy"], abs=0.01)
    assert found[0.3, 200] + 0.04 < found[0.3, enough] == pytest.approx(found[0, 200], abs=0.005)


@pytest.mark.slow
def test_bias_is_beyond_any_number_of_rows_unless_the_model_corrects_it():
    table = jn.forecast(
        DATA,
        noise="class-conditional:pos=0.6,neg=0",
        models=["logistic", "unbiased-logistic", "forward-logistic", "gce"],
        model_grid={"q": [0.3, 0.7]},
        penalize_intercept=True,
        repeats=16,
    )
    plain, backward, forward, _ = (rows for _, rows in table.groupby("model", sort=False))
    assert plain["bias"].mean() > 0.1 and np.isinf(plain["rows_per_clean_row"]).all()
    assert (backward["bias"] == 0).all()  # but with no floor, it has no forecast
    assert forward["rows_per_clean_row"].between(1, 50).all()
    assert table.groupby("model_q")["objective"].mean().nunique() == 2


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*did not converge", "ignore:Held-out scores")
@pytest.mark.parametrize(
    ("data", "options", "flag", "empty"),
    [
        (DATA, {"models": "hinge"}, "kink", STAGES[2:]),
        ((X, np.sign(X[:, :3].sum(1))), {"alpha": 0}, "clean-failed", STAGES[:1]),
        (DATA, {"models": "sigmoid"}, "non-convex", []),
        (DATA, {"models": "unbiased-logistic"}, "unbounded-loss", STAGES[2:]),
        (DATA, {"train_size": 40}, "few-rows", STAGES[2:]),
        (DATA, {"max_steps": 1}, "not-converged", STAGES[::2]),
        ((X[:, [0, 1, 2, 2]], Y), {"alpha": 0}, "singular", STAGES[2:]),
        (
            (X + RNG.normal(size=X.shape), Y),
            {"noise": "additive:sd=1", "models": lambda m: (1 - m) ** 2},
            "no-limit",
            STAGES[1:],
        ),
    ],
)
def test_what_has_no_footing_is_flagged_or_empty(data, options, flag, empty):
    table = jn.forecast(data, **{"noise": CLASSES, "models": "logistic", "repeats": 2} | options)
    assert set(table["flag"]) == {flag}
    assert [name for name in STAGES if table[name].isna().any()] == empty
    assert table["bias"].isna().all() == (flag in ("clean-failed", "not-converged", "no-limit"))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA, {"history": True, "optimizer": "adam:learning_rate=0.1"}, "no history"),
        (DATA, {"models": "rbf"}, "Only linear models"),
        (DATA, {"tune": True}, "cannot tune"),
        (DATA, {"models": "auto-logistic"}, "no sample from which auto-logistic"),
        (DATA, {"models": DummyClassifier()}, "Only linear models"),
        (DATA, {"noise": lambda key, X, y, rate: (X, y)}, "can only be sampled"),
        (DATA, {"noise": "asy-in", "corrupt_test": True}, "drop `corrupt_test`"),
        ("iris", {}, "positive"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises(ValueError, match=message):
        jn.forecast(data, **options)


@pytest.mark.slow
def test_the_command_prints_stores_grows_and_replays(tmp_path):
    pd.DataFrame(X).add_prefix("x").assign(label=Y).to_csv(tmp_path / "d.csv", index=False)
    flags = [str(tmp_path / "d.csv"), "--noise", CLASSES, "--models", "logistic,hinge"]

    def run(*arguments, out):
        result = CliRunner().invoke(app, ["forecast", *arguments, "--out", str(tmp_path / out)])
        assert result.exit_code == 0, result.output
        return result.output, pd.read_csv(tmp_path / out / "results.csv")

    printed, first = run(*flags, "--repeats", "2", out="a")
    assert f"{first['forecast_accuracy'].mean():.4f}" in printed and "kink: the loss" in printed
    assert {"summary.csv", "figure.png"} <= {path.name for path in (tmp_path / "a").iterdir()}
    _, grown = run(*flags, "--repeats", "3", out="a")
    assert len(grown) == 6
    pd.testing.assert_frame_equal(run("--spec", str(tmp_path / "a"), out="b")[1], grown)
