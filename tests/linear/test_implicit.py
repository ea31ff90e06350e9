import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxnoise as jn
from tests import reference

pytestmark = pytest.mark.usefixtures("x64")

X, Y = (part[::5] for part in reference.cancer())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("logistic", {}),
        ("probit", {"penalize_intercept": True}),
        (jn.models.from_margin(lambda m: jnp.sqrt(1 + m**2) - m), {"fit_intercept": False}),
    ],
)
def test_derivatives_match_finite_differences(model, options):
    @jax.jit
    @jax.value_and_grad
    def summary(inputs):
        table, weights, alpha = inputs
        fit = jn.fit(model, table, Y, weights=weights, alpha=alpha, tol=1e-15, **options)
        return jnp.sum(jnp.sin(fit.coef)) + fit.intercept + fit.objective / 50

    rng = np.random.default_rng(0)
    inputs = [X + 1, rng.uniform(0.5, 2, len(Y)) * (np.arange(len(Y)) > 3), np.array(0.7)]
    for which, gradient in enumerate(summary(inputs)[1]):
        direction = rng.normal(size=gradient.shape)
        up, down = (
            summary(
                [np.asarray(x + h * direction) if i == which else x for i, x in enumerate(inputs)]
            )[0]
            for h in (1e-5, -1e-5)
        )
        assert np.sum(gradient * direction) == pytest.approx(float(up - down) / 2e-5, rel=1e-5)


@pytest.mark.parametrize("name", ["hinge", "asym-laplace"])
def test_a_kinked_model_refuses(name):
    with pytest.raises(ValueError, match="cannot be differentiated"):
        jax.grad(lambda alpha: jn.fit(name, X, Y, alpha=alpha).objective)(1.0)
