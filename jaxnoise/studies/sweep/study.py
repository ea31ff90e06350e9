"""`sweep`: train every model under every noise, rate and repeat."""

import dataclasses
import itertools
import warnings
from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import pandas as pd

from jaxnoise.data import Dataset
from jaxnoise.data.loading import Source
from jaxnoise.engine import layout, tuning
from jaxnoise.engine.cross_validation import INNER_FOLDS
from jaxnoise.engine.learners.base import Learner
from jaxnoise.engine.learners.named import model_specs
from jaxnoise.models.correction import Correction
from jaxnoise.runs.runner import execute
from jaxnoise.spec.reading import check_keywords
from jaxnoise.spec.settings import keywords_of
from jaxnoise.spec.studies import RunOptions, SweepSpec
from jaxnoise.studies import planning
from jaxnoise.studies.populations import as_sweep_data
from jaxnoise.studies.sweep.plan import Sweep
from jaxnoise.studies.sweep.series import DEFAULT_RATES, Series, sampler_of, series_of, sharing_code

SweepPlan = TypeVar("SweepPlan", bound=Sweep)


@keywords_of(SweepSpec, RunOptions)
def sweep(data: Source | Sequence[Source], **settings: Any) -> pd.DataFrame:
    """Train every model under every noise, rate and repeat. Returns a table with a row a fit.

    Each repeat splits the rows, standardises the continuous columns on the training rows, and
    corrupts those. Splits and draws are paired across models and nested across rates and sizes.

    Boundary noise goes by the known boundary of synthetic data. On real data it goes by its own
    `coef` and `intercept`, in the data's units, or else by logistic regression with α = 1 on the
    clean training rows. Given no rate, it runs at its `scale`, by default 1, and the column `rate`
    holds the first repeat's.

    The table has a column for each setting and metric, and these:

    - `realized_rate`: the share that the noise changed in the training rows.
    - `flip_pos`, `flip_neg`: the flip rates in force for the true labels +1 and -1. Under a noise
      function that can only be sampled, they are the shares that flipped in that draw.
    - `status`, `steps`, `objective`, `lam`, `param_NAME`: how the fit ended, and what it learned.
    - `positive`: the label counted as +1.
    - `held_out`: how many of the data set's rows were split off to test on.
    - `test_rows`: with `test`, how many rows it has.
    - `unused_rows`: with `train_size`, how many rows neither trained nor tested.
    - `groups`, `train_rows`: with groups, how many there are, and how many rows the repeat trained
      on. `train_size` is then nominal, unless it was given: that one is met, or else refused.
    - `tuned_by`, `tuning_score`, `one_class`: with `tune`, the criterion, its best value, and
      whether the chosen fit predicts one class on all its test rows.

    Its `attrs` hold the `command`, its `settings`, the `layout` of its chunks, and notes on what
    was read (`descriptions`) and how it was split (`splits`).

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
    models = model_specs(spec.models, spec.model_grid)  # checked before any data is read
    reading = spec.reading | {"population": spec.population, "weight": spec.weight}
    datasets = planning.as_datasets(sources, reading, as_sweep_data)
    with jax.enable_x64(spec.precision == "float64"):  # in which the user's functions are traced
        by_data = kind.learners_from(planning.learners_of(models, spec, datasets), datasets)
        learners = by_data[datasets[0].name]
        fits = tuning.fits_a_cell(learners, spec.tune)
        series = [one for data in datasets for one in _series_on(data, spec, fits)]
    for learner, one in itertools.product(learners, series):
        learner.check_noise(one.noise)
    if spec.history and not any("epoch" in learner.axes for learner in learners):
        raise ValueError("No model here has epochs for a history: add mlp, or give an `optimizer`.")
    cells = sum(one.rate_count * len(one.sizes) for one in series) * spec.repeats
    points = sum(len(learner.grid) for learner in learners)
    planning.check_size(
        cells * len(spec.test_rates or [0]) * (len(learners) if spec.tune else points)
    )
    paddable = [name for name, each in by_data.items() if all(one.ignores_padding for one in each)]
    series = sharing_code(series, cells * fits // len(sources), paddable)

    criteria = tuning.criteria(spec.tune_by, learners) if spec.tune else None
    plan = kind(spec=spec, series=series, by_data=by_data, criteria=criteria)
    planning.warn_of_leaks(plan.datasets, stacklevel=4)
    if uncorrected := _uncorrected(learners, series):
        warnings.warn(uncorrected, RuntimeWarning, stacklevel=3)
    return plan


def _series_on(data: Dataset, spec: SweepSpec, fits_a_cell: int) -> list[Series]:
    sampler, sizes = sampler_of(data, spec, range(spec.repeats))
    if spec.tune and min(sizes) < INNER_FOLDS:
        raise ValueError(f"Tuning needs at least {INNER_FOLDS} training rows, not {min(sizes)}.")
    if spec.tune:
        data = planning.with_tuning_noted(data, 1 - min(sizes) / len(data.y))
    fits = fits_a_cell * spec.repeats * len(spec.rates or DEFAULT_RATES)
    compact = layout.compact_rows(sizes, sampler.shape, fits)
    return series_of(dataclasses.replace(sampler, data=data, compact_rows=compact), sizes, spec)


def _uncorrected(learners: Sequence[Learner], series: Sequence[Series]) -> str:
    """Which corrections meet a noise that has none of their flips, and so equal the plain loss."""
    known = set()
    for one in series:
        if one.sampler.data.clean_y is not None:  # the labels have flips of their own
            known.add(one.noise.known_rates | {"labels"})
        elif any(one.rates) if one.rates else one.noise.stated_rate != 0:
            known.add(one.noise.known_rates)
    return " ".join(
        f"{learner.name} is given no rates and corrects nothing: it corrects for flips of "
        f"{loss.undoes}, and the noise has none."
        for learner in learners
        if isinstance(loss := learner.loss, Correction)
        and loss.lacks_rates
        and any(loss.undoes not in rates for rates in known)
    )
