"""The steps from a spec to a plan that several studies share."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxnoise.core.columns import PENALTIES
from jaxnoise.core.names import distinct, format_value
from jaxnoise.core.warning_types import LeakWarning
from jaxnoise.data import Dataset, as_dataset
from jaxnoise.data.dataset import class_index, require_all_checked
from jaxnoise.data.grouping import fold_count, noted
from jaxnoise.data.loading import is_pair
from jaxnoise.engine.coding import columns_of, labels_of
from jaxnoise.engine.cross_validation import INNER_FOLDS
from jaxnoise.engine.learners.base import FitSettings, Learner
from jaxnoise.engine.learners.named import ModelSpec, learners_for
from jaxnoise.engine.learners.option_grid import OptionGrid
from jaxnoise.linear.solve import usual_steps
from jaxnoise.models.architectures import Relabelled
from jaxnoise.runs.catalogue import Catalogue
from jaxnoise.spec.studies import CompareSpec, SweepSpec

# A study's learners, for each of its data sets by name. Their names and grids are the same for all.
Learners = Mapping[str, Sequence[Learner]]

MAX_RESULT_ROWS = 20_000_000


def fit_settings(spec: SweepSpec | CompareSpec) -> FitSettings:
    """The settings that all of the study's fits share. A comparison always tunes."""
    tuning, history = (spec.tune, spec.history) if isinstance(spec, SweepSpec) else (True, False)
    return FitSettings(
        alpha=spec.alpha,
        alpha_is_given=not isinstance(spec, SweepSpec) or spec.alpha_is_given,
        beta=spec.beta,
        fit_intercept=spec.fit_intercept,
        penalize_intercept=spec.penalize_intercept,
        max_steps=spec.max_steps or usual_steps(None if history else spec.optimizer),
        tol=spec.tol,
        seed=spec.seed,
        optimizer=spec.optimizer,
        tuning=tuning,
        history=history,
    )


def learners_of(
    models: Sequence[ModelSpec], spec: SweepSpec | CompareSpec, datasets: Sequence[Dataset]
) -> Learners:
    settings = fit_settings(spec)
    for model in models:
        if isinstance(model.variants[0], Relabelled) and not getattr(spec, "checked", None):
            raise ValueError(
                f"{model.name} learns from checked rows: use it in a sweep, and say how many "
                "with `checked`."
            )
    return {data.name: learners_for(models, settings, columns_of(data)) for data in datasets}


def as_sources(data: Any) -> list[Any]:
    """One data set or several, as a list. A pair (X, y) is one."""
    several = isinstance(data, tuple | list) and not is_pair(data)
    sources = list(data) if several else [data]
    if not sources:
        raise ValueError("Give at least one data set.")
    return sources


def as_datasets(
    sources: Sequence[Any], reading: Mapping[str, object], read: Callable[..., Dataset] = as_dataset
) -> list[Dataset]:
    """With a name of its own for each."""
    datasets: list[Dataset] = []
    for source in sources:
        data = read(source, **reading)
        require_all_checked(data)
        name = distinct(data.name, [other.name for other in datasets])
        datasets.append(data if name == data.name else replace(data, name=name))
    return datasets


def code_of(learners: Learners) -> dict[str, list[object]]:
    """Their share of a plan's `code`: each model as it is built for each data set."""
    by_model = zip(*learners.values(), strict=True)
    return {"models": [distinct_forms(one.code for one in each) for each in by_model]}


def distinct_forms(code: Iterable[object]) -> list[object]:
    """One for each program, since a user's function may branch on a shape or an option."""
    return list({jax.tree.structure(one): one for one in code}.values())


def variants_of(learner: Learner) -> list[tuple[dict[str, Any], Learner]]:
    """Each point of its grid of options, with the learner that has those."""
    if isinstance(learner, OptionGrid):
        return list(zip(learner.values, learner.variants, strict=True))
    return [({}, learner)]


def define_tuned(catalogue: Catalogue, learner: Learner, data: str) -> str:
    """The key of a model that chooses a point of its grid, which is then part of what it is."""
    variants, facts = variants_of(learner), {}
    for name, values in zip(PENALTIES, learner.grid.T, strict=False):
        facts[name] = np.unique(values[~np.isnan(values)]).tolist()
    for option in variants[0][0]:
        facts[f"model_grid's {option}"] = list(dict.fromkeys(one[option] for one, _ in variants))
    return catalogue.model(learner.name, {}, data, [one.code for _, one in variants], facts)


def option_columns(learners: Sequence[Learner]) -> list[str]:
    return list(dict.fromkeys(axis for learner in learners for axis in learner.axes[2:]))


def named_options(
    learners: Sequence[Learner], columns: Mapping[str, np.ndarray]
) -> dict[str, pd.api.extensions.ExtensionArray]:
    """As text, such as 8/4, the columns of those options that some model varies over lists."""
    texts = {}
    for name in {name for learner in learners for name in learner.named_values}:
        cells = zip(columns["model"], columns[name], strict=True)
        known = [learner.named_values.get(name) for learner in learners]
        values = (value if known[k] is None else known[k][int(value)] for k, value in cells)
        texts[name] = pd.Series([format_value(v) if v == v else v for v in values], dtype=str).array
    return texts


def positive_column(datasets: Sequence[Dataset]) -> list[str | float]:
    """Each one's label for +1, or NaN if it has more than two classes."""
    return [labels_of(data).sides.get("positive", np.nan) for data in datasets]


def check_size(rows: int) -> None:
    if rows > MAX_RESULT_ROWS:
        raise ValueError(
            f"This study has {rows:,} cells; the limit is {MAX_RESULT_ROWS:,}. "
            "Use fewer `repeats`, or split it into several runs."
        )


def groups_of(data: Dataset) -> np.ndarray:
    """Each row's group, numbered from 0. Without groups, each row is its own."""
    return np.arange(len(data.y)) if data.group_ids is None else data.group_ids


def groups_column(datasets: Sequence[Dataset]) -> np.ndarray | None:
    """How many groups each has, or NaN. None if none has any."""
    counts = [np.nan if one.group_ids is None else one.group_ids.max() + 1 for one in datasets]
    return None if np.isnan(counts).all() else np.array(counts, float)


def ready_for_folds(data: Dataset, folds: int, inner_folds: int = 0) -> Dataset:
    """Refuse a class that is too small to be in every fold, and in every inner fold of each.

    Groups that the user did not ask for stop no study: a few make fewer folds, and a class need not
    be in every fold of them.
    """
    if data._groups_are_found and (fewer := fold_count(data, folds)) < folds:
        data, folds = noted(data, f"There are {fewer} folds, one for each group."), fewer
    by_rows = data.group_ids is None or data._groups_are_found
    units, groups = ("rows", np.arange(len(data.y))) if by_rows else ("groups", groups_of(data))
    index = class_index(data)
    for k, label in reversed(list(enumerate(data.classes))):
        count = len(np.unique(groups[index == k]))
        problem = f"In {data.name}, class {label!r} has only {count} {units}, too few for"
        if count < folds:
            raise ValueError(f"{problem} {folds} stratified folds. Lower `folds`, or add {units}.")
        if count - math.ceil(count / folds) < inner_folds:
            raise ValueError(f"{problem} {inner_folds} inner folds in each of {folds} folds.")
    return with_tuning_noted(data, 1 / folds) if inner_folds else data


def with_tuning_noted(data: Dataset, held_share: float) -> Dataset:
    """With a note, if holding out this share may leave too few groups for all the inner folds."""
    if data.group_ids is None or (data.group_ids.max() + 1) * (1 - held_share) >= INNER_FOLDS:
        return data
    return noted(data, f"Tuning has a fold for each training group, up to {INNER_FOLDS}.")


def warn_of_leaks(datasets: Sequence[Dataset], stacklevel: int = 3) -> None:
    for data in datasets:
        if data.leaks:
            message = f"Held-out scores may be too high on {data.name}. {' '.join(data.leaks)}"
            warnings.warn(message, LeakWarning, stacklevel=stacklevel)
