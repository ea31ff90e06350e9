"""The audit's lower limit on the wrong labels, against the true count and cleanlab's.

No row is checked. Flips are injected into 800 rows of each set, and the sets with real wrong labels
are taken whole. cleanlab's count is that of `find_label_issues`, on a tuned logistic regression's
out-of-fold probabilities. With nothing injected, its median is 3% of the rows.

Where the audit answers `noise`, its median limit is about two thirds of the true count. Of the rows
that it then calls worth checking, 88% are wrong, and they hold 86% of the wrong labels. Its
allowance for a model's own errors was chosen on samples of these sets, and takes most of the limit
where few labels are flipped and the model is weak. A false claim of noise is still possible, mostly
from a supplied model that does not suit the data.
"""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from sims.audit_ranking import REAL, out_of_fold, standardised
from sims.common import BLACK, BLUE, GREY, RED, main, save_figure, save_table

SETS = (
    *("biodegradation", "cardiotocography", "kr-vs-kp", "magic04", "pendigits-46", "sat"),
    *("sensor-readings", "spambase", "wine-red", "satimage", "pendigits"),
)
NOISES = {
    "none": "none",
    "uniform 0.05": "uniform:p=0.05",
    "uniform 0.2": "uniform:p=0.2",
    "one-sided": "class-conditional:pos=0.3,neg=0.05",
    "boundary": "boundary-laplace:rate=0.15",
}
ONE_SIDED_AMONG_CLASSES = "pair-flip:p=0.25"
SIZES, SEEDS = (800,), 1
COLOURS = {"noise": RED, "no sign": BLUE, "cannot tell": GREY}


def counts(X: np.ndarray, y: np.ndarray, true: np.ndarray, seed: int) -> dict[str, Any]:
    from cleanlab.filter import find_label_issues

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Held-out scores")  # the sets are taken as published
        table = jn.audit((X, y), accounts=[], seed=seed)
    attrs, wrong, labels = table.attrs, y != true, np.unique(y, return_inverse=True)[1]
    return {
        "rows": len(y),
        "wrong": wrong.sum(),
        "answer": attrs["answer"],
        "estimate": attrs["wrong"]["estimate"],
        "low": attrs["wrong"]["low"],
        "suspects": attrs["suspects"],
        "suspects_wrong": wrong[table["row"].head(attrs["suspects"])].sum(),
        "cleanlab": find_label_issues(labels, out_of_fold(X, labels, 1), n_jobs=1).sum(),
    }


def injected(name: str, size: int, noise: str, seed: int) -> dict[str, Any]:
    data, spec = jn.datasets.load(name), NOISES[noise]
    if data.class_count and noise == "one-sided":
        spec = ONE_SIDED_AMONG_CLASSES
    cell = jn.sweep_cell(data, noise=spec, train_size=size, seed=seed)
    found = counts(cell.X_train, cell.y_train, data.y[cell.train_index], seed)
    return {"data": name, "noise": noise, "seed": seed, **found}


def real(name: str) -> dict[str, Any]:
    data = jn.datasets.load(name)
    found = counts(standardised(data), data.y, np.asarray(data.clean_y), 0)
    return {"data": name, "noise": "real", "seed": 0, **found}


def draw(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 7), layout="constrained")
    axes = figure.subplots(2, 3, sharey=True).flat
    for ax, (noise, trials) in zip(axes, table.groupby("noise", sort=False), strict=False):
        trials = trials.reset_index()
        shares = 100 * trials[["wrong", "low", "cleanlab"]].div(trials["rows"], axis=0)
        for answer, colour in COLOURS.items():
            said = shares[trials["answer"] == answer]
            ax.plot(said["low"], "^", color=colour, label=f'lower limit, "{answer}"')
        ax.plot(shares["cleanlab"], "x", color=GREY, ms=4, label="cleanlab's count")
        ax.plot(shares["wrong"], "o", color=BLACK, ms=3, label="true share")
        ax.set(title=noise, ylim=(-2, 60))
        ax.set_xticks(trials.index, trials["data"], size="small", rotation=40, ha="right")
    figure.supylabel("Wrong labels, %", fontsize="medium")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


def run(out: Path, quick: bool) -> None:
    if quick:
        trials = [injected("wdbc", 300, noise, 0) for noise in ("none", "uniform 0.2")]
    else:
        trials = [
            injected(name, size, noise, seed)
            for name in SETS
            for size in SIZES
            for noise in NOISES
            for seed in range(SEEDS)
        ]
        trials += map(real, REAL)
    table = pd.DataFrame(trials)
    save_table(table.astype({"estimate": "Int64"}), out / "audit-count.csv")
    redraw(out)


def redraw(out: Path) -> None:
    save_figure(draw(pd.read_csv(out / "audit-count.csv")), out / "audit-count.png")


if __name__ == "__main__":
    main(run)
