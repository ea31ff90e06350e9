"""Four estimators of two flip rates, each followed by the same correction, on the design sets.

The correction is a moved threshold on logistic regression with α = 8. Anchor points, confident
learning and the labels of the top and bottom fifths gain about as much as `auto-logistic`'s
estimator when the classes flip unevenly. But they lose 2 to 3 points under even flips or none,
where it loses 0.1, and they fail badly on a rare class or a weak signal: their worst settings lose
17 to 26 points, and its worst 3.
"""

import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

import jaxnoise as jn
from jaxnoise.datasets import Dataset
from sims.common import main, save_table
from sims.peers import logistic
from sims.unknown_noise import DESIGN, REPEATS

RATES = ((0.0, 0.0), (0.2, 0.2), (0.4, 0.1), (0.1, 0.4))
ALPHA, TEST_ROWS = 8, 1000


def anchor_points(p: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Patrini et al. 2017. `p` is each row's out-of-fold chance of the label 1."""
    return 1 - np.quantile(p, 0.97), np.quantile(p, 0.03)


def confident_learning(p: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    from cleanlab.count import estimate_py_and_noise_matrices_from_probabilities as matrices

    observed_by_true = matrices(y, np.column_stack([1 - p, p]), converge_latent_estimates=False)[1]
    return observed_by_true[0, 1], observed_by_true[1, 0]


def tails(p: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    lowest, *_, highest = np.array_split(y[np.argsort(p)], 5)
    return 1 - highest.mean(), lowest.mean()


def trials(data: Dataset, rows: int, rates: tuple[float, float], repeat: int) -> Iterator[Any]:
    rng = np.random.default_rng(repeat)
    train, test = np.split(rng.permutation(len(data.y))[: rows + TEST_ROWS], [rows])
    X, truth = scale(data.X), data.y > 0
    y = (truth[train] ^ (rng.random(rows) < np.where(truth[train], *rates))).astype(int)
    p = cross_val_predict(logistic(ALPHA), X[train], y, method="predict_proba")[:, 1]
    found = {rule.__name__: rule(p, y) for rule in (anchor_points, confident_learning, tails)}
    # Two widths serve all the sets, and so little is compiled.
    wide = np.pad(X[train], ((0, 0), (0, -X.shape[1] % 32)))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of copied rows
        ours = jn.NoiseClassifier("auto-logistic").fit(wide, y).params_
    found |= {"auto-logistic": (float(ours["pos"]), float(ours["neg"])), "true rates": rates}
    chances = logistic(ALPHA).fit(X[train], y).predict_proba(X[test])[:, 1]
    plain = np.mean((chances > 0.5) == truth[test])
    for name, (pos, neg) in found.items():
        accuracy = np.mean((chances > (1 - pos + neg) / 2) == truth[test])
        error = np.abs(np.subtract((pos, neg), rates)).mean()
        yield {"estimator": name, "gain": 100 * (accuracy - plain), "error": error}


def run(out: Path, quick: bool) -> None:
    sets = [jn.datasets.load(name) for name in (["wdbc"] if quick else DESIGN)]
    fits = pd.DataFrame(
        {"data": data.name, "rows": rows, "pos": rates[0], "neg": rates[1], **trial}
        for data, rows, rates in itertools.product(sets, REPEATS, RATES)
        if not data.class_count and len(data.y) >= rows + 50
        for repeat in range(1 if quick else REPEATS[rows])
        for trial in trials(data, rows, rates, repeat)
    )
    cells = fits.groupby(["estimator", "data", "rows", "pos", "neg"]).mean().reset_index()
    by_estimator = cells.groupby("estimator")
    even = cells["pos"] == cells["neg"]
    table = pd.DataFrame(
        {
            "rate_error": by_estimator["error"].mean(),
            "gain_even": cells[even].groupby("estimator")["gain"].mean(),
            "gain_by_class": cells[~even].groupby("estimator")["gain"].mean(),
            "worst_gain": by_estimator["gain"].min(),
        }
    )
    save_table(table.reset_index(), out / "unknown-noise-estimators.csv", decimals=3)


if __name__ == "__main__":
    main(run)
