"""Figure 1 of Du and Cai: crowd workers err most on headlines near the boundary.

Much of the paper's noise is ratings of 0, which is how it passes the ½ that its models allow. The
peak at the boundary stands without them: 43% of the other ratings disagree in the nearest band, and
7% in the farthest.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from sims.common import BLUE, GREY, RED, main, save_figure, save_table

RADIUS = 5
BANDS = (0, 20, 40, 60, 100)


def headlines() -> pd.DataFrame:
    """The share of each headline's ratings whose sign is not the expert's.

    As in the paper, a rating of 0 has a sign of its own. `rate_without_zeros` leaves those out.
    """
    ratings = jn.datasets.crowd_ratings()
    wrong = (np.sign(ratings["response"]) != np.sign(ratings["gold"])).astype(float)
    ratings = ratings.assign(rate=wrong, rate_without_zeros=wrong.where(ratings["response"] != 0))
    means = ratings.groupby("orig_id")[["gold", "rate", "rate_without_zeros"]].mean()
    return means.sort_values("gold")


def by_distance(table: pd.DataFrame) -> pd.DataFrame:
    groups = table.groupby(pd.cut(table["gold"].abs(), BANDS).rename("distance"), observed=True)
    return groups.agg(
        headlines=("rate", "size"),
        rate=("rate", "mean"),
        rate_error=("rate", "sem"),
        rate_without_zeros=("rate_without_zeros", "mean"),
    ).reset_index()


def draw(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7.2, 4.6), layout="constrained")
    ax, gold = figure.subplots(), table["gold"]
    ax.plot(gold, table["rate"], ".", color=GREY, label="one headline")
    for column, colour, line, label in (
        ("rate", BLUE, "-", f"mean within ±{RADIUS}"),
        ("rate_without_zeros", RED, "--", "the same, without ratings of 0"),
    ):
        smooth = [table.loc[(gold - at).abs() <= RADIUS, column].mean() for at in gold]
        ax.plot(gold, smooth, line, color=colour, label=label)
    ax.axvline(0, color="0.8", zorder=0)
    ax.set(xlabel="Expert's rating", ylabel="Share of crowd ratings with another sign")
    ax.set(xlim=(-100, 100), title="Label noise on 100 headlines (Snow et al., 2008)")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def run(out: Path, quick: bool) -> None:
    table = headlines()
    save_table(by_distance(table).astype({"distance": str}), out / "class-crowd.csv", decimals=4)
    save_figure(draw(table), out / "class-crowd.png")


if __name__ == "__main__":
    main(run)
