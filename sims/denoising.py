"""What `denoised-logistic` regains of the accuracy that noisy features cost.

Both models are tuned, train on the same noisy rows, and are scored on clean ones. Additive noise
strikes the continuous columns. For flips, those are first cut at their means. For categorical
noise, they are cut into thirds, and a cell that is struck takes another level at random.

There are 32 splits of 200 training rows, and 8 of 2,000. The model's shrinkage and its tuning by
log loss were chosen on other splits of eight of these sets.
"""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from jaxnoise.datasets import Dataset
from sims.common import BLACK, GREY, RED, ROOT, main, save_figure, save_table

SETS = (
    "kr-vs-kp",
    "magic04",
    "sat",
    "spambase",
    "sensor-readings",
    "segment",
    "politeness",
    "wine-white",
    "satimage",
    "pendigits",
)
RATES = {"additive": 1.0, "asy-in": 0.2, "categorical": 0.3}
REPEATS = {200: 32, 2000: 8}  # by training size. Few rows give unsteady fits, and cheap ones.
MOST_ROWS = 4000
PLAIN, DENOISED = "logistic", "denoised-logistic"


def coded_for(noise: str, data: Dataset) -> tuple[pd.DataFrame, np.ndarray]:
    kept = np.random.default_rng(0).permutation(len(data.y))[:MOST_ROWS]
    X = pd.DataFrame(data.X[kept], columns=data.features)
    continuous = X.columns[~data.binary]
    if noise == "asy-in":
        X[continuous] = X[continuous] > X[continuous].mean()
    elif noise == "categorical":
        for name in continuous:
            X[name] = pd.qcut(X[name], 3, labels=False, duplicates="drop").astype("category")
    return X.loc[:, X.nunique() > 1], data.y[kept]


def gains(name: str, noise: str, size: int, repeats: int) -> pd.DataFrame:
    """In points of accuracy: the gain with its paired interval, and what the noise cost."""
    X, y = coded_for(noise, jn.datasets.load(name))
    table = jn.sweep(
        (X, y),
        noise=noise,
        rates=[0, RATES[noise]],
        models=[PLAIN, DENOISED],
        train_size=size,
        test_size=0.2 if size < 0.8 * len(y) else len(y) - size,
        repeats=repeats,
        metrics="accuracy",
        tune=True,
        group=False,  # cutting makes different rows equal, and those are no copies
    )
    plain = table[table["model"] == PLAIN].groupby(["rate", "train_size"])["accuracy"].mean()
    found = jn.contrast(table[table["rate"] > 0]).set_index("train_size")
    found = found[["difference", "low", "high"]].rename(columns={"difference": "gain"})
    found = 100 * found.assign(cost=plain[0] - plain[RATES[noise]])
    return found.reset_index().assign(data=name, noise=noise)


def draw(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    names = list(table["data"].unique())
    panels = figure.subplots(len(REPEATS), len(RATES), sharex="col", sharey=True)
    for ax, (size, noise) in zip(panels.ravel(), itertools.product(REPEATS, RATES), strict=True):
        rows = table[(table["train_size"] == size) & (table["noise"] == noise)]
        places = rows["data"].map(names.index)
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.hlines(places, rows["low"], rows["high"], color=RED)
        ax.plot(
            rows["gain"], places, "o", color=RED, label="gain from denoising, with 95% interval"
        )
        ax.plot(rows["cost"], places, "|", color=BLACK, markersize=10, label="cost of the noise")
        ax.set_title(f"{noise} at {RATES[noise]:g}, {size:,} rows", fontsize=10)
        ax.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False
    )
    figure.supxlabel("Points of accuracy over tuned logistic regression on the noisy rows", size=10)
    return figure


def run(out: Path, quick: bool) -> None:
    folder, parts = (out if quick else ROOT / "runs") / "denoising", []
    names, repeats = (["wdbc"], {200: 2}) if quick else (SETS, REPEATS)
    for noise, name, size in itertools.product(RATES, names, repeats):
        if noise == "additive" and jn.datasets.load(name).binary.all():
            continue
        if not (path := folder / f"{name}-{noise}-{size}.csv").exists():
            save_table(gains(name, noise, size, repeats[size]), path)
        parts.append(pd.read_csv(path))
    columns = ["noise", "data", "train_size", "gain", "low", "high", "cost"]
    save_table(pd.concat(parts)[columns], out / "denoising.csv", decimals=2)
    redraw(out)


def redraw(out: Path) -> None:
    save_figure(draw(pd.read_csv(out / "denoising.csv")), out / "denoising.png")


if __name__ == "__main__":
    main(run)
