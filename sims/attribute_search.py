"""Petety et al.'s open questions: how often each loss is robust, for n = 1 to 5.

The `joint` law draws a population from a flat Dirichlet over all pairs (x, y), and the `labelled`
law gives each corner of the cube one label. The rates are uniform on [0, ½]. Losses are minimised
with no bound, except unhinged loss. The table has the shares, their Wilson intervals and quantiles
of the excess. The shares in the manual are for the `joint` law, with an intercept.

With an intercept, the only loss shown to be always robust is corrected squared loss under Asy-In
noise, since it recovers the clean moments. Through the origin, 0-1, squared and unhinged loss are
robust to Sy-De noise, and logistic loss is not. For 0-1 loss, two points make a counterexample.

A low share of failures can hide a high undecided one. Without a bound, sigmoid loss has no
minimiser here, nor has logistic loss on a separable population. Most of the asymmetric models'
populations are undecided, because λ runs away.
"""

import itertools
from pathlib import Path
from typing import Any

import jax
import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from sims.common import ROOT, main, save_figure, save_table

LAWS, NOISES = ("labelled", "joint"), ("asy-in", "sy-de")
# Unhinged loss has a minimiser only in a ball, and its direction is the same in all of them.
RADIUS = {"unhinged": 1.0}
# auto-logistic estimates its rates from a sample, and so has no exact risk.
LOSSES = ("zero-one", *(name for name in jn.models.NAMES if name != "auto-logistic"))
PARTS = ROOT / "runs" / "attribute-search"
THROUGH_ORIGIN = ("zero-one", "squared", "logistic", "unhinged")
COUNTEREXAMPLES: list[tuple[str, int, str, float | None]] = [
    ("zero-one", 1, "asy-in", None),
    ("zero-one", 2, "asy-in", None),
    ("zero-one", 3, "asy-in", None),
    ("squared", 2, "asy-in", None),
    ("squared", 2, "sy-de", None),
    ("logistic", 2, "asy-in", None),
    ("hinge", 2, "asy-in", None),
    ("unhinged", 2, "asy-in", 1.0),
    ("sigmoid", 2, "asy-in", 3.0),
]
# A share of the decided populations is drawn only where it rests on this many.
ENOUGH = 50


def sample_size(loss: str, features: int) -> int:
    if loss == "zero-one":
        return 20_000 if features < 5 else 1000
    if loss.startswith(("asym-", "flip-")):  # each population gets a search of learned parameters
        return 50
    return 1000 if jn.models.get(loss).convex else 100


def cell(loss: str, fit_intercept: bool, law: str, noise: str, n: int, quick: bool) -> dict:
    samples = 100 if quick else sample_size(loss, n)
    options: dict[str, Any] = {"loss": loss, "fit_intercept": fit_intercept, "law": law}
    search = jn.robustness_search(n, noise, samples=samples, radius=RADIUS.get(loss), **options)
    shares, excess = search.shares, search.table["excess_max"].dropna()
    row = {**options, "noise": noise, "features": n, "samples": samples}
    for outcome, (_, share, low, high) in shares.iterrows():
        name = str(outcome).replace(" ", "_")
        row |= {name: share, f"{name}_low": low, f"{name}_high": high}
    quantiles = {f"excess_q{q}": excess.quantile(q / 100) for q in (5, 50, 95)}
    return row | {"excess_mean": excess.mean(), **quantiles}


def cells(loss: str, fit_intercept: bool, quick: bool) -> pd.DataFrame:
    """One loss's rows. A full run keeps them, so that it continues after a stop."""
    kept = PARTS / f"{loss}{'' if fit_intercept else '-through-origin'}.csv"
    if not quick and kept.exists():
        return pd.read_csv(kept)
    settings = itertools.product(LAWS, NOISES, range(1, 3 if quick else 6))
    table = pd.DataFrame([cell(loss, fit_intercept, *setting, quick) for setting in settings])
    if not quick:
        save_table(table, kept.with_suffix(".partial"), decimals=12)
        kept.with_suffix(".partial").replace(kept)
        jax.clear_caches()  # each loss compiles its own programs, and they add up
    return table


def draw_lines(table: pd.DataFrame, column: str, ax: Any) -> None:
    """`column` against the number of features for each loss, with its intervals if it has any."""
    for loss, rows in table.groupby("loss", sort=False):
        style = jn.plot.model_style(str(loss))
        front = {"zorder": 3, "markersize": 9} if loss == "zero-one" else {"markersize": 5}
        ax.plot(rows["features"], rows[column], label=loss, lw=1.2, **style, **front)
        if f"{column}_low" in rows:
            ends = rows[f"{column}_low"], rows[f"{column}_high"]
            ax.vlines(rows["features"], *ends, color=style["color"], lw=0.8)


def draw(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(13.5, 8.4), layout="constrained")
    axes = figure.subplots(3, 4, sharex=True, sharey="row")
    for column, ((law, noise), rows) in zip(
        axes.T, table.groupby(["law", "noise"], sort=False), strict=True
    ):
        for ax, name in zip(column, ("not_robust", "undecided"), strict=False):
            draw_lines(rows, name, ax)
            ax.set(ylabel="share " + name.replace("_", " "), ylim=(-0.03, 1.03))
        decided = rows[rows["samples"] * (1 - rows["undecided"]) >= ENOUGH]
        draw_lines(decided, "excess_mean", column[2])
        column[2].set_ylabel("mean excess, where decided")
        column[0].set_title(f"{noise}, {law} law")
    for ax in axes.flat:
        ax.set(xlabel="features n", xticks=sorted(set(table["features"])))
        ax.grid(alpha=0.25)
        ax.label_outer()
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside right center", fontsize=9)
    figure.suptitle("Robustness over random populations on the cube, with an intercept")
    return figure


def counterexample(loss: str, n: int, noise: str, radius: float | None) -> dict:
    search = jn.robustness_search(n, noise, loss=loss, law="joint", samples=100, radius=radius)
    row = {"loss": loss, "features": n, "radius": radius}
    if (found := search.counterexample()) is None:
        return row
    population, _, verdict = found
    atoms = zip(population.points.astype(int), population.labels, population.weights, strict=True)
    row["population"] = "; ".join(f"x={x.tolist()} y={y:+g} weight={w:g}" for x, y, w in atoms)
    row["noise"] = verdict.noise
    for name, key in (("clean_trained", "clean"), ("noisy_trained", "least")):
        row[name] = f"sign({verdict.witnesses[key].formula(verdict.features)})"
        row[f"{name}_risk"] = verdict.witnesses[key].clean_risk
    return row


def redraw(out: Path) -> None:
    table = pd.read_csv(out / "attribute-search.csv")
    save_figure(
        draw(table[table["fit_intercept"]]), out / "attribute-search.png", dpi=100, all_colours=True
    )


def run(out: Path, quick: bool) -> None:
    losses = ("zero-one", "squared") if quick else LOSSES
    fits = [(loss, True) for loss in losses]
    fits += [(loss, False) for loss in THROUGH_ORIGIN[: 1 if quick else None]]
    table = pd.concat([cells(*fit, quick) for fit in fits], ignore_index=True)
    save_table(table, out / "attribute-search.csv", decimals=4)
    redraw(out)
    examples = [counterexample(*wanted) for wanted in COUNTEREXAMPLES[: 2 if quick else None]]
    save_table(pd.DataFrame(examples), out / "attribute-search-counterexamples.csv")


if __name__ == "__main__":
    main(run)
