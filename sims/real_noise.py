"""The models, and cleanlab, trained on real noisy labels and tested on the true ones.

Du and Cai's models are for two classes, so they meet the other sets one class against the rest.

Each score is from nested cross-validation with five folds, the same for every model, in which rows
with equal features share a fold. Five inner folds of the noisy labels choose α and β by each
model's default criterion, and cleanlab's α in the same way. Other options keep their defaults. The
oracles are given the whole set's real confusion rates, or for cleanlab the α that scores best on
the true test labels. The ceiling is `logistic`, trained and tuned on the true labels, on folds of
its own.

Intervals are Nadeau and Bengio's, paired by fold. The mean leaves out the `-single` sets. Its
interval adds the sets' as independent, so it covers these five sets and no others. `tuning_score`
is the winning score of the inner folds: for `logistic`, a slightly optimistic agreement with
held-out noisy labels. Uniform flips would put it below the accuracy on the true labels, but on four
of the five sets it is above, and on youtube level.

Further results:

- `forward-logistic` with the real rates is ahead on every set, and still far below the ceiling.
  `unbiased-logistic` has the largest single gain, but loses 16 points on leaves6.
- `auto-logistic` and cleanlab each gain about a point on noisyag-news, the largest set.
- A vote is worth less than its count of errors suggests. On income94 it has 12 points fewer wrong
  labels than one worker's answer, and trains a model that is 1.5 points better.
- `unhinged` predicts only one class on both forms of income94.
- With one class against the rest, every class takes its turn, so no row is chosen by its true
  label. None of those 60 comparisons is a significant gain. `logistic` is itself a model of flips
  that gather at the boundary, and Du and Cai's other likelihoods change only the curve's shape. All
  put the boundary where the noisy labels are evenly split, so none can undo a bias that moves that
  place.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from jaxnoise.datasets import Dataset
from sims.common import ROOT, main, mean, save_figure, save_table
from sims.peers import Cleanlab

REPEATS = {
    **dict.fromkeys(("income94", "income94-single", "youtube"), 2),
    **dict.fromkeys(("leaves6", "leaves6-single", "hausa"), 2),
    "noisyag-news": 1,
}
FOLDS, ALPHAS, BETAS = 5, (0.25, 2, 16, 128, 1024), (1, 64)
GIVEN_RATES = ("forward-logistic", "unbiased-logistic", "weighted-logistic")
FOR_MANY = (
    *("logistic", "squared", "sigmoid", "gce", "sce", "nce-rce", "agce"),
    *("flip-logistic", "auto-logistic", *GIVEN_RATES[:2]),
)
DU_AND_CAI = ("gaussian", "laplace", "asym-gaussian", "asym-laplace")
AGAINST_THE_REST, MOST_ROWS = ("leaves6", "hausa", "noisyag-news"), 2045  # as many as hausa has
CEILING, MEAN = "logistic on true labels", "mean of five"


class Entry(NamedTuple):
    name: str
    data: Dataset
    options: dict[str, Any]  # of `jn.compare`


def load(name: str, positive: object = None, most_rows: int | None = None) -> Dataset:
    """The set, or a random part. Rows with the same features are a group, which no fold splits."""
    data = jn.datasets.load(name, positive=positive, group=False)
    assert data.clean_y is not None
    keep = np.sort(np.random.default_rng(0).permutation(len(data.y))[:most_rows])
    data = replace(
        data, X=data.X[keep], y=data.y[keep], clean_y=data.clean_y[keep], rows=data.rows[keep]
    )
    distinct, copy_of = np.unique(data.X, axis=0, return_inverse=True)
    return data if len(distinct) == len(keep) else jn.datasets.load(data, group=copy_of)


def with_true_rates(name: str, data: Dataset) -> Any:
    """The model, given the set's real confusion rates."""
    T = pd.crosstab(data.clean_y, data.y, normalize="index").to_numpy()
    rates = {"transition": T} if data.class_count else {"pos": T[1, 0], "neg": T[0, 1]}
    return jn.models.get(name, **rates)


def entries(data: Dataset) -> Iterator[Entry]:
    assert data.clean_y is not None
    for_two = [name for name in jn.models.NAMES if name != "corrected-squared"]
    for name in FOR_MANY if data.class_count else for_two:
        if name in GIVEN_RATES:
            yield Entry(f"{name} (oracle)", data, {"models": with_true_rates(name, data)})
        else:
            yield Entry(name, data, {"models": name})
    yield Entry(CEILING, replace(data, y=data.clean_y), {"models": "logistic"})
    cleanlab = {"models": Cleanlab(), "model_grid": {"strength": ALPHAS}}
    yield Entry("cleanlab", data, cleanlab)
    yield Entry("cleanlab, best α (oracle)", data, cleanlab | {"protocol": "best-of-grid"})
    # Its random features are small, and so want weaker penalties.
    yield Entry("rbf", data, {"models": "rbf", "alpha": [alpha / 8 for alpha in ALPHAS]})
    yield Entry("mlp", data, {"models": "mlp"})


def scores(entry: Entry, problem: str, repeat: int, folder: Path) -> pd.DataFrame:
    """One cross-validation, which is kept in `folder`. Every model meets the same folds."""
    kept = folder / problem.replace("/", "-") / f"{entry.name}-{repeat}.csv"
    if not kept.exists():
        settings: dict[str, Any] = {"folds": FOLDS, "repeats": 1, "alpha": ALPHAS, "beta": BETAS}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* (fits did not converge|predicts one class)")
            table = jn.compare(entry.data, seed=repeat, **settings | entry.options)
        save_table(table, kept)
    return pd.read_csv(kept).assign(data=problem, model=entry.name, repeat=repeat)


def against_the_rest(name: str) -> Iterator[tuple[str, Entry]]:
    for label in jn.datasets.load(name).classes:
        data = load(name, label, MOST_ROWS)
        for model in ("logistic", *DU_AND_CAI):
            yield f"{name}={label}", Entry(model, data, {"models": model})


def standings(results: pd.DataFrame) -> pd.DataFrame:
    """Each model's accuracy, and its gain over `logistic` with the corrected 95% interval."""
    groups = results.groupby(["data", "model"], sort=False)
    counts = groups.agg({"fits": "sum", "failed": "sum", "one_class": "max"})
    table = groups[["accuracy", "tuning_score"]].agg(mean).join(counts)
    # The ceiling's folds are stratified on other labels, and so pair with none.
    paired = results[results["model"] != CEILING].assign(protocol="nested", tuned_by="")
    gains = jn.contrast(paired, baseline="logistic").set_index(["data", "model"])
    tests = gains[["difference", "low", "high", "p", "holm_p"]]
    return table.join(tests.rename(columns={"difference": "gain"})).reset_index()


def mean_gains(table: pd.DataFrame) -> pd.DataFrame:
    """Over the sources, for the models that met them all. Their intervals add as independent."""
    votes = table[~table["data"].str.endswith("-single")]
    rows = votes.groupby("model").filter(lambda one: len(one) == votes["data"].nunique())
    groups = rows.assign(half=rows["high"] - rows["gain"]).groupby("model", sort=False)
    means = groups[["accuracy", "gain"]].agg(mean)
    half = groups["half"].agg(lambda each: np.hypot.reduce(each.to_numpy()) / len(each))
    return means.assign(
        data=MEAN, low=means["gain"] - half, high=means["gain"] + half
    ).reset_index()


def draw(table: pd.DataFrame, title: str, reach: float = 6, *, turned: bool = False) -> Figure:
    """A cell for each row of `standings`, under the accuracies that the gains start from.

    The models are the rows, or if it is `turned` the columns.
    """
    cells = table.set_index(["model", "data"])
    sets, models = table["data"].unique(), table["model"].unique()
    rivals = sorted(set(models) - {"logistic", CEILING}, key=lambda m: ("(oracle)" in m, m))
    names = [name for name in (CEILING, "logistic") if name in models] + rivals
    gains = 100 * cells["gain"].unstack().reindex(index=names, columns=sets)
    gains = gains.T if turned else gains
    size = 2.8 + 1.05 * gains.shape[1], 2.2 + 0.27 * len(gains)
    figure = Figure(figsize=(max(size[0], 7), size[1]), layout="constrained")
    ax = figure.subplots()
    ax.imshow(gains, cmap="RdBu", vmin=-reach, vmax=reach, aspect="auto")
    for row in table.itertuples():
        gain, half = 100 * row.gain, 100 * (row.high - row.gain)
        text = f"{round(gain, 1) + 0.0:+.1f} ± {half:.1f}" if np.isfinite(gain) else "no score"
        place = list(sets).index(row.data), names.index(row.model)
        ax.text(
            *(place[::-1] if turned else place),
            text if row.model in rivals else f"{row.accuracy:.1%}",
            size=8.5,
            ha="center",
            va="center",
            weight="bold" if abs(gain) > half else "normal",
            color="white" if abs(gain) > reach * 5 / 8 else "black",
        )
    ax.set_xticks(range(gains.shape[1]), [name.replace("-s", "-\ns") for name in gains], size=8.5)
    ax.set_yticks(range(len(gains)), [name.replace("=", ": ") for name in gains.index])
    ax.xaxis.tick_top()
    figure.suptitle(title)
    figure.supxlabel(
        "Points of accuracy on the true labels, less logistic's.\n"
        "± is the corrected paired 95% interval; bold where it leaves out 0.",
        size=10,
    )
    return figure


def redraw(out: Path) -> None:
    table = pd.read_csv(out / "real-noise.csv")
    save_figure(draw(table, "Trained on real noisy labels"), out / "real-noise.png")
    if (path := out / "real-noise-one-class.csv").exists():  # a quick trial leaves it out
        figure = draw(
            pd.read_csv(path), "Du and Cai's models, each class against the rest", turned=True
        )
        save_figure(figure, path.with_suffix(".png"), width=6.9)


def run(out: Path, quick: bool) -> None:
    folder = (out if quick else ROOT / "runs") / "real-noise"
    whole = [
        scores(entry, name, repeat, folder)
        for name, repeats in ({"income94": 1} if quick else REPEATS).items()
        for entry in entries(load(name))
        if not quick or entry.name in ("logistic", "forward-logistic (oracle)", CEILING)
        for repeat in range(repeats)
    ]
    table = standings(pd.concat(whole))
    table = pd.concat([table, mean_gains(table)])
    save_table(table, out / "real-noise.csv", decimals=4)
    if quick:
        redraw(out)
        return
    parts = [
        scores(entry, problem, 0, folder)
        for name in AGAINST_THE_REST
        for problem, entry in against_the_rest(name)
    ]
    table = standings(pd.concat(parts))
    save_table(table, out / "real-noise-one-class.csv", decimals=4)
    redraw(out)


if __name__ == "__main__":
    main(run)
