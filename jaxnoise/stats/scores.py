"""Whether a table has the scores that a statistic needs, and what their repeats cover."""

from pathlib import Path

import numpy as np
import pandas as pd

from jaxnoise.core.names import unknown
from jaxnoise.data.named.populations import population_name
from jaxnoise.data.named.synthetic import SYNTHETIC
from jaxnoise.runs.scores import WITH_HISTORY, asked_metrics
from jaxnoise.stats import settings

NAMES = {
    "accuracy": "Test accuracy",
    "balanced_accuracy": "Balanced test accuracy",
    "auc": "Test AUC",
    "log_loss": "Test log loss",
    "train_accuracy": "Accuracy on noisy\ntraining labels",
    "memorized": "Flipped rows\nmemorized",
}


def require(table: pd.DataFrame, *columns: str, source: str = "sweep or compare") -> None:
    if not isinstance(table, pd.DataFrame):
        raise ValueError(f"The table must be a DataFrame of results, not {type(table).__name__}.")
    if absent := [name for name in columns if name not in table]:
        raise ValueError(f"The table has no column {absent[0]!r}. Pass the results of {source}.")
    if table.empty:
        raise ValueError("The table has no rows.")


def require_scores(table: pd.DataFrame, metric: str) -> None:
    require(table, "data", "model", "repeat")
    if metric not in (known := [name for name in WITH_HISTORY if name in table]):
        raise unknown("metric", metric, known)
    if not np.isfinite(table[metric].astype(float)).any():
        others = [name for name in asked_metrics(table) if name != metric]
        advice = f" Try metric={others[0]!r}." if others else ""
        raise ValueError(f"No model in this table has a finite {metric}.{advice}")


def direction(metric: str) -> int:
    """+1 if more is better, and -1 if less is."""
    return -1 if metric in ("log_loss", "memorized") else 1


def folds(table: pd.DataFrame) -> pd.DataFrame:
    """A comparison's accuracy in each fold."""
    return table.filter(regex=r"^fold_\d+$").astype(float)


def failures(table: pd.DataFrame) -> pd.Series:
    """How many of each row's fits did not converge."""
    if "status" in table:
        return (table["status"] != "converged").astype(int)
    return table["failed"] if "failed" in table else pd.Series(0, table.index)


def draws_fresh_rows(table: pd.DataFrame) -> pd.Series:
    """For each row, whether its repeats drew their own rows. A comparison's never do."""
    recorded = table.attrs.get("settings", {})
    names = [name for name in table["data"].unique() if population_name(name)]
    drawn = table["data"].isin([*SYNTHETIC, *names])
    if "held_out" not in table:
        from_file = Path(str(recorded.get("data"))).is_absolute()
        return drawn & (not from_file and "protocol" not in table)
    # Nothing is held out either of data that comes with a test set, which only the record tells.
    return table["held_out"].isna() & (drawn | (bool(recorded) and "test" not in recorded))


def last_epochs(table: pd.DataFrame) -> pd.DataFrame:
    """A history as its sweep would be without one. Any other table stays as it is."""
    if "epoch" not in table:
        return table
    last = settings.grouped(table, ["model", *settings.model_keys(table)])["epoch"].transform("max")
    return table[~(table["epoch"] < last)].drop(columns="epoch").reset_index(drop=True)


def oracles(table: pd.DataFrame) -> list[str]:
    """The models whose tuning saw the clean labels."""
    if "tuned_by" not in table:
        return []
    saw = table["tuned_by"].astype(str).str.contains("oracle", na=False)
    return [str(model) for model in table.loc[saw, "model"].unique()]
