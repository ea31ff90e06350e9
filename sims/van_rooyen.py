"""Table 1 of van Rooyen, Menon and Williamson, at its own g and at those of Long and Servedio.

They train on 800 noisy rows at g = 1/2, with no intercept or penalty. Ours are mean clean errors
over 1,000 trials, each scored exactly on the population.

Long and Servedio's argument needs g below 1/6. Hinge loss fails by settling on the classifier that
gives (1, 0) and (g, 5g) a margin of 1. That leaves (g, -g), which has half the mass, a margin of
(6g - 1)/5. At g = 1/2 nothing drives it wrong, and every error is the luck of 800 rows.

The published row for unhinged loss fits a small g. At g = 1/24 it is within about one standard
error of 125 trials at every rate, and at g = 1/2 and rate 0.4 it is nearly five away. None of the
five values of g gives the published row for hinge loss. The minimiser's error jumps within one or
two steps of the rate, while the published one rises gradually. A solver that stops short on the
hinge's kink might do that, but we do not have the authors' code. Ours is tested against a linear
program on the same rows.
"""

from pathlib import Path

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from sims.common import BLACK, main, mean, save_figure, save_table, sd

RATES = (0.1, 0.2, 0.3, 0.4, 0.49)
# The paper's mean test errors. They stand beside our results and never enter them.
PUBLISHED = {"hinge": (0.15, 0.21, 0.38, 0.42, 0.47), "unhinged": (0.0, 0.0, 0.0, 0.0, 0.34)}
# Hinge loss can err in the limit only below 1/6.
MARGINS = ("1/2", "1/4", "1/8", "1/16", "1/24")
ROWS, PAPER_TRIALS = 800, 125
# The paper has no penalty. Unhinged loss needs one, whose size cannot change its boundary.
ALPHA = 1e-6


def simulated(margins: tuple[str, ...], trials: int) -> pd.DataFrame:
    table = jn.sweep(
        [f"long-servedio:g={g}" for g in margins],
        rates=RATES,
        models=list(PUBLISHED),
        train_size=ROWS,
        repeats=trials,
        alpha=ALPHA,
        fit_intercept=False,
        metrics=["accuracy"],
    )
    table = table.assign(g=table["data"].str.partition("=")[2], error=1 - table["accuracy"])
    errors = table.groupby(["g", "model", "rate"], sort=False)["error"]
    return errors.agg(error=mean, sd=sd).reset_index()


def limit(g: str, model: str, rate: float) -> float:
    """The error with no sampling, of rows or of flips."""
    population = jn.Population.load(f"long-servedio:g={g}")
    with jax.enable_x64(True):
        fit = jn.fit(
            model,
            population.points,
            population.labels,
            weights=ROWS * population.weights,
            noise=jn.noise.Uniform(rate),
            alpha=ALPHA,
            fit_intercept=False,
        )
        return float(jn.risk(population, fit.coef))


def draw(table: pd.DataFrame) -> Figure:
    from matplotlib import colormaps

    figure = Figure(figsize=(9.6, 4.2), layout="constrained")
    colours = colormaps["viridis"](np.linspace(0, 0.9, table["g"].nunique()))
    for ax, (model, published) in zip(
        figure.subplots(1, 2, sharey=True), PUBLISHED.items(), strict=True
    ):
        ours = table[table["model"] == model].groupby("g", sort=False)
        for colour, (g, rows) in zip(colours, ours, strict=True):
            ax.plot(rows["rate"], rows["error"], ".-", color=colour, label=f"g = {g}")
        style = {"marker": "s", "ls": "--", "mfc": "white", "label": "published, at g = 1/2"}
        ax.plot(RATES, published, color=BLACK, **style)
        ax.set(title=f"{model} loss", xlabel="rate of uniform label noise")
        ax.grid(alpha=0.3)
    figure.axes[0].set_ylabel("mean clean error")
    ax.legend(fontsize=9)
    figure.suptitle(f"Long and Servedio's population: {ROWS} training rows, scored exactly")
    return figure


def redraw(out: Path) -> None:
    table = pd.read_csv(out / "van-rooyen.csv")
    save_figure(draw(table), out / "van-rooyen.png")


def run(out: Path, quick: bool) -> None:
    table = simulated(MARGINS[::4] if quick else MARGINS, 8 if quick else 1000)
    cells = list(table[["g", "model", "rate"]].itertuples(index=False))
    table["limit"] = [limit(*cell) for cell in cells]
    table["published"] = [PUBLISHED[c.model][RATES.index(c.rate)] for c in cells]
    table["se_of_125_trials"] = table["sd"] / np.sqrt(PAPER_TRIALS)
    save_table(table, out / "van-rooyen.csv", decimals=4)
    redraw(out)


if __name__ == "__main__":
    main(run)
