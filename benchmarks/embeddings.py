"""An audit of frozen embeddings, beside tuned logistic regression with cleanlab's ranking.

    python -m benchmarks.embeddings [rows] [columns] [classes]

Each is timed as a whole process, with no compiled code on disk.
"""

import os
import subprocess
import sys
import time

import numpy as np

ROWS, COLUMNS, CLASSES = 5000, 384, 10
FLIPPED = 0.1
RANK, TOPICS_A_CLASS = 48, 3


def table(
    rows: int = ROWS, columns: int = COLUMNS, classes: int = CLASSES, seed: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Embeddings, their noisy labels, and which of those were flipped.

    As a text encoder's do, the rows have unit norm, share a common direction, and vary mostly in a
    few dozen others. Each class is a few clusters, which overlap those of other classes.
    """
    rng = np.random.default_rng(seed)
    true, topic = rng.integers(classes, size=rows), rng.integers(TOPICS_A_CLASS, size=rows)
    centres = 0.4 * rng.normal(size=(classes, 1, RANK))
    centres = centres + 0.2 * rng.normal(size=(classes, TOPICS_A_CLASS, RANK))
    latent = centres[true, topic] + rng.normal(size=(rows, RANK))
    axes = rng.normal(size=(RANK, columns)) / np.sqrt(np.arange(1, RANK + 1))[:, None]
    X = latent @ axes + rng.normal(size=columns) + 0.7 * rng.normal(size=(rows, columns))
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    flipped = rng.random(rows) < FLIPPED
    y = np.where(flipped, (true + rng.integers(1, classes, size=rows)) % classes, true)
    return X.astype(np.float32), y, flipped


def ours(rows: int = ROWS, columns: int = COLUMNS, classes: int = CLASSES, seed: int = 0) -> float:
    """The average precision of the audit's doubt, for the flipped labels."""
    import jaxnoise as jn

    X, y, flipped = table(rows, columns, classes, seed)
    ranking = jn.audit((X, y))
    return _average_precision(flipped[ranking["row"]], ranking["doubt"].to_numpy())


def peer(rows: int = ROWS, columns: int = COLUMNS, classes: int = CLASSES, seed: int = 0) -> float:
    """The same for the better of cleanlab's two usual scores, with C tuned by log loss."""
    from cleanlab.rank import get_label_quality_scores
    from scipy.special import softmax
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.model_selection import StratifiedKFold

    X, y, flipped = table(rows, columns, classes, seed)
    X = (X - X.mean(0)) / X.std(0)
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    search = LogisticRegressionCV(
        Cs=np.logspace(-4, 0, 9),
        l1_ratios=(0,),
        cv=folds,
        n_jobs=-1,
        scoring="neg_log_loss",
        max_iter=1000,
        refit=False,
        use_legacy_attributes=False,
    )
    # The search has fitted every fold already. Both arrays start with (folds, l1_ratios, Cs).
    best, chances = search.fit(X, y).scores_.mean((0, 1)).argmax(), np.empty((rows, classes))
    for weights, (_, held_out) in zip(
        search.coefs_paths_[:, 0, best], folds.split(X, y), strict=True
    ):
        chances[held_out] = softmax(X[held_out] @ weights[:, :-1].T + weights[:, -1], axis=1)
    return max(
        _average_precision(flipped, -get_label_quality_scores(y, chances, method=method))
        for method in ("self_confidence", "normalized_margin")
    )


def _average_precision(flipped: np.ndarray, doubt: np.ndarray) -> float:
    """Written out, so that the audit's process is not charged for importing scikit-learn."""
    ranked = flipped[np.argsort(-doubt, kind="stable")]
    return float((ranked.cumsum() / np.arange(1, len(ranked) + 1))[ranked].mean())


def main() -> None:
    shape = ", ".join(str(int(size)) for size in sys.argv[1:])
    for name in ("peer", "ours"):
        code = f"from benchmarks.embeddings import {name}; print({name}({shape}))"
        start = time.perf_counter()
        printed = subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"JAXNOISE_NO_CACHE": "1"}
        )
        seconds = time.perf_counter() - start
        print(f"{name}: {seconds:.1f} s, average precision {float(printed):.4f}", flush=True)


if __name__ == "__main__":
    main()
