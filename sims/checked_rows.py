"""What 50 or 100 checked rows regain of the accuracy that real noise costs.

Every method meets the same ten splits and the same checked rows. The rivals are tried at several
penalties, and each is shown at the one that does best on the set's test rows, which flatters them.
So does showing biquality-learn at whichever of its methods does best on each set.
biquality-learn is left out unless the extra `biquality` is installed.

The priors and the penalty of `checked-logistic` were settled on other splits of these sets, and on
five UCI sets. Further results, in points with 50 / 100 checked rows:

- With the five sets' true labels under 20% of uniform flips, it gains 0.9 / 1.4 on the mean. On
  their clean labels it loses 0.0 / 0.2, and its largest loss on any set is 0.7.
- No single method of biquality-learn 0.1.0 gains more than 2.0 / 4.0 on the mean.
- Its IRLNL gives some rows a negative weight and loses heavily, so it is also run with the weights
  clipped at 0. `older_sklearn` is not the cause: under scikit-learn 1.3.2, unadapted, IRLNL made
  the same predictions on six splits.
"""

import contextlib
import importlib.util
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self
from unittest import mock

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import validation

import jaxnoise as jn
from jaxnoise.datasets import Dataset
from sims.common import BLACK, BLUE, GREY, RED, ROOT, main, mean, save_figure, save_table
from sims.peers import logistic

FIVE = ("income94", "leaves6", "youtube", "noisyag-news", "hausa")
SETS, MEAN = (*FIVE, "politeness"), "mean of five"
COUNTS, REPEATS, FLIPS = (50, 100), 10, 0.2
OURS, REPLACED, ALONE = "checked-logistic", "labels replaced", "checked rows alone"
GOLD, BIQUALITY = "gold loss correction", "biquality-learn"
BEST_BIQUALITY = f"{BIQUALITY}, best on each set"
REAL, UNIFORM, CLEAN = "real", "uniform flips", "clean"


class Training(NamedTuple):
    """One split's rows, with labels 0..K-1."""

    X: np.ndarray
    y: np.ndarray  # with the checked rows' labels replaced
    checked: np.ndarray
    classes: int


def gold_loss_correction(rows: Training, alpha: float, X_test: np.ndarray) -> np.ndarray:
    """Hendrycks et al. (2018). A noisy fit's predictions for the checked rows give the rates."""
    X, y, checked, identity = rows.X, rows.y, rows.checked, np.eye(rows.classes)
    first = logistic(alpha, rows.classes).fit(X[~checked], y[~checked])
    predicted, transition = first.predict_proba(X[checked]) @ identity[first.classes_], identity + 0
    for k in np.unique(y[checked]):
        transition[k] = predicted[y[checked] == k].mean(0)
    # For each row, the chance of its label under each true class.
    chances = np.where(checked[:, None], identity[y], transition.T[y])
    design = np.column_stack([X, np.ones(len(X))])
    # Two classes have two opposite scores here, and the penalty is meant for their difference.
    ridge = np.append(np.full(X.shape[1], alpha * (2 if rows.classes == 2 else 1)), 0)[:, None]

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(-1, rows.classes)
        p = softmax(design @ weights, 1)
        likelihoods = (p * chances).sum(1, keepdims=True) + 1e-300
        gradient = design.T @ (p - p * chances / likelihoods) + ridge * weights
        return (ridge * weights**2).sum() / 2 - np.log(likelihoods).sum(), gradient.ravel()

    start = np.zeros(design.shape[1] * rows.classes)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-7)
    weights = found.x.reshape(-1, rows.classes)
    return (X_test @ weights[:-1] + weights[-1]).argmax(1)


@contextlib.contextmanager
def older_sklearn() -> Iterator[None]:
    """biquality-learn 0.1.0 uses a keyword and three methods that scikit-learn has renamed."""

    def with_old_keyword(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*given: Any, force_all_finite: Any = True, **options: Any) -> Any:
            return function(*given, **{"ensure_all_finite": force_all_finite} | options)

        return call

    check_array = with_old_keyword(validation.check_array)
    with (
        mock.patch("sklearn.utils.check_array", check_array),
        mock.patch("sklearn.utils.validation.check_array", check_array),
        mock.patch.multiple(
            BaseEstimator,
            create=True,
            _validate_data=with_old_keyword(validation.validate_data),
            _check_n_features=validation._check_n_features,
            _check_feature_names=validation._check_feature_names,
        ),
    ):
        yield


class NonNegativeWeights(LogisticRegression):
    """IRLNL gives some rows a negative weight, and the fit may then have no minimum."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        return super().fit(X, y, np.maximum(sample_weight, 0))


@older_sklearn()
def biquality(rows: Training, alpha: float, X_test: np.ndarray) -> dict[str, np.ndarray]:
    from bqlearn.ea import EasyADAPT
    from bqlearn.irbl import IRBL
    from bqlearn.irlnl import IRLNL
    from bqlearn.plugin import PluginCorrection

    base, quality = logistic(alpha, rows.classes), rows.checked.astype(int)
    models = {
        "IRBL": IRBL(base, base),
        "IRLNL": IRLNL(base, base, transition_matrix="gold"),
        "IRLNL clipped": IRLNL(
            base, NonNegativeWeights(**base.get_params()), transition_matrix="gold"
        ),
        "PluginCorrection": PluginCorrection(base, transition_matrix="gold"),
    }
    adapted = make_pipeline(EasyADAPT(), logistic(alpha, classes=3))  # L-BFGS, for the wide table
    adapted.fit(rows.X, rows.y, easyadapt__sample_quality=quality)
    found = {"EasyADAPT": adapted.predict(X_test)}
    for name, model in models.items():
        # Some need every class among the checked rows. Those splits are left out of their mean.
        with contextlib.suppress(ValueError, np.linalg.LinAlgError):
            found[name] = model.fit(rows.X, rows.y, sample_quality=quality).predict(X_test)
    return found


def rivals(rows: Training, alpha: float, X_test: np.ndarray) -> Iterator[tuple[str, float, Any]]:
    """Each one's name, its penalty as a multiple of the noisy fit's α, and its predictions."""
    for factor in (1 / 16, 1 / 4, 1):
        alone = logistic(factor * alpha, rows.classes)
        yield ALONE, factor, alone.fit(rows.X[rows.checked], rows.y[rows.checked]).predict(X_test)
    for factor in (1 / 4, 1):
        replaced = logistic(factor * alpha, rows.classes).fit(rows.X, rows.y)
        yield REPLACED, factor, replaced.predict(X_test)
        yield GOLD, factor, gold_loss_correction(rows, factor * alpha, X_test)
        if importlib.util.find_spec("bqlearn"):
            for name, predicted in biquality(rows, factor * alpha, X_test).items():
                yield f"{BIQUALITY} {name}", factor, predicted


def of_rivals(data: Dataset, alphas: pd.Series) -> pd.DataFrame:
    """`alphas` has the noisy fit's for each repeat."""
    found = []
    for repeat, alpha in alphas.items():
        for count in COUNTS:
            cell = jn.sweep_cell(data, repeat=repeat, checked=count)
            assert cell.checked is not None
            y, y_test = (one.clip(0).astype(int) for one in (cell.y_train, cell.y_test))
            rows = Training(cell.X_train, y, cell.checked, len(data.classes))
            with warnings.catch_warnings(action="ignore"):
                found += [
                    (method, count, repeat, factor, np.mean(predicted == y_test))
                    for method, factor, predicted in rivals(rows, alpha, cell.X_test)
                ]
    table = pd.DataFrame(found, columns=["model", "checked", "repeat", "factor", "accuracy"])
    keys = ["model", "checked"]
    best = table.groupby([*keys, "factor"])["accuracy"].mean().groupby(keys).idxmax()
    return table.set_index([*keys, "factor"]).loc[list(best)].reset_index()


def kept(path: Path, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    if not path.exists():
        save_table(compute(), path)
    return pd.read_csv(path)


def results(name: str, repeats: int, folder: Path) -> pd.DataFrame:
    """With no checked rows, our model is logistic regression with α chosen by log loss."""
    data = jn.datasets.load(name)
    assert data.clean_y is not None
    true = replace(data, y=data.clean_y, clean_y=None)
    settings: dict[str, Any] = {"models": OURS, "checked": [0, *COUNTS], "repeats": repeats}
    real = kept(folder / f"{name}-real.csv", lambda: jn.sweep(data, **settings))
    made = kept(folder / f"{name}-made.csv", lambda: jn.sweep(true, rates=[0, FLIPS], **settings))
    alphas = real[real["checked"] == 0].set_index("repeat")["param_alpha"]
    others = kept(folder / f"{name}-rivals.csv", lambda: of_rivals(data, alphas))
    made["labels"] = np.where(made["rate"] > 0, UNIFORM, CLEAN)
    return pd.concat([pd.concat([real, others]).assign(labels=REAL), made]).assign(data=name)


def standings(results: pd.DataFrame) -> pd.DataFrame:
    """Gains are paired, in points over the same labels with no row checked."""
    split = ["data", "labels", "repeat"]
    unchecked = results[results["checked"] == 0].set_index(split)["accuracy"]
    rows = results.join(unchecked.rename("unchecked"), on=split)
    rows["gain"] = 100 * (rows["accuracy"] - rows["unchecked"])
    keys = ["labels", "model", "checked"]
    table = rows.groupby(["data", *keys], sort=False).agg(
        splits=("gain", "size"), accuracy=("accuracy", mean), gain=("gain", mean)
    )
    means = unchecked.groupby(["labels", "data"]).mean()
    cost = 100 * (means[CLEAN] - means[REAL])
    table = table.reset_index().join(cost.rename("cost"), on="data")
    table["cost"] = table["cost"].where(table["labels"] == REAL)
    theirs = table[table["model"].str.startswith(BIQUALITY)]
    best = theirs.loc[theirs.groupby(["data", "checked"], sort=False)["gain"].idxmax()]
    table = pd.concat([table, best.assign(model=BEST_BIQUALITY)])
    five = table[table["data"].isin(FIVE)].groupby(keys, sort=False).mean(numeric_only=True)
    table = pd.concat([five.reset_index().assign(data=MEAN), table])[table.columns]
    return table.assign(regained=table["gain"] / table["cost"])


def draw(table: pd.DataFrame) -> Figure:
    real = table[table["labels"] == REAL]
    gains = real.groupby(["data", "model", "checked"])["gain"].first()
    styles = {
        OURS: (RED, "o"),
        GOLD: (BLUE, "s"),
        BEST_BIQUALITY: ("#009E73", "D"),
        REPLACED: (BLACK, "v"),
        ALONE: (GREY, "x"),
    }
    figure = Figure(figsize=(11, 5.6), layout="constrained")
    *panels, spare = figure.subplots(2, 4).ravel()
    names = real["data"].unique()
    for ax, name in zip(panels, names, strict=False):
        cost = real.loc[real["data"] == name, "cost"].iloc[0]
        ax.axhline(cost, color=BLACK, linestyle=":", label="every label true")
        ax.axhline(0, color=GREY, linewidth=0.5)
        for method in filter(set(real["model"]).__contains__, styles):
            line, (color, marker) = gains[name][method].sort_index(), styles[method]
            line = line if method in (OURS, ALONE) else pd.concat([pd.Series({0: 0.0}), line])
            ax.plot(line.index, line, color=color, marker=marker, label=method)
        lowest = max(ax.get_ylim()[0], -0.6 * cost)  # the checked rows alone may be far below
        ax.set(title=name, xticks=[0, *COUNTS], ylim=(lowest, 1.08 * cost))
    for ax in (*panels[len(names) :], spare):
        ax.axis("off")
    spare.legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    note = "Each rival is at its best on the test rows.\nChecked rows alone may be off the scale."
    spare.text(0.5, 0.02, note, ha="center", size=8)
    figure.supxlabel("Checked rows")
    figure.supylabel("Points of accuracy over the noisy labels alone")
    return figure


def run(out: Path, quick: bool) -> None:
    folder = (out if quick else ROOT / "runs") / "checked-rows"
    names, repeats = (SETS[:1], 1) if quick else (SETS, REPEATS)
    table = standings(pd.concat([results(name, repeats, folder) for name in names]))
    save_table(table, out / "checked-rows.csv", decimals=4)
    redraw(out)


def redraw(out: Path) -> None:
    save_figure(draw(pd.read_csv(out / "checked-rows.csv")), out / "checked-rows.png")


if __name__ == "__main__":
    main(run)
