import jax
import jax.numpy as jnp
import pytest

from jaxnoise.linear import sandwich


@pytest.mark.parametrize("moves", [0.0, 1.0])
def test_a_parameter_without_curvature_is_singular_if_a_score_moves_with_it(moves):
    spread = sandwich.GradientCovariance(jnp.eye(2), jnp.eye(2))
    curvature, columns = jnp.diag(jnp.array([2.0, 0.0])), jnp.array([[1.0], [moves]])
    assert jax.jit(sandwich.deviations)(curvature, spread, columns).singular == bool(moves)
