"""How work is shaped for the machine: padded tables, and fits in a batch.

Shapes depend on the tables and never on the values of rates, seeds or penalties, so that new ones
reuse compiled code.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnoise._padding import round_up
from jaxnoise.models.design import pair_products

PAIRS_BYTES = 256e6
CPU_BATCH_BYTES = 64e6
# Fits x rows x (features + 5)² that take about as long as compiling one model's batch.
COMPILE_WORK = 5e9

Shape = tuple[int, int]  # rows and features


def padded(rows: int) -> int:
    """`rows`, rounded up by at most a sixteenth, so that tables of similar size share code."""
    return round_up(rows, 16) if rows < 100_000 else rows


def shared_shapes(shapes: Sequence[Shape], fits: int) -> list[Shape]:
    """Room for each table. Tables get the same room where padding costs less than compiling."""

    def cover(group: list[int]) -> Shape:
        return max(shapes[i][0] for i in group), max(shapes[i][1] for i in group)

    def work(group: list[int]) -> float:
        rows, features = cover(group)
        return len(group) * fits * rows * (features + 5) ** 2

    groups: list[list[int]] = []
    for index in sorted(range(len(shapes)), key=lambda index: -work([index])):
        extra = [work([*group, index]) - work(group) - work([index]) for group in groups]
        if extra and min(extra) < COMPILE_WORK:
            groups[extra.index(min(extra))].append(index)
        else:
            groups.append([index])
    room = {index: cover(group) for group in groups for index in group}
    return [room[index] for index in range(len(shapes))]


class Table(NamedTuple):
    """A data set's rows as every batch shares them: (X - origin)·unit, and a column of ones."""

    values: Any  # (width, rows)
    origin: Any
    unit: Any
    continuous: Any  # the columns that each fit standardises on its own training rows
    pairs: Any = None
    coarse_pairs: Any = None


def as_table(X: np.ndarray, continuous: np.ndarray, dtype: Any, room: Shape | None = None) -> Table:
    """Shift and scale each continuous column to a size near 1, which only guards the precision.

    Zeros fill whatever `room` X leaves.
    """
    rows, features = room or X.shape
    if spare := features - X.shape[1]:
        X, continuous = np.pad(X, ((0, 0), (0, spare))), np.pad(continuous, (0, spare))
    sample = X[:: max(1, len(X) // 256)]
    origin = np.where(continuous, np.partition(sample, len(sample) // 2, 0)[len(sample) // 2], 0)
    spread = np.abs(sample - origin).mean(0)
    unit = 1 / np.where(continuous & (spread > 0), spread, 1)
    table = Table(None, origin, unit, continuous)
    return table._replace(values=in_table_units(X, table, dtype, padded(rows)))


def in_table_units(X: np.ndarray, table: Table, dtype: Any, rows: int) -> np.ndarray:
    values = np.zeros((X.shape[1] + 1, rows), dtype)
    values[:-1, : len(X)] = ((X - table.origin) * table.unit).T
    values[-1, : len(X)] = 1
    return values


def with_pairs(table: Table) -> Table:
    if table.values.nbytes * len(table.values) / 2 > PAIRS_BYTES:
        return table
    pairs = pair_products(table.values)
    coarse = None if pairs.dtype == np.float32 else pairs.astype(np.float32)
    return table._replace(pairs=pairs, coarse_pairs=coarse)


def on_device(arrays: Any, device: Any) -> Any:
    # Newer versions of JAX make this sharding by a function, and deprecate its class.
    single = getattr(jax.sharding, "make_single_device_sharding", None)
    return jax.device_put(arrays, (single or jax.sharding.SingleDeviceSharding)(device))


def lane_count(rows: int, width: int, dtype: Any, own_tables: bool) -> int:
    """How many fits advance together.

    On a CPU a small batch stays in the cache and waits less for its slowest fit; a wide table wants
    a larger one, to pay for reading it. On an accelerator the batch grows with the memory.
    """
    lane_bytes = np.dtype(dtype).itemsize * (rows * (12 + 4 * width * own_tables) + 4 * width**2)
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    if memory and jax.default_backend() != "cpu":
        wanted, budget = 1024, memory / 8
    else:
        wanted, budget = 16 if own_tables else 32 if width < 20 else 64, CPU_BATCH_BYTES
        if own_tables and rows * width > 30_000:
            wanted = 8
    return 2 ** int(math.log2(max(1, min(wanted, budget / lane_bytes))))
