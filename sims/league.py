"""Every model under every kind of noise on six real sets, beside cleanlab and a clean ceiling."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from sims.common import ROOT, main, save_figure, save_table

SETS = ("vote", "pima", "mammographic", "magic04", "letter-uv", "pendigits-46")
ALPHAS = (0.25, 2, 16, 128)
REPEATS = 16
# Every set is brought to vote's shape, so that each model compiles once for all six.
POOL, TRAIN_SIZE, TEST_ROWS, FEATURES = 232, 185, 500, 16
CLEANLAB, CEILING = "cleanlab", "logistic, clean rows"

LABEL_NOISES = {
    "none": "none",
    "uniform": "uniform:p=0.3",
    "class-conditional": "class-conditional:pos=0.4,neg=0.1",
    "boundary": "boundary-laplace:rate=0.2",
    "asym-boundary": "boundary-laplace:rate=0.2,lam=0.2",
    "far": "boundary-far:rate=0.2",
}
PARTS = ("labels", "features", "signs")
NOISES = (*LABEL_NOISES, "sy-de", "asy-in", "additive", "combined")


def rows_of(data: Any) -> dict[str, Any]:
    """A random pool to draw training rows from and, where rows remain, a test set of others.

    The spare columns are 0, so they change no fit.
    """
    X = np.pad(data.X, ((0, 0), (0, max(0, FEATURES - data.X.shape[1]))))
    pool, rest = np.split(np.random.default_rng(0).permutation(len(X)), [POOL])
    test = (X[rest[:TEST_ROWS]], data.y[rest[:TEST_ROWS]]) if len(rest) else None
    return {"data": (X[pool], data.y[pool]), "test": test, "train_size": TRAIN_SIZE}


def noises_of(data: Any, part: str) -> dict[str, Any]:
    if part != "features":
        return LABEL_NOISES if part == "labels" else {"sy-de": "sy-de:p=0.3"}
    noise: Any = jn.noise.AsyIn(0.2)
    if not data.binary.all():
        noise = jn.noise.Additive(1.0, features=tuple(np.flatnonzero(~data.binary).tolist()))
    return {noise.name: noise, "combined": jn.noise.Combined(jn.noise.Uniform(0.2), noise)}


def clean_learning(rows: dict[str, Any], noise: Any, repeat: int, alpha: float) -> dict[str, Any]:
    """cleanlab around logistic regression, at the penalty that tuning chose for this cell."""
    from cleanlab.classification import CleanLearning
    from sklearn.linear_model import LogisticRegression

    cell = jn.sweep_cell(**rows, noise=noise, repeat=repeat)
    learner = CleanLearning(
        LogisticRegression(C=1 / alpha, solver="newton-cholesky"),
        find_label_issues_kwargs={"n_jobs": 1},
        seed=repeat + 1,  # it takes 0 for no seed
    )
    learner.fit(cell.X_train, (cell.y_train > 0).astype(int))
    accuracy = np.mean(learner.predict(cell.X_test) == (cell.y_test > 0))
    return {"model": CLEANLAB, "repeat": repeat, "accuracy": accuracy, "status": "converged"}


def play(name: str, part: str, models: Any, repeats: int, folder: Path) -> pd.DataFrame:
    """A row for each noise, model and repeat on one set. Finished parts are kept in `folder`."""
    data = jn.datasets.load(name)
    rows, noises = rows_of(data), noises_of(data, part)
    ours = jn.sweep(
        **rows,
        noise=noises,
        models=models,
        repeats=repeats,
        alpha=ALPHAS,
        beta=1,
        tune=True,
        chunk_size=REPEATS,
        out=folder / name / part,
        overwrite=True,
    )
    logistic = ours[ours["model"] == "logistic"]
    peer = [
        clean_learning(rows, noises[cell.noise], cell.repeat, cell.alpha) | {"noise": cell.noise}
        for cell in logistic.itertuples()
    ]
    table = pd.concat([ours, pd.DataFrame(peer)], ignore_index=True).assign(data=name)
    return table[["data", "noise", "model", "repeat", "accuracy", "status"]]


def standings(fits: pd.DataFrame) -> pd.DataFrame:
    """For each set, noise and model: accuracy, and the paired gain over logistic regression."""
    cell = ["data", "noise", "repeat"]
    logistic = fits[fits["model"] == "logistic"]
    clean = logistic[logistic["noise"] == "none"].drop(columns="noise").assign(model=CEILING)
    fits = pd.concat([fits, logistic[cell].merge(clean)], ignore_index=True)
    fits = fits.join(logistic.set_index(cell)["accuracy"].rename("baseline"), on=cell)
    fits = fits.assign(
        gain=fits["accuracy"] - fits["baseline"], failed=fits["status"] != "converged"
    )
    groups = fits.groupby(["data", "noise", "model"], sort=False)
    return groups.agg(
        accuracy=("accuracy", "mean"),
        gain=("gain", "mean"),
        gain_error=("gain", "sem"),
        failed=("failed", "sum"),
    ).reset_index()


def draw(table: pd.DataFrame, order: Sequence[str] = NOISES, reach: float = 8) -> Figure:
    """Mean gains over the sets. Bold ones pass two standard errors over the splits."""
    groups = table.groupby(["model", "noise"])
    noises = [noise for noise in order if noise in set(table["noise"])]
    gains = 100 * groups["gain"].mean().unstack()[noises]
    errors = 100 * groups["gain_error"].agg(lambda e: np.hypot.reduce(e) / len(e)).unstack()
    gains["mean, noisy"] = gains.drop(columns="none").mean(axis=1)
    gains = gains.sort_values("mean, noisy", ascending=False)
    errors = errors.reindex_like(gains)
    failed = groups["failed"].sum().unstack().reindex_like(gains)

    figure = Figure(figsize=(10, 2 + 0.275 * len(gains)), layout="constrained")
    ax = figure.subplots()
    image = ax.imshow(gains, cmap="RdBu", vmin=-reach, vmax=reach, aspect="auto")
    for (i, j), gain in np.ndenumerate(gains.to_numpy()):
        weight = "bold" if abs(gain) > 2 * errors.iat[i, j] else "normal"
        colour = "white" if abs(gain) > reach * 5 / 8 else "black"
        text = f"{round(gain, 1) + 0.0:+.1f}" + "†" * bool(failed.iat[i, j] > 0)
        ax.text(j, i, text, ha="center", va="center", size=9, weight=weight, color=colour)
    counts = table.groupby("noise")["data"].nunique()
    names = [f"{noise} ({counts[noise]})" for noise in noises]
    ax.set_xticks(range(gains.shape[1]), [*names, gains.columns[-1]], rotation=30, ha="right")
    ax.set_yticks(range(len(gains)), gains.index)
    ax.axvline(len(noises) - 0.5, color="white", linewidth=4)
    ax.set_xlabel("Noise on the training rows (number of data sets)")
    ax.set_title(
        "Clean test accuracy against logistic regression\n"
        "Bold: beyond 2 standard errors. †: includes fits that did not converge."
    )
    figure.colorbar(image, label="Gain, in points of accuracy", extend="both", shrink=0.6)
    return figure


def run(out: Path, quick: bool) -> None:
    sets, parts, repeats = (("wdbc",), PARTS[:1], 2) if quick else (SETS, PARTS, REPEATS)
    models = ("logistic", "flip-logistic") if quick else jn.models.NAMES
    folder = out / "league" if quick else ROOT / "runs" / "league"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* fits did not converge")  # the table counts them
        fits = [play(name, part, models, repeats, folder) for part in parts for name in sets]
    table = standings(pd.concat(fits))
    save_table(table, out / "league.csv", decimals=4)
    save_figure(draw(table), out / "league.png")


if __name__ == "__main__":
    main(run)
