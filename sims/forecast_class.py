"""Which of the gaps in Figure 5 of Du and Cai are bias, and which are variance.

Limits and forecasts are means over 32 samples, and simulations over 200, with α = β = 0.

Under asymmetric noise the gaps are bias, which is as large at 3,000 rows as at 200. Even an
asymmetric model of the wrong family errs on 2% to 16% of the rows in the limit. The matching model
has no bias and pays in variance: at 200 rows under asymmetric Gaussian noise, its lead on
`logistic` is 20 points in the limit and 3 in simulation.

Under symmetric noise the errors are variance. At 3,000 rows no limit errs on more than 0.6% of the
rows, and the asymmetric models trail because they learn λ too.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from sims import class_synthetic
from sims.class_synthetic import MODELS, NOISES, REPEATS
from sims.common import BLACK, BLUE, RED, main, mean, save_figure, save_table, sem

SIZES = (200, 3000)
SAMPLES = 32  # a limit varies little from sample to sample
SETTING = ["train_size", "noise", "model"]


def measure(
    noises: Sequence[str], models: Sequence[str], sizes: Sequence[int], samples: int, repeats: int
) -> pd.DataFrame:
    """A row a size, noise and model. Gaps are the matching model's lead, split in two.

    The asymmetric losses have a kink and no forecast, so all variances are taken from simulation.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* fits did not converge")  # the table counts them
        theory = jn.forecast(
            "square",
            noise={name: NOISES[name] for name in noises},
            models=models,
            train_size=sizes,
            repeats=samples,
            alpha=0,
            beta=0,
        )
    theory = theory.groupby(SETTING).agg(
        limit=("limit_accuracy", mean),
        limit_error=("limit_accuracy", sem),
        forecast=("forecast_accuracy", mean),
        failed_limits=("status", lambda status: (status != "converged").sum()),
    )
    table = class_synthetic.measure(noises, models, sizes, repeats)
    table = table[[*SETTING, "accuracy", "accuracy_error", "lead", "lead_error"]].join(
        theory, SETTING
    )
    matching = table[table["model"] == table["noise"]].set_index(SETTING[:2])["limit"]
    table["lead_by_bias"] = table.join(matching.rename("own"), SETTING[:2])["own"] - table["limit"]
    table["lead_by_variance"] = table["lead"] - table["lead_by_bias"]
    return table.rename(columns={"accuracy": "simulated", "accuracy_error": "simulated_error"})


def draw(table: pd.DataFrame) -> Figure:
    sizes, count = table["train_size"].nunique(), table["noise"].nunique()
    figure = Figure(figsize=(2.5 + 2.6 * count, 1.2 + 2.6 * sizes), layout="constrained")
    axes = figure.subplots(sizes, count, sharey=True, squeeze=False)
    panels = table.groupby(SETTING[:2], sort=False)
    for ax, ((size, noise), rows) in zip(axes.flat, panels, strict=True):
        bias, error = (100 * (1 - rows[name]) for name in ("limit", "simulated"))
        ax.barh(
            rows["model"],
            error,
            color=BLUE,
            alpha=0.6,
            label="simulated error; past the bias, variance",
        )
        ax.barh(rows["model"], bias, 0.55, color=RED, label="bias: the limit's error")
        ax.plot(
            100 * (1 - rows["forecast"]),
            rows["model"],
            "|",
            color=BLACK,
            markersize=12,
            markeredgewidth=2,
            label="forecast",
        )
        ax.set_title(f"{noise} noise, {size:,} rows", fontsize=10)
        ax.grid(axis="x", alpha=0.3)
    for ax in axes[-1]:
        ax.set_xlabel("Error on true labels, %")
    ax.invert_yaxis()
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=min(3, count))
    return figure


def redraw(out: Path) -> None:
    table = pd.read_csv(out / "forecast-class.csv")
    save_figure(draw(table), out / "forecast-class.png", dpi=100)


def run(out: Path, quick: bool) -> None:
    if quick:
        table = measure(["laplace"], ["squared"], SIZES[:1], 4, 4)
    else:
        table = measure(list(NOISES), MODELS, SIZES, SAMPLES, REPEATS)
    save_table(table, out / "forecast-class.csv", decimals=5)
    redraw(out)


if __name__ == "__main__":
    main(run)
