"""What release 0.2 drew, fitted and pickled, and what today's pickles hold."""

import dataclasses
import pickle
import pickletools
import shutil
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import jaxnoise as jn

RELEASE = Path(__file__).parent / "fixtures" / "release-0.2"
sys.path.append(str(RELEASE))
import cases_02 as cases  # noqa: E402


def stored(name):
    return pickle.loads((RELEASE / f"{name}.pickle").read_bytes())


def stored_again(name):
    """Through a pickle of today's."""
    return pickle.loads(pickle.dumps(stored(name)))


@pytest.mark.parametrize("load", [stored, stored_again])
def test_pickled_classifiers_give_the_same_answers(load):
    classifiers = load("classifiers")
    for key, expected in np.load(RELEASE / "classifiers.npz").items():
        name, _, method = key.rpartition("/")
        found = getattr(classifiers[name], method)(cases.BITS)
        if method == "predict":
            np.testing.assert_array_equal(found, expected, err_msg=key)
        else:
            np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12, err_msg=key)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wrapped/2", "told/2", "matrix/2", "backward/3", "own/3"])
def test_a_pickled_classifier_fits_again_as_it_did(name):
    classifier = stored_again("classifiers")[name]
    before = classifier.coef_
    classifier.fit(cases.BITS, cases.LABELS[int(name[-1])])
    np.testing.assert_allclose(classifier.coef_, before, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("load", [stored, stored_again])
def test_other_pickled_objects_work(load):
    objects, answers = load("objects"), np.load(RELEASE / "objects.npz")
    for name, fit in objects["fits"].items():
        found = fit.predict_proba(cases.BITS)
        np.testing.assert_allclose(found, answers[f"fit/{name}"], atol=1e-6, err_msg=name)
    for name, noise in objects["noises"].items():
        found = cases.drawn(name, noise)
        np.testing.assert_allclose(found, answers[f"noise/{name}"], atol=1e-6, err_msg=name)
    for name, model in cases.curved().items():
        assert objects["curved"][name].options == model.options
    table, square = objects["datasets"]
    assert table.classes == ("ant", "bee", "cat") and table.group_ids.max() == 29
    assert square.draw(np.random.default_rng(0), 5)[0].shape == (5, 2)
    assert (
        objects["verdict"].summary
        == jn.robustness("example-1", "sy-de:p=0.4", loss="squared").summary
    )
    assert objects["populations"][0].name == "case-2" and objects["cell"].X_train.shape == (72, 3)


def test_old_pickles_are_given_what_their_classes_have_gained():
    for classifier in stored("classifiers").values():
        assert vars(classifier).keys() >= jn.NoiseClassifier().get_params().keys()
    objects = stored("objects")
    for thing in (*objects["datasets"], objects["cell"]):
        assert vars(thing).keys() >= {field.name for field in dataclasses.fields(thing)}


def test_a_new_pickle_names_no_class_but_the_classifiers():
    objects = stored("objects")
    del objects["datasets"][1]  # which draws its rows with a function of ours
    content = pickle.dumps([objects, stored("classifiers")])
    texts = {text for _, text, _ in pickletools.genops(content) if isinstance(text, str)}
    assert {text for text in texts if text.startswith("jaxnoise.")} == {
        "jaxnoise.estimator",
        "jaxnoise.migrations.pickles",
    }


@pytest.mark.parametrize("name", jn.noise.NAMES)
def test_every_named_noise_pickles_as_plain_state(name):
    needed = {"class-conditional": ":pos=0.3", "transition": ":matrix=0.9/0.1/0.3/0.7"}
    noise = jn.noise.get(name + needed.get(name, ""))
    content = pickle.dumps(noise)
    assert b"jaxnoise.noise" not in content
    assert repr(pickle.loads(content)) == repr(noise)


@pytest.mark.slow
def test_a_batch_of_fits_pickles():
    def fit(rate):
        return jn.fit(jn.models.get("forward-logistic", pos=rate), cases.X, cases.Y)

    fits = jax.vmap(fit)(np.array([0.1, 0.2]))
    again = pickle.loads(pickle.dumps(fits))
    np.testing.assert_array_equal(again.flip_probability(cases.X), fits.flip_probability(cases.X))


@pytest.mark.slow
@pytest.mark.parametrize("case", cases.STUDIES)
def test_splits_draws_and_convex_fits_are_the_releases(case):
    run, options = cases.STUDIES[case]
    table = getattr(jn, run)(**options, group=False)
    expected = pd.read_csv(RELEASE / "studies.csv", index_col=["case", "row"]).loc[case]
    expected = expected.dropna(axis=1, how="all").rename_axis(None)
    # A forecast from so few rows is now left empty.
    emptied = expected.filter(regex="^forecast_|variance|rows_per").columns
    expected = expected.drop(columns=["steps", "positive", *emptied], errors="ignore")
    pd.testing.assert_frame_equal(
        table[expected.columns], expected, check_dtype=False, rtol=1e-4, atol=1e-6
    )


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="a record digests Python's bytecode")
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_folder_of_own_code_opens_for_the_same_code_alone(tmp_path):
    out = shutil.copytree(RELEASE / "own-code", tmp_path / "run")
    study = cases.folder_study() | {"group": False, "missing": "drop", "out": out}
    with pytest.warns(UserWarning, match="made by jaxnoise 0.2"):
        table = jn.sweep(**study)
    np.testing.assert_allclose(table.objective, pd.read_csv(out / "results.csv").objective)
    changed = study["models"] | {"options": jn.models.get(cases.own.tempered, t=3)}
    with pytest.raises(ValueError, match="a different run"):
        jn.sweep(**study | {"models": changed})
