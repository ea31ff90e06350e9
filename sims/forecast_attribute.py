"""Do finite samples explain Tables 2 and 3 of Petety et al.? Limit, forecast and simulation.

They do: the limit equals the clean accuracy at every rate, so the whole fall is variance. On vote
and kr-vs-kp the forecast is within a point of the simulated mean over the same 192 splits, and the
paper's means are within 2.3 of their own standard errors of it. At rate 0.2 a clean row is worth 5
to 7 noisy ones there, and at 0.4 it is worth 60 to 90. spect has under ten training rows a
parameter, so it has a limit but no forecast.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from sims import published
from sims.attribute_tables import PAPER_TRIALS, RATES, SETS
from sims.common import BLACK, BLUE, GREY, RED, main, mean, save_figure, save_table, sem

SPLITS = 192


def measure(name: str, splits: int) -> pd.DataFrame:
    """A row a metric and rate. `paper_z` is the paper's gap from the forecast, in its errors."""
    options: dict[str, Any] = {
        "noise": "sy-de",
        "rates": RATES,
        "models": "squared",
        "repeats": splits,
    }
    options |= {"alpha": 0, "fit_intercept": False, "group": False}  # as in the paper
    theory, fits = (study(name, **options).groupby("rate") for study in (jn.forecast, jn.sweep))
    tables = []
    for metric, printed in published.SY_DE.items():
        paper, paper_sd = np.reshape(list(printed.values()), (len(RATES), -1, 2))[
            :, SETS.index(name)
        ].T
        table = pd.DataFrame(
            {"data": name, "metric": metric, "splits": splits}
            | {
                stage: theory[f"{stage}_{metric}"].agg(mean)
                for stage in ("clean", "limit", "forecast")
            }
            | {"simulated": fits[metric].agg(mean), "simulated_error": fits[metric].agg(sem)}
            | {"paper": paper, "paper_error": paper_sd / np.sqrt(PAPER_TRIALS)}
        )
        table["paper_z"] = (table["paper"] - table["forecast"]) / table["paper_error"]
        if metric == "accuracy":
            table["rows_per_clean_row"] = theory["rows_per_clean_row"].first()
        tables.append(table.reset_index())
    return pd.concat(tables)


def draw(table: pd.DataFrame) -> Figure:
    count = table["data"].nunique()
    figure = Figure(figsize=(1.5 + 3.2 * count, 6.4), layout="constrained")
    axes = figure.subplots(2, count, sharex=True, sharey=True, squeeze=False)
    panels = table.groupby(["data", "metric"], sort=False)
    for ax, ((name, metric), rows) in zip(axes.T.flat, panels, strict=True):
        rate = rows["rate"]
        ax.plot(rate, rows["limit"], ":", color=GREY, linewidth=2, label="limit")
        ax.plot(rate, rows["forecast"], color=BLUE, label="forecast")
        for column, shift, marker, colour, label in (
            ("simulated", -0.004, "o", RED, f"simulated, {rows['splits'].iloc[0]} splits"),
            ("paper", 0.004, "s", BLACK, f"the paper, {PAPER_TRIALS} splits"),
        ):
            style = {"color": colour, "markersize": 4, "elinewidth": 0.8, "label": label}
            ax.errorbar(
                rate + shift, rows[column], 2 * rows[f"{column}_error"], fmt=marker, **style
            )
        ax.set(title=name, xlabel="Sy-De rate p", ylabel=f"Clean test {metric.replace('_', ' ')}")
        ax.grid(alpha=0.3)
        ax.label_outer()
    figure.suptitle("Least squares through the origin: means ± 2 standard errors")
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=min(4, 2 * count)
    )
    return figure


def redraw(out: Path) -> None:
    table = pd.read_csv(out / "forecast-attribute.csv")
    save_figure(draw(table), out / "forecast-attribute.png")


def run(out: Path, quick: bool) -> None:
    sets, splits = (SETS[:1], PAPER_TRIALS) if quick else (SETS, SPLITS)
    table = pd.concat([measure(name, splits) for name in sets])
    save_table(table, out / "forecast-attribute.csv", decimals=4)
    redraw(out)


if __name__ == "__main__":
    main(run)
