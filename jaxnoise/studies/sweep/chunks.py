"""How a sweep is cut into chunks."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from jaxnoise.core.blocks import runs_of
from jaxnoise.engine import layout
from jaxnoise.engine.learners.base import Learner
from jaxnoise.studies.sweep.series import Series

T = TypeVar("T")

BATCHES = 8  # in a chunk, by default
FEW_CHUNKS = 4  # with fewer, each model gets chunks of its own, to keep the cores busy


class Chunk(NamedTuple):
    series: int
    size: int
    repeats: range
    rates: Sequence[int]  # positions in the series' list
    models: tuple[int, ...]
    lanes: int


def cut(
    series: Sequence[Series],
    learners: Sequence[Learner],
    fits: int,
    chunk_size: int | None,
) -> list[Chunk]:
    """For `fits` in each cell, in an order that lets different programs compile side by side."""
    groups = _grouped(range(len(learners)), lambda index: learners[index].program)
    width = max(learner.width for learner in learners)
    fits *= sum(len(one.sizes) for one in series)  # as if all the series wasted alike
    blocks = [
        Chunk(series=index, size=size, repeats=repeats, rates=rates, models=(), lanes=lanes)
        for index, one in enumerate(series)
        for size in one.sizes
        for repeats, rates, lanes in _blocks(one, size, fits, width, chunk_size)
    ]

    def shape_of(block: Chunk) -> Hashable:
        one = series[block.series]
        rows = one.sampler.lane_rows(one.noise, block.size)
        return rows, one.sampler.shape[1], one.sampler.classes, block.lanes

    blocks = _in_turn(_grouped(blocks, shape_of))
    if len(blocks) < FEW_CHUNKS:
        return [block._replace(models=(index,)) for block in blocks for index in _in_turn(groups)]
    turns = [groups[first:] + groups[:first] for first in range(len(groups))]
    orders = itertools.cycle(tuple(itertools.chain(*turn)) for turn in turns)
    return [block._replace(models=next(orders)) for block in blocks]


def blocks_of(wanted: np.ndarray) -> Iterator[tuple[list[int], ...]]:
    """Positions on each axis, whose products cover the places where `wanted` holds, each once."""
    if wanted.all():
        yield tuple(list(range(length)) for length in wanted.shape)
    elif wanted.any():
        for alike in _grouped(range(len(wanted)), lambda index: wanted[index].tobytes()):
            yield from ((alike, *rest) for rest in blocks_of(wanted[alike[0]]))


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The largest group comes first."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return sorted(groups.values(), key=len, reverse=True)


def _in_turn(groups: Sequence[Sequence[T]]) -> list[T]:
    """The first of each group, then the second of each, and so on."""
    return [item for each in itertools.zip_longest(*groups) for item in each if item is not None]


def _blocks(
    series: Series, size: int, fits: int, width: int, chunk_size: int | None
) -> Iterator[tuple[range, range, int]]:
    """Some repeats, some rates, and the lanes that they run in."""
    sampler = series.sampler
    lanes = layout.lane_count(
        fits=len(sampler.repeats) * series.rate_count,
        rows=sampler.lane_rows(series.noise, size),
        size=sampler.shape[1] + 1,
        test_rows=sampler.padded_test_rows,
        dtype=sampler.precision,
        own_tables=not sampler.shares_table(series.noise, size),
        classes=sampler.classes,
        width=width,
    )
    # A network's or a kernel's own numbers cost as features do.
    work = layout.fit_work(sampler.lane_rows(series.noise, size), sampler.shape[1] + width)
    work *= fits * sampler.classes.score_count
    lanes = min(lanes, chunk_size or lanes)
    lanes = layout.without_idle_lanes(lanes, len(sampler.repeats), series.rate_count, work)
    # One batch of networks or kernels is work enough for a core.
    cells = chunk_size or lanes * (1 if width else BATCHES)
    # A batch is one rate of many repeats where it can be, since those end together.
    together = min(len(sampler.repeats), max(1, cells // lanes // series.rate_count) * lanes)
    for repeats in runs_of(sampler.repeats, together):
        for rates in runs_of(range(series.rate_count), max(1, cells // together)):
            yield repeats, rates, lanes
