"""Figure 5 of Du and Cai: eight likelihoods under four boundary noises, on the square.

x is uniform on [-1, 1]², z = x1 + x2, λ is 1 or 0.3, and α = β = 0. The paper does not give the
scale of z. Each of 200 seeds has 10,000 test rows with true labels, and all models see the same
rows. The figure's lower panels show the matching model's lead over the other three of its kind.

Within each family, the symmetric model wins under symmetric noise and the asymmetric one under
asymmetric noise. The matching model's ties are under Gaussian noise, or at 1,000 rows or fewer. At
3,000 rows its median λ is the true one. A λ that is not needed costs 2 to 7 points at 200 rows. In
under 1% of the fits λ runs away, mostly at 200 rows, and their scores count like the others.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from jaxnoise.plot import model_style
from sims.common import ROOT, main, mean, save_figure, save_table, sem

FAMILIES = ("gaussian", "laplace", "logistic", "probit")
MODELS = (*FAMILIES, *(f"asym-{family}" for family in FAMILIES))
# Each noise has the name of the model that matches it.
NOISES = {
    "gaussian": "boundary-gaussian",
    "laplace": "boundary-laplace",
    "asym-gaussian": "boundary-gaussian:lam=0.3",
    "asym-laplace": "boundary-laplace:lam=0.3",
}
SIZES = (200, 500, 1000, 2000, 3000)
REPEATS = 200


def measure(
    noises: Sequence[str],
    models: Sequence[str],
    sizes: Sequence[int],
    repeats: int,
    folder: Path | None = None,
) -> pd.DataFrame:
    """A row a noise, size and model. `lead` is the matching model's over it, seed by seed."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* fits did not converge")  # the table counts them
        fits = jn.sweep(
            "square",
            noise={name: NOISES[name] for name in noises},
            models=models,
            train_size=sizes,
            repeats=repeats,
            alpha=0,
            beta=0,
            out=folder,
            overwrite=True,
        )
    cell = ["noise", "train_size", "repeat"]
    matching = fits[fits["model"] == fits["noise"]].set_index(cell)["accuracy"]
    fits = fits.join(matching.rename("matching"), on=cell)
    fits["lead"] = fits["matching"] - fits["accuracy"]
    fits["failed"] = fits["status"] != "converged"
    fits = fits.sort_values("train_size", kind="stable")
    groups = fits.groupby(["train_size", "noise", "model"], sort=False)
    return groups.agg(
        repeats=("repeat", "size"),
        realized_rate=("realized_rate", "mean"),
        accuracy=("accuracy", mean),
        accuracy_error=("accuracy", sem),
        lead=("lead", mean),
        lead_error=("lead", sem),
        lam=("lam", "median"),
        failed=("failed", "sum"),
    ).reset_index()


def draw(table: pd.DataFrame) -> Figure:
    count = table["noise"].nunique()
    figure = Figure(figsize=(2 + 2.9 * count, 7.6), layout="constrained")
    axes = figure.subplots(2, count, sharex=True, squeeze=False)
    for (top, bottom), (noise, rows) in zip(
        axes.T, table.groupby("noise", sort=False), strict=True
    ):
        for index, (model, line) in enumerate(rows.groupby("model", sort=False)):
            style = model_style(model) | {"markersize": 4, "linewidth": 1.1}
            at = line["train_size"] * 1.015 ** (index - 3.5)  # keeps the bars apart
            top.errorbar(at, line["accuracy"], 1.96 * line["accuracy_error"], label=model, **style)
            # Within its own group of four, as the paper draws them.
            if model != noise and model.startswith("asym") == noise.startswith("asym"):
                bottom.errorbar(at, 100 * line["lead"], 196 * line["lead_error"], **style)
        top.set_title(f"{noise} noise, {rows['realized_rate'].mean():.0%} flipped")
        bottom.axhline(0, color="black", linewidth=0.8)
        bottom.set(title=f"Lead of {noise}", xlabel="Training rows", xscale="log")
        sizes = rows["train_size"].unique()
        bottom.set_xticks(sizes, map(str, sizes), fontsize=9)
    for ax in axes.flat:
        ax.minorticks_off()
        ax.grid(alpha=0.3)
    axes[0, 0].set_ylabel("Accuracy on true labels")
    axes[1, 0].set_ylabel("Paired difference, points of accuracy")
    figure.suptitle(f"Means and 95% intervals over {table['repeats'].max()} seeds")
    handles = axes[0, 0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=2 * count)
    return figure


def redraw(out: Path) -> None:
    table = pd.read_csv(out / "class-synthetic.csv")
    save_figure(draw(table), out / "class-synthetic.png", dpi=100)


def run(out: Path, quick: bool) -> None:
    if quick:
        table = measure(["laplace"], ["laplace", "logistic"], SIZES[:1], 4)
    else:
        table = measure(list(NOISES), MODELS, SIZES, REPEATS, ROOT / "runs" / "class-synthetic")
    save_table(table, out / "class-synthetic.csv", decimals=5)
    redraw(out)


if __name__ == "__main__":
    main(run)
