"""How work is shaped for the machine: padded tables, and fits in a batch.

Shapes depend on the tables and the amount of work, and not on the values of rates or seeds, so that
new ones reuse compiled code.
"""

import contextlib
import functools
import math
import threading
from collections.abc import Iterator, Sequence
from typing import TypeVar

import jax
import numpy as np
from jax.typing import DTypeLike

from jaxnoise.core.labels import Labels
from jaxnoise.linear.on_host import round_up

T = TypeVar("T")

CPU_BATCH_BYTES = 64e6
SCORES_A_PRODUCT = 128  # lanes x classes, past which a product with the table is no faster
ACCELERATOR_LANES = 1024
BATCHES_IN_FLIGHT = 2  # on one accelerator: one runs while the host prepares the next
MEMORY_SHARE = 1 / 4  # of an accelerator's, for those batches together
# Fits x rows x (features + 5)² that take about as long as compiling a batch.
COMPILE_WORK = 5e9
# As much as a study may waste to keep the standard shapes, which other studies have compiled.
TOLERATED_WORK = COMPILE_WORK / 10
OWN_TABLE_COST = 3  # of a row in a lane's own table, against one in a table that all lanes share

Shape = tuple[int, int]  # rows and features


def padded(rows: int) -> int:
    """`rows`, rounded up by at most a sixteenth, so that tables of similar size share code."""
    return round_up(rows, 16) if rows < 100_000 else rows


def fit_work(rows: int, features: int) -> float:
    """The work of one fit, in the units of `COMPILE_WORK`."""
    return rows * (features + 5) ** 2


def compact_rows(sizes: Sequence[int], table: Shape, fits: int) -> tuple[int, ...]:
    """The rows of the smaller tables that are worth making, for `fits` at each training size.

    A size takes the smallest table that holds it, and otherwise shares the data set's.
    """
    tables: list[int] = []
    cost, features = table
    for size in sorted(sizes, reverse=True):
        saved = fits * fit_work(cost - OWN_TABLE_COST * padded(size), features)
        # The largest size needs a program in any case, and each further table one more.
        if saved > (TOLERATED_WORK if size == max(sizes) else COMPILE_WORK):
            tables.append(padded(size))
            cost = OWN_TABLE_COST * tables[-1]
    return tuple(tables)


def shared_shapes(shapes: Sequence[Shape], fits: int) -> list[Shape]:
    """Each table's padded shape. Tables share one where padding costs less than compiling."""

    def cover(group: list[int]) -> Shape:
        return max(shapes[i][0] for i in group), max(shapes[i][1] for i in group)

    def work(group: list[int]) -> float:
        return len(group) * fits * fit_work(*cover(group))

    groups: list[list[int]] = []
    for index in sorted(range(len(shapes)), key=lambda index: -work([index])):
        extra = [work([*group, index]) - work(group) - work([index]) for group in groups]
        if extra and min(extra) < COMPILE_WORK:
            groups[extra.index(min(extra))].append(index)
        else:
            groups.append([index])
    shape_of = {index: cover(group) for group in groups for index in group}
    return [shape_of[index] for index in range(len(shapes))]


def accelerator_memory() -> float | None:
    """The bytes that the default device offers, or None on a CPU."""
    if jax.default_backend() == "cpu":
        return None
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 4e9)


def lane_count(
    *,
    fits: int,
    rows: int,
    size: int,
    test_rows: int,
    dtype: DTypeLike,
    own_tables: bool,
    classes: Labels,
    width: int,
) -> int:
    """How many of the `fits` advance together, for θ of this size and a learner's own `width`.

    On a CPU a small batch stays in the cache and waits less for its slowest fit; a wide table wants
    a larger one, to pay for reading it. On an accelerator the batch grows with the memory, but to
    less than twice the fits.
    """
    per_row = 12 + 4 * size * own_tables
    numbers = rows * per_row + test_rows * (8 + 2 * size * own_tables) + 4 * size**2
    wanted, budget = (16 if own_tables else 32), CPU_BATCH_BYTES
    if own_tables and rows * size > 30_000:
        wanted = 8
    numbers += (rows + test_rows) * (width and width + size) + width**2
    if (scores := classes.score_count) > 1:  # which widen a lane's products as more lanes would
        numbers += scores * (4 * rows + 8 * test_rows + 6 * size**2 + 150 * size) + 200 * scores**2
        # The fit takes the rows in blocks, so the whole of a lane need not stay in the cache.
        wanted, budget = min(wanted, SCORES_A_PRODUCT // scores), 2 * budget
    if memory := accelerator_memory():
        wanted = min(ACCELERATOR_LANES, 2 ** math.ceil(math.log2(fits)))
        budget = MEMORY_SHARE * memory / BATCHES_IN_FLIGHT
    return 2 ** int(math.log2(max(1, min(wanted, budget / (np.dtype(dtype).itemsize * numbers)))))


def even_lanes(fits: int, most: int) -> int:
    """The narrowest batch that takes the fits in as few turns as one of the `most` lanes would."""
    return math.ceil(fits / math.ceil(fits / most))


def without_idle_lanes(lanes: int, repeats: int, rates: int, work: float) -> int:
    """Up to `lanes`, the width that fits a grid of repeats and rates, each costing `work`.

    A batch holds some repeats, and as many copies of them as fit, which share out the rates.
    """

    def cost(width: int) -> float:
        whole, rest = divmod(repeats, width)
        rounds = whole * rates + (math.ceil(rates / (width // rest)) if rest else 0)
        return rounds * (width + lanes / 8)  # a narrow batch does less with each pass over a table

    best = min(range(lanes, 0, -1), key=cost)
    worthwhile = (cost(lanes) - cost(best)) * work > TOLERATED_WORK
    return best if worthwhile and not accelerator_memory() else lanes


def on_device(arrays: T, device: jax.Device) -> T:
    # Newer versions of JAX make this sharding by a function, and deprecate its class.
    single = getattr(jax.sharding, "make_single_device_sharding", None)
    return jax.device_put(arrays, (single or jax.sharding.SingleDeviceSharding)(device))


_QUEUEING = threading.Lock()


@functools.cache
def _turns(device: jax.Device) -> contextlib.AbstractContextManager[object]:
    on_cpu = device.platform == "cpu"
    return contextlib.nullcontext() if on_cpu else threading.Semaphore(BATCHES_IN_FLIGHT)


@contextlib.contextmanager
def running_on(device: jax.Device, precision: str) -> Iterator[None]:
    """The context of a chunk's work, which first waits for its turn on an accelerator."""
    with _QUEUEING:
        turn = _turns(device)
    try:
        with turn, jax.enable_x64(precision == "float64"), jax.default_device(device):
            yield
    except (RuntimeError, ValueError) as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise MemoryError(f"Out of memory on {device}. Try a smaller `chunk_size`.") from error
