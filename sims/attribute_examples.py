"""Examples 1 to 3 of Petety et al., and the rates at which Theorem 2 fails.

Example 1 holds: under Sy-De noise the 0-1 minimiser is the constant -1, with clean risk 1/4 against
0. Theorem 1 holds on it too, since the noisy least-squares coefficients are 1 - 2p times the clean
ones. With an intercept, which the theorem excludes, the excess is 1/4. Robust need not mean
accurate. Through the origin, Sy-De noise is uniform label noise for every loss of the margin, and
on `long-servedio`, which is separable, squared loss is robust to it with an error of ½.

In Example 2, two of the three points lie on the boundary of the clean fit. Its risk is the paper's
1/2 only if a tie is an error. It is 1/4 if a tie counts half, and 0 under the paper's own
definition of 0-1 loss, against the noisy fit's 1/4. The conclusion, that squared loss need not be
robust to Asy-In noise, needs no tie: `REWEIGHTED` has risks of 0.2 and 0.3.

Example 3 is robust at the paper's rates, but at (0.4, 0.4) its excess is 1/3.
"""

from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxnoise as jn
from sims.common import main, save_figure, save_table

SQUARED: dict[str, Any] = {"loss": "squared", "fit_intercept": False}
REWEIGHTED = jn.Population(
    [(-1, 1), (-1, -1), (1, -1)], [1, -1, 1], [0.2, 0.5, 0.3], name="example-2 reweighted"
)
# The population, noise and options; then the paper's clean risks after clean and noisy training.
EXAMPLES: list[tuple[Any, str, dict[str, Any], tuple[float, float] | None]] = [
    ("example-1", "sy-de:p=0.4", {}, (0, 0.25)),
    ("example-1", "sy-de:p=0.4", SQUARED, None),
    ("example-1", "sy-de:p=0.4", {"loss": "squared"}, None),
    ("example-2", "asy-in:p=0.1/0.2", SQUARED, (0.5, 0.25)),
    ("example-2", "asy-in:p=0.1/0.2", {**SQUARED, "ties": "half"}, None),
    ("example-2", "asy-in:p=0.1/0.2", {**SQUARED, "ties": "right"}, None),
    (REWEIGHTED, "asy-in:p=0.3/0.1", SQUARED, None),
    ("example-3", "asy-in:p=0.12/0.23", {}, (0, 0)),
    ("example-3", "asy-in:p=0.4/0.4", {}, (0, 0)),
    ("and", "asy-in:p=0.29", {}, None),
    ("and", "asy-in:p=0.3", {}, None),
]


def run(out: Path, quick: bool) -> None:
    rows = []
    for population, noise, options, paper in EXAMPLES:
        verdict = jn.robustness(population, noise, **options)
        clean, noisy = verdict.witnesses["clean"], verdict.witnesses["greatest"]
        fields = ("population", "noise", "loss", "fit_intercept", "ties", "robust")
        rows.append(
            {
                **{field: getattr(verdict, field) for field in fields},
                "clean_trained": f"sign({clean.formula(verdict.features)})",
                "clean_trained_risk": clean.clean_risk,
                "paper_clean_trained_risk": paper and paper[0],
                "noisy_trained": f"sign({noisy.formula(verdict.features)})",
                "noisy_trained_risk": noisy.clean_risk,
                "paper_noisy_trained_risk": paper and paper[1],
            }
        )
    save_table(pd.DataFrame(rows), out / "attribute-examples.csv")

    for (name, noise, options, _), over, reach in (
        (EXAMPLES[0], ("b1", "c"), 3),
        (EXAMPLES[3], ("b1", "b2"), 1),
    ):
        grid, loss = (
            np.linspace(-reach, reach, 21 if quick else 401),
            options.get("loss", "zero-one"),
        )
        with jax.enable_x64(True):
            risks = [
                jn.risk_surface(name, grid, grid, over=over, loss=loss, noise=n)
                for n in (None, noise)
            ]
        verdict = jn.robustness(name, noise, **options)
        figure = jn.plot.surface(grid, grid, *risks, over=over, verdict=verdict)
        save_figure(figure, out / f"attribute-examples-{name[-1]}.png", all_colours=True)

    rates = np.arange(0, 0.5, 0.1 if quick else 0.01)
    figure = Figure(figsize=(12, 6.6), layout="constrained")
    figure.suptitle("0-1 loss under Asy-In noise: Theorem 2 says that every cell is 0")
    names = ("case-1", "case-2", "case-3", "case-4", "example-3", "and")
    for ax, name in zip(figure.subplots(2, 3).flat, names, strict=True):
        jn.plot.excess_map(jn.excess_map(name, p1=rates, p2=rates), ax=ax)
        ax.plot(0.12, 0.23, "k+", markersize=10, label="the paper's rates")
        ax.set_title(name)
    figure.axes[0].legend(loc="lower left", fontsize=8)
    save_figure(figure, out / "attribute-examples-excess-maps.png")


if __name__ == "__main__":
    main(run)
