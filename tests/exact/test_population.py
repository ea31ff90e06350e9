import subprocess
import sys

import numpy as np
import pytest

import jaxnoise as jn


def load(tmp_path, text, **options):
    path = tmp_path / "mine.csv"
    path.write_text(text)
    return jn.Population.load(path, **options)


@pytest.mark.parametrize(
    "text",
    [
        "a,b,y,weight\n0,2,1,0.25\n1,2,-1,0.5\n1,2,1,0.25\n",
        "Weight;a;b;Label\n0,25;0;2;yes\n0,5;1;2;no\n0,25;1;2;yes\n",
        "a,b,y,count\n0,2,1,1\n1,2,0,2\n1,2,1,1\n",
        "a,b,y,p\n0,2,+1,1/4\n1,2,-1,1/2\n1,2,+1,1/4\n",
    ],
)
def test_a_file_keeps_its_coordinates_as_written(tmp_path, text):
    population = load(tmp_path, text)
    assert (population.name, population.features) == ("mine", ("a", "b"))
    assert population.points.tolist() == [[0, 2], [1, 2], [1, 2]]
    assert population.labels.tolist() == [1, -1, 1]
    assert population.weights.tolist() == [0.25, 0.5, 0.25]


def test_columns_and_the_positive_class_can_be_named(tmp_path):
    text = "a,kind,share\n1,cat,3\n-1,dog,1\n"
    population = load(tmp_path, text, label="kind", weight="share", positive="cat")
    assert (population.labels.tolist(), population.weights.tolist()) == ([1, -1], [0.75, 0.25])


def test_a_file_without_weights_is_a_data_set(tmp_path):
    population = load(tmp_path, "vote,y\nyes,a\nyes,a\nno,b\nyes,b\n", label="y")
    rows = np.column_stack([population.points, population.labels, population.weights])
    assert rows.tolist() == [[-1, 1, 0.25], [1, -1, 0.5], [1, 1, 0.25]]


def test_a_data_sets_risk_is_its_error_rate(data_dir):
    data, coef = jn.datasets.load("vote"), np.random.default_rng(0).normal(size=16)
    errors = np.mean(data.y * (data.X @ coef) < 0)
    assert jn.risk("vote", coef) == pytest.approx(errors, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,y,weight\n1,1,0.5\n,-1,0.5\n", "row 2: 'a' is empty"),
        ("a,y,weight\nred,1,0.5\nblue,-1,0.5\n", "'red' is not a number"),
        ("a,b,weight\n1,1,0.5\n-1,-1,0.5\n", "`label="),
        ("a,y,weight\n1,1,0.5\n-1,-1,-0.5\n", "not negative"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, -1], [1, 0]), "-1 or \\+1"),
        (([1, -1], [1]), "2 points, but labels"),
        (([1, -1], [1, 1], [0, 0]), "above 0"),
        (([1, np.inf], [1, 1]), "finite"),
        (([], []), "shape"),
        (([[1], [1, 2]], [1, 1]), "array of numbers"),
    ],
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        jn.Population(*arguments)


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'case-2'"):
        jn.Population.load("case2")


def test_options_for_files_are_not_silently_ignored_on_a_name():
    with pytest.raises(ValueError, match="`drop` applies only to a file"):
        jn.Population.load("case-2", drop=["x1"])
    with pytest.raises(ValueError, match="no weight column"):
        jn.Population.load("square", weight="x1")
    assert "Ignored `drop`" in jn.Population.load("square", drop=["x1"]).notes[-1]


def test_a_feature_with_a_weights_name_is_not_taken_for_one(tmp_path):
    text = "height,weight,class\n1.7,60,a\n1.8,85,b\n1.6,70,a\n"
    with pytest.raises(ValueError, match=r"`weight=`, or with `keep=`"):
        load(tmp_path, text)
    assert load(tmp_path, text, keep="weight").features == ("height", "weight")
    assert load(tmp_path, text, weight="weight").features == ("height",)
    assert load(tmp_path, "v,w,y\n1,-1,1\n-1,1,-1\n").features == ("v", "w")


def test_the_label_is_found_as_in_any_other_file(tmp_path):
    assert load(tmp_path, "a,weight,outcome\n2,0.5,no\n3,0.5,yes\n").labels.tolist() == [-1, 1]
    text = "x,y,weight,label\n1,-1,0.5,1\n-1,1,0.5,-1\n"
    with pytest.raises(ValueError, match="`label="):
        load(tmp_path, text)
    assert load(tmp_path, text, label="last").features == ("x", "y")


def test_risk_on_a_population_object_needs_no_pandas_and_no_reader():
    script = """
import sys, jaxnoise as jn
jn.risk_surface(jn.Population([1, -1], [1, -1]), [1.0], [0.0], noise="sy-de:p=0.1")
assert not {"pandas", "jaxnoise.data", "jaxnoise.exact.verdicts"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
