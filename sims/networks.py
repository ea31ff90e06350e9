"""Curved boundaries under label noise: memorisation by loss, and two published tables.

α is 1 unless it is tuned. The curves of memorisation are means over 32 repeats of 1,437 training
rows, and every loss peaks between about 10 and 20 epochs.

Table 2 of Patrini et al. (2017) turns five digits into similar ones at rate 0.6. It is run here on
the small digits, for 40 epochs and 16 repeats, where clean labels give .981. Beside their
accuracies on MNIST, `logistic` scores .66 (.53) and `forward-logistic` .83 (.97). Their backward
loss, `unbiased-logistic` (.93), has no score here: after the first epoch some of its fits have the
status `unbounded`, and in the end all do.

Natarajan et al. (2013) are followed on pima by `rbf` with 256 features, over 32 repeats. One
repeat's deviation is about .04, so their means of nine are within 2.2 standard errors of ours.
The correction pays most where the two flip rates differ, and there by 3 points.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from sims import published
from sims.common import main, mean, save_figure, save_table, sd

LOSSES = ("logistic", "gce", "sigmoid", "nce-rce", "forward-logistic")
CURVES = {
    "accuracy": "Test accuracy",
    "train_accuracy": "Accuracy on noisy\ntraining labels",
    "memorized": "Flipped rows\nmemorized",
}
PATRINI_MAP = {2: 7, 3: 8, 5: 6, 6: 5, 7: 1}
PATRINI_LOSSES = ("logistic", "unbiased-logistic", "forward-logistic")


def memorisation(out: Path, quick: bool) -> None:
    table = jn.sweep(
        "iris" if quick else "digits",
        rates=0.4,
        models={loss: f"mlp:loss={loss},epochs={3 if quick else 200}" for loss in LOSSES},
        repeats=2 if quick else 32,
        metrics="accuracy",
        history=True,
    )
    means = table.groupby(["model", "epoch"], sort=False)[list(CURVES)].agg(mean)
    save_table(means.reset_index(), out / "networks-memorisation.csv", decimals=4)
    redraw(out)


def redraw(out: Path) -> None:
    means = pd.read_csv(out / "networks-memorisation.csv")
    figure = Figure(figsize=(6, 7), layout="constrained")
    axes = figure.subplots(len(CURVES), sharex=True)
    for ax, (metric, label) in zip(axes, CURVES.items(), strict=True):
        for loss, curve in means.groupby("model", sort=False):
            style = jn.plot.model_style(str(loss)) | {"markevery": (24, 25), "label": loss}
            ax.plot(curve["epoch"], curve[metric], **style)
        ax.set_ylabel(label)
        ax.grid(alpha=0.3)
    axes[-1].set_xlabel("Epoch")
    figure.suptitle("Digits with 40% of the labels flipped: means over the repeats")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    save_figure(figure, out / "networks-memorisation.png")


def patrini(repeats: int, epochs: int) -> pd.DataFrame:
    """Their class map and two layers of 128, on the small digits, beside the curves' peaks."""
    matrix = np.eye(10)
    for true, observed in PATRINI_MAP.items():
        matrix[true, [true, observed]] = 0.4, 0.6
    table = jn.sweep(
        "digits",
        noise={"clean": "none", "class map": jn.noise.Transition(matrix)},
        models={loss: f"mlp:loss={loss},hidden=128/128,epochs={epochs}" for loss in PATRINI_LOSSES},
        repeats=repeats,
        metrics="accuracy",
        history=True,
    )
    means = table.groupby(["noise", "model", "epoch"])["accuracy"].agg(mean).unstack()
    peaks = pd.DataFrame({"peak_accuracy": means.max(axis=1), "peak_epoch": means.idxmax(axis=1)})
    last = table[table["epoch"] == epochs]
    peaks["objective"] = last.groupby(["noise", "model"])["objective"].mean()
    return _beside(last, published.PATRINI_TABLE_2).join(peaks, ["noise", "model"])


def natarajan(repeats: int) -> pd.DataFrame:
    """Their unbiased logistic loss with a Gaussian kernel, tuned on the noisy rows."""
    noises = {
        f"{pos}, {neg}": jn.noise.ClassConditional(pos=pos, neg=neg)
        for pos, neg in ((0.2, 0.2), (0.3, 0.1), (0.4, 0.4))
    }
    table = jn.sweep(
        "pima",
        noise=noises,
        models={loss: f"rbf:loss={loss}" for loss in ("logistic", "unbiased-logistic")},
        model_grid={"width": [1, 2]},
        alpha=[8, 2, 0.5, 0.125],
        tune=True,
        repeats=repeats,
        metrics="accuracy",
    )
    return _beside(table, published.NATARAJAN_PIMA)


def _beside(table: pd.DataFrame, paper: dict[tuple[str, str], float]) -> pd.DataFrame:
    groups = table.groupby(["noise", "model"], sort=False)
    ours = groups["accuracy"].agg(repeats="size", accuracy=mean, sd=sd)
    failed = groups["status"].agg(lambda status: (status != "converged").sum())
    return ours.assign(failed=failed, published=pd.Series(paper) / 100).reset_index()


def run(out: Path, quick: bool) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(did not converge|predicts one class)")
        memorisation(out, quick)
        if not quick:
            save_table(patrini(16, 40), out / "networks-patrini.csv", decimals=4)
            save_table(natarajan(32), out / "networks-natarajan.csv", decimals=4)


if __name__ == "__main__":
    main(run)
