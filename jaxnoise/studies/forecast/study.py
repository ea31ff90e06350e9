"""`forecast`: what a sweep would find, and why, without drawing any noise."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from jaxnoise.data.loading import Source
from jaxnoise.engine.learners.forecast import Flag
from jaxnoise.noise.base import exact
from jaxnoise.runs.runner import execute
from jaxnoise.spec.reading import check_keywords
from jaxnoise.spec.settings import keywords_of
from jaxnoise.spec.studies import ForecastSpec, RunOptions
from jaxnoise.stats.results import Results
from jaxnoise.stats.settings import grouped
from jaxnoise.studies.forecast.plan import Forecast
from jaxnoise.studies.sweep.study import plan_of


@keywords_of(ForecastSpec, RunOptions)
def forecast(data: Source | Sequence[Source], **settings: Any) -> pd.DataFrame:
    """Predict a sweep's accuracy, and split the noise's damage into bias and variance.

    It takes `sweep`'s arguments, uses its splits, and returns a row for each of its cells:

    - `clean_accuracy`: of the fit to the training rows without noise.
    - `limit_accuracy`: of the fit to the objective's mean over the noise, as in `fit(noise=)`.
    - `forecast_accuracy`: expected of a fit to one draw, taken as normal around that limit.
    - `bias`, clean less limit, which no amount of data repairs; `variance`, limit less forecast.
    - `rows_per_clean_row`: how many noisy rows are worth one clean row; inf if no number is.
    - `flag`: `ok`, or why some of these are empty or hold for one minimum.

    Balanced accuracy has its three columns too, whatever `metrics` says. It needs two classes,
    linear models and a noise whose distribution is known, and it does not tune.

    With θ the limit, H the Hessian there and M the covariance of the gradient over draws of the
    noise, a fit has the covariance V = H⁻¹MH⁻¹. It gets a test row right with the chance
    Φ(y·x·θ / √(xᵀVx)), and the forecast is the mean of that. For `rows_per_clean_row`, M covers
    drawing the rows too, α grows with the rows, and the value is solved on the mean of a setting's
    repeats. `status`, `lam`, `objective` and any coefficients are the limit's. `clean_status` is
    the clean fit's, which with `clean_label` is to the true labels. A setting in which some repeat
    has no forecast has no mean forecast in a summary or a figure.
    """
    check_keywords(settings, forecast)
    spec, running = ForecastSpec(data=data, **settings), RunOptions(**settings)
    plan = plan_of(spec, Forecast)
    for series in plan.series:
        if sum(not part.changes_labels for part in exact(series.noise, "forecast").parts) > 1:
            raise ValueError(
                f"A forecast takes one noise on the features; sweep {series.name} instead."
            )
        if series.sampler.corrupt_test and series.noise.changes == "table":
            raise ValueError(
                f"A forecast cannot apply {series.name} to the test rows: drop `corrupt_test`."
            )
    return execute(plan, **running.values)


def summary_of(table: pd.DataFrame) -> pd.DataFrame:
    """A row a setting: the means over its repeats, its gravest flag, and how many have one."""
    numbers = [name for name in table if name.endswith("_accuracy") or name in ("bias", "variance")]
    gravity = {flag.label: flag.code for flag in Flag}
    results = Results.of(table)
    groups = grouped(results.table, results.setting_columns)
    summary = groups.agg(
        repeats=("repeat", "size"),
        **{name: (name, "mean") for name in numbers},
        rows_per_clean_row=("rows_per_clean_row", "first"),
        flag=("flag", lambda flags: max(flags, key=gravity.__getitem__)),
        flagged=("flag", lambda flags: (flags != Flag.OK.label).sum()),
        empty=("forecast_accuracy", lambda forecasts: forecasts.isna().sum()),
    )
    # The repeats that have a number are no fair sample. But a test set that lacks a class, and so
    # a balanced accuracy, is no fault of the model's.
    complete = groups[numbers].count().eq(summary["repeats"], axis=0)
    for name in numbers:
        summary[name] = summary[name].where(complete[name.replace("balanced_", "")])
    return summary.reset_index()
