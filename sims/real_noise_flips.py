"""Whether real flips gather at the boundary, as Du and Cai assume.

The boundary is that of logistic regression on the true labels of the other folds.

A row's margin is its true class's score less the best other's, and its distance is the margin's
size. The margin is an estimate, which blurs any pattern. The concordance's 95% interval is a
bootstrap over the rows, with the margins held fixed. Its p is from 1,999 shuffles of the flips
within each class, so 0.0005 is the least that it can be.

The flips gather on every set but leaves6, yet Du and Cai's curve fits only in part. It falls to 0
far from the boundary, and the flips of youtube, leaves6 and hausa do not. It is also at most ½ on
the true class's side, while some classes of leaves6 and hausa have two labels in three wrong. Half
of all hausa's labels are wrong, so its fitted curve is flat.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import optimize, stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_predict

import jaxnoise as jn
from sims.common import BLUE, GREY, RED, main, penalty_grid, save_figure, save_table
from sims.real_noise import ALPHAS, FOLDS

RESAMPLES, BINS = 1999, 10
UNTIED = "youtube, without ties"  # whose labels are the rules' own, and not our coin's
SETS = (
    *("income94", "income94-single", "youtube", UNTIED),
    *("leaves6", "leaves6-single", "hausa", "noisyag-news"),
)


class Rows(NamedTuple):
    margin: np.ndarray  # the true class's score less the best other's
    flipped: np.ndarray
    truth: np.ndarray


def rows_of(name: str) -> Rows:
    """One row for each distinct point, so that copies neither leak nor count twice."""
    data = jn.datasets.load("youtube" if name == UNTIED else name)
    assert data.clean_y is not None and data.frame is not None
    first = np.sort(np.unique(data.X, axis=0, return_index=True)[1])
    X = np.where(data.binary, data.X, stats.zscore(data.X))[first]
    truth = np.unique(data.clean_y[first], return_inverse=True)[1]
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    grid = penalty_grid(ALPHAS)
    tuned = GridSearchCV(LogisticRegression(max_iter=1000), grid, scoring="neg_log_loss", cv=3)
    scores = cross_val_predict(tuned, X, truth, cv=folds, method="decision_function")
    scores = scores if data.class_count else np.column_stack([np.zeros_like(scores), scores])
    own = np.eye(scores.shape[1], dtype=bool)[truth]
    margin = scores[own] - np.where(own, -np.inf, scores).max(axis=1)
    rows = Rows(margin, (data.y != data.clean_y)[first], truth)
    if name != UNTIED:
        return rows
    votes = data.frame.iloc[data.rows[first]]
    return Rows(*(column[votes["votes_HAM"] != votes["votes_SPAM"]] for column in rows))


def concordance(distance: np.ndarray, flipped: np.ndarray, truth: np.ndarray) -> float:
    """The chance that a flipped row is nearer than an unflipped one of its true class.

    It is ½ under any noise that depends on the class alone.
    """
    nearer = pairs = 0.0
    for k in np.unique(truth):
        ranks, right = stats.rankdata(distance[truth == k]), ~flipped[truth == k]
        nearer += ranks[right].sum() - right.sum() * (right.sum() + 1) / 2
        pairs += right.sum() * (~right).sum()
    return nearer / pairs


def inference(distance: np.ndarray, flipped: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """A 95% bootstrap interval, and a two-sided p from shuffling the flips within each class."""
    rng = np.random.default_rng(0)
    found, resampled, shuffled = concordance(distance, flipped, truth), [], []
    by_class = np.argsort(truth, kind="stable")
    for _ in range(RESAMPLES):
        drawn = rng.integers(len(truth), size=len(truth))
        resampled.append(concordance(distance[drawn], flipped[drawn], truth[drawn]))
        mixed = np.lexsort([rng.random(len(truth)), truth])
        shuffled.append(concordance(distance[by_class], flipped[mixed], truth[by_class]))
    low, high = np.quantile(resampled, [0.025, 0.975])
    extreme = np.sum(np.abs(np.array(shuffled) - 0.5) >= abs(found - 0.5))
    return {"concordance": found, "low": low, "high": high, "p": (extreme + 1) / (RESAMPLES + 1)}


def summary(name: str, rows: Rows) -> dict[str, object]:
    margin, flipped, truth = rows
    distance, beyond = np.abs(margin), margin < 0
    by_class = np.bincount(truth, flipped) / np.bincount(truth)
    near, far = np.quantile(distance, [0.2, 0.8])
    return {
        "data": name,
        "rows": len(margin),
        "flipped": flipped.mean(),
        "flipped_nearest_fifth": flipped[distance <= near].mean(),
        "flipped_farthest_fifth": flipped[distance >= far].mean(),
        **inference(distance, flipped, truth),
        "rows_beyond": beyond.sum(),
        "flipped_beyond": flipped[beyond].mean(),
        "flipped_least_class": min(by_class),
        "flipped_most_class": max(by_class),
    }


def laplace_scale(rows: Rows) -> float:
    """The scale at which Du and Cai's chance of a wrong label gives the set's share of flips.

    Their labels follow the side of the boundary, so beyond it the chance is 1 - q and not q.
    """

    def excess(scale: float) -> float:
        return stats.laplace.sf(scale * rows.margin).mean() - rows.flipped.mean()

    return optimize.brentq(excess, 0, 1e3) if excess(0) > 0 else 0


def binned(name: str, rows: Rows) -> pd.DataFrame:
    """Each side has its own bins, so that none straddles the boundary."""
    beyond, within = np.split(np.argsort(rows.margin), [np.count_nonzero(rows.margin < 0)])
    bins = [*np.array_split(beyond, 3), *np.array_split(within, BINS - 3)]
    return pd.DataFrame(
        {
            "data": name,
            "margin": [np.median(rows.margin[one]) for one in bins],
            "rows": [len(one) for one in bins],
            "flips": [rows.flipped[one].sum() for one in bins],
            "laplace_scale": laplace_scale(rows),
        }
    )


def draw(table: pd.DataFrame) -> Figure:
    sets = table.groupby("data", sort=False)
    columns = min(4, len(sets))
    lines = -(-len(sets) // columns)
    figure = Figure(figsize=(max(8, 3 * columns), 1 + 2.8 * lines), layout="constrained")
    axes = figure.subplots(lines, columns, sharey=True, squeeze=False)
    for ax, (name, bins) in zip(axes.flat, sets, strict=True):
        x, tests = (
            bins["margin"].to_numpy(),
            list(map(stats.binomtest, bins["flips"], bins["rows"])),
        )
        share = np.array([test.statistic for test in tests])
        ends = np.array([test.proportion_ci(method="wilson") for test in tests]).T
        ax.errorbar(x, share, np.abs(ends - share), color=BLUE, marker="o", ms=4, label="real")
        at = np.linspace(x[0], x[-1], 200)
        chance = stats.laplace.sf(bins["laplace_scale"].iloc[0] * at)
        ax.plot(at, chance, "--", color=RED, label="Du and Cai's laplace, same rate")
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.set(title=name, ylim=(0, 1))
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.supxlabel("Out-of-fold margin of the true label; below 0 the clean model is wrong")
    figure.supylabel("Share of labels flipped, with 95% interval")
    return figure


def redraw(out: Path) -> None:
    save_figure(draw(pd.read_csv(out / "real-noise-flips-bins.csv")), out / "real-noise-flips.png")


def run(out: Path, quick: bool) -> None:
    sets = {name: rows_of(name) for name in (["income94"] if quick else SETS)}
    table = pd.DataFrame(summary(name, rows) for name, rows in sets.items())
    save_table(table, out / "real-noise-flips.csv", decimals=4)
    bins = pd.concat(binned(name, rows) for name, rows in sets.items())
    save_table(bins, out / "real-noise-flips-bins.csv", decimals=4)
    redraw(out)


if __name__ == "__main__":
    main(run)
