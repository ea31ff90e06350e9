"""`sweep`: train every model under every noise, rate and repeat."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import pandas as pd

from jaxnoise.data import Dataset
from jaxnoise.data.grouping import with_enough_groups
from jaxnoise.data.loading import Source
from jaxnoise.engine import layout
from jaxnoise.engine.cross_validation import INNER_FOLDS
from jaxnoise.engine.learners.base import Candidate
from jaxnoise.runs.runner import execute
from jaxnoise.spec.reading import check_keywords
from jaxnoise.spec.settings import keywords_of
from jaxnoise.spec.studies import RunOptions, SweepSpec
from jaxnoise.studies import planning, tuning
from jaxnoise.studies.populations import as_sweep_data
from jaxnoise.studies.sweep.plan import Sweep
from jaxnoise.studies.sweep.series import DEFAULT_RATES, Series, sampler_of, series_of, sharing_code

SweepPlan = TypeVar("SweepPlan", bound=Sweep)


@keywords_of(SweepSpec, RunOptions)
def sweep(data: Source | Sequence[Source], **settings: Any) -> pd.DataFrame:
    """Train every model under every noise, rate and repeat. Returns a table with a row a fit.

    Each repeat splits the rows, standardises the continuous columns on the training rows, and
    corrupts those. Splits and draws are paired across models and nested across rates and sizes.

    Args:
        {settings}

    The other keywords are as in `jn.datasets.load`.
    """
    check_keywords(settings, sweep)
    spec, running = SweepSpec(data=data, **settings), RunOptions(**settings)
    return execute(plan_of(spec, Sweep), **running.values)


def plan_of(spec: SweepSpec, kind: type[SweepPlan]) -> SweepPlan:
    """Read the data, build the models and noises, and refuse what they cannot do together."""
    sources = planning.as_sources(spec.data)
    if spec.test is not None and len(sources) > 1:
        raise ValueError("A test set goes with one data set, not with several.")
    with jax.enable_x64(spec.precision == "float64"):  # in which the user's functions are traced
        rosters_for = planning.rosters_of(spec)
        reading = spec.reading | {"population": spec.population, "weight": spec.weight}
        datasets = planning.as_datasets(sources, reading, as_sweep_data)
        if spec.tune:  # the folds need their groups after the test rows have taken theirs
            datasets = [with_enough_groups(data, INNER_FOLDS + 3) for data in datasets]
        rosters = rosters_for({data.class_count: len(data.features) for data in datasets})
        candidates = rosters[datasets[0].class_count]
        fits = tuning.fits_a_cell(candidates, spec.tune)
        series = [one for data in datasets for one in _series_on(data, spec, fits)]
    if spec.history and not any("epoch" in candidate.axes for candidate in candidates):
        raise ValueError("No model here has epochs for a history: add mlp, or give an `optimizer`.")
    cells = sum(one.settings * len(one.sizes) for one in series) * spec.repeats
    points = sum(len(candidate.grid) for candidate in candidates)
    planning.check_size(cells * (len(candidates) if spec.tune else points))
    if spec.train_size is not None:
        for one in series:
            if not one.sampler.data._groups_are_found:
                one.sampler.check_groups_leave(max(spec.train_size))
    if all(candidate.ignores_padding for candidate in candidates):
        series = sharing_code(series, cells * fits // len(sources))

    criteria = tuning.criteria(spec.tune_by, candidates) if spec.tune else None
    plan = kind(spec=spec, series=series, rosters=rosters, criteria=criteria)
    planning.warn_of_leaks(plan.datasets, stacklevel=4)
    if untold := _untold(candidates, series):
        warnings.warn(untold, RuntimeWarning, stacklevel=3)
    return plan


def _series_on(data: Dataset, spec: SweepSpec, fits_a_cell: int) -> list[Series]:
    sampler, sizes = sampler_of(data, spec, range(spec.repeats))
    if spec.tune and min(sizes) < INNER_FOLDS:
        raise ValueError(f"Tuning needs at least {INNER_FOLDS} training rows, not {min(sizes)}.")
    fits = fits_a_cell * spec.repeats * len(spec.rates or DEFAULT_RATES)
    compact = layout.compact_rows(sizes, sampler.shape, fits)
    return series_of(dataclasses.replace(sampler, compact_rows=compact), sizes, spec)


def _untold(candidates: Sequence[Candidate], series: Sequence[Series]) -> str:
    """Which of the models that correct for noise will be told of none, and why."""
    tells = set()
    for one in series:
        if one.sampler.data.clean_y is not None:  # the labels have flips of their own
            tells.add(one.noise.tells | {"labels"})
        elif any(one.rates) if one.rates else one.noise.written_rate != 0:
            tells.add(one.noise.tells)
    reasons = ((c.name, c.awaited_rates(told)) for c in candidates for told in tells)
    notes = [
        f"{name} is told no rates and corrects nothing: {why}." for name, why in reasons if why
    ]
    return " ".join(dict.fromkeys(notes))
