"""The two-class models under eight noises and none, on five sets at two sizes, beside cleanlab.

Each set gives a pool of 2,500 rows, which is standardised and corrupted once by each noise, and 500
clean test rows. Eight repeats draw 200 of the pool's first 600 rows, and two draw 2,000 of them
all. The three boundary noises flip 20% of the labels about the clean logistic fit. For Asy-In noise
the columns are first cut in two at their means.

Five folds of the noisy rows choose α and β, by each model's default criterion, and other options
keep their defaults. The three corrections are given the rates at which the pool's labels really
flipped. cleanlab is `CleanLearning` around logistic regression, at the α that `logistic` chose on
the same rows. The ceiling is `logistic`, tuned and trained on those rows before the noise.

Further results:

- More rows repair most of what uniform and symmetric boundary noise cost, and no model wins back
  more than 1.3 points of it.
- One-sided boundary noise acts much like class-conditional noise. `forward-logistic` gains more
  under it than the `asym-` models that were built for it.
- `squared` is within a point of `logistic` under Sy-De noise. It is robust only without an
  intercept, and these fits have one.
- `auto-logistic` is for noisy labels, not noisy features. Under Asy-In noise at 200 rows it loses
  over 7 points on kr-vs-kp, and about none on the other sets.
- `gaussian`, `barrier-hinge` and `unhinged` lose under nearly every noise. A flip far from the
  boundary costs `gaussian` most, and `unhinged` is only a signed sum of the rows, whatever α is.
- `unbiased-logistic` is given rates of 0 under attribute noise, so its gain there comes from its
  penalised intercept.
"""

import itertools
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.preprocessing import scale

import jaxnoise as jn
from sims.common import EXPECTED_WARNINGS, ROOT, main, mean, save_figure, save_table, scored, sem
from sims.peers import Cleanlab, logistic

ALPHAS, BETAS = (0.25, 2, 16, 128), (1, 64)
TEST_ROWS = 500
CLEANLAB, CEILING = "cleanlab", "logistic, clean rows"
GIVEN_RATES = ("forward-logistic", "unbiased-logistic", "weighted-logistic")


class League(NamedTuple):
    name: str
    sets: Sequence[str]
    models: Sequence[str]
    noises: Mapping[str, Callable[[np.ndarray, np.ndarray], Any]]  # of the clean pool's X and y
    repeats: Mapping[int, int]  # for each training size, from each pool
    pool: int  # rows, which are corrupted once
    pools: int
    features: int  # to pad to with zeros, so that the sets share compiled code
    reach: float  # of the figure's colours, in points


def fixed(noise: str) -> Callable[[np.ndarray, np.ndarray], Any]:
    return lambda X, y: noise


def near_boundary(family: str, **options: Any) -> Callable[[np.ndarray, np.ndarray], Any]:
    def noise(X: np.ndarray, y: np.ndarray) -> Any:
        clean = logistic(1, len(set(y))).fit(X, y)
        line = {"coef": clean.coef_.squeeze(), "intercept": clean.intercept_.squeeze()}
        return jn.noise.Boundary(family, **line, rate=0.2, **options)

    return noise


TWO_CLASSES = League(
    "league",
    sets=("kr-vs-kp", "magic04", "sat", "sensor-readings", "wine-white"),
    models=[name for name in jn.models.NAMES if name != "corrected-squared"],
    noises={
        "none": fixed("none"),
        "uniform": fixed("uniform:p=0.3"),
        "class-conditional": fixed("class-conditional:pos=0.4,neg=0.1"),
        "boundary": near_boundary("laplace"),
        "asym-boundary": near_boundary("laplace", lam=0.2),
        "far": near_boundary("far"),
        "sy-de": fixed("sy-de:p=0.3"),
        "asy-in": fixed("asy-in:p=0.2"),
        "additive": lambda X, y: jn.noise.Additive(1.0),
    },
    repeats={200: 8, 2000: 2},
    pool=2500,
    pools=1,
    features=36,
    reach=8,
)


def realised_rates(y: np.ndarray, observed: np.ndarray) -> dict[str, Any]:
    """The rates at which the pool's labels really flipped."""
    matrix = pd.crosstab(y, observed, normalize="index").to_numpy()
    return {"transition": matrix} if len(matrix) > 2 else {"pos": matrix[1, 0], "neg": matrix[0, 1]}


def play(league: League, name: str, noise: str, pool: int) -> pd.DataFrame:
    """A row for each size, model and repeat, on one corrupted pool of one set."""
    data = jn.datasets.load(name)
    X = np.where(data.X.mean(0) < data.X, 1.0, -1.0) if noise == "asy-in" else scale(data.X)
    # A number that is nearly constant would pass for two-valued among a few training rows.
    X = X[:, data.binary | (np.mean(np.median(data.X, 0) != data.X, 0) > 0.02)]
    order = np.random.default_rng(pool).permutation(len(X))
    train, test = np.split(order[: league.pool + TEST_ROWS], [league.pool])
    clean = X[train], data.y[train]
    with jax.enable_x64(True):
        given = jax.random.key(pool), *clean, league.noises[noise](*clean)
        noisy = jax.device_get(jn.corrupt(*given, classes=data.class_count))
    rates = realised_rates(clean[1], noisy.y)
    models = {m: jn.models.get(m, **rates) if m in GIVEN_RATES else m for m in league.models}

    def padded(X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        spare = max(0, league.features - X.shape[1])
        return np.pad(np.asarray(X, float), ((0, 0), (0, spare))), np.asarray(y, int)

    tables = []
    for size, repeats in league.repeats.items():
        cells: dict[str, Any] = {"train_size": size, "repeats": repeats, "seed": pool}
        cells["chunk_size"] = repeats  # or spare copies fill the batch
        cells["detect_codes"] = False  # a rare level, scaled and negated, would pass for one
        cells |= {"test": padded(X[test], data.y[test]), "noise": "none", "metrics": "accuracy"}
        tuned: dict[str, Any] = cells | {"alpha": ALPHAS, "beta": BETAS, "tune": True}
        # A fit works through all of its table, so a small size draws from a part of the pool.
        before, after = (padded(X[: 3 * size], y[: 3 * size]) for X, y in (clean, noisy[:2]))
        ours = jn.sweep(after, models=models, **tuned)
        ceiling = jn.sweep(before, models={CEILING: "logistic"}, **tuned)
        chosen = ours.loc[ours["model"] == "logistic", ["repeat", "alpha"]]
        grid = {"strength": sorted(set(chosen["alpha"]))}
        peer = jn.sweep(after, models={CLEANLAB: Cleanlab()}, model_grid=grid, **cells)
        tables += [ours, ceiling, peer.merge(chosen.rename(columns={"alpha": "model_strength"}))]
    return pd.concat(tables)[["train_size", "model", "repeat", "accuracy", "status"]]


def standings(fits: pd.DataFrame) -> pd.DataFrame:
    """For each set, noise, size and model: accuracy, and the paired gain on logistic regression.

    A model has neither if one of its fits has no score, and no gain if the baseline lacks one.
    """
    fits = scored(fits)
    setting = ["data", "noise", "train_size"]
    cell = [*setting, "pool", "repeat"]
    baseline = fits[fits["model"] == "logistic"].set_index(cell)["accuracy"].rename("baseline")
    fits = fits.join(baseline, on=cell)
    fits = fits.assign(
        gain=fits["accuracy"] - fits["baseline"], failed=fits["status"] != "converged"
    )
    groups = fits.groupby([*setting, "model"], sort=False)
    return groups.agg(
        accuracy=("accuracy", mean), gain=("gain", mean), failed=("failed", "sum")
    ).reset_index()


def draw(table: pd.DataFrame, league: League) -> Figure:
    played = {name: league.noises[name] for name in table["noise"].unique()}
    league = league._replace(noises=played)
    noisy = table[table["noise"] != "none"]
    models = noisy.groupby("model")["gain"].agg(mean).sort_values(ascending=False).index
    sizes = table.groupby("train_size")
    width = 2 + 0.55 * (len(league.noises) + 1) * len(sizes)
    figure = Figure(figsize=(width, 2.4 + 0.26 * len(models)), layout="constrained")
    axes = figure.subplots(1, len(sizes), sharey=True, squeeze=False)[0]
    for ax, (size, rows) in zip(axes, sizes, strict=True):
        draw_panel(ax, rows, models, league)
        ax.set_title(f"{size:,} training rows")
    axes[0].set_yticks(
        range(len(models)), [m + " (true rates)" * (m in GIVEN_RATES) for m in models]
    )
    figure.suptitle(
        f"Gain on logistic regression in clean test accuracy, in points, over {len(league.sets)} "
        "sets\nBold: beyond 2 standard errors between the sets. †: some fits did not converge."
        + " –: some had no score."
        * bool(table["gain"].isna().any())
    )
    return figure


def draw_panel(ax: Axes, table: pd.DataFrame, models: pd.Index, league: League) -> None:
    groups = table.groupby(["model", "noise"])
    gains, errors, failed = (
        values.unstack().reindex(index=models, columns=list(league.noises))
        for values in (
            100 * groups["gain"].agg(mean),
            100 * groups["gain"].agg(sem),
            groups["failed"].sum(),
        )
    )
    gains["mean, noisy"] = gains.drop(columns="none").mean(axis=1, skipna=False)
    errors, failed = errors.reindex_like(gains), failed.reindex_like(gains)
    ax.imshow(gains, cmap="RdBu", vmin=-league.reach, vmax=league.reach, aspect="auto")
    for (i, j), gain in np.ndenumerate(gains.to_numpy()):
        weight = "bold" if abs(gain) > 2 * errors.iat[i, j] else "normal"
        colour = "white" if abs(gain) > league.reach * 5 / 8 else "black"
        text = f"{round(gain, 1) + 0.0:.1f}" + "†" * bool(failed.iat[i, j] > 0)
        text = text if np.isfinite(gain) else "–"
        ax.text(j, i, text, ha="center", va="center", size=8.5, weight=weight, color=colour)
    ax.set_xticks(range(gains.shape[1]), gains.columns, rotation=35, ha="right")
    ax.axvline(len(league.noises) - 0.5, color="white", linewidth=4)


def hold(league: League, out: Path, quick: bool) -> None:
    """Play every round that `runs/` does not hold yet, and write the table and the figure."""
    if quick:
        noises = dict(itertools.islice(league.noises.items(), 2))
        league = league._replace(
            models=["logistic"], noises=noises, repeats={60: 2}, pool=100, pools=1
        )
    folder, fits = (out if quick else ROOT / "runs") / league.name, []
    for pool, name, noise in itertools.product(range(league.pools), league.sets, league.noises):
        if not (kept := folder / f"{name}-{noise}-{pool}.csv").exists():
            with warnings.catch_warnings():
                # The table counts the failures, and the sets are taken as published.
                warnings.filterwarnings("ignore", EXPECTED_WARNINGS)
                save_table(play(league, name, noise, pool), kept)
        fits.append(pd.read_csv(kept).assign(data=name, noise=noise, pool=pool))
    table = standings(pd.concat(fits))
    save_table(table, out / f"{league.name}.csv", decimals=4)
    draw_saved(league, out)


def draw_saved(league: League, out: Path) -> None:
    table = pd.read_csv(out / f"{league.name}.csv")
    save_figure(draw(table, league), out / f"{league.name}.png", all_colours=True)


def redraw(out: Path) -> None:
    draw_saved(TWO_CLASSES, out)


def run(out: Path, quick: bool) -> None:
    hold(TWO_CLASSES._replace(sets=["wdbc"]) if quick else TWO_CLASSES, out, quick)


if __name__ == "__main__":
    main(run)
