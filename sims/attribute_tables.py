"""Figure 1 and Tables 1 to 3 of Petety et al.: least squares under Sy-De noise on three sets.

Fits go through the origin with no penalty, on random 80/20 splits with clean test rows. Table 2 is
of accuracy, and Table 3 of balanced accuracy. Both also hold our first 15 trials, as many as the
paper ran.

The paper's claim that squared loss withstands low and moderate rates holds on vote and kr-vs-kp.
spect loses accuracy from the lowest rate, and always answering +1 scores .794 there, above every
fit's mean. Table 1 agrees, except that kr-vs-kp has 1669 positives and the paper prints 1569.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from sims import published
from sims.common import BLACK, BLUE, RED, main, save_figure, save_table

SETS = tuple(published.ATTRIBUTE_SETS)
RATES = tuple(published.SY_DE["accuracy"])
PAPER_TRIALS, TRIALS = 15, 1000


def sizes(name: str) -> dict[str, object]:
    data = jn.datasets.load(name)
    ours = (data.X.shape[1], len(data.y), (data.y > 0).sum(), (data.y < 0).sum())
    row: dict[str, object] = {"data": name}
    columns = ("features", "rows", "positives", "negatives")
    for column, value, paper in zip(columns, ours, published.ATTRIBUTE_SETS[name], strict=True):
        row |= {column: value, f"paper_{column}": paper}
    return row


def measure(name: str, trials: int) -> pd.DataFrame:
    """A row a metric and rate. `paper_z` is the paper's gap from `mean`, in 15-trial errors."""
    fits = jn.sweep(
        name,
        noise="sy-de",
        rates=RATES,
        models="squared",
        repeats=trials,
        alpha=0,
        fit_intercept=False,
        group=False,  # the paper splits row by row
    )
    rows = []
    for metric, printed in published.SY_DE.items():
        for rate, group in fits.groupby("rate"):
            paper, paper_sd = np.reshape(printed[rate], (-1, 2))[SETS.index(name)]
            scores = group[metric]
            first = scores[group["repeat"] < PAPER_TRIALS]
            rows.append(
                {"data": name, "metric": metric, "rate": rate, "paper": paper, "paper_sd": paper_sd}
                | {"mean_15": first.mean(), "sd_15": first.std()}
                | {"trials": trials, "mean": scores.mean(), "sd": scores.std()}
                | {"paper_z": (paper - scores.mean()) / scores.std() * np.sqrt(PAPER_TRIALS)}
                | {"failed": (group["status"] != "converged").sum()}
            )
    return pd.DataFrame(rows)


def draw(table: pd.DataFrame) -> Figure:
    count = table["data"].nunique()
    figure = Figure(figsize=(1.5 + 3.2 * count, 6.4), layout="constrained")
    axes = figure.subplots(2, count, sharex=True, sharey=True, squeeze=False)
    panels = table.groupby(["metric", "data"], sort=False)
    for ax, ((metric, name), rows) in zip(axes.flat, panels, strict=True):
        rate, mean, sd = rows["rate"], rows["mean"], rows["sd"]
        ax.plot(rate, mean, color=BLUE, label=f"jaxnoise, {rows['trials'].iloc[0]:,} trials")
        ax.fill_between(rate, mean - sd, mean + sd, color=BLUE, alpha=0.15, linewidth=0)
        for columns, shift, marker, colour, label in (
            (["mean_15", "sd_15"], -0.005, "o", RED, "jaxnoise, the first 15"),
            (["paper", "paper_sd"], 0.005, "s", BLACK, "the paper, 15 trials"),
        ):
            style = {"color": colour, "markersize": 4, "elinewidth": 0.8, "label": label}
            ax.errorbar(rate + shift, *rows[columns].T.to_numpy(), fmt=marker, **style)
        ax.set(title=name, xlabel="Sy-De rate p", ylabel=f"Clean test {metric.replace('_', ' ')}")
        ax.grid(alpha=0.3)
        ax.label_outer()
    figure.suptitle("Least squares through the origin: mean ± SD")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=count)
    return figure


def redraw(out: Path) -> None:
    table = pd.concat(pd.read_csv(out / f"attribute-tables-{number}.csv") for number in (2, 3))
    save_figure(draw(table), out / "attribute-tables.png")


def run(out: Path, quick: bool) -> None:
    sets, trials = (SETS[:1], PAPER_TRIALS) if quick else (SETS, TRIALS)
    save_table(pd.DataFrame(map(sizes, sets)), out / "attribute-tables-1.csv")
    table = pd.concat([measure(name, trials) for name in sets])
    for number, metric in enumerate(published.SY_DE, 2):
        rows = table[table["metric"] == metric]
        save_table(rows, out / f"attribute-tables-{number}.csv", decimals=4)
    redraw(out)


if __name__ == "__main__":
    main(run)
