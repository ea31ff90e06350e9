"""Figures 3 and 4 of Du and Cai: each model's flip probability and class probability.

The curves follow by algebra, and show that logistic and probit regression are themselves models of
boundary noise.
"""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

import jaxnoise as jn
from jaxnoise.plot import model_style
from sims.common import main, save_figure

FAMILIES = ("gaussian", "laplace", "logistic", "probit")
LAM = 0.3


def draw(prefix: str, params: dict[str, float] | None, title: str, reach: float) -> Figure:
    score = np.linspace(-5, reach, 601)
    figure = Figure(figsize=(9.6, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    for name in (prefix + family for family in FAMILIES):
        flip = np.asarray(jn.models.get(name).flip_probability(jnp.asarray(score), params))
        style = model_style(name) | {"markevery": 40, "markersize": 4}
        left.plot(score, flip, label=name, **style)
        right.plot(score, np.where(score >= 0, 1 - flip, flip), **style)
    for ax, label in ((left, "P(label is flipped | z)"), (right, "P(y = +1 | z)")):
        ax.set(xlabel="Score z = w·x + b", ylabel=label)
        ax.grid(alpha=0.3)
    figure.suptitle(title)
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def run(out: Path, quick: bool) -> None:
    save_figure(draw("", None, "Symmetric models", 5), out / "class-curves-symmetric.png")
    asymmetric = draw("asym-", {"lam": LAM}, f"Asymmetric models, λ = {LAM}", 12)
    save_figure(asymmetric, out / "class-curves-asymmetric.png")


if __name__ == "__main__":
    main(run)
