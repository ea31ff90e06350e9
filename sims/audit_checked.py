"""What checked rows buy an audit of real wrong labels: its intervals' coverage, and its ranking.

Coverage is over 10,000 random samples of each size. The interval for a model's accuracy covers in
at least 94% of them, as the count's does. The count itself and the average precisions are from one
sample of 100 rows for each set, and the precisions are over the rows that were not checked.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import jaxnoise as jn
from sims.audit_ranking import REAL, out_of_fold, standardised
from sims.common import main, save_table

SETS = (*REAL, "politeness")
SIZES, RESAMPLES, RANKED_SIZE = (50, 100, 200), 10_000, 100


def wilson(seen: np.ndarray, size: int, unsampled: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """The audit's interval for a share, whose variance is scaled by the `unsampled` part."""
    share, pull = seen / size, unsampled * 1.959964**2 / size
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def count_limits(seen: np.ndarray, size: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    low, high = wilson(seen, size, (rows - size) / (rows - 1))
    return np.floor(low * rows), np.ceil(high * rows)


def coverage(wrong: np.ndarray, right: np.ndarray, size: int) -> dict[str, float]:
    """Over fresh samples, given which labels are wrong and which predictions are right."""
    rng, rows, count, accuracy = np.random.default_rng(size), len(wrong), wrong.sum(), right.mean()
    seen, hits = (rng.hypergeometric(k, rows - k, size, RESAMPLES) for k in (count, right.sum()))
    (fewest, most), (low, high) = count_limits(seen, size, rows), wilson(hits, size)
    return {
        "count_covers": np.mean((fewest <= count) & (count <= most)),
        "count_width": np.mean(most - fewest) / rows,
        "accuracy_covers": np.mean((low <= accuracy) & (accuracy <= high)),
    }


def trials(name: str, X: np.ndarray, y: np.ndarray, true: np.ndarray) -> Iterator[dict[str, Any]]:
    wrong, right = y != true, out_of_fold(X, y, 1).argmax(1) == true
    alone = jn.audit((X, y), accounts=[], sample=RANKED_SIZE).sort_index()
    rest = ~alone["to_check"].to_numpy()
    aided = jn.audit((X, y), accounts=[], clean_label=np.where(rest, np.nan, true)).sort_index()
    ranking = {
        f"precision_{kind}": average_precision_score(wrong[rest], table["doubt"][rest])
        for kind, table in (("alone", alone), ("checked", aided))
    }
    # The resampling below is of this very interval.
    expected = count_limits(wrong[~rest].sum(), RANKED_SIZE, len(y))
    np.testing.assert_array_equal([aided.attrs["wrong"][end] for end in ("low", "high")], expected)
    limits = {f"count_{key}": value for key, value in aided.attrs["wrong"].items()}
    for size in SIZES:
        facts = {"data": name, "rows": len(y), "wrong": wrong.sum(), "accuracy": right.mean()}
        one_sample = limits | ranking if size == RANKED_SIZE else {}
        yield facts | {"checked": size} | coverage(wrong, right, size) | one_sample


def run(out: Path, quick: bool) -> None:
    records: list[dict[str, Any]] = []
    for name in ["wdbc"] if quick else SETS:  # a quick trial downloads nothing
        data = jn.datasets.load(name)
        y = data.y.clip(0).astype(int)
        true = y ^ (data.X[:, 1] > 25) if data.clean_y is None else data.clean_y.clip(0).astype(int)
        records += trials(name, standardised(data), y, true)
    save_table(pd.DataFrame(records), out / "audit-checked.csv", decimals=3)


if __name__ == "__main__":
    main(run)
