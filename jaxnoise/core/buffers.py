"""NumPy arrays that JAX reads where they lie. On a CPU it copies any that is not aligned."""

import math

import numpy as np
from jax.typing import DTypeLike

ALIGNMENT = 64  # in bytes


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Like `np.empty`."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    first = -memory.ctypes.data % ALIGNMENT
    return memory[first : first + size].view(dtype).reshape(shape)


def stack(arrays: list[np.ndarray]) -> np.ndarray:
    stacked = aligned((len(arrays), *np.shape(arrays[0])), np.result_type(arrays[0]))
    for position, array in enumerate(arrays):
        stacked[position] = array
    return stacked
