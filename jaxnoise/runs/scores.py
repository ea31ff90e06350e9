"""Which scores a study's table was to have, and which of those its test sets could not give."""

import pandas as pd

from jaxnoise.core.columns import METRICS, OF_TRAINING

WITH_HISTORY = (*METRICS, *OF_TRAINING)
_NEED_BOTH_CLASSES = ("balanced_accuracy", "auc")


def asked_metrics(table: pd.DataFrame) -> list[str]:
    """Those that the study was asked for; or, for a table read back from a file, that it has."""
    if "settings" not in table.attrs:
        return [name for name in METRICS if name in table and table[name].notna().any()]
    asked = table.attrs["settings"].get("metrics") or METRICS
    return [name for name in ([asked] if isinstance(asked, str) else asked) if name in table]


def one_class_tests(table: pd.DataFrame) -> pd.Series:
    """Whether each row lacks scores because its test rows lacked a class, and not a sound fit."""
    asked = asked_metrics(table)
    needy = [name for name in asked if name in _NEED_BOTH_CLASSES]
    converged = table["status"] == "converged" if "status" in table else table.get("failed", 0) == 0
    fitted = table[asked].notna().any(axis=1) | converged
    return fitted & table[needy].isna().all(axis=1) & bool(needy)


def empty_scores(table: pd.DataFrame) -> str | None:
    """How many scores are empty for want of a class, in words."""
    if not (count := one_class_tests(table).sum()):
        return None
    needy = [name for name in asked_metrics(table) if name in _NEED_BOTH_CLASSES]
    return (
        f"{count:,} of {len(table):,} results have no {' or '.join(needy)}, "
        "since a test set lacked a class"
    )
