"""Host memory: NumPy arrays that JAX takes over on a CPU without copying them.

NumPy also asks for huge pages, which makes a large array several times quicker to fill than one
that XLA allocates.
"""

import math
from typing import Any

import jax
import numpy as np

ALIGNMENT = 64  # JAX adopts a buffer that is aligned to this many bytes, and copies any other


def empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + ALIGNMENT, np.uint8)
    skipped = -raw.ctypes.data % ALIGNMENT
    return raw[skipped : skipped + size].view(dtype).reshape(shape)


def stacked(arrays: Any, dtype: Any) -> np.ndarray:
    """`np.stack`, aligned."""
    stack = empty((len(arrays), *arrays[0].shape), dtype)
    for index, array in enumerate(arrays):
        stack[index] = array
    return stack


def to_jax(array: np.ndarray) -> jax.Array:
    """A copy of a large array, in the precision that JAX would give it."""
    copy = empty(array.shape, jax.dtypes.canonicalize_dtype(array.dtype))
    copy[...] = array
    return jax.device_put(copy)


def expect_large_blocks() -> None:
    """Free one large block, as any program may. It is never touched, so it costs nothing.

    From then on glibc reuses blocks up to that size. Otherwise it maps each afresh, and a batch
    can spend a quarter of its time in page faults.
    """
    np.empty(30 << 20, np.uint8)
