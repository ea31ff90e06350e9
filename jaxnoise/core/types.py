"""Names for the kinds of value that the whole package passes about."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from jax import Array
from jax.typing import ArrayLike

if TYPE_CHECKING:  # importing optax takes a while, and most fits do without it
    from optax import GradientTransformation

PyTree: TypeAlias = Any  # arrays, in a structure that only their owner knows
EitherArray: TypeAlias = Array | np.ndarray  # NumPy's on the host, and JAX's in compiled code
Scalar: TypeAlias = float | Array  # a setting, which compiled code traces
Rate: TypeAlias = ArrayLike | None  # a noise's own; None leaves it to a study

Optimizer: TypeAlias = "GradientTransformation"
OptimizerLike: TypeAlias = "GradientTransformation | str"
LearningRate: TypeAlias = Scalar | Callable[[Array], Array]  # a number or a schedule
OptimizerOfRate: TypeAlias = "Callable[[LearningRate], GradientTransformation]"
NetworkOptimizer: TypeAlias = "OptimizerLike | OptimizerOfRate"
