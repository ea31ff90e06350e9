"""The numbering of a sweep's combinations, by which a folder knows what it has fitted."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxnoise.engine.learners.base import Learner
from jaxnoise.linear.solve import MAX_STEPS
from jaxnoise.runs.catalogue import Catalogue, key_of
from jaxnoise.runs.plan import Part
from jaxnoise.studies.planning import Learners, define_tuned, variants_of
from jaxnoise.studies.sweep.chunks import Chunk, blocks_of
from jaxnoise.studies.sweep.series import Series


class GridFit(NamedTuple):
    """A variant of a model at one α and β; or if the sweep tunes, a model with its whole grid."""

    model: int
    variant: int
    points: range  # in the models' grids, end to end. A history has one for each epoch


class PartialGrid(NamedTuple):
    """Some of a model's fits, as a learner of their own."""

    model: int
    learner: Learner
    points: np.ndarray  # where each point of its grid is in the models' grids, end to end


class Combinations:
    """Each condition, which is a series, a training size and a rate, by each fit and test rate."""

    def __init__(
        self, series: Sequence[Series], by_data: Learners, tuned: bool, test_rates: int
    ) -> None:
        self._series, self._by_data, self._tuned = series, by_data, tuned
        self._learners = next(iter(by_data.values()))
        self._fits = list(_fits_of(self._learners, tuned))
        self._model_of_fit = np.array([fit.model for fit in self._fits])
        self._first_point = np.array([fit.points.start for fit in self._fits])
        self._first_condition: dict[tuple[int, int], int] = {}
        self._series_of_condition: list[int] = []
        for index, one in enumerate(series):
            for size in one.sizes:
                self._first_condition[index, size] = len(self._series_of_condition)
                self._series_of_condition += [index] * one.rate_count
        self._shape = len(self._series_of_condition), len(self._fits), test_rates

    def fits_of(self, chunk: Chunk) -> np.ndarray:
        return np.concatenate([np.flatnonzero(self._model_of_fit == k) for k in chunk.models])

    def of(self, chunk: Chunk) -> np.ndarray:
        """The numbers of a chunk's combinations, as (its fits, its rates, test rates)."""
        conditions = self._first_condition[chunk.series, chunk.size] + np.array(chunk.rates)
        each = np.ix_(conditions, self.fits_of(chunk), np.arange(self._shape[2]))
        return np.ravel_multi_index(each, self._shape).swapaxes(0, 1)

    def shares(self, data: str, fits: Sequence[int]) -> Iterator[PartialGrid]:
        """Learners that make just these fits, on the data set of that name."""
        for model, group in itertools.groupby(fits, lambda fit: self._fits[fit].model):
            learner, own = self._by_data[data][model], np.flatnonzero(self._model_of_fit == model)
            if len(wanted := list(group)) == len(own):
                yield PartialGrid(model, learner, self._points_of(own))
                continue
            for number, (_, variant) in enumerate(variants_of(learner)):
                its = np.array([fit for fit in own if self._fits[fit].variant == number])
                yield from self._of_variant(model, variant, its, np.isin(its, wanted))

    def _of_variant(
        self, model: int, variant: Learner, fits: np.ndarray, wanted: np.ndarray
    ) -> Iterator[PartialGrid]:
        if wanted.all():
            yield PartialGrid(model, variant, self._points_of(fits))
        if wanted.all() or not wanted.any():
            return
        settings, shape = variant.settings, (len(variant.settings.alpha), -1)
        for alphas, betas in blocks_of(wanted.reshape(shape)):
            fewer = replace(
                settings,
                alpha=tuple(settings.alpha[k] for k in alphas),
                beta=tuple(settings.beta[k] for k in betas),
            )
            points = self._points_of(fits.reshape(shape)[np.ix_(alphas, betas)].ravel())
            yield PartialGrid(model, replace(variant, settings=fewer), points)

    def _points_of(self, fits: np.ndarray) -> np.ndarray:
        return np.array([point for fit in fits for point in self._fits[fit].points])

    def numbered(self, chunk: Chunk, share: PartialGrid, part: Part) -> Part:
        """The rows with their `combination`, and with `point` counted from their fit's first."""
        series, points = self._series[chunk.series], share.points[part["point"]]
        fit = self._first_point.searchsorted(points, "right") - 1
        condition = self._first_condition[chunk.series, chunk.size]
        condition += _positions(part["rate"], series.rates) if series.rates else 0
        test = _positions(part["test_rate"], series.test_rates) if series.test_rates else 0
        return part | {
            "combination": np.ravel_multi_index((condition, fit, test), self._shape),
            "point": points - self._first_point[fit],
        }

    def described(self, rows: Part) -> Part:
        """Numbered rows, with the positions of their `series` and `model`, and the grid's axes."""
        rows = dict(rows)
        condition, fit, _ = np.unravel_index(rows.pop("combination"), self._shape)
        points = self._first_point[fit] + rows.pop("point")
        grids = [dict(zip(one.axes, one.grid.T, strict=True)) for one in self._learners]
        for axis in dict.fromkeys(itertools.chain(*grids)):
            each = [grid.get(axis, np.full(len(grid["alpha"]), np.nan)) for grid in grids]
            rows[axis] = np.concatenate(each)[points]
        series = np.array(self._series_of_condition)[condition]
        return rows | {"series": series, "model": self._model_of_fit[fit]}

    def catalogue(self) -> Catalogue:
        catalogue = Catalogue(repeats=len(self._series[0].sampler.repeats))
        for name, group in itertools.groupby(self._series, lambda one: one.sampler.data.name):
            sampler = (each := list(group))[0].sampler
            data = catalogue.data(sampler.data, sampler.test)
            fits = list(self._fit_keys(catalogue, data, self._by_data[name]))
            for one in each:
                tests = [key_of({"test_rate": rate}) for rate in one.test_rates or [None]]
                rates = [
                    key_of({"rate": rate, **one.other_settings}) for rate in one.rates or [None]
                ]
                for size in one.sizes:
                    where = {"train_size": size, "options": one.options}
                    noise = catalogue.noise(one.name, where, data, one.noise_on(size))
                    catalogue.combinations += [
                        (data, noise, rate, *fit, test_rate)
                        for rate, fit, test_rate in itertools.product(rates, fits, tests)
                    ]
        return catalogue

    def _fit_keys(
        self, catalogue: Catalogue, data: str, learners: Sequence[Learner]
    ) -> Iterator[tuple[str, ...]]:
        for learner in learners:
            if self._tuned:
                yield (define_tuned(catalogue, learner, data),)
                continue
            for options, variant in variants_of(learner):
                where = {"options": options}
                model = catalogue.model(learner.name, where, data, [variant.code], {})
                path = {"path": variant.settings.alpha} if _depends_on_start(variant) else {}
                for alpha, beta in variant.grid[:: _epochs(variant), :2].tolist():
                    yield model, key_of({"alpha": alpha, "beta": beta, **path})


def _fits_of(learners: Sequence[Learner], tuned: bool) -> Iterator[GridFit]:
    first = 0
    for model, learner in enumerate(learners):
        whole = [learner] if tuned else [variant for _, variant in variants_of(learner)]
        for number, variant in enumerate(whole):
            length = len(variant.grid) if tuned else _epochs(variant)
            for _ in range(len(variant.grid) // length):
                yield GridFit(model, number, range(first, first + length))
                first += length


def _epochs(learner: Learner) -> int:
    """How many points of its grid one fit gives."""
    return int(learner.grid[-1, learner.axes.index("epoch")]) if "epoch" in learner.axes else 1


def _depends_on_start(learner: Learner) -> bool:
    """A convex fit starts from that of the last α, which shows if it is stopped short.

    Such a fit is the same only within the same grid of α.
    """
    settings = learner.settings
    stops_short = (
        settings.optimizer is not None or settings.tol is not None or settings.max_steps < MAX_STEPS
    )
    return learner.warm_starts and stops_short


def _positions(values: np.ndarray, among: Sequence[float]) -> np.ndarray:
    order = np.argsort(among)
    return order[np.searchsorted(among, values, sorter=order)]
