"""The plan of a forecast, and what its table adds to the cells' own numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxnoise.core.columns import METRICS
from jaxnoise.data import Dataset, require_two_classes
from jaxnoise.engine.learners.forecast import MULTIPLES, SAMPLES, Flag, Forecaster
from jaxnoise.linear.status import Status
from jaxnoise.runs.plan import Part
from jaxnoise.stats import settings
from jaxnoise.studies.planning import Learners
from jaxnoise.studies.sweep.plan import Sweep

STAGES = ("clean", "limit", "forecast")
COLUMNS = (
    *("data", "noise", "rate", "model", "repeat", "train_size", "alpha", "beta"),
    *(f"{stage}_accuracy" for stage in STAGES),
    *("bias", "variance", "rows_per_clean_row", "flag"),
    *(f"{stage}_balanced_accuracy" for stage in STAGES),
    *("lam", "objective", "status", "clean_status", "positive"),
)
_OF_A_DRAW = ("realized_rate", *METRICS, "steps")


@dataclass
class Forecast(Sweep):
    command: str = "forecast"

    @staticmethod
    def learners_from(trained: Learners, datasets: Sequence[Dataset]) -> Learners:
        for data in datasets:
            require_two_classes(data, "A forecast")
        return {
            name: [one.converted(Forecaster.of) for one in each] for name, each in trained.items()
        }

    def table(self, parts: Sequence[Part]) -> pd.DataFrame:
        table = super().table(parts)
        clean, limit, forecast = (table[f"{stage}_accuracy"] for stage in STAGES)
        words: dict[str, Sequence[Flag | Status]] = {
            "flag": list(Flag),
            "clean_status": list(Status),
        }
        table = table.assign(
            bias=clean - limit,
            variance=limit - forecast,
            rows_per_clean_row=_rows_per_clean_row(table),
            **{
                name: pd.array([one.label for one in kinds], dtype=str).take(table[name])
                for name, kinds in words.items()
            },
        )
        return table.drop(columns=[*SAMPLES, "clean_sample"])

    def _names(self, found: Part) -> Iterator[str]:
        yield from (*COLUMNS, *SAMPLES, "clean_sample")
        yield from (name for name in super()._names(found) if name not in _OF_A_DRAW)


def _rows_per_clean_row(table: pd.DataFrame) -> np.ndarray:
    """The least k ≥ 1 at which k·n fresh noisy rows are forecast to do as well as n clean ones.

    One split's test rows are too few to tell, so it is solved on the mean of a setting's repeats.
    """
    curves = table[[*SAMPLES, "limit_accuracy"]].sub(table["clean_sample"], axis=0)
    curves = curves.where(curves.notna().all(axis=1), axis=0)
    setting = settings.grouped(table, settings.columns(table)).ngroup()
    lead = curves.groupby(setting).mean().to_numpy()
    enough = lead >= -1e-6
    first, each = enough.argmax(1), np.arange(len(lead))
    # Between two multiples the lead is taken as linear in 1/k, as the variance is.
    share = np.append(1 / MULTIPLES, 0)
    short, ahead = lead[each, first - 1], np.maximum(lead[each, first], 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        k = 1 / (share[first] + (share[first - 1] - share[first]) * ahead / (ahead - short))
    k = np.where(enough.any(1), np.where(first == 0, 1, k), np.inf)
    return np.where(np.isnan(lead[:, 0]), np.nan, k)[setting]
