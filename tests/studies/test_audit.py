import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app
from tests.fixtures.flips import ROWS, noisy

# Every table pads to one shape, so that the tests share compiled code.
QUICK = {"accounts": [], "repeats": 1}


def by_name(table):
    return {record["account"]: record for record in table.attrs["accounts"]}


@pytest.fixture
def frame():
    X, y, _ = noisy(lambda z: 0.1)
    return pd.DataFrame(X, columns=list("abc")).assign(kind=np.where(y > 0, "$y$", "_no"))


def test_finds_class_conditional_noise_and_ranks_its_flips():
    X, y, flipped = noisy(lambda z: np.where(z > 0, 0.3, 0.05))
    table = jn.audit((X, y), repeats=1)
    best, *others = table.attrs["accounts"]
    assert best["account"] == "class-conditional" and len(others) == 8
    assert best["pos"] == pytest.approx(0.3, abs=0.06)
    assert best["neg"] == pytest.approx(0.05, abs=0.03)
    assert all(other["told_apart"] for other in others)
    assert list(table) == ["row", "label", "doubt", "suggested"]
    assert table["doubt"].is_monotonic_decreasing and table["doubt"].between(0, 1).all()
    assert (table["label"] == y[table["row"]]).all()
    assert average_precision_score(flipped[table["row"]], table["doubt"]) > 0.95
    assert json.loads(json.dumps(table.attrs, allow_nan=False)) == table.attrs


def test_finds_asymmetric_boundary_noise():
    X, y, _ = noisy(lambda z: np.exp(-np.abs(np.where(z > 0, 0.2, 1) * 2 * z)) / 2)
    table = jn.audit((X, y), repeats=1)
    best = table.attrs["accounts"][0]
    assert best["account"].startswith("asym-") and best["lam"] == pytest.approx(0.2, abs=0.1)
    assert by_name(table)["none"]["told_apart"]
    assert not by_name(table)["asym-boundary-laplace"]["told_apart"]


def test_plain_logistic_labels_are_not_called_noisy():
    X, y, _ = noisy(lambda z: 1 / (1 + np.exp(np.abs(z))))
    table = jn.audit((X, y), repeats=1)
    assert not by_name(table)["none"]["told_apart"]
    assert "same likelihood" in table.attrs["caveat"]
    bins = pd.DataFrame(table.attrs["disagreement"])
    expected = [one["none"] for one in bins["expected"]]
    assert bins["rows"].sum() == ROWS
    np.testing.assert_allclose(bins["observed"], expected, atol=0.12)


def test_the_learned_rates_maximise_the_penalised_likelihood():
    X, y, _ = noisy(lambda z: np.where(z > 0, 0.3, 0.1))
    ours = by_name(jn.audit((X, y), **QUICK))["class-conditional"]
    X = (X - X.mean(0)) / X.std(0)

    def objective(theta):
        coef, intercept, (pos, neg) = theta[:3], theta[3], expit(theta[4:])
        plus = neg + (1 - pos - neg) * expit(X @ coef + intercept)
        return -np.log(np.where(y > 0, plus, 1 - plus)).sum() + ours["alpha"] * coef @ coef / 2

    best = minimize(objective, [2, -2, 0, 0, -2, -2]).x
    np.testing.assert_allclose([ours["pos"], ours["neg"]], expit(best[4:]), atol=2e-3)


@pytest.fixture
def visits():
    """Twenty near copies of each of 50 patients, whose labels have nothing to do with them."""
    rng, patient = np.random.default_rng(0), np.arange(ROWS) % 50
    X = rng.normal(size=(50, 15))[patient] + 0.05 * rng.normal(size=(ROWS, 15))
    return pd.DataFrame(X).add_prefix("x").assign(y=patient % 2, patient=patient)


@pytest.mark.slow
def test_a_patients_rows_do_not_vouch_for_each_other(visits, tmp_path):
    options = {"label": "y", "out": tmp_path, **QUICK}
    leaky = jn.audit(visits, drop="patient", group=False, **options)
    assert leaky["doubt"].mean() < 0.3 and by_name(leaky)["none"]["log_likelihood"] > -0.6
    with pytest.raises(ValueError, match="an audit with other data"):
        jn.audit(visits, group="patient", **options)
    table = jn.audit(visits, group="patient", overwrite=True, **options)
    assert table["doubt"].mean() == pytest.approx(0.5, abs=0.05)
    assert by_name(table)["none"]["log_likelihood"] == pytest.approx(-np.log(2), abs=0.03)
    assert list(table["patient"]) == list(table["row"] % 50)


def test_too_few_groups_are_refused_by_the_command(visits, tmp_path):
    visits.assign(patient=visits["patient"] % 8).to_csv(file := tmp_path / "v.csv", index=False)
    result = CliRunner().invoke(app, ["audit", str(file), "--label", "y", "--group", "patient"])
    assert result.exit_code == 1 and "only 4 groups, too few for 5" in result.stderr


def test_a_curved_boundary_is_not_mistaken_for_flips():
    X, _, flipped = noisy(lambda z: 0.1)
    y = np.where((X[:, 0] > X[:, 1] ** 2 - 1) != flipped, 1, -1)
    ours = jn.audit((X, y), **QUICK).sort_index()["doubt"]
    straight = -y * cross_val_predict(Ridge(), X, y)
    assert (
        average_precision_score(flipped, ours) > average_precision_score(flipped, straight) + 0.15
    )


def test_keeps_the_users_index_and_every_column(frame, tmp_path):
    frame = frame.rename(columns={"kind": "label", "a": "doubt", "b": "doubt_input"})
    frame.index = pd.Index([f"=k{i // 2}" for i in range(ROWS)], name="row")
    frame.iloc[[3, 7], 0] = np.nan
    before = frame.copy()
    with pytest.warns(UserWarning, match=r"2 of them \(row 3, 7\)"):
        table = jn.audit(frame, label="label", missing="drop", out=tmp_path, **QUICK)
    pd.testing.assert_frame_equal(frame, before)
    theirs = ["doubt_input_input", "doubt_input", "c", "label_input"]
    assert list(table) == ["row", "label", "doubt", *theirs, "suggested"]
    pd.testing.assert_frame_equal(
        table[theirs].set_axis(frame.columns, axis=1), frame.iloc[table["row"]]
    )
    assert list(table["label"]) == list(table["label_input"])
    assert table.attrs["dropped_rows"] == [3, 7] and len(table) == ROWS - 2
    written = pd.read_csv(tmp_path / "results.csv")
    assert list(written["row_input"]) == ["'" + key for key in table.index]
    assert "row 3, 7" in (tmp_path / "report.txt").read_text()


def test_doubt_ignores_units_and_the_choice_of_accounts(frame):
    first = jn.audit(frame, label="kind", **QUICK).sort_index()
    scaled = frame.assign(a=frame["a"] * 1e200, b=frame["b"] + 1e4)
    second = jn.audit(scaled, label="kind", accounts="boundary-laplace", repeats=1).sort_index()
    np.testing.assert_allclose(first["doubt"], second["doubt"], atol=1e-6)
    assert set(by_name(second)) == {"none", "class-conditional", "boundary-laplace"}


@pytest.mark.slow
def test_other_results_are_replaced_only_on_request(frame, tmp_path):
    def run(**options):
        return jn.audit(frame, label="kind", out=tmp_path, **QUICK, **options)

    results = tmp_path / "results.csv"
    run()
    first = results.read_text()
    run()
    assert results.read_text() == first and not list(tmp_path.glob("*.kept*"))
    with pytest.raises(ValueError, match=r"an audit with other seed.*`overwrite=True`"):
        run(seed=1)
    sweep = {"label": "kind", "models": "squared", "rates": 0, "repeats": 1, "out": tmp_path}
    with pytest.raises(ValueError, match=r"holds an audit\."):
        jn.sweep(frame, **sweep)
    jn.sweep(frame, **sweep, overwrite=True)
    assert not (tmp_path / "report.txt").exists()
    with pytest.raises(ValueError, match="a sweep or a comparison"):
        run()
    run(overwrite=True)
    assert results.read_text() == first and not (tmp_path / "run.toml").exists()
    frame.to_csv(results, index=False)
    with pytest.raises(ValueError, match="its own data"):
        jn.audit(results, label="kind", out=tmp_path, overwrite=True)


@pytest.mark.parametrize("again", [{}, {"seed": 1, "overwrite": True}])
def test_an_audit_loses_no_foreign_or_marked_up_file(frame, tmp_path, again):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.warns(UserWarning, match=r"results\.kept\.csv"):
        jn.audit(frame, label="kind", out=tmp_path, **QUICK)
    for name in ("results.csv", "report.txt", "accounts.csv", "audit.json"):
        (tmp_path / name).write_text("checked")
    with pytest.warns(UserWarning, match=r"report\.txt, which has changed"):
        table = jn.audit(frame, label="kind", out=tmp_path, **QUICK, **again)
    assert {file.name: file.read_text() for file in tmp_path.glob("*.kept*")} == {
        "results.kept.csv": "mine",
        "results.kept-2.csv": "checked",
        **dict.fromkeys(("report.kept.txt", "accounts.kept.csv", "audit.kept.json"), "checked"),
    }
    assert list(pd.read_csv(tmp_path / "results.csv")["row"]) == list(table["row"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accounts": ["boundary-laplas"]}, "Did you mean 'boundary-laplace'"),
        ({"folds": 1}, "`folds` must be"),
        ({"folds": 900}, "too few for 900"),
        ({"repeats": 0}, "`repeats` must be"),
        ({"clean_label": "a"}, "`clean_label` has the label"),
        ({"sample": 0}, "`sample` must be"),
        ({"sample": 1001}, "has only 1,000 rows"),
        ({"out": __file__}, "it is a file"),
    ],
)
def test_bad_input(frame, options, message):
    with pytest.raises(ValueError, match=message):
        jn.audit(frame, label="kind", **options)


def test_the_figure_shows_the_bins(frame):
    table = jn.audit(frame, label="kind", **QUICK)
    ax = Figure().subplots()
    assert jn.plot.audit(table, ax=ax) is ax.figure
    (observed,) = (line for line in ax.lines if line.get_label().startswith("observed"))
    assert list(observed.get_ydata()) == [one["observed"] for one in table.attrs["disagreement"]]
    with pytest.raises(ValueError, match=r"jn\.audit returned"):
        jn.plot.audit(pd.DataFrame())


def test_the_command(frame, tmp_path):
    file, out = tmp_path / "labels.csv", tmp_path / "out"
    frame.assign(id=[f"{i:05}" for i in range(ROWS)]).to_csv(file, index=False)
    command = ["audit", str(file), "--label", "kind", "--repeats", "1", "--out", str(out)]
    result = CliRunner().invoke(app, [*command, "--accounts", "none"])
    assert result.exit_code == 0, result.output
    assert "'class-conditional' (pos = " in result.output and "reason to look" in result.output
    written = pd.read_csv(out / "results.csv", dtype={"id": str})
    assert list(written) == ["row", "label", "doubt", "a", "b", "c", "kind", "id", "suggested"]
    assert list(written["id"]) == [f"{row:05}" for row in written["row"]]
    assert len(pd.read_csv(out / "accounts.csv")) == 2
    assert (out / "figure.png").read_bytes().startswith(b"\x89PNG")
    refused = CliRunner().invoke(app, command)
    assert refused.exit_code == 1 and "--overwrite" in refused.output
