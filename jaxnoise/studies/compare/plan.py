"""The plan of a comparison: repeated stratified cross-validation over a grid of penalties."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from jax import Device

from jaxnoise.core.columns import FOLD_METRICS, fold_column
from jaxnoise.core.compiling import programs
from jaxnoise.core.grids import runs_of
from jaxnoise.data import Dataset
from jaxnoise.engine import layout, splits
from jaxnoise.engine.cross_validation import INNER_FOLDS, Folds
from jaxnoise.engine.learners.base import Candidate, Outcome, Rosters
from jaxnoise.engine.learners.folds import FoldShape, fit_folds, newton_for_folds
from jaxnoise.linear.status import Status
from jaxnoise.runs.plan import Part, whole_table
from jaxnoise.spec.studies import CompareSpec
from jaxnoise.studies import tuning
from jaxnoise.studies.planning import as_sources, code_of, option_columns, positive_column
from jaxnoise.studies.tuning import CRITERIA, Criterion

COLUMNS = (
    *("data", "model", "repeat", "protocol", *FOLD_METRICS, "alpha", "beta", "lam", "objective"),
    *("fits", "failed", "steps", "precision", "positive"),
)


class Chunk(NamedTuple):
    data: int
    model: int
    repeats: range
    precision: str
    shape: FoldShape


@dataclass
class Comparison:
    """A chunk is one model on one data set, for a block of repeats."""

    spec: CompareSpec
    datasets: Sequence[Dataset]
    rosters: Rosters
    criteria: Sequence[Criterion | None]
    repeats: range  # those that are left to run
    command: str = "compare"
    # Cut when the plan is built, since a worker on another kind of device would cut it otherwise.
    _chunks: list[Chunk] = field(init=False)

    def __post_init__(self) -> None:
        wanted = self.spec.chunk_size or (
            layout.ACCELERATOR_LANES if layout.accelerator_memory() else 50
        )
        most = max(1, wanted // (self.spec.folds * (1 + INNER_FOLDS * self.spec.nested)))
        block = math.ceil(len(self.repeats) / math.ceil(len(self.repeats) / most))
        shapes = [self._shapes(model, block) for model in range(len(self.candidates))]
        self._chunks = [
            Chunk(data, model, repeats, *shapes[model][data])
            for data, model in itertools.product(range(len(self.datasets)), range(len(shapes)))
            for repeats in runs_of(self.repeats, block)
        ]

    @property
    def settings(self) -> dict[str, object]:
        """The spec's keywords, with the solver's limit filled in."""
        max_steps = self.candidates[0].fitting.max_steps
        return self.spec.keywords | {"data": as_sources(self.spec.data), "max_steps": max_steps}

    @property
    def candidates(self) -> Sequence[Candidate]:
        """For the first data set. Their names and grids are the same for all."""
        return next(iter(self.rosters.values()))

    def _is_tuned(self, candidate: Candidate) -> bool:
        return self.spec.nested and len(candidate.grid) > 1

    def _shapes(self, model: int, block: int) -> list[tuple[str, FoldShape]]:
        """Each data set's precision and shape. Small sets are padded to share compiled code."""
        candidate = self.candidates[model]
        forms = [self.rosters[data.class_count][model] for data in self.datasets]
        each_repeat = self.spec.folds * (1 + INNER_FOLDS * self._is_tuned(candidate))
        precisions = [
            self.spec.precision or ("float32" if form.tolerates_float32(len(data.y)) else "float64")
            for data, form in zip(self.datasets, forms, strict=True)
        ]
        tables = [data.X.shape for data in self.datasets]
        if candidate.ignores_padding:
            kinds = {
                index: (precisions[index], newton_for_folds(tables[index][1])(forms[index].model))
                for index, data in enumerate(self.datasets)
                if data.class_count is None
            }
            for kind in set(kinds.values()):
                alike = [index for index, other in kinds.items() if other == kind]
                fits = len(self.repeats) * each_repeat * len(candidate.grid)
                padded = layout.shared_shapes([tables[index] for index in alike], fits)
                for index, table in zip(alike, padded, strict=True):
                    tables[index] = table

        def shape(data: Dataset, table: layout.Shape, precision: str) -> FoldShape:
            held = rows = table[0]
            if data.group_ids is None:  # or else a fold may be of any size
                inner = (rows - rows // self.spec.folds) / INNER_FOLDS * self._is_tuned(candidate)
                held = math.ceil(max(rows / self.spec.folds, inner))
            folds = block * each_repeat
            return FoldShape.of(
                table,
                held,
                folds,
                precision,
                self.spec.chunk_size,
                data.class_count,
                candidate.columns,
            )

        return list(zip(precisions, map(shape, self.datasets, tables, precisions), strict=True))

    def _criterion(self, model: int, data: Dataset) -> Criterion | None:
        """`best-of-grid` chooses on the folds that it scores, and so on any true labels."""
        criterion = self.criteria[model]
        if criterion is None or self.spec.nested or data.clean_y is None:
            return criterion
        is_accuracy = criterion.metric in ("accuracy", "corrected_accuracy")
        return CRITERIA["clean-accuracy"] if is_accuracy else criterion._replace(oracle=True)

    @property
    def code(self) -> dict[str, list[object]]:
        return code_of(self.candidates)

    @property
    def chunks(self) -> int:
        return len(self._chunks)

    @property
    def layout(self) -> dict[str, object]:
        lanes = {(chunk.data, chunk.model): chunk.shape.lanes for chunk in self._chunks}
        block = len(self._chunks[0].repeats)
        return {"chunks": self.chunks, "repeats_per_chunk": block, "lanes": list(lanes.values())}

    def run(self, chunk: int, device: Device) -> Part:
        work = self._chunks[chunk]
        programs.make_room(4 * len(self.candidates) + 1)
        data = self.datasets[work.data]
        candidate = self.rosters[data.class_count][work.model].in_precision(work.precision)
        criterion = self._criterion(work.model, data) or CRITERIA["accuracy"]
        tuned, seed = self._is_tuned(candidate), candidate.fitting.seed
        masks = [self._masks(data, seed, repeat, tuned) for repeat in work.repeats]
        train, test = np.concatenate(masks, 1)
        # Inner folds, which leave the outer fold's rows unused, see clean labels only as oracles.
        inner = ~(train | test).all(1)
        seeds = np.repeat([splits.fit_seed(seed, k) for k in work.repeats], masks[0].shape[1], 0)
        folds = Folds(train, test, trusted=~inner | criterion.oracle, seeds=seeds, rough=inner)
        metrics = tuple(
            dict.fromkeys(("accuracy", "one_class", *self.spec.metrics, *criterion.metrics))
        )
        with layout.running_on(device, work.precision):
            outcome = fit_folds(candidate, data, folds, work.shape, metrics, device)
        shape = (len(work.repeats), self.spec.folds, -1, len(candidate.grid))
        outcome = {
            name: values.reshape(shape) for name, values in outcome.items() if values.ndim == 2
        }
        part = _choose(outcome, candidate, criterion, tuned)
        unasked = [name for name in FOLD_METRICS if name not in self.spec.metrics]
        unasked += [fold_column(name, k) for name in unasked for k in range(self.spec.folds)]
        unasked += ["tuning_score", "one_class"] if len(candidate.grid) == 1 else []
        bytes_each = np.dtype(work.precision).itemsize  # since a part holds only numbers
        codes = {"data": work.data, "model": work.model, "precision": bytes_each}
        constant = codes | dict.fromkeys(unasked, math.nan)
        part |= {name: np.full(len(work.repeats), value) for name, value in constant.items()}
        return part | {"repeat": np.array(work.repeats)}

    def _masks(self, data: Dataset, seed: int, repeat: int, tuned: bool) -> np.ndarray:
        """Training and test rows of each fold, each followed by its inner folds' if `tuned`."""
        rng = splits.stream(seed, "folds", repeat)
        assigned = splits.stratified_folds(rng, data.y, self.spec.folds, data.group_ids)
        masks = []
        for fold in range(self.spec.folds):
            train = assigned != fold
            masks.append((train, ~train))
            if tuned:
                rng = splits.stream(seed, "inner folds", repeat, fold)
                inner = splits.inner_folds(rng, data.y, train, INNER_FOLDS, data.group_ids)
                masks += [(train & (inner != k), inner == k) for k in range(INNER_FOLDS)]
        return np.stack(masks, 1)

    def table(self, parts: Sequence[Part]) -> pd.DataFrame:
        rows = len(self.datasets) * len(self.candidates) * len(self.repeats)
        found = whole_table(parts, rows)
        data, model = found["data"], found["model"]
        models = range(len(self.candidates))
        rules = [tuning.labels([self._criterion(k, d) for k in models]) for d in self.datasets]
        columns = found | {
            "data": np.array([d.name for d in self.datasets], object)[data],
            "model": np.array([candidate.name for candidate in self.candidates], object)[model],
            "precision": np.where(found["precision"] == 4, "float32", "float64"),
            "tuned_by": np.array(rules)[data, model],
            "one_class": found["one_class"] == 1,
            "protocol": self.spec.protocol,
            "positive": np.array(positive_column(self.datasets), object)[data],
        }
        accuracies, *others = (
            [fold_column(m, k) for k in range(self.spec.folds)] for m in FOLD_METRICS
        )
        order = (*COLUMNS, *accuracies, *option_columns(self.candidates), *tuning.COLUMNS)
        order += tuple(itertools.chain(*others))
        return pd.DataFrame({name: columns[name] for name in order})

    def after(self, repeats: int) -> Self:
        return replace(self, repeats=self.repeats[repeats:])

    def joined(self, earlier: pd.DataFrame, later: pd.DataFrame) -> pd.DataFrame:
        table = pd.concat([earlier, later], ignore_index=True)
        block = table.groupby(["data", "model"], sort=False).ngroup()
        return table.take(np.argsort(block, kind="stable")).reset_index(drop=True)


def _choose(outcome: Outcome, candidate: Candidate, criterion: Criterion, tuned: bool) -> Part:
    """Each repeat's results, from arrays of (repeat, fold, outer and inner lanes, point)."""
    repeats, folds = outcome["status"].shape[:2]
    if tuned:
        scores = criterion.scores({name: rows[:, :, 1:] for name, rows in outcome.items()}, folds=2)
    else:
        scores = criterion.scores(outcome, folds=1).repeat(folds, 1)
    chosen = criterion.ranked(scores, candidate.grid)[..., 0]
    at = {
        name: np.take_along_axis(values[:, :, 0], chosen[..., None], 2)[..., 0].astype(float)
        for name, values in outcome.items()
    }
    absent = np.full(chosen.shape, np.nan)  # not asked for, or from a scikit-learn classifier
    part = {name: at.get(name, absent).mean(1) for name in (*FOLD_METRICS, "objective")}
    commonest = [np.bincount(points).argmax() for points in chosen]
    part |= dict(zip(candidate.axes, candidate.grid[commonest].T, strict=True))
    part |= {
        "lam": np.median(at.get("lam", absent), 1),
        "fits": np.full(repeats, outcome["status"][0].size),
        "tuning_score": np.take_along_axis(scores, chosen[..., None], 2).mean((1, 2)),
        "one_class": 1.0 * (at["one_class"].mean(1) > 0.5),  # a small fold may be so by chance
        "failed": (outcome["status"] != Status.CONVERGED).sum((1, 2, 3)),
        "steps": outcome["steps"].sum((1, 2, 3)),
    }
    for name in FOLD_METRICS:
        part |= {fold_column(name, k): fold for k, fold in enumerate(at.get(name, absent).T)}
    return part
