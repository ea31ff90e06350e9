"""How well the audit ranks wrong labels, injected and real, against cleanlab's quality scores.

The eight variants are of `get_label_quality_scores`, on a tuned logistic regression's out-of-fold
probabilities from three rounds of five folds. "adjusted" sets `adjust_pred_probs`, "kernel" gives
the regression the audit's kind of RBF features, and "margin" takes the normalised margin, which
differs only with more than two classes. Injected flips have three seeds, and each real set one
audit.

On injected flips, the audit's lead is largest where the classes flip at different rates. Against
the variant that turns out best for each set it is only 0.010, and the audit is behind on three of
the eight sets. Given cleanlab's plain probabilities, it scores 0.62. Its doubt was designed on
these sets, with other flips, and on the real ones.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.spatial.distance import pdist
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import jaxnoise as jn
from sims.common import BLUE, GREY, RED, main, penalty, save_figure, save_table

SETS = ("vote", "vertebral", "pima", "mammographic", "wdbc", "ionosphere", "spect", "ilpd")
REAL = (
    *("income94", "income94-single", "leaves6", "leaves6-single"),
    *("youtube", "noisyag-news", "hausa"),
)
NOISES = {
    "uniform": "uniform:p=0.2",
    "positives flip": "class-conditional:pos=0.3,neg=0.05",
    "negatives flip": "class-conditional:pos=0.05,neg=0.3",
    "boundary": "boundary-laplace:rate=0.15",
    "far": "boundary-far:rate=0.15",
}
SEEDS, ROUNDS = 3, 3
PENALTIES = (0.01, 0.1, 1, 10, 100)
OURS = ("jaxnoise", "jaxnoise, given probabilities")


def out_of_fold(X: np.ndarray, labels: np.ndarray, rounds: int = ROUNDS) -> np.ndarray:
    """Logistic regression's probabilities, tuned and averaged over rounds as the audit's are."""

    def predict(alpha: float, round_: int) -> np.ndarray:
        model = LogisticRegression(**penalty(alpha), max_iter=1000)
        folds = StratifiedKFold(5, shuffle=True, random_state=round_)
        return cross_val_predict(model, X, labels, cv=folds, method="predict_proba")

    first = {alpha: predict(alpha, 0) for alpha in PENALTIES}
    alpha = min(first, key=lambda alpha: log_loss(labels, first[alpha]))
    return np.mean([first[alpha], *(predict(alpha, r) for r in range(1, rounds))], axis=0)


def standardised(data: Any, rows: Any = slice(None)) -> np.ndarray:
    X = data.X[rows]
    return np.where(data.binary, X, (X - X.mean(0)) / np.where(X.std(0) > 0, X.std(0), 1))


def precisions(X: np.ndarray, y: np.ndarray, wrong: np.ndarray, seed: int) -> dict[str, float]:
    """Each method's average precision at finding the `wrong` labels."""
    from cleanlab.rank import get_label_quality_scores

    labels = np.unique(y, return_inverse=True)[1]
    # Half of the audit's doubt is a kernel regression, so cleanlab is offered that kernel too.
    width = np.median(pdist(X[:3000], "sqeuclidean"))
    kernel = Nystroem(gamma=1 / width, n_components=min(len(X), 256), random_state=seed)
    plain, curved = (out_of_fold(features, labels) for features in (X, kernel.fit_transform(X)))
    audits = (
        jn.audit((X, y), accounts=[], repeats=ROUNDS, seed=seed),
        jn.audit(labels, probabilities=plain),
    )
    doubts = {name: one.sort_values("row")["doubt"] for name, one in zip(OURS, audits, strict=True)}
    for name, probabilities in (("cleanlab", plain), ("cleanlab, kernel", curved)):
        for score, method in (("", "self_confidence"), (", margin", "normalized_margin")):
            for suffix, adjust in (("", False), (", adjusted", True)):
                doubts[name + score + suffix] = -get_label_quality_scores(
                    labels, probabilities, method=method, adjust_pred_probs=adjust
                )
    return {name: average_precision_score(wrong, doubt) for name, doubt in doubts.items()}


def injected(name: str, noise: str, seed: int) -> dict[str, Any]:
    """On a sweep's training rows: a random 80%, standardised and corrupted."""
    data = jn.datasets.load(name)
    cell = jn.sweep_cell(data, noise=NOISES[noise], seed=seed)
    found = precisions(cell.X_train, cell.y_train, cell.y_train != data.y[cell.train_index], seed)
    return {"data": name, "noise": noise, "seed": seed, **found}


def real(name: str) -> dict[str, Any]:
    data = jn.datasets.load(name)
    wrong = data.y != data.clean_y
    found = precisions(standardised(data), data.y, wrong, 0)
    return {"data": name, "rows": len(wrong), "wrong": wrong.mean(), **found}


def draw(flips: pd.DataFrame, reals: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 4.4), layout="constrained")
    methods = list(flips.columns[3:])
    panels = {
        "Injected flips, by data": (flips, "data"),
        "Injected flips, by noise": (flips, "noise"),
        "Real wrong labels": (reals, "data"),
    }
    axes = figure.subplots(1, 3, sharex=True)
    for ax, (title, (table, key)) in zip(axes, panels.items(), strict=True):
        means = table.groupby(key, sort=False)[methods].mean()
        means.loc["mean"] = means.mean()
        heights, theirs = np.arange(len(means)), means.drop(columns=list(OURS))
        label = "cleanlab's eight variants"
        ax.scatter(theirs.T, np.tile(heights, 8), 70, GREY, marker="|", label=label)
        ax.plot(means[OURS[0]], heights - 0.18, "D", color=RED, ms=5, label=OURS[0])
        ax.plot(means[OURS[1]], heights + 0.18, "o", color=BLUE, ms=4, label=OURS[1])
        ax.set_yticks(heights, means.index)
        ax.invert_yaxis()
        ax.grid(axis="y", alpha=0.3)
        ax.set(xlabel="Average precision", title=title)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def run(out: Path, quick: bool) -> None:
    sets, noises, seeds = (["wdbc"], ["uniform"], 1) if quick else (SETS, list(NOISES), SEEDS)
    flips = pd.DataFrame(
        injected(name, noise, seed) for name in sets for noise in noises for seed in range(seeds)
    )
    save_table(flips, out / "audit-ranking.csv", decimals=4)
    if not quick:  # a quick trial downloads nothing
        save_table(pd.DataFrame(map(real, REAL)), out / "audit-ranking-real.csv", decimals=4)
    redraw(out)


def redraw(out: Path) -> None:
    flips, real_table = pd.read_csv(out / "audit-ranking.csv"), out / "audit-ranking-real.csv"
    reals = pd.read_csv(real_table) if real_table.exists() else flips
    save_figure(draw(flips, reals), out / "audit-ranking.png")


if __name__ == "__main__":
    main(run)
