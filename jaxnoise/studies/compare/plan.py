"""The plan of a comparison: repeated stratified cross-validation over a grid of penalties."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from jax import Device

from jaxnoise.core.blocks import runs_of
from jaxnoise.core.columns import FOLD_METRICS, fold_column
from jaxnoise.core.compiling import programs
from jaxnoise.data import Dataset
from jaxnoise.data.grouping import fold_count
from jaxnoise.engine import layout, splits, tuning
from jaxnoise.engine.cross_validation import (
    INNER_FOLDS,
    Folds,
    FoldShape,
    cross_validate,
    workload_of_folds,
)
from jaxnoise.engine.learners.base import Learner, Outcome
from jaxnoise.engine.tuning import CRITERIA, Criterion
from jaxnoise.linear.status import Status
from jaxnoise.runs.catalogue import Catalogue
from jaxnoise.runs.plan import Part, whole_table
from jaxnoise.spec.studies import CompareSpec
from jaxnoise.studies.planning import (
    Learners,
    as_sources,
    code_of,
    define_tuned,
    groups_column,
    named_options,
    option_columns,
    positive_column,
)

COLUMNS = (
    *("data", "model", "repeat", "protocol", *FOLD_METRICS, "alpha", "beta", "lam", "objective"),
    *("fits", "failed", "steps", "precision", "positive"),
)


class Chunk(NamedTuple):
    data: int
    model: int
    repeats: range
    shape: FoldShape


@dataclass
class Comparison:
    """A combination is one model on one data set, and a chunk is a block of its repeats."""

    spec: CompareSpec
    datasets: Sequence[Dataset]
    by_data: Learners
    criteria: Sequence[Criterion | None]
    command: str = "compare"
    # Cut when the plan is built, since a worker on another kind of device would cut it otherwise.
    _chunks: list[Chunk] = field(init=False)

    def __post_init__(self) -> None:
        wanted = self.spec.chunk_size or (
            layout.ACCELERATOR_LANES if layout.accelerator_memory() else 50
        )
        most = max(1, wanted // (self.spec.folds * (1 + INNER_FOLDS * self.spec.nested)))
        block = math.ceil(len(self.repeats) / math.ceil(len(self.repeats) / most))
        shapes = [self._shapes(model, block) for model in range(len(self.learners))]
        self._chunks = [
            Chunk(data=data, model=model, repeats=repeats, shape=shapes[model][data])
            for data, model in itertools.product(range(len(self.datasets)), range(len(shapes)))
            for repeats in runs_of(self.repeats, block)
        ]

    @property
    def settings(self) -> dict[str, object]:
        """The spec's keywords, with the solver's limit filled in."""
        max_steps = self.learners[0].settings.max_steps
        return self.spec.keywords | {"data": as_sources(self.spec.data), "max_steps": max_steps}

    @property
    def repeats(self) -> range:
        return range(self.spec.repeats)

    @property
    def learners(self) -> Sequence[Learner]:
        """For the first data set. Their names and grids are the same for all."""
        return next(iter(self.by_data.values()))

    def _is_tuned(self, learner: Learner) -> bool:
        return self.spec.nested and len(learner.grid) > 1

    def _shapes(self, model: int, block: int) -> list[FoldShape]:
        """Each data set's. Small sets are padded to share compiled code."""
        learner = self.learners[model]
        forms = [self.by_data[data.name][model] for data in self.datasets]
        each_repeat = self.spec.folds * (1 + INNER_FOLDS * self._is_tuned(learner))
        precisions = [
            self.spec.precision or ("float32" if form.tolerates_float32(len(data.y)) else "float64")
            for data, form in zip(self.datasets, forms, strict=True)
        ]
        tables = [data.X.shape for data in self.datasets]
        kinds = {
            index: (precisions[index], form.solver(workload_of_folds(data, precisions[index])))
            for index, (data, form) in enumerate(zip(self.datasets, forms, strict=True))
            if form.ignores_padding
        }
        for kind in set(kinds.values()):
            alike = [index for index, other in kinds.items() if other == kind]
            fits = len(self.repeats) * each_repeat * len(learner.grid)
            padded = layout.shared_shapes([tables[index] for index in alike], fits)
            for index, table in zip(alike, padded, strict=True):
                tables[index] = table

        def shape(data: Dataset, form: Learner, table: layout.Shape, precision: str) -> FoldShape:
            held = rows = table[0]
            if data.group_ids is None:  # or else a fold may be of any size
                inner = (rows - rows // self.spec.folds) / INNER_FOLDS * self._is_tuned(learner)
                held = math.ceil(max(rows / self.spec.folds, inner))
            return FoldShape.of(
                table=table,
                held_rows=held,
                folds=block * each_repeat,
                precision=precision,
                classes=form.classes,
                width=form.width,
                most_lanes=self.spec.chunk_size,
            )

        return list(map(shape, self.datasets, forms, tables, precisions))

    def _criterion(self, model: int, data: Dataset) -> Criterion | None:
        """`best-of-grid` chooses on the folds that it scores, and so on any true labels."""
        criterion = self.criteria[model]
        if criterion is None or self.spec.nested:
            return criterion
        criterion = criterion._replace(is_default=False)  # the paper's protocol, as it stands
        if data.clean_y is None:
            return criterion
        is_accuracy = criterion.metric in ("accuracy", "corrected_accuracy", "own_loss")
        return CRITERIA["clean-accuracy"] if is_accuracy else criterion._replace(oracle=True)

    @property
    def code(self) -> dict[str, list[object]]:
        return code_of(self.by_data)

    @property
    def chunks(self) -> int:
        return len(self._chunks)

    @property
    def layout(self) -> dict[str, object]:
        lanes = {(chunk.data, chunk.model): chunk.shape.lanes for chunk in self._chunks}
        block = len(self._chunks[0].repeats)
        return {"chunks": self.chunks, "repeats_per_chunk": block, "lanes": list(lanes.values())}

    def catalogue(self) -> Catalogue:
        catalogue = Catalogue(repeats=self.spec.repeats)
        for dataset in self.datasets:
            data = catalogue.data(dataset)
            catalogue.combinations += [
                (data, define_tuned(catalogue, one, data)) for one in self.by_data[dataset.name]
            ]
        return catalogue

    def cells_of(self, chunk: int) -> tuple[np.ndarray, range]:
        work = self._chunks[chunk]
        return np.array([work.data * len(self.learners) + work.model]), work.repeats

    def run(self, chunk: int, device: Device, wanted: np.ndarray | None = None) -> Part:
        work, ((combination,), block) = self._chunks[chunk], self.cells_of(chunk)
        repeats = list(block if wanted is None else itertools.compress(block, wanted[0]))
        programs.keep_at_least(4 * len(self.learners) + 1)
        data = self.datasets[work.data]
        learner = self.by_data[data.name][work.model]
        criterion = self._criterion(work.model, data) or CRITERIA["accuracy"]
        tuned, seed = self._is_tuned(learner), learner.settings.seed
        masks = [self._masks(data, seed, repeat, tuned) for repeat in repeats]
        train, test = np.concatenate(masks, 1)
        # Inner folds, which leave the outer fold's rows unused, see clean labels only as oracles.
        inner = ~(train | test).all(1)
        seeds = np.repeat([splits.fit_seed(seed, k) for k in repeats], masks[0].shape[1], 0)
        folds = Folds(train, test, trusted=~inner | criterion.oracle, seeds=seeds, rough=inner)
        metrics = tuple(
            dict.fromkeys(("accuracy", "one_class", *self.spec.metrics, *criterion.metrics))
        )
        with layout.running_on(device, work.shape.precision):
            outcome = cross_validate(learner, data, folds, work.shape, metrics, device)
        count = fold_count(data, self.spec.folds)
        shape = (len(repeats), count, -1, len(learner.grid))
        outcome = {
            name: values.reshape(shape) for name, values in outcome.items() if values.ndim == 3
        }
        part = _choose(outcome, learner, criterion, tuned)
        unasked = [name for name in FOLD_METRICS if name not in self.spec.metrics]
        unasked += [fold_column(name, k) for name in unasked for k in range(count)]
        unasked += [fold_column(m, k) for m in FOLD_METRICS for k in range(count, self.spec.folds)]
        unasked += ["tuning_score", "one_class"] if len(learner.grid) == 1 else []
        bytes_each = np.dtype(work.shape.precision).itemsize  # since a part holds only numbers
        codes = {"combination": combination, "precision": bytes_each}
        constant = codes | dict.fromkeys(unasked, math.nan)
        part |= {name: np.full(len(repeats), value) for name, value in constant.items()}
        return part | {"repeat": np.array(repeats)}

    def _masks(self, data: Dataset, seed: int, repeat: int, tuned: bool) -> np.ndarray:
        """Training and test rows of each fold, each followed by its inner folds' if `tuned`."""
        rng, count = splits.stream(seed, "folds", repeat), fold_count(data, self.spec.folds)
        assigned = splits.stratified_folds(rng, data.y, count, data.group_ids)
        masks = []
        for fold in range(count):
            train = assigned != fold
            masks.append((train, ~train))
            if tuned:
                rng = splits.stream(seed, "inner folds", repeat, fold)
                inner = splits.inner_folds(rng, data.y, train, INNER_FOLDS, data.group_ids)
                masks += [(train & (inner != k), inner == k) for k in range(INNER_FOLDS)]
        return np.stack(masks, 1)

    def table(self, parts: Sequence[Part]) -> pd.DataFrame:
        rows = len(self.datasets) * len(self.learners) * len(self.repeats)
        found = whole_table(parts, rows)
        by_cell = np.lexsort([found["repeat"], found["combination"]])
        found = {name: column[by_cell] for name, column in found.items()}
        data, model = np.divmod(found["combination"], len(self.learners))
        models = range(len(self.learners))
        rules = [tuning.labels([self._criterion(k, d) for k in models]) for d in self.datasets]
        columns = (
            found
            | named_options(self.learners, found | {"model": model})
            | {
                "data": np.array([d.name for d in self.datasets], object)[data],
                "model": np.array([learner.name for learner in self.learners], object)[model],
                "precision": np.where(found["precision"] == 4, "float32", "float64"),
                "tuned_by": np.array(rules)[data, model],
                "one_class": found["one_class"] == 1,
                "protocol": self.spec.protocol,
                "positive": np.array(positive_column(self.datasets), object)[data],
            }
        )
        accuracies, *others = (
            [fold_column(m, k) for k in range(self.spec.folds)] for m in FOLD_METRICS
        )
        order = (*COLUMNS, *accuracies, *option_columns(self.learners), *tuning.COLUMNS)
        order += tuple(itertools.chain(*others))
        if (groups := groups_column(self.datasets)) is not None:
            columns["groups"], order = groups[data], (*order, "groups")
        return pd.DataFrame({name: columns[name] for name in order})


def _choose(outcome: Outcome, learner: Learner, criterion: Criterion, tuned: bool) -> Part:
    """Each repeat's results, from arrays of (repeat, fold, outer and inner lanes, point)."""
    repeats, folds = outcome["status"].shape[:2]
    if tuned:
        choice = criterion.choose(
            {name: np.moveaxis(v[:, :, 1:], 2, 0) for name, v in outcome.items()}, learner
        )
    else:
        choice = criterion.choose(
            {name: np.moveaxis(v, 1, 0) for name, v in outcome.items()}, learner
        )
    scores = np.broadcast_to(choice.scores, (repeats, folds, len(learner.grid)))
    best = choice.first_with_minimum(outcome["status"][:, :, 0]) if tuned else choice.ranked[..., 0]
    chosen = np.broadcast_to(best, (repeats, folds))
    at = {
        name: np.take_along_axis(values[:, :, 0], chosen[..., None], 2)[..., 0].astype(float)
        for name, values in outcome.items()
    }
    absent = np.full(chosen.shape, np.nan)  # not asked for, or from a scikit-learn classifier
    part = {name: at.get(name, absent).mean(1) for name in (*FOLD_METRICS, "objective")}
    commonest = [np.bincount(points).argmax() for points in chosen]
    part |= dict(zip(learner.axes, learner.grid[commonest].T, strict=True))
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
