"""`compare`: models side by side under repeated cross-validation."""

from collections.abc import Sequence
from typing import Any

import jax
import pandas as pd

from jaxnoise.data.loading import Source
from jaxnoise.engine.cross_validation import INNER_FOLDS
from jaxnoise.runs.runner import execute
from jaxnoise.spec.reading import check_keywords
from jaxnoise.spec.settings import keywords_of
from jaxnoise.spec.studies import CompareSpec, RunOptions
from jaxnoise.studies import planning, tuning
from jaxnoise.studies.compare.plan import Comparison

MANY_CLASS_MODELS = ("squared", "logistic")


@keywords_of(CompareSpec, RunOptions)
def compare(data: Source | Sequence[Source], **settings: Any) -> pd.DataFrame:
    """Tune by repeated stratified cross-validation. Returns a row a model and repeat.

    Args:
        {settings}

    The other keywords are as in `jn.datasets.load`.
    """
    check_keywords(settings, compare)
    spec, running = CompareSpec(data=data, **settings), RunOptions(**settings)
    return execute(plan_of(spec), **running.values)


def plan_of(spec: CompareSpec) -> Comparison:
    """Read the data, build the models, and refuse what they cannot do together."""
    with jax.enable_x64(spec.precision != "float32"):  # in which the user's functions are traced
        rosters_for = planning.rosters_of(spec)
        datasets = planning.as_datasets(planning.as_sources(spec.data), spec.reading)
        if spec.models is CompareSpec.models.default and any(d.class_count for d in datasets):
            spec = spec.but(models=MANY_CLASS_MODELS)
            rosters_for = planning.rosters_of(spec)
        rosters = rosters_for({data.class_count: len(data.features) for data in datasets})
    candidates = rosters[datasets[0].class_count]
    planning.check_size(len(datasets) * len(candidates) * spec.repeats * spec.folds)
    inner_folds = INNER_FOLDS if spec.nested else 0
    datasets = [planning.ready_for_folds(data, spec.folds, inner_folds) for data in datasets]
    criteria = tuning.criteria(spec.tune_by, candidates)
    if any(one and one.oracle for one in criteria) and any(d.clean_y is None for d in datasets):
        raise ValueError("A comparison adds no noise, so clean-accuracy needs `clean_label=`.")
    planning.warn_of_leaks(datasets, stacklevel=4)
    return Comparison(
        spec=spec,
        datasets=datasets,
        rosters=rosters,
        criteria=criteria,
        repeats=range(spec.repeats),
    )
