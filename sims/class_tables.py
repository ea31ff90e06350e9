"""Du and Cai's Tables 3 and 4: eight models on 22 data sets, under both protocols.

Features are z-scored, the intercept is penalised, and α and β each range over 2⁻⁵, 2⁻³, .., 2¹⁵. As
in the paper, copies of a row can fall on both sides of a fold, and the data include
`cardiotocography-paper`.

Under `best-of-grid`, the paper's protocol, each of ten repeats reports its best 10-fold accuracy on
that grid. Wins, ties and losses are by the paper's paired t-test over the repeats, which covers
only the choice of folds, and so can name a winner between equally good models. Neither it nor the
corrected test removes the optimism of `best-of-grid`.

Under `nested`, five inner folds of the training rows choose the penalties, in each of five repeats.
Its test is the corrected one over the 50 folds, so it calls more ties. There `asym-laplace` owes
its mean to wine-red and transfusion, where it gains about 2 points, and `asym-gaussian` is
significantly behind logistic regression over the sets. Over half of that gap is on ilpd and
transfusion. Where accuracy would choose a nearly constant fit, tuning goes by balanced accuracy,
which there costs `asym-gaussian` about 6 points of accuracy. On ilpd it costs `hinge` 3.

Under 0.3% of the fits do not converge, mostly those of asymmetric models on ionosphere. Their
scores count like the others.
"""

import itertools
from pathlib import Path

import jax
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import t, wilcoxon

import jaxnoise as jn
from jaxnoise.plot import model_style
from sims import published
from sims.common import BLACK, BLUE, RED, ROOT, main, mean, save_figure, save_table, sem
from sims.published import MODELS

SETS = tuple(published.ACCURACY)
REPEATS = {"best-of-grid": 10, "nested": 5}
PARTS = ROOT / "runs" / "class-tables"
PAPER = pd.DataFrame(published.ACCURACY, index=MODELS).unstack().rename_axis(["data", "model"])
NEAR, FAR = 0.005, 0.01


def compare(name: str, protocol: str) -> pd.DataFrame:
    """One data set's results. Its folder keeps each finished chunk, so a rerun continues."""
    return jn.compare(
        name,
        models=MODELS,
        protocol=protocol,
        repeats=REPEATS[protocol],
        penalize_intercept=True,
        group=False,  # the paper splits row by row, so copies of a row fall on both sides
        out=PARTS / protocol / name,
    )


def compare_all(protocol: str) -> pd.DataFrame:
    tables = []
    for name in SETS:
        tables.append(compare(name, protocol))
        jax.clear_caches()  # each set compiles its own programs, and they add up
    return pd.concat(tables, ignore_index=True)


def table_3(fits: pd.DataFrame) -> pd.DataFrame:
    """A row a set and model. `error` is the standard error over repeats: the luck of the folds."""
    cells = fits.groupby(["data", "model"], sort=False).agg(
        repeats=("repeat", "size"),
        accuracy=("accuracy", mean),
        error=("accuracy", sem),
        fits=("fits", "sum"),
        failed=("failed", "sum"),
    )
    cells.insert(1, "paper", PAPER)
    cells.insert(3, "gap", cells["accuracy"] - cells["paper"])
    return cells.reset_index()


def papers_wins(fits: pd.DataFrame) -> pd.DataFrame:
    """By Du and Cai's paired t-test over the repeats, which is not corrected for shared rows.

    It shows only that a lead survives other folds of the same rows.
    """
    scores = fits.pivot(index=["data", "repeat"], columns="model", values="accuracy")
    whole = scores.notna().groupby(level="data").all()
    rows = []
    for model, against in itertools.permutations(fits["model"].unique(), 2):
        leads = (scores[model] - scores[against]).groupby(level="data")
        lead = leads.agg(mean).round(12)  # so that equal scores tie
        significant = lead.abs() > t.ppf(0.975, leads.count() - 1) * leads.agg(sem)
        # A model that lacks a score loses to one that has them all.
        wins = ((significant & (lead > 0)) | (whole[model] & ~whole[against])).sum()
        losses = ((significant & (lead < 0)) | (whole[against] & ~whole[model])).sum()
        rows.append((model, against, wins, len(lead) - wins - losses, losses))
    return pd.DataFrame(rows, columns=["model", "against", "wins", "ties", "losses"])


def table_4(fits: pd.DataFrame) -> pd.DataFrame:
    """Wins/ties/losses of each model against each other one.

    Under `best-of-grid` the test is the paper's. Under `nested` it is the corrected one.
    """
    paper = pd.DataFrame({m: row.split() for m, row in published.WINS.items()}, index=MODELS)
    wins = jn.win_tie_loss(fits) if (fits["protocol"] == "nested").all() else papers_wins(fits)
    ours = wins[["model", "against", "wins", "ties", "losses"]].to_numpy()
    rows = [(a, b, paper.loc[b, a], f"{won}/{tied}/{lost}") for a, b, won, tied, lost in ours]
    return pd.DataFrame(rows, columns=["model", "against", "paper", "wins_ties_losses"])


def ranking(accuracy: pd.Series) -> pd.DataFrame:
    """Over the sets: mean accuracy and rank, and the gain on logistic with Wilcoxon's p for it."""
    scores = accuracy.unstack(sort=False).round(6)  # so that equal scores share a rank
    gains = scores.sub(scores["logistic"], axis=0).round(6)
    return pd.DataFrame(
        {
            "sets": scores.count(),
            "accuracy": scores.agg(mean),
            "rank": scores.rank(axis=1, ascending=False, na_option="bottom").mean(),
            "gain": gains.agg(mean),
            "gain_error": gains.agg(sem),
            "gain_p": gains.apply(lambda gain: wilcoxon(gain).pvalue if gain.any() else 1.0),
        }
    )


def agreement(cells: pd.DataFrame) -> pd.DataFrame:
    gaps = cells["gap"].abs()
    marked = cells.assign(size=gaps, near=gaps <= NEAR, far=gaps > FAR)
    return marked.groupby("model", sort=False).agg(
        sets=("data", "size"),
        near=("near", "sum"),
        far=("far", "sum"),
        mean_gap=("gap", "mean"),
        largest_gap=("size", "max"),
        fits=("fits", "sum"),
        failed=("failed", "sum"),
    )


def draw(cells: pd.DataFrame, rankings: dict[str, pd.DataFrame]) -> Figure:
    figure = Figure(figsize=(12, 7), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(4, 3))
    left.axvspan(-100 * NEAR, 100 * NEAR, color="0.92")
    for model, rows in cells.groupby("model", sort=False):
        style = model_style(model) | {"linestyle": "", "markersize": 5, "label": model}
        fill = "none" if model.startswith("asym") else None
        left.plot(100 * rows["gap"], rows["data"], markerfacecolor=fill, **style)
    left.set(title="Best-of-grid against the paper's Table 3", xlabel="Gap, in points of accuracy")
    left.legend(loc="center left", fontsize=8)

    right.axvline(0, color="0.6", linewidth=0.8)
    for index, (source, rows) in enumerate(rankings.items()):
        places = [place + 0.2 * (index - 1) for place in range(len(rows))]
        style = {"fmt": "soD"[index], "color": (BLACK, BLUE, RED)[index], "label": source}
        right.errorbar(100 * rows["gain"], places, xerr=200 * rows["gain_error"], **style)
    right.set_yticks(range(len(rows)), rows.index)
    right.set(title="Gain on logistic regression", xlabel="Mean over the sets ± 2 errors, points")
    right.legend(loc="upper right", fontsize=8)
    for ax in (left, right):
        ax.invert_yaxis()
        ax.grid(axis="y", alpha=0.3)
    return figure


def report(results: dict[str, pd.DataFrame], out: Path) -> None:
    tables = {protocol: table_3(fits) for protocol, fits in results.items()}
    cells = tables["best-of-grid"]
    rankings = {"paper": ranking(cells.set_index(["data", "model"])["paper"])}
    for protocol, table in tables.items():
        save_table(table, out / f"class-tables-3-{protocol}.csv", decimals=4)
        save_table(table_4(results[protocol]), out / f"class-tables-4-{protocol}.csv")
        rankings[protocol] = ranking(table.set_index(["data", "model"])["accuracy"])
        print(f"{protocol}: {table['failed'].sum():,} of {table['fits'].sum():,} fits failed")
    ranked = pd.concat(rankings, names=["source", "model"]).reset_index()
    save_table(ranked, out / "class-tables-ranking.csv", decimals=5)
    counts = agreement(cells)
    save_table(counts.reset_index(), out / "class-tables-agreement.csv", decimals=4)
    print(f"{counts['near'].sum()} of {len(cells)} cells are within {NEAR} of the paper's")
    redraw(out)


def redraw(out: Path) -> None:
    cells = pd.read_csv(out / "class-tables-3-best-of-grid.csv")
    ranked = pd.read_csv(out / "class-tables-ranking.csv", index_col="model")
    rankings = dict(list(ranked.groupby("source", sort=False)))
    save_figure(draw(cells, rankings), out / "class-tables.png", dpi=100, all_colours=True)


def run(out: Path, quick: bool) -> None:
    def trial(protocol: str) -> pd.DataFrame:
        return jn.compare(
            "pima", models=MODELS[:1], protocol=protocol, repeats=2, penalize_intercept=True
        )

    report({protocol: (trial if quick else compare_all)(protocol) for protocol in REPEATS}, out)


if __name__ == "__main__":
    main(run)
