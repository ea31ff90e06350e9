"""Under default settings no row is lost, and no class, code or column is taken for another."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxnoise as jn
from jaxnoise.datasets import load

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
