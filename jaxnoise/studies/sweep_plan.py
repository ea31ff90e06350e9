"""The plan of a sweep."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from jaxnoise._compiling import programs
from jaxnoise.batches import layout
from jaxnoise.batches.draws import Sampler
from jaxnoise.batches.metrics import METRICS
from jaxnoise.data import Dataset
from jaxnoise.learners.base import Candidate
from jaxnoise.linear.status import Status
from jaxnoise.runs.plan import Part, join, runs_of, whole_table
from jaxnoise.studies.sweep_cells import Cells
from jaxnoise.studies.sweep_chunks import Chunk, Series, cut

COLUMNS = (
    *("data", "noise", "rate", "model", "repeat", "train_size", "alpha", "beta", "realized_rate"),
    *METRICS,
    *("lam", "objective", "status", "steps", "positive"),
)


@dataclass
class Sweep:
    """A chunk is some repeats and rates of one noise and training size, with some or all models."""

    settings: dict[str, Any]
    sampler: Sampler
    series: Sequence[Series]
    sizes: Sequence[int]
    candidates: Sequence[Candidate]
    metrics: tuple[str, ...]
    misstate: float = 1.0
    tune: bool = False
    coefficients: bool = False
    chunk_size: int | None = None
    command: str = "sweep"
    # Cut when the plan is built, since a worker on another kind of device would cut it otherwise.
    _chunks: list[Chunk] = field(init=False)

    def __post_init__(self) -> None:
        self._chunks = cut(self.sampler, self.series, self.sizes, self.candidates, self.chunk_size)

    @property
    def datasets(self) -> Sequence[Dataset]:
        return [data for data in (self.sampler.data, self.sampler.test) if data is not None]

    @property
    def code(self) -> dict[str, list[Any]]:
        return {
            "models": [candidate.model for candidate in self.candidates],
            "noise": [series.noise for series in self.series],
            "optimizer": [self.candidates[0].fitting.optimizer],
        }

    @property
    def chunks(self) -> int:
        return len(self._chunks)

    @property
    def layout(self) -> dict[str, Any]:
        lanes = {(chunk.series, chunk.size): chunk.lanes for chunk in self._chunks}
        return {"chunks": self.chunks, "lanes": list(lanes.values())}

    def run(self, chunk: int, device: Any) -> Part:
        work = self._chunks[chunk]
        programs.make_room((2 * len(self.candidates) + 3) * len(self.series))
        with layout.running_on(device, self.sampler.precision):
            return join(list(self._parts(work, device)))

    def _parts(self, work: Chunk, device: Any) -> Iterator[Part]:
        series = self.series[work.series]
        for repeats in runs_of(work.repeats, work.lanes):
            cells = Cells(self.sampler, series, work, repeats, device, self.misstate)
            for model in work.models:
                codes = {"noise": work.series, "train_size": work.size, "model": model}
                for part in cells.fitted(self.candidates[model], self.metrics, self.tune):
                    coefficients = part.pop("coefficients", None)
                    if self.coefficients and coefficients is not None:
                        part |= {f"coefficient_{j}": row for j, row in enumerate(coefficients.T)}
                    yield part | {k: np.full(len(part["repeat"]), v) for k, v in codes.items()}

    @property
    def rows(self) -> int:
        fits = sum(1 if self.tune else len(candidate.grid) for candidate in self.candidates)
        settings = sum(series.settings for series in self.series) * len(self.sizes)
        return settings * len(self.sampler.repeats) * fits

    def table(self, parts: Sequence[Part]) -> pd.DataFrame:
        columns: dict[str, Any] = whole_table(parts, self.rows)
        on_grid = np.array([series.rates is not None for series in self.series])[columns["noise"]]
        keys = [columns[key] for key in ("beta", "alpha", "train_size", "repeat", "model")]
        order = np.lexsort([*keys, columns["rate"] * on_grid, columns["noise"]])
        columns = {
            name: column[order].astype(float if column.dtype.kind == "f" else np.int64)
            for name, column in columns.items()
        }
        for index, series in enumerate(self.series):
            for size in self.sizes if series.rates is None else ():
                # A rate that depends on the rows is labelled by its value in the first repeat.
                rows = (columns["noise"] == index) & (columns["train_size"] == size)
                first, own = round(float(columns["rate"][rows][0]), 4), series.noise.written_rate
                columns["rate"][rows] = first if own is None else round(own, 12)

        data = self.sampler.data
        labels = {
            "noise": [series.name for series in self.series],
            "model": [candidate.name for candidate in self.candidates],
            "status": [status.label for status in Status],
        }
        columns |= {
            name: pd.array(names, dtype=str).take(columns[name]) for name, names in labels.items()
        }
        columns |= {"data": data.name, "positive": str(data.positive)}
        named = {name: columns.get(name, np.nan) for name in COLUMNS}
        named |= {name: columns[name] for name in sorted(columns) if name.startswith("param_")}
        if self.coefficients:
            names = [*(f"coef_{feature}" for feature in data.features), "intercept"]
            named |= {name: columns.get(f"coefficient_{j}", np.nan) for j, name in enumerate(names)}
        return pd.DataFrame(named, copy=False)
