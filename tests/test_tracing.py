"""A user's code is known by the arrays that it reads, however JAX hands them to its compiler."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxnoise.core.user_function import UserFunction

READERS = {
    "numpy": lambda start: reading(np.arange(start, start + 999.0)),
    "jax": lambda start: reading(jnp.arange(start, start + 999.0)),
    "under jit": lambda start: jax.jit(reading(jnp.arange(start, start + 999.0))),
    "keys": lambda start: drawing(jax.random.split(jax.random.key(start), 999)),
}


def reading(array):
    return lambda x: x * array


def drawing(keys):
    return lambda x: x * jax.vmap(jax.random.normal)(keys)


def digest(function):
    return UserFunction.of(function, 1).fingerprinted(lambda own: own(1.0)).digest()


def check_readers():
    for name, reader in READERS.items():
        first, again, other = (digest(reader(start)) for start in (0, 0, 1))
        assert first is not None and first == again != other, name
    array = np.zeros(999, np.float32)
    before = digest(reading(array))
    array[500] = 1
    assert digest(reading(array)) != before


@pytest.mark.slow
@pytest.mark.parametrize("as_arguments", ["0", "1"])
def test_a_large_array_is_part_of_the_code_that_reads_it(as_arguments):
    """JAX reads this setting at import, and newer versions turn it on."""
    environment = os.environ | {"JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS": as_arguments}
    command = [sys.executable, "-m", "tests.test_tracing"]
    subprocess.run(command, env=environment, cwd=Path(__file__).parents[1], check=True)


if __name__ == "__main__":
    check_readers()
