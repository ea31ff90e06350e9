"""Least squares under Asy-In noise, with and without the correction of its moments.

Fits go through the origin, on random 80/20 splits with clean test rows. The tuned α is chosen on
the noisy rows, among those that bound the fit.

On a population the correction undoes the noise exactly, but on these samples it mostly does not
pay. Without a penalty, the corrected moment matrix is nearly always indefinite from rate 0.1, so
there is no minimiser. With a tuned penalty it is level with `squared`, or a little behind, on the
two small sets. It gains only on kr-vs-kp, by up to 2.3 points, and not at every rate.
"""

import warnings
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from jaxnoise.plot import model_style
from sims.common import main, mean, save_figure, save_table, sd, sem

REPEATS = {"vote": 48, "spect": 48, "kr-vs-kp": 12}  # the large set varies least
MODELS = ("squared", "corrected-squared")
RATES = (0, 0.05, 0.1, 0.2, 0.3)
# The paper's unpenalised fit, and a penalty that inner folds choose on the noisy rows.
PENALTIES = {"none": {"alpha": 0}, "tuned": {"alpha": [8.0**k for k in range(6)], "tune": True}}


def measure(name: str, penalty: str, repeats: int) -> pd.DataFrame:
    """A row a rate. An unbounded fit has no minimiser, so no score, and its rate no mean."""
    fits = jn.sweep(
        name,
        noise="asy-in",
        rates=RATES,
        models=MODELS,
        repeats=repeats,
        fit_intercept=False,
        group=False,  # as in Petety et al.
        **PENALTIES[penalty],  # type: ignore[arg-type]
    )
    pairs = fits.pivot(index=["rate", "repeat"], columns="model", values="accuracy")
    groups = pairs.assign(gain=pairs[MODELS[1]] - pairs[MODELS[0]]).groupby("rate")
    table = pd.DataFrame(
        {
            "repeats": repeats,
            "unbounded": (fits["status"] == "unbounded").groupby(fits["rate"]).sum(),
            "pairs": groups["gain"].count(),
            **{model: groups[model].agg(mean) for model in MODELS},
            **{f"{model}_sd": groups[model].agg(sd) for model in MODELS},
            "gain": groups["gain"].agg(mean),
            "gain_error": groups["gain"].agg(sem),
        }
    )
    return pd.concat({(name, penalty): table}, names=["data", "penalty"]).reset_index()


def draw(table: pd.DataFrame) -> Figure:
    sets = table["data"].unique()
    figure = Figure(figsize=(3.4 * len(sets) + 1, 7.5), layout="constrained")
    axes = figure.subplots(3, len(sets), sharex=True, squeeze=False)
    for name, (*panels, bottom) in zip(sets, axes.T, strict=True):
        for ax, penalty, line in zip(panels, PENALTIES, "-:", strict=True):
            rows = table[(table["data"] == name) & (table["penalty"] == penalty)]
            for model, nudge in zip(MODELS, (-0.004, 0.004), strict=True):
                style = model_style(model) | {"capsize": 3, "label": model}
                ax.errorbar(rows["rate"] + nudge, rows[model], rows[f"{model}_sd"], **style)
            ax.set_title(f"{name}, penalty: {penalty}")
            share = rows["unbounded"] / rows["repeats"]
            bottom.plot(rows["rate"], share, "k." + line, label=f"penalty: {penalty}")
        bottom.set(xlabel="Asy-In rate", ylim=(-0.05, 1.05))
    for ax in axes[:2, 0]:
        ax.set_ylabel("Accuracy ± SD, if all bounded")
    axes[2, 0].set_ylabel("Share unbounded")
    axes[0, 0].legend(fontsize=8)
    axes[2, 0].legend(fontsize=8)
    return figure


def redraw(out: Path) -> None:
    table = pd.read_csv(out / "corrected-squared.csv")
    save_figure(draw(table), out / "corrected-squared.png")


def run(out: Path, quick: bool) -> None:
    repeats = {"vote": 4} if quick else REPEATS
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* fits did not converge")  # the table counts them
        table = pd.concat(
            [measure(name, how, n) for name, n in repeats.items() for how in PENALTIES]
        )
    save_table(table, out / "corrected-squared.csv", decimals=4)
    redraw(out)


if __name__ == "__main__":
    main(run)
