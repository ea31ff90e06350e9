"""The plan of a sweep."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from jax import Device

from jaxnoise.core.blocks import runs_of
from jaxnoise.core.columns import METRICS, OF_TRAINING
from jaxnoise.core.compiling import programs
from jaxnoise.data import Dataset
from jaxnoise.engine import layout, tuning
from jaxnoise.engine.learners.base import Learner
from jaxnoise.engine.sampler import Sampler
from jaxnoise.linear.status import Status
from jaxnoise.noise.base import Noise
from jaxnoise.runs.catalogue import Catalogue
from jaxnoise.runs.plan import Part, join, whole_table
from jaxnoise.spec.studies import SweepSpec
from jaxnoise.studies.planning import (
    Learners,
    as_sources,
    code_of,
    distinct_forms,
    groups_column,
    named_options,
    option_columns,
    positive_column,
)
from jaxnoise.studies.sweep.cells import Cells
from jaxnoise.studies.sweep.chunks import Chunk, blocks_of, cut
from jaxnoise.studies.sweep.coefficients import fitted_columns, fitted_names
from jaxnoise.studies.sweep.combinations import Combinations
from jaxnoise.studies.sweep.series import Series, recorded_noise

COLUMNS = (
    *("data", "noise", "rate", "model", "repeat", "train_size", "alpha", "beta", "realized_rate"),
    *METRICS,
    *("lam", "objective", "status", "steps", "positive"),
)


@dataclass
class Sweep:
    """A chunk is some repeats and rates of one series and training size, with some models."""

    spec: SweepSpec
    series: Sequence[Series]
    by_data: Learners
    criteria: Sequence[tuning.Criterion | None] | None = None  # each learner's, if it tunes
    command: str = "sweep"
    # Cut when the plan is built, since a worker on another kind of device would cut it otherwise.
    _chunks: list[Chunk] = field(init=False)
    _combinations: Combinations = field(init=False)
    _noise: object = field(init=False)  # as recorded, so that a later edit of its file is harmless

    def __post_init__(self) -> None:
        fits = tuning.fits_a_cell(self.learners, tuned=bool(self.criteria))
        self._chunks = cut(self.series, self.learners, fits, self.spec.chunk_size)
        self._combinations = Combinations(
            series=self.series,
            by_data=self.by_data,
            tuned=bool(self.criteria),
            test_rates=len(self.spec.test_rates or [0]),
        )
        self._noise = recorded_noise(self.spec.noise, self.series)

    @staticmethod
    def learners_from(trained: Learners, datasets: Sequence[Dataset]) -> Learners:
        """What this kind of study runs, in place of the learners that a sweep trains."""
        return trained

    @property
    def settings(self) -> dict[str, object]:
        """The spec's keywords, with a noise's file read and the solver's limit filled in."""
        sources = as_sources(self.spec.data)
        return self.spec.keywords | {
            "data": sources if len(sources) > 1 else sources[0],
            "noise": self._noise,
            "max_steps": self.learners[0].settings.max_steps,
        }

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.spec.metrics + OF_TRAINING if self.spec.history else self.spec.metrics

    @property
    def learners(self) -> Sequence[Learner]:
        """For the first data set. Their names and grids are the same for all."""
        return next(iter(self.by_data.values()))

    @property
    def _samplers(self) -> list[Sampler]:
        return list({id(series.sampler): series.sampler for series in self.series}.values())

    @property
    def datasets(self) -> Sequence[Dataset]:
        return [data for one in self._samplers for data in (one.data, one.test) if data is not None]

    @property
    def code(self) -> dict[str, list[object]]:
        forms: dict[str, list[Noise]] = {}
        for one in self.series:
            forms.setdefault(one.name, []).extend(map(one.noise_on, one.sizes))
        return code_of(self.by_data) | {"noise": list(map(distinct_forms, forms.values()))}

    @property
    def chunks(self) -> int:
        return len(self._chunks)

    @property
    def layout(self) -> dict[str, object]:
        lanes = {(chunk.series, chunk.size): chunk.lanes for chunk in self._chunks}
        return {"chunks": self.chunks, "lanes": list(lanes.values())}

    def catalogue(self) -> Catalogue:
        return self._combinations.catalogue()

    def cells_of(self, chunk: int) -> tuple[np.ndarray, range]:
        work = self._chunks[chunk]
        return self._combinations.of(work).ravel(), work.repeats

    def run(self, chunk: int, device: Device, wanted: np.ndarray | None = None) -> Part:
        work = self._chunks[chunk]
        programs.keep_at_least(
            (5 * len(self.learners) + 4) * len({one.name for one in self.series})
        )
        shape = *self._combinations.of(work).shape, len(work.repeats)
        wanted = np.ones(shape, bool) if wanted is None else wanted.reshape(shape)
        with layout.running_on(device, self.series[work.series].sampler.precision):
            return join(list(self._parts(work, wanted, device)))

    def _parts(self, work: Chunk, wanted: np.ndarray, device: Device) -> Iterator[Part]:
        """For the cells where `wanted`, (fits, rates, test rates, repeats), holds."""
        series, fits = self.series[work.series], self._combinations.fits_of(work)
        for batch in runs_of(range(len(work.repeats)), work.lanes):
            # With the test rates last, one fit serves all that it lacks.
            for fit_at, rate_at, repeat_at, test_at in blocks_of(wanted[..., batch].swapaxes(2, 3)):
                test_rates = series.test_rates and tuple(series.test_rates[k] for k in test_at)
                cells = Cells(
                    series=series._replace(test_rates=test_rates),
                    chunk=work._replace(rates=[work.rates[k] for k in rate_at]),
                    repeats=[work.repeats[batch[k]] for k in repeat_at],
                    device=device,
                )
                yield from self._fitted(work, cells, fits[fit_at].tolist())

    def _fitted(self, work: Chunk, cells: Cells, fits: Sequence[int]) -> Iterator[Part]:
        data, criteria = cells.sampler.data, self.criteria
        shares = list(self._combinations.shares(data.name, fits))
        learners = [(one.learner, criteria[one.model] if criteria else None) for one in shares]
        for index, part in cells.fitted(dict(enumerate(learners)), self.metrics):
            learned = part.pop("coefficients", None), part.pop("transition", None)
            part |= fitted_columns(data, *learned) if self.spec.coefficients else {}
            part["held_out"] = cells.sampler.held_out(part["repeat"])
            part["train_size"] = np.full(len(part["repeat"]), work.size)
            yield self._combinations.numbered(work, shares[index], part)

    @property
    def rows(self) -> int:
        fits = sum(1 if self.criteria else len(learner.grid) for learner in self.learners)
        cells = (one.rate_count * len(one.sizes) * len(one.sampler.repeats) for one in self.series)
        return sum(cells) * fits * len(self.spec.test_rates or [0])

    def table(self, parts: Sequence[Part]) -> pd.DataFrame:
        found = self._combinations.described(whole_table(parts, self.rows))
        varied = [] if self.criteria else option_columns(self.learners)
        tests = ["test_rate"] if self.spec.test_rates else []
        within = ["model", "repeat", "train_size", *tests, *varied, "alpha", "beta"]
        within.sort(key=lambda name: name == "epoch")  # last, so that a fit's epochs are adjacent
        order = self._order(found["series"], found["rate"], [found[key] for key in within])
        columns = {
            name: column[order].astype(float if column.dtype.kind == "f" else np.int64)
            for name, column in found.items()
        }
        series, lists = columns["series"], named_options(self.learners, columns)
        columns["rate"] = self._labelled(columns["rate"], series, columns["train_size"])
        datasets = [one.sampler.data for one in self.series]
        texts: dict[str, tuple[Sequence[object], np.ndarray]] = {
            "data": ([data.name for data in datasets], series),
            "positive": (positive_column(datasets), series),
            "noise": ([one.name for one in self.series], series),
            "model": ([learner.name for learner in self.learners], columns["model"]),
            "status": ([status.label for status in Status], columns["status"]),
        }
        for name, (words, at) in texts.items():
            # Before pandas 3, `pd.array` would turn NaN into the text "nan".
            columns[name] = pd.Series(words, dtype=str).array.take(at)
        columns |= lists
        columns |= {
            name: pd.Series(values).array.take(series)
            for name, values in self._noise_settings.items()
        }
        # The statistics need these to allow for another sample.
        columns["test_rows"] = np.take([one.sampler.test_rows for one in self.series], series)
        left = np.take([len(data.y) for data in datasets], series) - columns["held_out"]
        columns["unused_rows"] = left - columns["train_size"]
        columns["train_rows"] = np.fmin(left, columns["train_size"]).astype(np.int64)
        if (groups := groups_column(datasets)) is not None:
            columns["groups"] = groups[series]
        if self.criteria:
            columns["tuned_by"] = tuning.labels(self.criteria)[found["model"][order]]
            columns["one_class"] = columns.get("one_class", np.zeros(len(series))) == 1
        return pd.DataFrame({n: columns.get(n, np.nan) for n in self._names(found)}, copy=False)

    def _names(self, found: Part) -> Iterator[str]:
        yield from COLUMNS
        # Stored rows also have empty columns for what the folder's other models learned.
        learned = (name for name in found if name.startswith(("param_", "transition")))
        filled = {name for name in learned if not np.isnan(found[name]).all()}
        yield from sorted(name for name in filled if name.startswith("param_"))
        if self.spec.coefficients:
            yield from fitted_names([one.data for one in self._samplers], filled)
        yield from ("flip_pos", "flip_neg", "held_out")
        yield from (*self._noise_settings, *option_columns(self.learners))
        yield from (name for name in OF_TRAINING if name in self.metrics)
        yield from tuning.COLUMNS if self.criteria else ()
        has_groups = any(data.group_ids is not None for data in self.datasets)
        if self.spec.test is not None:
            yield "test_rows"
        elif self.spec.train_size is not None:
            yield "unused_rows"
        elif has_groups:
            yield "train_rows"
        if self.spec.test_rates:
            yield "test_rate"
        if has_groups:
            yield "groups"

    @property
    def _noise_settings(self) -> dict[str, list[Any]]:
        """The columns that tell a noise's series apart, with each series' value."""
        keys = dict.fromkeys(key for one in self.series for key in one.options)
        columns = {f"noise_{k}": [one.options.get(k, np.nan) for one in self.series] for k in keys}
        if self.spec.checked:
            columns["checked"] = [one.checked or 0 for one in self.series]
        misstate = [one.misstate for one in self.series]
        return columns if set(misstate) == {1} else {"misstate": misstate} | columns

    def _order(self, series: np.ndarray, rate: np.ndarray, within: list[np.ndarray]) -> np.ndarray:
        on_grid = np.array([one.rates is not None for one in self.series])[series]
        return np.lexsort([*reversed(within), rate * on_grid, series])

    def _labelled(self, rate: np.ndarray, series: np.ndarray, size: np.ndarray) -> np.ndarray:
        """A rate that depends on the rows is labelled by its value in the first repeat."""
        rate, starts = rate.copy(), series.searchsorted(np.arange(len(self.series) + 1))
        for one, start, stop in zip(self.series, starts, starts[1:], strict=False):
            if one.rates is not None:
                continue
            own = one.noise.stated_rate
            for each in one.sizes:
                rows = start + np.flatnonzero(size[start:stop] == each)
                rate[rows] = round(float(rate[rows[0]]), 4) if own is None else round(own, 12)
        return rate
