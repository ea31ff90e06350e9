"""What a new user gets wrong first, and what the error then says."""

import pickle

import jax
import numpy as np
import optax
import pytest

import jaxnoise as jn

X = np.random.default_rng(0).normal(size=(40, 2))
Y = np.sign(X[:, 0] + X[::-1, 1])


@pytest.mark.parametrize(
    ("function", "wrong", "meant"),
    [
        (jn.sweep, "rate", "rates"),
        (jn.sweep, "seperator", "separator"),
        (jn.forecast, "model", "models"),
        (jn.compare, "n_folds", "folds"),
        (jn.sweep_cell, "rates", "rate"),
        (jn.datasets.load, "labels", "label"),
        (jn.Population.load, "weights", "weight"),
    ],
)
def test_an_unknown_keyword_suggests_the_functions_own(function, wrong, meant):
    with pytest.raises(ValueError, match=f"Unknown option '{wrong}'. Did you mean '{meant}'"):
        function("wdbc", **{wrong: 1})


def test_an_optimizer_with_parameters_of_its_own_is_refused_in_words():
    lookahead = optax.lookahead(optax.sgd(0.1), 5, 0.5)
    with pytest.raises(ValueError, match="must work on plain parameters"):
        jn.fit("logistic", X, Y, optimizer=lookahead)
    with pytest.raises(ValueError, match="must work on plain parameters"):
        jn.train(jax.random.key(0), "mlp", X, Y, optimizer=lookahead)


@pytest.mark.slow
def test_a_classifier_pickles_with_an_optimizer_given_by_name():
    fitted = jn.NoiseClassifier(optimizer="adam:learning_rate=0.05").fit(X, Y)
    again = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(again.predict_proba(X), fitted.predict_proba(X))
    np.testing.assert_array_equal(again.fit(X, Y).coef_, fitted.coef_)


def test_a_data_sets_classes_are_not_their_count():
    data = jn.datasets.load("iris")
    with pytest.raises(ValueError, match="give its class_count"):
        jn.fit("logistic", data.X, data.y, classes=data.classes)
