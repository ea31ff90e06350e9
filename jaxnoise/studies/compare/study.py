"""`compare`: models side by side under repeated cross-validation."""

from collections.abc import Sequence
from typing import Any

import jax
import pandas as pd

from jaxnoise.data import Dataset
from jaxnoise.data.loading import Source
from jaxnoise.engine import tuning
from jaxnoise.engine.coding import labels_of
from jaxnoise.engine.cross_validation import INNER_FOLDS
from jaxnoise.engine.learners.named import model_specs
from jaxnoise.models import named
from jaxnoise.models.correction import require_rates
from jaxnoise.runs.runner import execute
from jaxnoise.spec.reading import check_keywords
from jaxnoise.spec.settings import keywords_of
from jaxnoise.spec.studies import CompareSpec, RunOptions, SweepSpec
from jaxnoise.studies import planning
from jaxnoise.studies.compare.plan import Comparison


@keywords_of(CompareSpec, RunOptions)
def compare(data: Source | Sequence[Source], **settings: Any) -> pd.DataFrame:
    """Tune by repeated stratified cross-validation. Returns a row a model and repeat.

    The columns are `data`, `model`, `repeat`, `protocol`, `precision` and `positive`, and these:

    - `accuracy`, `balanced_accuracy`, `log_loss`, `objective`: means over the folds, at the chosen
      points. `lam` is a median.
    - `fold_0`, `fold_1` and so on: each fold's accuracy, which is empty past the last fold of a
      table with few groups. The other metrics have `balanced_accuracy_fold0` and `log_loss_fold0`.
    - `alpha`, `beta`, `model_KEY`: the chosen point; under `nested`, the commonest choice. A point
      with no minimum is never chosen over one that has one.
    - `tuned_by`, `tuning_score`, `one_class`: the criterion, its mean, and whether the chosen fit
      predicts one class in most folds. With `clean_label`, `best-of-grid` chooses on the true
      labels, and is marked as an oracle.
    - `fits`, `failed`, `steps`: totals over the whole grid, inner folds included.

    The protocol never changes the objective. For Du and Cai's, add `penalize_intercept=True`.

    Args:
        {settings}

    The other keywords are as in `jn.datasets.load`.
    """
    check_keywords(settings, compare)
    spec, running = CompareSpec(data=data, **settings), RunOptions(**settings)
    return execute(plan_of(spec), **running.values)


def plan_of(spec: CompareSpec) -> Comparison:
    """Read the data, build the models, and refuse what they cannot do together."""
    models = model_specs(spec.models, spec.model_grid)  # checked before any data is read
    datasets = planning.as_datasets(planning.as_sources(spec.data), spec.reading)
    if spec.models is CompareSpec.models.default and not _all_serve(spec.models, datasets):
        spec = spec.but(models=SweepSpec.models.default)
        models = model_specs(spec.models, spec.model_grid)
    with jax.enable_x64(spec.precision != "float32"):  # in which the user's functions are traced
        by_data = planning.learners_of(models, spec, datasets)
    learners = by_data[datasets[0].name]
    for learner in learners:
        learner.check_noise(None)
    for loss in filter(None, (learner.loss for learner in learners)):
        require_rates(loss, "; a comparison adds no noise, so it has none to tell")
    planning.check_size(len(datasets) * len(learners) * spec.repeats * spec.folds)
    inner_folds = INNER_FOLDS if spec.nested else 0
    datasets = [planning.ready_for_folds(data, spec.folds, inner_folds) for data in datasets]
    criteria = tuning.criteria(spec.tune_by, learners)
    if any(one and one.oracle for one in criteria) and any(d.clean_y is None for d in datasets):
        raise ValueError("A comparison adds no noise, so clean-accuracy needs `clean_label=`.")
    planning.warn_of_leaks(datasets, stacklevel=4)
    return Comparison(spec=spec, datasets=datasets, by_data=by_data, criteria=criteria)


def _all_serve(names: Sequence[str], datasets: Sequence[Dataset]) -> bool:
    return all(named.get(name).serves(labels_of(data)) for name in names for data in datasets)
