"""A sweep's settings, other than its models: each data set's sizes, and each noise's rates."""

import itertools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from jaxnoise.core import grids
from jaxnoise.core.keywords import whole
from jaxnoise.core.names import distinct
from jaxnoise.data import Dataset, as_test_set
from jaxnoise.data.limits import MAX_ROWS
from jaxnoise.data.weighted import Drawn, Weighted
from jaxnoise.engine import layout
from jaxnoise.engine.draws import Sampler
from jaxnoise.noise.base import Noise
from jaxnoise.noise.composite import as_list
from jaxnoise.noise.options import offered
from jaxnoise.noise.rows import Columns
from jaxnoise.spec.studies import SweepSpec
from jaxnoise.studies.noises import Noises, as_recorded, read_noise, title
from jaxnoise.studies.populations import exact_test_set

DEFAULT_RATES = (0.0, 0.1, 0.2, 0.3, 0.4)
TEST_SHARE = 0.2
SYNTHETIC_TEST_ROWS = 10_000


class Series(NamedTuple):
    """One noise on one data set, and its rates; with None, the noise stands as written."""

    sampler: Sampler
    sizes: Sequence[int]
    name: str
    noise: Noise
    rates: tuple[float, ...] | None
    options: Mapping[str, float]  # its point of the noise grid
    misstate: float = 1.0

    @property
    def settings(self) -> int:
        return len(self.rates) if self.rates else 1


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
    columns = Columns(data.features, tuple(data.binary.tolist()), data.groups)
    for name, noise, options in _noises(given, grid):
        wanted = rates
        if wanted and (overridden := options.keys() & _set_by_rates(noise)):
            raise ValueError(
                f"`rates` would override `noise_grid`'s {min(overridden)}: give one of them."
            )
        if wanted is None and not noise.has_rate:
            wanted = DEFAULT_RATES
        noise = noise.for_classes(data.class_count, data.classes).bind(columns)
        for rate in wanted or ():
            noise.check_rate(rate, data.y)
        noise = noise.traced(max(sizes), len(data.features))
        one = Series(
            sampler=sampler, sizes=sizes, name=name, noise=noise, rates=wanted, options=options
        )
        series += [one._replace(misstate=factor) for factor in spec.misstate]
    return series


def _set_by_rates(noise: Noise) -> set[str]:
    """Its fields that a rate replaces. The options of a user's function are no fields."""
    fields = {key for part in noise.parts for key in vars(part)}
    return fields & {"p", "sd", "scale", "rate"}


def _noises(given: Noises, grid: grids.Grid) -> Iterator[tuple[str, Noise, dict[str, float]]]:
    """Each noise at each of its points of the grid."""
    if isinstance(given, Mapping):
        named = [(str(name), noise) for name, noise in given.items()]
    else:
        named = [("", noise) for noise in as_list(given)]
    if not named:
        raise ValueError("Give at least one noise.")
    first = {key: values[0] for key, values in grid.items()}
    noises = [offered(read_noise(spec), first) for _, spec in named]
    grids.check_keys("noise", grid, (noise.options for noise in noises))
    taken: list[str] = []
    for (name, spec), noise in zip(named, noises, strict=True):
        points = grids.points(grid, noise.options)
        taken.append(distinct(grids.without(name or title(spec, noise), points[0]), taken))
        yield from ((taken[-1], noise.with_options(**point), point) for point in points)


def recorded_noise(given: Noises | None, series: Sequence[Series]) -> Noises | None:
    """`given` for a record. If it has a matrix, each noise goes under its name in the table."""
    specs = list(given.values()) if isinstance(given, Mapping) else as_list(given)
    recorded = [as_recorded(spec, [one.sampler.data for one in series]) for spec in specs]
    if all(map(operator.is_, recorded, specs)):
        return given
    return dict(zip(dict.fromkeys(one.name for one in series), recorded, strict=True))


def sharing_code(series: Sequence[Series], fits: int) -> list[Series]:
    """With small data sets padded to one shape, where `fits` on each cost less than compiling."""
    by_data = [list(group) for _, group in itertools.groupby(series, lambda one: id(one.sampler))]
    alike = [
        group[0].sampler
        for group in by_data
        if all(
            one.noise.ignores_features and one.sampler.can_share_table(one.noise) for one in group
        )
        and group[0].sampler.data.class_count is None
        and not group[0].sampler.compact_rows
    ]
    shapes = layout.shared_shapes([sampler.data.X.shape for sampler in alike], fits)
    padded = {}
    for sampler, shape in zip(alike, shapes, strict=True):
        fellows = [other for other, its in zip(alike, shapes, strict=True) if its == shape]
        if len(fellows) > 1:
            test_rows = max(other.test_room for other in fellows)
            padded[id(sampler)] = replace(sampler, room=(*shape, test_rows))
    return [one._replace(sampler=padded.get(id(one.sampler), one.sampler)) for one in series]


def sampler_of(data: Dataset, spec: SweepSpec, repeats: range) -> tuple[Sampler, list[int]]:
    """What splits or draws the rows of these repeats, and the training sizes."""
    test, test_size = spec.test, spec.test_size
    synthetic, rows = data.draw is not None, len(data.y)
    if isinstance(data, Drawn):
        own_test = exact_test_set(data, test, test_size)
    else:
        own_test = None if test is None else as_test_set(test, data)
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
    sampler = Sampler(
        data=data,
        test=own_test,
        test_rows=test_rows,
        largest_size=max(sizes),
        repeats=repeats,
        seed=spec.seed,
        precision=spec.precision,
        stratify=spec.stratify,
        corrupt_test=spec.corrupt_test,
    )
    return sampler, sizes
