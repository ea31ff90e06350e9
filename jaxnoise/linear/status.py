"""How a fit ended."""

import enum
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise.core.columns import UNSCORED


class Status(enum.IntEnum):
    """`Status(fit.status)` names a fit's code. Tables hold the label, such as `step-limit`."""

    CONVERGED = 0
    STEP_LIMIT = 1
    SEPARABLE = 2
    RUNAWAY_LAM = 3
    SINGLE_CLASS = 4
    UNBOUNDED = 5
    NON_FINITE = 6
    INVALID_INPUT = 7
    UNCORRECTABLE = 8
    ILL_CONDITIONED = 9
    DIVERGED = 10

    @property
    def label(self) -> str:
        """Its name in tables."""
        return self.name.lower().replace("_", "-")

    @property
    def has_score(self) -> bool:
        """Whether a study scores a fit that ended so."""
        return self.label not in UNSCORED

    @property
    def message(self) -> str:
        """The cause, and what to try."""
        return _MESSAGES[self]


_MESSAGES = {
    Status.CONVERGED: "the fit converged",
    Status.STEP_LIMIT: "the step limit was reached; raise `max_steps` or `alpha`",
    Status.SEPARABLE: "some or all rows are separable, so no one set of coefficients is best; "
    "set alpha above 0",
    Status.RUNAWAY_LAM: "lam ran away towards 0 or infinity; set beta above 0",
    Status.SINGLE_CLASS: "the training rows hold a single class; use more rows, or stratify",
    Status.UNBOUNDED: "the objective has no finite minimiser; raise alpha, or use fewer epochs",
    Status.NON_FINITE: "the objective is NaN or infinite; check the data and the loss",
    Status.INVALID_INPUT: "a traced argument is out of range; labels must be -1 or +1, or a "
    "class, and weights and penalties not negative. Outside jit and vmap the call names it",
    Status.UNCORRECTABLE: "noise at the rate that the model was given cannot be undone; keep the "
    "mean flip rate below 0.5, or with more classes the transition matrix invertible",
    Status.ILL_CONDITIONED: "rounding stopped the fit short of its minimum; look for extreme cells "
    "such as 99999999, or use float64",
    Status.DIVERGED: "training ended far above where it began; lower the learning rate",
}


def last_that_holds(status: Array, reasons: Sequence[tuple[ArrayLike, Status]]) -> Array:
    for holds, reason in reasons:
        status = jnp.where(holds, int(reason), status)
    return status
