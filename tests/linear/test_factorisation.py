"""Direct solves against NumPy, alone and in batches."""

import jax
import numpy as np
import pytest

from jaxnoise.linear.factorisation import ELIMINATION_SIZE, direct_solve

pytestmark = pytest.mark.usefixtures("x64")
SIZES = [1, ELIMINATION_SIZE, ELIMINATION_SIZE + 1]


def systems(batch, size):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(*batch, 3 * size, size)) * rng.uniform(0.01, 100, size)
    return rows.mT @ rows, rng.normal(size=(*batch, size))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("batch", [(), (11,), (3, 9)])
def test_solves_match_numpy(batch, size):
    matrices, vectors = systems(batch, size)
    solve = direct_solve
    for _ in batch:
        solve = jax.vmap(solve)
    expected = np.linalg.solve(matrices, vectors[..., None])[..., 0]
    np.testing.assert_allclose(jax.jit(solve)(matrices, vectors), expected, rtol=1e-7)


@pytest.mark.parametrize("size", SIZES)
def test_an_indefinite_matrix_spoils_only_its_own_solution(size):
    matrices, vectors = systems((11,), size)
    matrices[4] *= -1
    finite = np.isfinite(jax.vmap(direct_solve)(matrices, vectors)).all(1)
    assert np.flatnonzero(~finite).tolist() == [4]


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only jaxlib's CPU kernels deadlock")
def test_lapack_is_never_handed_a_batch():
    size = ELIMINATION_SIZE + 1
    program = jax.jit(jax.vmap(direct_solve)).lower(*systems((11,), size)).as_text()
    calls = [line for line in program.splitlines() if "lapack_" in line]
    assert calls
    assert not [line for line in calls if f"11x{size}x" in line]
