import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import jaxnoise as jn
from tests import reference
from tests.reference import FAMILIES

pytestmark = pytest.mark.usefixtures("x64")

RNG = np.random.default_rng(0)
SCORES, LABELS = RNG.normal(0, 1.5, 200), RNG.choice([-1.0, 1.0], 200)


@pytest.mark.parametrize("family", FAMILIES)
def test_likelihoods_and_gradients_match_tables_1_and_2(family):
    model = jn.models.get(f"asym-{family}")

    def one(score, y, lam):
        return model.loss(score, y, {"lam": lam})

    value, slopes = jax.jit(jax.vmap(jax.value_and_grad(one, (0, 2)), (0, 0, None)))(
        SCORES, LABELS, 0.3
    )
    np.testing.assert_allclose(value, reference.loss(family, SCORES, LABELS, 0.3), rtol=1e-11)
    np.testing.assert_allclose(slopes, reference.table_2(family, SCORES, LABELS, 0.3), 1e-9, 1e-14)


@pytest.mark.parametrize(
    "name",
    [*jn.models.NAMES, "unbiased-logistic:pos=0.3,neg=0.1", "forward-logistic:pos=0.3,neg=0.1"],
)
def test_declared_properties_hold(name):
    """The solver's terms against finite differences of the loss, for every model."""
    model = jn.models.get(name)
    raw = np.array(model.parameters.start) - 0.4
    width = 0.0 if model.parameters.has_prior else 1e-9
    terms = jax.jit(model.terms)(SCORES, LABELS, raw, jnp.asarray(width))
    loss = jax.jit(
        lambda shift: model.loss(
            SCORES + shift[0], LABELS, model.parameters.constrain(raw + shift[1:])
        )
    )
    axes = np.eye(1 + len(raw))

    np.testing.assert_allclose(terms.value, loss(0 * axes[0]), atol=1e-8)
    for slope, axis in zip(terms.slope, axes, strict=True):
        np.testing.assert_allclose(
            slope, (loss(1e-6 * axis) - loss(-1e-6 * axis)) / 2e-6, atol=1e-6
        )
    second = (loss(1e-4 * axes[0]) - 2 * loss(0 * axes[0]) + loss(-1e-4 * axes[0])) / 1e-8
    if model.convex and not model.parameters.has_prior:
        assert second.min() > -1e-5
    if model.decreasing:
        assert (LABELS * terms.slope[0] <= 0).all()
    if not model.smooth or name == "gaussian":
        assert all((row[-1] >= 0).all() for row in terms.curvature)
        return
    for i, j in zip(*np.tril_indices(len(axes)), strict=True):
        a, b = 1e-4 * axes[i], 1e-4 * axes[j]
        mixed = (loss(a + b) - loss(a - b) - loss(b - a) + loss(-a - b)) / 4e-8
        np.testing.assert_allclose(terms.curvature[i][j], mixed, atol=1e-5)


def test_baselines_match_their_formulas():
    m, pos, neg = SCORES * LABELS, 0.3, 0.1
    own, other = np.where(LABELS > 0, pos, neg), np.where(LABELS > 0, neg, pos)
    plus = neg + (1 - pos - neg) * special.expit(SCORES)
    logistic = np.logaddexp(0, -m), np.logaddexp(0, m)
    expected = {
        "squared": (1 - m) ** 2,
        "hinge": np.maximum(0, 1 - m),
        "squared-hinge": np.maximum(0, 1 - m) ** 2,
        "unhinged": 1 - m,
        "sigmoid": special.expit(-m),
        "gce": (1 - special.expit(m) ** 0.7) / 0.7,
        "unbiased-logistic:pos=0.3,neg=0.1": ((1 - other) * logistic[0] - own * logistic[1]) / 0.6,
        "forward-logistic:pos=0.3,neg=0.1": -np.log(np.where(LABELS > 0, plus, 1 - plus)),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(
            jn.models.get(name).loss(SCORES, LABELS, None), values, 1e-9, err_msg=name
        )


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("logistc", "Did you mean 'logistic'"),
        ("gce:p=0.5", "option of gce"),
        ("gce:q=2", "between 0 and 1"),
        ("gce:q=0.1/0.2", "one number"),
        ("forward-logistic:pos=0.6,neg=0.5", "below 1"),
        ("corrected-squared:p=0.5", "cannot be corrected"),
        (3, "A model is"),
    ],
)
def test_bad_models_are_named(spec, words):
    with pytest.raises(ValueError, match=words):
        jn.models.get(spec)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_sharp_corner_gives_the_same_terms_whether_or_not_its_zero_is_traced(family):
    model, raw = jn.models.get(f"asym-{family}"), jnp.log(jnp.array([2.5]))
    scores, y = jnp.tile(jnp.array([-3, -1e-3, 0, 1e-3, 2]), 2), jnp.repeat(jnp.array([-1, 1]), 5)
    known, traced = (model.terms(scores, y, raw, zero) for zero in (0.0, jnp.zeros(())))
    np.testing.assert_array_equal(jax.tree.leaves(known), jax.tree.leaves(traced))
    np.testing.assert_allclose(known.value, model.loss(scores, y, {"lam": 2.5}), rtol=1e-6)
