"""Under default settings no row is lost, and no class, code or column is taken for another."""

import ast
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app
from jaxnoise.datasets import load
from tests.records import run, settings_of

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
K = np.arange(300) % 4
FRAME = pd.DataFrame(X, columns=list("abc")).assign(label=K % 2)
GRADES = ["poor", "fair", "good", "excellent"]


def test_a_gap_costs_no_row():
    frame = FRAME.assign(a=FRAME.a.mask(K == 0))
    assert_array_equal(load(frame).X[:, 0], frame.a.fillna(frame.a.median()))
    assert len(load(frame, missing="drop").y) == 225


@pytest.mark.parametrize("levels", [GRADES, [30, 10, 20, 5]])
def test_an_ordered_category_keeps_its_order(levels, tmp_path):
    y = pd.Categorical.from_codes(K, levels, ordered=True)
    FRAME.assign(label=y).to_parquet(tmp_path / "t.parquet")
    forms = [FRAME.assign(label=y), (X, y), (FRAME[["a", "b"]], pd.Series(y))]
    for form in forms + [tmp_path / "t.parquet"] * (levels is GRADES):
        assert load(form).classes == tuple(levels)
        assert_array_equal(load(form).y, K)
    assert load((X[K < 2], y[K < 2])).positive == levels[1]
    assert load((X, y.as_unordered())).classes == tuple(sorted(levels))


@pytest.mark.parametrize("codes", [["0215", "215", "0360", "360"], ["01", "1", "01", "1"]])
def test_class_codes_that_differ_by_zeros_stay_apart(codes, save):
    labels = np.array(codes)[K]
    path = save(FRAME.assign(label=labels, truth=codes[0]).to_csv(index=False))
    for data in (load(path, label="label", clean_label="truth"), load((X, labels))):
        assert_array_equal(np.array(data.classes)[np.maximum(data.y, 0).astype(int)], labels)
        assert data.clean_y is None or (data.clean_y == data.y[0]).all()


def test_a_zero_padded_column_is_a_category(save):
    frame = FRAME.assign(zip=np.array(["01011", "1011", "20022", "03033"])[K])
    path = save(
        frame.assign(
            depth=[f"{k:04.1f}" for k in K], sku=[f"{7 * k:05}" for k in range(300)]
        ).to_csv(index=False)
    )
    assert load(path).features[3:] == ("zip=01011", "zip=1011", "zip=03033", "zip=20022", "depth")
    assert load(path, detect_codes=False).features[3:] == ("zip", "depth", "sku")


@pytest.mark.parametrize("code", [999999, -999, 9999, 999.9, 123456, 1e12, -3.4e38])
@pytest.mark.parametrize("rows", [1, 30])
def test_a_code_among_amounts_is_refused_by_name(code, rows):
    coded = X.copy()
    coded[5 : 5 + rows, 1] = code
    frame = FRAME.assign(b=coded[:, 1])
    for form, place in ((frame, "row 5, column 'b'"), ((coded, K), r"X\[5, 1\]")):
        with pytest.raises(ValueError, match=f"{place}.*missing_values=.*detect_codes=False"):
            load(form)
        assert load(form, detect_codes=False).X[5, 1] == code
    assert abs(load(frame, missing_values=code).X[5, 1]) < 0.2


SURVEY = FRAME.assign(
    children=np.where(np.arange(300) < 3, 99, np.arange(300) // 75),
    age=np.r_[RNG.integers(18, 95, 299), 99],
    pulse=np.r_[RNG.integers(30, 50, 298), 99, 40],
    region=np.array(["north", "south", "NA", "east"])[K],
)


def advised(call):
    with pytest.raises(ValueError, match="far from") as error:
        call()
    return ast.literal_eval(re.search("`missing_values=(.*?)`", str(error.value))[1])


def test_the_advice_on_a_code_spares_true_values_and_the_usual_gaps():
    with pytest.raises(ValueError, match="also the extreme of 'age'"):
        load(SURVEY)
    advice = advised(lambda: load(SURVEY))
    assert advice == {"children": 99, "pulse": 99}
    assert advised(lambda: load(SURVEY, missing_values={"children": 99})) == advice
    data = load(SURVEY, missing_values=advice)
    assert data.X[:, 3:6].max(0).tolist() == [3, 99, 49] and "region=NA" not in data.features
    assert advised(lambda: load(SURVEY, missing_values="?")) == {"*": "?"} | advice
    assert "region=NA" in load(SURVEY, missing_values={"*": "?"} | advice).features
    with pytest.raises(ValueError, match="Did you mean 'children'"):
        load(SURVEY, missing_values={"childen": 99})


def test_the_command_lines_advice_runs_and_is_recorded(save, tmp_path):
    path, out = (
        save(SURVEY.rename(columns={"pulse": "my pulse"}).to_csv(index=False)),
        tmp_path / "o",
    )
    line = ["fit", str(path), "--model", "squared", "--alpha", "1", "--out", str(out)]
    said = CliRunner().invoke(app, line).output
    advice = shlex.split(re.search(r"give (--missing-values '.*?')", said)[1])
    assert advice == ["--missing-values", "children=99,my pulse=99"]
    assert CliRunner().invoke(app, line + advice).exit_code == 0
    assert "'children', 'my pulse'" in str(jn.load_model(out).predict(path).attrs["notes"])
    options = {"missing_values": {"children": {99}, "my pulse": 99}, "models": DummyClassifier()}
    jn.sweep(path, rates=0, repeats=1, out=tmp_path / "run", **options)
    recorded = settings_of(tmp_path / "run")["missing_values"]
    assert recorded == {"children": [99], "my pulse": 99}
    run("sweep", "--spec", tmp_path / "run", "--models", "sklearn.dummy:DummyClassifier")


@pytest.mark.parametrize("highest", [(5, 900, 990), (300, 400), (700, 800, 850)])
def test_a_code_in_the_same_rows_of_several_columns(highest):
    amounts = pd.DataFrame(RNG.uniform(0, highest, (300, len(highest)))).add_prefix("v")
    amounts.iloc[10:14] = 999
    assert advised(lambda: load(FRAME.join(amounts))) == dict.fromkeys(amounts, 999)


def test_a_pupil_may_have_99_in_every_subject():
    marks = pd.DataFrame(np.random.default_rng(0).uniform(45, 85, (300, 3)).round()).add_prefix("v")
    marks.iloc[7] = 99
    assert load(FRAME.join(marks)).X.max() == 99


@pytest.mark.parametrize("code", [999, 123456])
def test_a_code_in_a_test_set_of_any_size(code, save):
    test = FRAME.head(2).assign(b=[0.5, code])
    for form in (test, save(test.to_csv(index=False))):
        with pytest.raises(ValueError, match=f"test set, data row 2, column 'b', is {code}"):
            jn.sweep_cell(FRAME, test=form, rate=0)
    assert abs(jn.sweep_cell(FRAME, test=test, rate=0, missing_values={"b": code}).X_test).max() < 3
    arrays = {"test": (test[list("abc")].to_numpy(), [0, 1]), "rate": 0}
    with pytest.raises(ValueError, match=f"test set.*missing_values={{'1': {code}}}"):
        jn.sweep_cell((X, K % 2), **arrays)
    assert jn.sweep_cell((X, K % 2), detect_codes=False, **arrays).X_test.max() > 500


@pytest.mark.parametrize(
    "options",
    [{"drop": "b"}, {"label": "c"}, {"missing": "drop"}, {"missing_values": 0}, {"classes": 3}],
)
def test_a_dataset_refuses_options_that_it_was_not_read_with(options):
    data = load(FRAME.assign(a=FRAME.a.mask(K == 0)))
    for call in (load, jn.sweep, jn.compare, jn.audit, jn.fit_table):
        with pytest.raises(ValueError, match=f"Dataset already.*`{min(options)}`"):
            call(data, **options)


def test_a_dataset_takes_its_own_options_and_true_labels():
    frame = FRAME.assign(truth=K // 2)
    data = load(frame, drop="truth")
    assert load(data, drop="truth", label="LABEL", missing="drop", detect_codes=False) is data
    for clean_label in ("truth", K // 2):
        assert_array_equal(load(data, clean_label=clean_label).clean_y > 0, K // 2)
    for call in (load, jn.audit):
        with pytest.raises(ValueError, match="'truth' as a feature"):
            call(load(frame), clean_label="truth")


def test_a_point_that_may_group_thousands_is_not_guessed(save):
    path = save("n;label\n987;a\n1.234;b\n12;a\n")
    with pytest.raises(ValueError, match=r"line 3.*`decimal="):
        load(path)
    assert load(path, decimal=",").X.ravel().tolist() == [987, 1234, 12]
    assert load(save("n;m;label\n987;0.5;a\n1.234;1;b\n12;2;a\n")).X[1, 0] == 1.234


def test_heavy_tails_are_no_codes():
    rng, shape = np.random.default_rng(1), (300, 50)
    tails = [rng.lognormal(0, 3, shape), rng.standard_cauchy(shape), rng.pareto(0.8, shape)]
    tails += [rng.zipf(1.7, shape), rng.lognormal(8, 2, shape).round() * (rng.random(shape) < 0.1)]
    for table in tails:
        assert_array_equal(load((table, K)).X, table)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_is_not_variation(dtype):
    dose = np.where(K == 1, np.nextafter(dtype(0.3), dtype(1)), dtype(0.3))
    assert load(FRAME.assign(dose=dose)).features == ("a", "b", "c")
    table = np.c_[X, dose, 1e-20 * X[:, 0], 1e7 + K].astype(dtype)
    data = load((table, K))
    assert (np.ptp(data.X, axis=0) > 0).tolist() == [True] * 3 + [False, True, True]
    assert_array_equal(data.X[:, 4:], table[:, 4:])
    assert np.ptp(table[:, 3]) > 0


def test_keels_arff(save):
    head = (
        "@relation t\n@attribute Kind{u, v}\n@attribute A real[-9.0,9.0]\n"
        "@attribute Class integer [0, 9]\n@inputs A, Class\n@output Kind\n@data\n"
    )
    data = load(save(head + "u, 1.5, 3\nv, <null>, 4\nv, 2.5, 9\nu, 4.5, 1\n", "t.dat"))
    assert_array_equal(
        np.c_[data.X, data.y], [[1.5, 3, -1], [2.5, 4, 1], [2.5, 9, 1], [4.5, 1, -1]]
    )


def test_a_header_that_omits_the_label(save):
    path = save("a,b,c\n" + FRAME.set_index("label").to_csv(header=False))
    data = load(path, label="first")
    assert data.features == ("a", "b", "c")
    assert_allclose(np.c_[data.X, data.y > 0], FRAME)
    with pytest.raises(ValueError, match="give `label='first'`"):
        load(path)


def test_a_missing_clean_label_means_not_checked(save):
    checked = np.arange(300) < 20
    truth = (1 - FRAME.label).where(checked)
    frame = FRAME.assign(truth=truth)
    forms = (frame, "truth"), (save(frame.to_csv(index=False)), "truth"), ((X, K % 2), truth)
    for source, clean_label in forms:
        data = load(source, clean_label=clean_label)
        assert_array_equal(data.checked, checked)
        assert_array_equal(data.clean_y, np.where(checked, -data.y, data.y))
    assert load(frame, clean_label="truth", missing="drop").checked.tolist() == [True] * 20
    assert not load(FRAME).checked.any()
    for study in (jn.sweep, jn.compare):
        with pytest.raises(ValueError, match="'truth' is empty in 280 of 300 rows"):
            study(frame, clean_label="truth")


@pytest.mark.parametrize(("present", "prefix"), [(3, ""), (3, "p_"), (2, "p_")])
def test_probabilities_of_a_class_that_labels_no_row(present, prefix):
    true = np.r_[3, 3, K[present > K]]
    given = np.r_[0, 1, (true[2] + 1) % present, true[3:]]
    P = pd.DataFrame(0.05 + 0.8 * np.eye(4)[true], columns=GRADES).add_prefix(prefix)
    top = jn.audit(np.array(GRADES)[given], probabilities=P).head(3).sort_values("row")
    assert top.row.tolist() == [0, 1, 2]
    assert top.suggested.tolist() == ["excellent", "excellent", "poor"]
