"""The losses of K scores, row by row, against their formulas."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxnoise as jn
from jaxnoise.core.labels import Labels
from jaxnoise.models.multiclass import Softmax
from tests import reference_classes as reference
from tests.reference_classes import NINE, T

pytestmark = pytest.mark.usefixtures("x64")

SCORES = np.random.default_rng(0).normal(size=(12, 3)) * np.geomspace(0.1, 30, 12)[:, None]
LABELS = np.arange(12) % 3
OPTIONS = [("gce", {"q": 0.2}), ("sce", {"a": 2, "b": 0.5}), ("agce", {"a": 3, "q": 2})]


def for_classes(model, count):
    return model.for_classes(Labels.of(count))


def model_of(name, **options):
    told = {"transition": T} if name in NINE[-2:] else {}
    return for_classes(jn.models.get(name, **options, **told), 3)


@jax.jit
def loss_and_derivatives(model, scores, y):
    slope = jax.grad(lambda scores: model.loss(scores.T, y).sum())
    direction = np.resize([1.0, -2, 0.5], scores.shape)
    return model.loss(scores.T, y), *jax.jvp(slope, (scores,), (direction,))


@pytest.mark.parametrize(("name", "options"), [(name, {}) for name in NINE] + OPTIONS)
def test_each_loss_is_its_formula_with_its_differences(name, options):
    def formula(scores):
        return reference.loss(name, scores, LABELS, **options)

    def differences(scores, h):
        steps = h * np.eye(3)
        return np.column_stack([formula(scores + s) - formula(scores - s) for s in steps]) / (2 * h)

    value, slope, second = loss_and_derivatives(model_of(name, **options), SCORES, LABELS)
    np.testing.assert_allclose(value, formula(SCORES), rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(slope, differences(SCORES, 1e-5), atol=1e-6)
    along = 1e-3 * np.array([1.0, -2, 0.5])
    change = (differences(SCORES + along, 1e-3) - differences(SCORES - along, 1e-3)) / 2e-3
    np.testing.assert_allclose(second, change, atol=1e-4)


@pytest.mark.parametrize("name", NINE)
def test_declared_properties_hold(name):
    model = model_of(name)
    each = np.array([loss_and_derivatives(model, SCORES, 0 * LABELS + k)[0] for k in range(3)])
    assert (np.ptp(each.sum(0)) < 1e-12) == (name in ("sigmoid", "nce-rce"))
    shifted = loss_and_derivatives(model, SCORES + 3, 0 * LABELS)[0]
    assert np.allclose(shifted, each[0]) == model.ignores_shifts()
    assert np.isfinite(jax.tree.leaves(loss_and_derivatives(model, 1e4 * SCORES, LABELS))[1]).all()


@pytest.mark.parametrize("name", ["sce", "nce-rce", "agce"])
def test_with_two_classes_the_score_is_the_difference(name):
    score, y = SCORES[:, 1] - SCORES[:, 0], LABELS % 2
    found = jax.jit(jn.models.get(name).loss)(score, 2.0 * y - 1)
    np.testing.assert_allclose(found, reference.loss(name, SCORES[:, :2], y), atol=1e-12)


def test_the_learned_matrix_goes_to_its_unconstrained_parameters_and_back():
    model, matrix = model_of("flip-logistic"), 0.9 * T + 0.1 / 3
    free = model.parameters.unconstrain({"transition": jnp.asarray(matrix)})
    params = model.parameters.constrain(*free)
    np.testing.assert_allclose(params["transition"], matrix)
    expected = reference.loss("forward-logistic", SCORES, LABELS, matrix)
    np.testing.assert_allclose(jax.jit(model.loss)(SCORES.T, LABELS, params), expected)


def test_a_users_loss_takes_one_row_and_its_options():
    def mine(scores, label, *, q=0.7):
        return (1 - jax.nn.softmax(scores)[label] ** q) / q

    model = for_classes(jn.models.get(mine, q=0.2), 3)
    expected = reference.loss("gce", SCORES, LABELS, q=0.2)
    np.testing.assert_allclose(jax.jit(model.loss)(SCORES.T, 1.0 * LABELS), expected, atol=1e-12)
    held = for_classes(jn.models.get(lambda s, y: mine(s, y) + jax.nn.relu(s - 9).sum()), 3)
    assert jax.jit(model.ignores_shifts)() and not jax.jit(held.ignores_shifts)()
    squares = for_classes(jn.models.get(lambda scores, label: (scores**2).sum()), 3)
    np.testing.assert_allclose(jax.jit(squares.curvature)(Softmax.of(SCORES.T), LABELS, None), 2)


def test_a_loss_of_k_scores_is_a_loss_of_their_difference_for_two_classes():
    def one_hot(scores, label):
        return -(jax.nn.one_hot(label, scores.shape[-1]) * jax.nn.log_softmax(scores)).sum(-1)

    score, y = SCORES[:, 0], 2.0 * (LABELS % 2) - 1
    for loss in (
        one_hot,
        lambda scores, label: -jax.nn.log_softmax(scores)[label],
        lambda score, y: jax.nn.softplus(-y * score),  # which is elementwise, and left as it is
    ):
        found = jax.jit(for_classes(jn.models.get(loss), None).loss)(score, y)
        np.testing.assert_allclose(found, np.logaddexp(0, -y * score), atol=1e-12)


def test_a_two_by_two_matrix_gives_the_two_rates():
    told = jn.models.get("forward-logistic", transition=[[0.9, 0.1], [0.3, 0.7]])
    assert told.options == pytest.approx({"pos": 0.3, "neg": 0.1})


@pytest.mark.parametrize(
    ("model", "known", "message"),
    [
        ("asym-laplace", {}, r"asym-laplace is for two classes, not 3.*positive="),
        ("forward-logistic:pos=0.2", {}, "with pos and neg is for two classes"),
        (lambda margin: margin, {}, r"takes a margin, not \(scores, label\).*positive="),
        ("forward-logistic", {"transition": np.eye(4)}, "is for 4 classes, not 3"),
        ("forward-logistic", {"transition": T[:2]}, "must be square"),
        ("unbiased-logistic", {"transition": T.T}, "must sum to 1.*transpose"),
        ("unbiased-logistic", {"transition": np.full((3, 3), 1 / 3)}, "cannot be inverted"),
        ("logistic", {"transition": T}, "Unknown option of logistic 'transition'"),
        ("sce:a=0,b=0", {}, r"a \+ b must be above 0"),
    ],
)
def test_refusals(model, known, message):
    with pytest.raises(ValueError, match=message):
        jn.fit(jn.models.get(model, **known), SCORES, LABELS, classes=3)
