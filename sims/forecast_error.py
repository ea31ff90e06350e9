"""How far the forecast is from simulation: the papers' data sets, and the smooth models.

Each noise flips 20% of the labels: evenly, positives three times as often, or by a Laplace curve
around the boundary. α is 1. The forecast and the simulation use the same 7 to 64 splits, with one
draw of the noise on each, so the simulation's standard error is part of the gap. A setting that has
no forecast, such as one flagged `few-rows` or `unbounded-loss`, has an empty row.
"""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jax.tree_util import Partial
from matplotlib.figure import Figure
from scipy.optimize import brentq
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import jaxnoise as jn
from sims import published
from sims.common import BLACK, BLUE, RED, ROOT, main, save_figure, save_table

SETS = ("square", *published.ATTRIBUTE_SETS, *published.ACCURACY)
# Under label noise corrected-squared is squared, and auto-logistic has no forecast.
LEFT_OUT = ("corrected-squared", "auto-logistic")
MODELS = [m for m in jn.models.NAMES if jn.models.get(m).smooth and m not in LEFT_OUT]
RATE = 0.2
SETTING = ["data", "noise", "model"]


def chance(pos: Array, neg: Array, boundary: Array, X: Array, y: Array, rate: Array) -> Array:
    return jnp.where(y > 0, pos, neg) * jnp.exp(-jnp.abs(X @ boundary[:-1] + boundary[-1]))


def noises(data: "jn.datasets.Dataset") -> dict[str, Partial]:
    """One function gives all three, so they share compiled code. A study scales each."""
    scaled = ~data.binary & (data.draw is None)
    X = np.where(scaled, StandardScaler().fit_transform(data.X), data.X)
    logistic = LogisticRegression(max_iter=1000).fit(X, data.y)
    distance = np.abs(logistic.decision_function(X))
    scale = brentq(lambda scale: np.exp(-scale * distance).mean() / 2 - RATE, 1e-3, 1e3)
    boundary = np.round(scale * np.append(logistic.coef_, logistic.intercept_), 4)
    options = {
        "uniform": (0.2, 0.2, 0 * boundary),
        "class-conditional": (0.3, 0.1, 0 * boundary),
        "boundary-laplace": (0.5, 0.5, boundary),
    }
    return {name: Partial(chance, *numbers) for name, numbers in options.items()}


def study(
    run: Callable[..., pd.DataFrame], name: str, models: Sequence[str], folder: Path | None
) -> pd.DataFrame:
    """A sweep or a forecast. Small sets vary more from draw to draw, and get more repeats."""
    data = jn.datasets.load(name)
    rows, features = data.X.shape
    repeats = 8 if rows > 2000 else 16 if features > 100 else 32 if rows > 400 else 64
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the table counts failed fits
        return run(
            data,
            noise={key: jn.noise.from_probability(f) for key, f in noises(data).items()},
            rates=RATE,
            models=models,
            repeats=repeats,
            chunk_size=repeats,
            metrics="accuracy",
            group=False,  # as in the papers
            out=folder,
            overwrite=True,
        )


def errors(theory: pd.DataFrame, fits: pd.DataFrame) -> pd.DataFrame:
    """A row a setting, over the splits that have both a forecast and a score."""
    cell = [*SETTING, "repeat"]
    both = theory.merge(fits[[*cell, "accuracy", "status"]], on=cell, suffixes=("_of_limit", ""))
    both["error"] = both["forecast_accuracy"] - both["accuracy"]
    both["flag"] = both["flag"].mask(both["flag"] == "ok")
    both = both.dropna(subset="error")
    return (
        both.groupby(SETTING, sort=False)
        .agg(
            splits=("repeat", "size"),
            limit=("limit_accuracy", "mean"),
            forecast=("forecast_accuracy", "mean"),
            simulated=("accuracy", "mean"),
            error=("error", "mean"),
            standard_error=("error", "sem"),
            flag=("flag", lambda flags: min(flags.dropna(), default="ok")),
            failed_fits=("status", lambda status: (status != "converged").sum()),
        )
        .reindex(pd.MultiIndex.from_frame(theory[SETTING].drop_duplicates()))
        .reset_index()
    )


def draw(table: pd.DataFrame) -> Figure:
    table = table.dropna(subset="error")
    figure = Figure(figsize=(12, 6), layout="constrained")
    left, *others = figure.subplots(1, 3, width_ratios=[1.25, 1, 1])
    colours = np.where(table["flag"] == "ok", BLUE, RED)
    for colour, label in ((BLUE, "not flagged"), (RED, "flagged")):
        rows = table[colours == colour]
        left.scatter(
            rows["simulated"], rows["forecast"], 6, colour, alpha=0.5, linewidths=0, label=label
        )
    left.axline((1, 1), slope=1, color=BLACK, linewidth=0.6)
    left.set(xlabel="Simulated accuracy", ylabel="Forecast accuracy")
    left.legend(markerscale=3)
    size = table["error"].abs()
    for ax, name in zip(others, ("model", "data"), strict=True):
        order = size.groupby(table[name]).median().sort_values().index
        ax.scatter(
            100 * table["error"],
            order.get_indexer(table[name]),
            8,
            colours,
            alpha=0.5,
            linewidths=0,
        )
        ax.axvline(0, color=BLACK, linewidth=0.6)
        ax.set_yticks(range(len(order)), order, fontsize=8)
        ax.set_xlabel("Forecast − simulated, points")
        ax.invert_yaxis()
    for ax in figure.axes:
        ax.grid(alpha=0.3)
    figure.suptitle(f"{len(table):,} settings: the median absolute error is {size.median():.4f}")
    return figure


def measure(name: str, models: Sequence[str], folder: Path | None) -> pd.DataFrame:
    studies = jn.forecast, jn.sweep
    return errors(*(study(run, name, models, folder and folder / run.__name__) for run in studies))


def redraw(out: Path) -> None:
    table = pd.read_csv(out / "forecast-error.csv")
    save_figure(draw(table), out / "forecast-error.png", dpi=100)


def run(out: Path, quick: bool) -> None:
    if quick:
        table = measure("vote", ["squared"], None)
    else:
        folder = ROOT / "runs" / "forecast-error"
        table = pd.concat(
            [measure(name, MODELS, folder / name) for name in SETS], ignore_index=True
        )
    save_table(table, out / "forecast-error.csv", decimals=4)
    redraw(out)


if __name__ == "__main__":
    main(run)
