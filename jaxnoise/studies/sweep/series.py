"""A sweep's settings, other than its models: each data set's sizes, and each noise's rates."""

import functools
import itertools
import math
import operator
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxnoise.core import grids
from jaxnoise.core.keywords import whole
from jaxnoise.core.names import COLUMNS_OPTION, distinct
from jaxnoise.data import Dataset, as_test_set
from jaxnoise.data.dataset import class_index
from jaxnoise.data.limits import MAX_ROWS
from jaxnoise.data.weighted import Drawn, Weighted
from jaxnoise.engine import layout
from jaxnoise.engine.coding import columns_of
from jaxnoise.engine.sampler import Sampler
from jaxnoise.noise.base import Noise
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.combined import as_list, completed
from jaxnoise.noise.features import ColumnNoise
from jaxnoise.noise.user_noise import fingerprinted
from jaxnoise.spec.studies import SweepSpec
from jaxnoise.studies.noises import Noises, as_recorded, read_noise, title
from jaxnoise.studies.populations import exact_test_set

DEFAULT_RATES = (0.0, 0.1, 0.2, 0.3, 0.4)
EACH = "each"  # in a noise grid, for one column at a time
TEST_SHARE = 0.2
SYNTHETIC_TEST_ROWS = 10_000


class Series(NamedTuple):
    """One noise on one data set, and its rates; with None, the noise stands as written."""

    sampler: Sampler
    sizes: Sequence[int]
    name: str
    noise: Noise
    untraced: Noise  # the same, before any code of the user's was fingerprinted
    rates: tuple[float, ...] | None
    options: Mapping[str, grids.Value]  # its point of the noise grid
    test_rates: tuple[float, ...] | None = None  # without them, any noise on the test rows is alike
    misstate: float = 1.0
    checked: int | None = None  # how many training rows have their true label revealed

    @property
    def rate_count(self) -> int:
        return len(self.rates) if self.rates else 1

    @property
    def other_settings(self) -> dict[str, object]:
        """What tells it from the other series of its noise and options, such as `misstate`."""
        others = ("sampler", "sizes", "name", "noise", "untraced", "rates", "options", "test_rates")
        own = {name: value for name, value in self._asdict().items() if name not in others}
        return {name: value for name, value in own.items() if value is not None}

    def noise_on(self, size: int) -> Noise:
        """As its code stands on this many rows, whatever other sizes the sweep has."""
        sampler = self.sampler
        with jax.enable_x64(sampler.precision == "float64"):
            return fingerprinted(self.untraced, size, len(sampler.data.features), sampler.classes)


def series_of(sampler: Sampler, sizes: Sequence[int], spec: SweepSpec) -> list[Series]:
    data, series = sampler.data, []
    given, rates, grid = spec.noise, spec.rates, spec.noise_grid
    if sampler.corrupt_test and isinstance(sampler.test, Weighted):
        raise ValueError(
            "A population's exact scores are clean. To corrupt test rows, give a `test_size` "
            "to draw."
        )
    if given is None:
        given = "uniform" if data.clean_y is None or rates is not None or grid else "none"
    columns, shares = (
        columns_of(data),
        np.bincount(class_index(data), minlength=len(data.classes)) / len(data.y),
    )
    for name, noise, options in _noises(given, grid, columns):
        wanted = rates
        if wanted and (overridden := options.keys() & noise.set_by_rate):
            raise ValueError(
                f"`rates` would override `noise_grid`'s {min(overridden)}: give one of them."
            )
        if wanted is None and not noise.has_rate:
            wanted = DEFAULT_RATES
        noise = noise.bind(columns)
        for rate in (*(wanted or ()), *(spec.test_rates or ())):
            noise.check_rate(rate, shares)
        one = Series(
            sampler=sampler,
            sizes=sizes,
            name=name,
            noise=fingerprinted(noise, max(sizes), len(data.features), sampler.classes),
            untraced=noise,
            rates=wanted,
            options=options,
            test_rates=spec.test_rates,
        )
        series += [
            one._replace(misstate=factor, checked=count)
            for count in spec.checked or [None]
            for factor in spec.misstate
        ]
    return series


def _noises(
    given: Noises, grid: grids.Grid, columns: Columns
) -> Iterator[tuple[str, Noise, dict[str, grids.Value]]]:
    """Each noise at each of its points of the grid."""
    if isinstance(given, Mapping):
        named = [(str(name), noise) for name, noise in given.items()]
    else:
        named = [("", noise) for noise in as_list(given)]
    if not named:
        raise ValueError("Give at least one noise.")
    first = {key: values[0] for key, values in grid.items() if key != COLUMNS_OPTION}
    noises = [completed(read_noise(spec), first) for _, spec in named]
    grids.check_keys("noise", grid, (noise.options for noise in noises))
    taken: list[str] = []
    for (name, spec), noise in zip(named, noises, strict=True):
        each = grid.get(COLUMNS_OPTION) == (EACH,) and COLUMNS_OPTION in noise.options
        own = {**grid, COLUMNS_OPTION: _struck_columns(noise, columns)} if each else grid
        points = grids.points(own, noise.options)
        taken.append(distinct(grids.without(name or title(spec, noise), points[0]), taken))
        for point in points:
            yield (
                taken[-1],
                _on_one_column(noise, point, columns) if each else noise.with_options(**point),
                point,
            )


def _struck_columns(noise: Noise, columns: Columns) -> tuple[str, ...]:
    """The user's own columns that any part of a noise would strike."""
    struck = np.any(
        [
            part.suited(columns).bind(columns).shares > 0
            for part in noise.parts
            if isinstance(part, ColumnNoise)
        ],
        0,
    )
    return tuple(name for name, features in columns.variables.items() if struck[features].any())


def _on_one_column(noise: Noise, point: dict[str, Any], columns: Columns) -> Noise:
    """With every other column spared. A part that would not strike this one is left out."""
    others = {key: value for key, value in point.items() if key != COLUMNS_OPTION}
    parts = [
        part.only(point[COLUMNS_OPTION], columns) if isinstance(part, ColumnNoise) else part
        for part in noise.with_options(**others).parts
    ]
    return functools.reduce(operator.add, filter(None, parts))


def recorded_noise(given: Noises | None, series: Sequence[Series]) -> Noises | None:
    """`given` for a record. If it has a matrix, each noise goes under its name in the table."""
    specs = list(given.values()) if isinstance(given, Mapping) else as_list(given)
    recorded = [as_recorded(spec, [one.sampler.data for one in series]) for spec in specs]
    if all(map(operator.is_, recorded, specs)):
        return given
    return dict(zip(dict.fromkeys(one.name for one in series), recorded, strict=True))


def sharing_code(series: Sequence[Series], fits: int, paddable: Collection[str]) -> list[Series]:
    """With `paddable` data sets in one shape, where `fits` on each cost less than compiling."""
    by_data = [list(group) for _, group in itertools.groupby(series, lambda one: id(one.sampler))]
    alike = [
        group[0].sampler
        for group in by_data
        if all(
            one.noise.ignores_features and one.sampler.can_share_table(one.noise) for one in group
        )
        and group[0].sampler.data.name in paddable
        and not group[0].sampler.compact_rows
    ]
    shapes = layout.shared_shapes([sampler.data.X.shape for sampler in alike], fits)
    padded = {}
    for sampler, shape in zip(alike, shapes, strict=True):
        fellows = [other for other, its in zip(alike, shapes, strict=True) if its == shape]
        if len(fellows) > 1:
            test_rows = max(other.padded_test_rows for other in fellows)
            padded[id(sampler)] = replace(sampler, padded_to=(*shape, test_rows))
    return [one._replace(sampler=padded.get(id(one.sampler), one.sampler)) for one in series]


def sampler_of(data: Dataset, spec: SweepSpec, repeats: range) -> tuple[Sampler, list[int]]:
    """What splits or draws the rows of these repeats, and the training sizes."""
    test, test_size = spec.test, spec.test_size
    synthetic, rows = data.draw is not None, len(data.y)
    if isinstance(data, Drawn):
        own_test = exact_test_set(data, test, test_size)
    else:
        own_test = (
            None if test is None else as_test_set(test, data, spec.reading.get("detect_codes"))
        )
    if own_test is not None:
        if test_size is not None:
            raise ValueError("Give a test set or a `test_size`, not both.")
        test_rows = len(own_test.y)
    elif test_size is None:
        test_rows = SYNTHETIC_TEST_ROWS if synthetic else math.ceil(TEST_SHARE * rows)
    elif 0 < test_size < 1:
        test_rows = math.ceil(round(test_size * rows, 9))
    else:
        test_rows = whole("`test_size`, unless it is a share between 0 and 1,", test_size, 1)

    available = rows if synthetic or own_test is not None else rows - test_rows
    if available < 2:
        raise ValueError(
            f"{test_rows} test rows leave too few of {data.name}'s {rows} to train on."
        )
    sizes = list(spec.train_size or [available])
    if synthetic and max(*sizes, test_rows) > MAX_ROWS:
        raise ValueError(f"{max(*sizes, test_rows):,} rows are past the limit of {MAX_ROWS:,}.")
    if not synthetic and max(sizes) > available:
        raise ValueError(
            f"`train_size` is {max(sizes)}, but {data.name} has {available} rows to train on."
        )
    if spec.checked and max(spec.checked) > min(sizes):
        raise ValueError(
            f"`checked` is {max(spec.checked)}, but {data.name} is trained on {min(sizes)} rows."
        )
    sampler = Sampler(
        data=data,
        test=own_test,
        test_rows=test_rows,
        largest_size=max(sizes),
        repeats=repeats,
        seed=spec.seed,
        precision=spec.precision,
        stratify=spec.stratify,
        corrupt_test=spec.corrupt_test or bool(spec.test_rates),
    )
    if spec.train_size is not None:
        sampler.check_groups_leave(max(sizes))
    return sampler, sizes
