"""`auto-logistic`, given no rates, beside logistic regression, cleanlab and the true rates.

The estimator was designed on some sets, and checked on others. Six problems were posed only once it
was final. The three parts are reported apart.

The held-out sets shaped no rule, but their results were known when one constant was set. The unseen
problems divide the classes of a many-class set in halves, or set one against the rest, so their
rows are not new.

A set is first cut to 2,500 rows, or to 800 for 200 training rows of many classes. At 200 rows there
are 16 repeats, tested on a fifth of the set. At 2,000 there are six, or three with more than two
classes, tested on 200 rows. Five folds of the noisy rows choose α. cleanlab is `CleanLearning`
around logistic regression, at the α that `logistic` chose. Its "one α" is the best for each size
over all the sets, as a good default would be. That and each set's "best α" are judged on the clean
test rows, which no user has.

At 200 rows, most of the lead on cleanlab comes from pair flips, and with two classes the two are
about level. Under uniform noise `auto-logistic` gains 0.6 points on the mean.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from jaxnoise.datasets import Dataset
from sims.common import (
    BLACK,
    BLUE,
    EXPECTED_WARNINGS,
    GREY,
    RED,
    ROOT,
    main,
    mean,
    save_figure,
    save_table,
    sem,
)
from sims.peers import Cleanlab

DESIGN = (
    *("spect", "biodegradation", "ilpd", "letter-uv", "mammographic", "pendigits-46"),
    *("pop-failures", "segment", "sensor-readings", "spambase", "vertebral", "wine-red"),
    *("wine-white", "digits", "letter", "satimage"),
)
HELD_OUT = (
    *("kr-vs-kp", "cardiotocography", "ionosphere", "magic04", "optdigits-46", "pima", "sat"),
    *("semeion-46", "transfusion", "wdbc", "pendigits", "segmentation"),
)
# A set of many classes, and the places of those that count as positive: half of them, or one.
UNSEEN = {
    "digits 0-4": ("digits", range(5)),
    "letter A-M": ("letter", range(13)),
    "pendigits 0-4": ("pendigits", range(5)),
    "pendigits 8": ("pendigits", [8]),
    "satimage 3": ("satimage", [2]),
    "segmentation 3": ("segmentation", [2]),
}
PARTS = {"design": DESIGN, "held out": HELD_OUT, "unseen": tuple(UNSEEN)}
PART_OF = {name: part for part, names in PARTS.items() for name in names}
MARKS = {"design": "", "held out": " *", "unseen": " **"}
ALPHAS = (0.25, 2, 16, 128)
MOST_ROWS = 2500
REPEATS = {200: 16, 2000: 6}
MANY_CLASS_ROWS = 6000  # over the repeats, since such fits are dear
EVEN = {"none": 0.0, "uniform 0.2": 0.2, "uniform 0.35": 0.35}
BY_CLASS = ((0.4, 0.1), (0.1, 0.4), (0.3, 0.0), (0.0, 0.3))
PAIR_FLIPS = (0.2, 0.4)
AUTO, GIVEN_RATES = "auto-logistic", "forward-logistic"
CLEANLAB, CLEANLAB_FIXED, CLEANLAB_ORACLE = "cleanlab", "cleanlab, one α", "cleanlab, best α"
RIVALS = [AUTO, CLEANLAB, CLEANLAB_FIXED, CLEANLAB_ORACLE, GIVEN_RATES]
SET = ["data", "rows"]


class Group(NamedTuple):
    """Sets that one sweep takes."""

    name: str
    sets: list[Dataset]
    rows: int
    test_size: float
    repeats: int


def sample(data: Dataset, rows: int) -> Dataset:
    kept = np.sort(np.random.default_rng(0).permutation(len(data.y))[:rows])
    return replace(data, X=data.X[kept], y=data.y[kept], rows=data.rows[kept])


def load(name: str) -> Dataset:
    if name not in UNSEEN:
        return jn.datasets.load(name)
    source, positives = UNSEEN[name]
    data = jn.datasets.load(source)
    return replace(jn.datasets.load((data.X, np.isin(data.y, positives))), name=name)


def groups(names: Sequence[str]) -> Iterator[Group]:
    sets = [sample(load(name), MOST_ROWS) for name in names]
    for rows, repeats in REPEATS.items():
        test_size = 0.2 if rows == 200 else 200
        enough = [data for data in sets if len(data.y) >= rows + (50 if rows == 200 else 200)]
        if two := [data for data in enough if not data.class_count]:
            yield Group(f"two-{rows}", two, rows, test_size, repeats)
        repeats = min(repeats, MANY_CLASS_ROWS // rows)
        for data in enough:
            if data.class_count:
                yield Group(
                    f"{data.name}-{rows}", [sample(data, 4 * rows)], rows, test_size, repeats
                )


def noises(classes: int | None) -> dict[str, Any]:
    """All of one kind, so that they share compiled code."""
    if not classes:
        rates = {name: (rate, rate) for name, rate in EVEN.items()}
        rates |= {f"pos {pos}, neg {neg}": (pos, neg) for pos, neg in BY_CLASS}
        return {name: jn.noise.ClassConditional(pos=p, neg=n) for name, (p, n) in rates.items()}
    same = np.eye(classes)
    flips = {name: (rate, (1 - same) / (classes - 1)) for name, rate in EVEN.items()}
    flips |= {f"pair-flip {rate}": (rate, np.roll(same, 1, 1)) for rate in PAIR_FLIPS}
    return {name: jn.noise.Transition((1 - p) * same + p * to) for name, (p, to) in flips.items()}


def best_alpha(means: pd.DataFrame) -> pd.Series:
    """The column with each row's best mean. One that has no mean comes last."""
    return means.fillna(-np.inf).idxmax(axis=1)


def play(group: Group, repeats: int, folder: Path) -> pd.DataFrame:
    """A row for each cell; a column for each model, and for cleanlab at each α.

    Finished sweeps are kept in `folder`.
    """
    every = noises(group.sets[0].class_count)
    uneven = {name: noise for name, noise in every.items() if name not in EVEN}
    cells: dict[str, Any] = {"train_size": group.rows, "test_size": group.test_size}
    cells |= {"data": group.sets, "repeats": repeats, "metrics": "accuracy", "overwrite": True}
    ours = jn.sweep(
        **cells,
        noise=every,
        models=["logistic", AUTO, GIVEN_RATES],
        alpha=ALPHAS,
        tune=True,
        chunk_size=repeats,  # or spare copies fill the batch
        out=folder / group.name,
    )
    peer = jn.sweep(
        **cells,
        noise=uneven,
        models=Cleanlab(),
        model_grid={"strength": ALPHAS},
        out=folder / f"{group.name}-cleanlab",
    )
    cell = ["data", "noise", "repeat"]
    table = ours.pivot(index=cell, columns="model", values="accuracy")
    chosen = ours[ours["model"] == "logistic"].set_index(cell)["alpha"]
    peer = peer.join(chosen.rename("chosen"), on=cell).set_index(cell)
    best = best_alpha(peer.groupby(["data", "model_strength"])["accuracy"].agg(mean).unstack())
    oracle = best[peer.index.get_level_values("data")].to_numpy()
    for name, alpha in ((CLEANLAB, peer["chosen"]), (CLEANLAB_ORACLE, oracle)):
        table[name] = peer.loc[peer["model_strength"] == alpha, "accuracy"]
    table = table.join(peer.pivot(columns="model_strength", values="accuracy"))
    return table.reset_index().assign(rows=group.rows)


def with_one_alpha(cells: pd.DataFrame) -> pd.DataFrame:
    """Adds cleanlab at a well-chosen default: for each size, the α that is best over the sets."""
    met = cells[~cells["noise"].isin([*EVEN])]  # the noises that cleanlab meets
    best = best_alpha(met.groupby(SET)[list(ALPHAS)].agg(mean).groupby("rows").agg(mean))
    sizes = cells.groupby("rows")
    return pd.concat(size.assign(**{CLEANLAB_FIXED: size[best[rows]]}) for rows, size in sizes)


def gains(cells: pd.DataFrame) -> pd.DataFrame:
    """For each set, size and noise: logistic's accuracy, and the others' gains on it, in points."""
    cells = cells.assign(**{name: 100 * (cells[name] - cells["logistic"]) for name in RIVALS})
    by_cell = cells.groupby([*SET, "noise"])
    table = by_cell[["logistic", *RIVALS]].agg(mean).assign(auto_error=by_cell[AUTO].agg(sem))
    table = table.reset_index()
    return table.assign(part=table["data"].map(PART_OF))


def worst(gains: pd.Series) -> float:
    return gains.min(skipna=False)


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """The means over the sets. Each set and size counts once for each kind of noise."""
    kind = table["noise"].str.split().str[0].where(table["noise"].isin([*EVEN]), "by class")
    each = table.assign(noise=kind).groupby(["part", "noise", *SET])
    each = each[RIVALS].agg(mean).assign(worst=each[AUTO].agg(worst)).reset_index()
    each = pd.concat([each.astype({"rows": str}), each.assign(rows="both")])
    means = dict.fromkeys(RIVALS, mean) | {"worst": worst, "data": len}
    found = each.groupby(["part", "noise", "rows"]).agg(means).reset_index()
    return found.rename(columns={"data": "sets"})


def draw(table: pd.DataFrame) -> Figure:
    uneven = table[~table["noise"].isin([*EVEN])]
    means = uneven.groupby(["rows", "data"])[RIVALS].agg(mean)
    sizes = means.index.unique("rows")
    figure = Figure(figsize=(9, 8.5), layout="constrained")
    axes = figure.subplots(1, len(sizes), sharey=True, sharex=True, squeeze=False)[0]
    order = means.loc[sizes[0]].sort_values(AUTO, na_position="first").index
    styles = {
        GIVEN_RATES: ("given the true rates", GREY, "|"),
        CLEANLAB_ORACLE: ("cleanlab, α chosen on test rows", RED, "x"),
        CLEANLAB: ("cleanlab", RED, "s"),
        AUTO: (AUTO, BLUE, "o"),
    }
    for ax, rows in zip(axes, sizes, strict=True):
        shown = means.loc[rows].reindex(order)
        for model, (label, colour, marker) in styles.items():
            ax.plot(shown[model], range(len(order)), marker, color=colour, label=label, ms=6)
        ax.axvline(0, color=BLACK, linewidth=0.8)
        ax.set(title=f"{rows:,} training rows", xlabel="Gain on tuned logistic, in points")
        ax.grid(axis="y", alpha=0.3)
    axes[0].set_yticks(range(len(order)), [name + MARKS[PART_OF[name]] for name in order])
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle("Class-conditional and pair-flip noise. *: held out. **: unseen")
    return figure


def redraw(out: Path) -> None:
    table = pd.read_csv(out / "unknown-noise.csv")
    save_figure(draw(table), out / "unknown-noise.png")


def run(out: Path, quick: bool) -> None:
    folder = (out if quick else ROOT / "runs") / "unknown-noise"
    with warnings.catch_warnings():
        # The run folders keep the statuses, and the sets are taken as published.
        warnings.filterwarnings("ignore", EXPECTED_WARNINGS)
        cells = [
            play(group, 2 if quick else group.repeats, folder)
            for group in groups(["wdbc"] if quick else list(PART_OF))
        ]
    table = gains(with_one_alpha(pd.concat(cells)))
    save_table(table, out / "unknown-noise.csv", decimals=3)
    save_table(summary(table), out / "unknown-noise-summary.csv", decimals=3)
    redraw(out)


if __name__ == "__main__":
    main(run)
