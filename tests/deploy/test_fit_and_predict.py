"""`fit_table`, a saved model, and the commands `fit` and `predict`."""

import csv
import itertools
import json
import pickle
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app
from tests.deploy.customers import FEATURES, NEW, TRAIN, customers, fitted

STORED = Path(__file__).parents[1] / "fixtures" / "format-3"


def coded(table):
    """As the manual says that features are coded."""
    numbers = table[["age", "income"]]
    numbers = (numbers - TRAIN[numbers.columns].mean()) / TRAIN[numbers.columns].std(ddof=0)
    signs = [*(table.city == city for city in ("Köln", "Lyon", "Oslo")), table.member == "yes"]
    return np.column_stack([numbers, 2.0 * np.transpose(signs) - 1])


def chances(table):
    return table.filter(regex="^p_").to_numpy(float)


def run(line, code=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture(scope="module")
def model():
    return fitted()


@pytest.fixture
def here(model, tmp_path, monkeypatch):
    """A working folder with the saved `model` and new.csv."""
    monkeypatch.chdir(tmp_path)
    model.save("model")
    NEW[FEATURES].to_csv("new.csv", index=False)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("label", ["y", "grade"])
def test_the_saved_model_is_scikit_learns_logistic_regression(label, tmp_path):
    first = fitted(label, out=tmp_path)
    found = jn.load_model(tmp_path).predict(NEW[FEATURES])
    pd.testing.assert_frame_equal(found, first.predict(NEW[FEATURES]), check_exact=True)
    peer = LogisticRegression(C=1 / first.record["chosen"]["alpha"], tol=1e-10, max_iter=5000)
    peer.fit(coded(TRAIN), TRAIN[label])
    assert list(found) == [*FEATURES, "predicted", *(f"p_{name}" for name in peer.classes_)]
    assert found.predicted.tolist() == peer.predict(coded(NEW)).tolist()
    np.testing.assert_allclose(chances(found), peer.predict_proba(coded(NEW)), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *("probit", "laplace", "gaussian", "asym-laplace", "flip-logistic"),
        *("forward-logistic:pos=0.2,neg=0.1", "unbiased-laplace:pos=0.05,neg=0.1"),
    ],
)
def test_probabilities_are_those_of_the_loss(name, tmp_path, x64):
    found = fitted(model=name, alpha=4, beta=4, out=tmp_path).predict(NEW)
    lam = json.loads((tmp_path / "model.json").read_bytes())["lam"]
    with np.load(tmp_path / "weights.npz") as saved:
        scores = coded(NEW) @ saved["weights_0"][0] + saved["bias_0"]
    logs = jn.models.get(name).class_log_probabilities(jnp.asarray(scores), {"lam": lam})
    np.testing.assert_allclose(chances(found), np.exp(logs).T, atol=1e-9)
    assert (lam != 1) == name.startswith("asym-")
    assert (found.predicted == NEW.y).mean() > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("name", ["rbf:features=64", "mlp:hidden=16/8"])
@pytest.mark.parametrize("label", ["ring", "grade"])
def test_a_curved_model_scores_as_it_does_in_a_sweep(name, label, tmp_path):
    fitted(label, model=name, alpha=0.5, out=tmp_path)
    found = jn.load_model(tmp_path).predict(NEW)
    tables = {"data": TRAIN[[*FEATURES, label]], "test": NEW[[*FEATURES, label]]}
    swept = jn.sweep(**tables, label=label, models=name, alpha=0.5, rates=0, repeats=1).iloc[0]
    # A network's batches follow the order of the rows, which a sweep shuffles.
    margin = 1e-6 if name.startswith("rbf") else 0.06
    own = [row[f"p_{row[label]}"] for _, row in found.iterrows()]
    assert -np.log(own).mean() == pytest.approx(swept.log_loss, abs=margin)
    assert (found.predicted == NEW[label]).mean() == pytest.approx(swept.accuracy, abs=margin)
    assert swept.accuracy > 0.7


@pytest.mark.slow
def test_options_are_tuned_too():
    found = fitted("ring", model="rbf:features=64", model_grid={"width": [0.01, 1]})
    assert found.record["chosen"]["width"] == 1
    assert (found.predict(NEW).predicted == NEW.ring).mean() > 0.8


def test_a_model_without_probabilities_gives_only_labels():
    found = fitted(model="squared").predict(NEW[FEATURES])
    assert list(found) == [*FEATURES, "predicted"]
    assert (found.predicted == NEW.y).mean() > 0.8


@pytest.mark.slow
def test_the_score_is_of_held_out_rows(model):
    true = (model.predict(NEW).predicted == NEW.y).mean()
    assert model.record["held_out"] == {
        "given": {"accuracy": pytest.approx(true, abs=0.06), "rows": 200}
    }
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 70)), np.arange(80) % 2
    memorising = jn.fit_table((X, y), model="squared", alpha=[0.01, 0.1])
    assert (memorising.predict(X).predicted == y).mean() > 0.95
    assert memorising.record["held_out"]["given"]["accuracy"] < 0.65


@pytest.mark.slow
def test_other_models_get_the_checked_labels_replaced():
    table = TRAIN[FEATURES].assign(y=np.roll(TRAIN.y, 1), truth=TRAIN.y.where(TRAIN.index < 150))
    found = jn.fit_table(table, label="y", clean_label="truth", model="logistic", alpha=1)
    mended = fitted(table=table.assign(y=table.truth.fillna(table.y)), alpha=1)
    np.testing.assert_allclose(chances(found.predict(NEW)), chances(mended.predict(NEW)))
    scores = found.record["held_out"]
    assert scores["checked"]["rows"] == 150
    assert scores["checked"]["accuracy"] > 0.8 > 0.65 > scores["given"]["accuracy"]


def misled(label, classes):
    """600 rows, where most of those from Oslo were given the next class."""
    table = customers(600, seed=2)
    wrong = (table.city == "Oslo") & (table.index % 5 > 0)
    following = table[label].replace(dict(itertools.pairwise(classes)))
    return table[FEATURES].assign(given=table[label].mask(wrong, following), truth=table[label])


@pytest.mark.slow
@pytest.mark.parametrize(("label", "classes"), [("y", ["leave", "stay"]), ("grade", list("abc"))])
def test_checked_rows_mend_the_default_model(label, classes, tmp_path):
    table = misled(label, classes)
    table["truth"] = table.truth.where(table.index < 100)
    table.to_csv(tmp_path / "my.csv", index=False)
    said = run(f"fit {tmp_path}/my.csv --label given --clean-label truth --out {tmp_path}/m").stdout
    assert "Fitted checked-logistic to 600 rows. Tuning by log-loss chose α = " in said
    assert "against the true labels of 100 checked rows" in said
    model, plain = jn.load_model(tmp_path / "m"), fitted("given", table)
    mended, noisy = ((one.predict(NEW).predicted == NEW[label]).mean() for one in (model, plain))
    assert mended > noisy + 0.03
    score = model.record["held_out"]["checked"]
    assert score["accuracy"] == pytest.approx(mended, abs=0.1)
    wilson = binomtest(round(100 * score["accuracy"]), 100).proportion_ci(method="wilson")
    assert score["interval"] == pytest.approx(list(wilson))


@pytest.mark.slow
def test_a_checked_row_is_scored_without_its_true_label():
    rng = np.random.default_rng(0)
    X, (given, truth) = rng.normal(size=(120, 70)), rng.integers(2, size=(2, 120))
    truth = np.where(np.arange(120) < 80, truth, np.nan)
    model = jn.fit_table((X, given), clean_label=truth, alpha=0.1)
    assert (model.predict(X).predicted == truth)[:80].mean() > 0.85
    assert model.record["held_out"]["checked"]["accuracy"] < 0.65


@pytest.mark.slow
def test_rows_that_were_picked_are_only_replaced():
    table = misled("y", ["leave", "stay"])[:200]
    table["truth"] = table.truth.where(table.truth != table.given)
    model = jn.fit_table(table, label="given", clean_label="truth")
    assert list(model.record["held_out"]) == ["given"]
    assert "do not look drawn at random" in model.describe()
    mended = fitted("given", table.assign(given=table.truth.fillna(table.given)))
    np.testing.assert_allclose(chances(model.predict(NEW)), chances(mended.predict(NEW)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "checked-logistic"}, "give them in `clean_label`"),
        ({"model": "forward-logistic"}, "no noise rates to correct for"),
        ({"model": LogisticRegression()}, "a saved model holds only numbers"),
        ({"model": ["logistic", "hinge"]}, "Give one `model`"),
        ({"tune_by": "clean-accuracy"}, "oracle"),
        ({"table": TRAIN[:9]}, "has 9 rows with a label"),
        ({"group": np.arange(200) % 2}, "has 2 groups"),
    ],
)
def test_what_cannot_be_fitted_is_refused(settings, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        fitted(**settings, out=tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_columns_are_found_by_name_and_others_pass_through(model):
    table = NEW.iloc[::-1, ::-1].rename(columns={"age": "Age ", "grade": "predicted"})
    found = model.predict(table)
    pd.testing.assert_frame_equal(
        found.iloc[:, :-3], table.rename(columns={"predicted": "predicted_input"})
    )
    np.testing.assert_allclose(chances(found), chances(model.predict(NEW))[::-1])


@pytest.mark.parametrize("missing", ["impute", "drop"])
def test_gaps_take_the_training_rows_usual_values(missing):
    model = fitted(missing=missing)
    usual = {**TRAIN[FEATURES[:2]].median(), **TRAIN[FEATURES[2:]].mode().iloc[0]}
    found = model.predict(pd.DataFrame([dict.fromkeys(FEATURES)]))
    np.testing.assert_allclose(chances(found), chances(model.predict(pd.DataFrame([usual]))))


@pytest.mark.parametrize("column", ["city", "member"])
def test_a_new_category_lies_amid_the_known_ones(model, column):
    def log_odds(value):
        return np.diff(np.log(chances(model.predict(NEW.assign(**{column: value})))))

    with pytest.warns(UserWarning, match=f"'{column}': 'other' is not among.*300 rows"):
        found = log_odds("other")
    known = [log_odds(value) for value in TRAIN[column].unique()]
    np.testing.assert_allclose(found, np.mean(known, 0), atol=1e-5)


def test_a_table_without_names_goes_by_position(tmp_path):
    numbers = TRAIN[["y", "age", "income"]]
    numbers.to_csv(tmp_path / "train.csv", index=False, header=False)
    numbers.iloc[:, 1:].to_csv(tmp_path / "new.csv", index=False, header=False)
    model = jn.fit_table(tmp_path / "train.csv", label="first")
    X = numbers.iloc[:, 1:].to_numpy()
    expected = chances(jn.fit_table((X, TRAIN.y)).predict(X))
    for name in ("train.csv", "new.csv"):
        np.testing.assert_allclose(chances(model.predict(tmp_path / name)), expected)
    with pytest.raises(ValueError, match="1 column without names, but the model takes 3 or 2"):
        model.predict(X[:, :1])


def test_names_that_are_numbers_are_still_a_header(tmp_path):
    table = pd.DataFrame({"2023": TRAIN.age, "2024": TRAIN.income, "y": TRAIN.y})
    model = jn.fit_table(table, label="y")
    table.drop(columns="y").to_csv(tmp_path / "new.csv", index=False)
    found = model.predict(tmp_path / "new.csv")
    np.testing.assert_allclose(chances(found), chances(model.predict(table)))


def test_the_commands_go_from_a_table_to_a_labelled_file(here, model):
    TRAIN.to_csv("my.csv", index=False)
    said = run("fit my.csv --label y --drop grade,ring --out fitted").stdout
    assert "my: 200 rows, 6 features" in said and "Tuning by log-loss chose α = " in said
    assert "against the given labels of 200 rows" in said
    assert "new.csv: 300 rows" in run("predict fitted new.csv --out predicted.csv").stdout
    pd.testing.assert_frame_equal(pd.read_csv("predicted.csv"), model.predict(NEW[FEATURES]))


@pytest.mark.parametrize("rows", [1, 2, 4])
def test_a_spreadsheets_file_keeps_its_rows_and_cells(here, model, rows):
    lines = [
        ["ref", "member", "city", "income", "age", "remark"],
        ["A-08", "YES", "Köln", "3.100,50", "41,50", "=1+1"],
        ["A-09", "no", "lyon", "NA", "30", "a; b"],
        ["A-09", "no", "lyon", "NA", "30", "a; b"],
        ["A-10", "", "", "", "", ""],
    ][: rows + 1]
    with Path("sheet.csv").open("w", encoding="utf-16", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["Customers"], *lines])
    run("predict model sheet.csv --out out.csv")
    lines[1][-1] = "'=1+1"
    assert [row[:-3] for row in rows_of("out.csv")] == lines
    meant = [[41.5, 3100.5, "Köln", "yes"], *[[30, None, "Lyon", "no"]] * 2, [None] * 4][:rows]
    expected = model.predict(pd.DataFrame(meant, columns=FEATURES))
    np.testing.assert_allclose(chances(pd.read_csv("out.csv")), chances(expected))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age,city\n30,Oslo", "lacks 2 columns that the training data has: 'income', 'member'"),
        ("age,income,city,member\n", "has no data rows"),
        ("30,2000,Oslo,no\n31,2100,Oslo,no", "has no header"),
        ("age,income,city,member,age\n30,1,Oslo,no,50", "2 columns named 'age'"),
        ("age,income,city,member\n30,2,Oslo,no\n30,2,Oslo,no\nold,2,Oslo,no", "line 4.*'old'"),
        ("age,income,city,member\n999999,2000,Oslo,no", "line 2.*--missing-values age=999999"),
    ],
)
def test_a_file_that_cannot_be_labelled_is_one_clear_error(here, text, message):
    Path("bad.csv").write_text(text)
    [line] = run("predict model bad.csv --out out.csv", 1).stderr.splitlines()
    assert pd.Series([line]).str.contains(message).item(), line
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("out", ["new.csv", "model/../new.csv", "link.csv", "model/model.json"])
def test_predict_never_replaces_what_it_reads(here, out):
    Path("link.csv").symlink_to("new.csv")
    before = Path(out).read_bytes()
    assert "Choose another --out" in run(f"predict model new.csv --out {out}", 1).stderr
    assert Path(out).read_bytes() == before


def test_predict_keeps_a_file_in_its_way_and_leaves_nothing_else(here):
    Path("out.csv").write_text("mine")
    for _ in range(2):
        run("predict model new.csv --out out.csv")
    assert {path.name for path in here.iterdir()} == {"model", "new.csv", "out.csv", "out.kept.csv"}
    assert Path("out.kept.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("trained", "new", "agree"),
    [("%", "%", True), ("$", "", True), ("%", "", False), ("", "%", False), ("$", "€", False)],
)
def test_numbers_in_another_unit_are_refused(trained, new, agree, model, tmp_path):
    def written(table, unit):
        return table.assign(age=table.age.astype(str) + unit)

    fitted(table=written(TRAIN, trained), out=tmp_path)
    loaded = jn.load_model(tmp_path)
    if agree:
        np.testing.assert_allclose(
            chances(loaded.predict(written(NEW, new))), chances(model.predict(NEW))
        )
        return
    with pytest.raises(ValueError, match=r"column 'age'.* another scale"):
        loaded.predict(written(NEW, new))
    tables = {"data": written(TRAIN, trained), "test": written(NEW, new)}
    with pytest.raises(ValueError, match=r"column 'age'.* another scale"):
        jn.sweep(**tables, label="y", drop=["grade", "ring"])


def test_a_different_model_is_replaced_only_when_asked(here):
    fitted(out="model")
    with pytest.raises(ValueError, match="holds a model with other data or settings"):
        fitted(alpha=3, out="model")
    fitted(alpha=3, out="model", overwrite=True)
    assert jn.load_model("model").record["chosen"] == {"alpha": 3}


def edit(**changes):
    return lambda content: json.dumps(json.loads(content) | changes).encode()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.json", None, "not a saved model: it holds no model.json"),
        ("model.json", lambda content: content[:99], "damaged: model.json cannot be read"),
        ("model.json", lambda _: b"[]", "damaged: model.json cannot be read"),
        ("model.json", edit(link="other"), "damaged: model.json cannot be read"),
        ("model.json", edit(classes=["a", "b", "c"]), "damaged: model.json does not describe"),
        ("model.json", edit(columns=[]), "damaged: model.json does not describe"),
        ("model.json", edit(layers=2), "damaged: model.json does not describe"),
        ("model.json", edit(format=4, columns=None), "has format 4.*Upgrade jaxnoise"),
        ("weights.npz", None, "damaged: weights.npz is missing"),
        ("weights.npz", lambda content: content[:-9], "damaged: weights.npz is not the file"),
    ],
)
def test_a_damaged_or_later_model_is_refused(here, name, change, message):
    file = here / "model" / name
    file.write_bytes(change(file.read_bytes())) if change else file.unlink()
    with pytest.raises(ValueError, match=message):
        jn.load_model("model")


def test_a_pickled_model_names_no_class_of_ours(model):
    content = pickle.dumps(model)
    assert b"jaxnoise.deploy" not in content
    pd.testing.assert_frame_equal(pickle.loads(content).predict(NEW), model.predict(NEW))


@pytest.mark.parametrize("name", ["linear", "kernel", "network"])
def test_models_of_format_3_predict_as_they_did(name):
    found = jn.load_model(STORED / name).predict(STORED / "new.csv")
    expected = pd.read_csv(STORED / f"{name}.csv")
    assert list(found) == list(expected)
    assert found.predicted.tolist() == expected.predicted.tolist()
    np.testing.assert_allclose(chances(found), chances(expected), rtol=1e-9)


def test_predict_does_not_load_jax(tmp_path):
    shutil.copytree(STORED / "network", tmp_path / "model")
    line = ["predict", tmp_path / "model", STORED / "new.csv", "--out", tmp_path / "out.csv"]
    script = (
        "import sys; from jaxnoise.cli import app; app(standalone_mode=False); "
        "assert not {'jax', 'sklearn', 'matplotlib'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, *line], check=True)
    assert len(rows_of(tmp_path / "out.csv")) == len(rows_of(STORED / "new.csv"))


@pytest.mark.parametrize("form", ["column", "array", "data set"])
def test_unchecked_rows_are_kept_however_the_checked_ones_are_given(form):
    table = TRAIN[[*FEATURES, "y"]].dropna()
    truth = table["y"].astype(object).where(np.arange(len(table)) % 5 == 0)
    given = {
        "column": {"data": table.assign(truth=truth), "label": "y", "clean_label": "truth"},
        "array": {"data": table, "label": "y", "clean_label": truth.to_numpy()},
        "data set": {"data": jn.datasets.load(table, label="y"), "clean_label": truth.to_numpy()},
    }
    record = jn.fit_table(**given[form], model="logistic", alpha=1, missing="drop").record
    assert (record["rows"], record["checked"]) == (len(table), truth.count())


def test_a_benchmarks_true_labels_are_used_only_when_asked_for():
    data = jn.datasets.load(
        TRAIN[[*FEATURES, "y"]].assign(truth=TRAIN.y), label="y", clean_label="truth"
    )
    assert jn.fit_table(data, alpha=1).record["checked"] == 0
    assert jn.fit_table(data, alpha=1, clean_label="truth").record["checked"] == len(TRAIN)


@pytest.mark.parametrize(
    ("levels", "written", "options"),
    [([0.5, 1.5, 2.5], ("0,5", "1,5"), {}), ([1000, 1, 2], ("1.000", "1"), {"decimal": ","})],
)
def test_a_word_among_numeric_levels_spoils_no_other_row(tmp_path, levels, written, options):
    rng = np.random.default_rng(0)
    level = rng.integers(3, size=200)
    table = pd.DataFrame({"dose": np.take(levels, level), "age": rng.normal(size=200)})
    table["y"] = rng.random(200) < (1 + level) / 4
    model = jn.fit_table(table, label="y", categorical="dose", alpha=1)
    (tmp_path / "new.csv").write_text("dose;age\n{};0,1\n{};0,2\nunsure;0,3\n".format(*written))
    with pytest.warns(UserWarning, match="line 4.*'unsure'.* 1 row"):
        found = model.predict(tmp_path / "new.csv", **options)
    expected = model.predict(pd.DataFrame({"dose": levels[:2], "age": [0.1, 0.2]}))
    np.testing.assert_allclose(found["p_True"][:2], expected["p_True"])
