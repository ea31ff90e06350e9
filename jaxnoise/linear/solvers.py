"""Which solver suits which work."""

from jaxnoise.core.user_function import Traced
from jaxnoise.linear.class_blocks import ClassBlocks, ClassDiagonal
from jaxnoise.linear.conjugate_gradients import ConjugateGradients, SharedPreconditioner
from jaxnoise.linear.least_squares import NormalEquations
from jaxnoise.linear.optimizers import OptaxStepper
from jaxnoise.linear.path import Iterative
from jaxnoise.linear.quasi_newton import QuasiNewton
from jaxnoise.linear.schedule import has_sharp_corner
from jaxnoise.linear.steps import TrustRegion
from jaxnoise.linear.systems import Direct, OnePass, Sampled, System
from jaxnoise.models.base import Model

Solver = Iterative | NormalEquations

MAX_STEPS, OPTIMIZER_MAX_STEPS = 200, 5000
DIRECT_WORK = 5e8  # rows·size², past which forming the curvature costs more than it saves


def needs_factorising(model: Model) -> bool:
    """Whether its curvature is too uneven, or may be negative, for an iterative solve."""
    return has_sharp_corner(model) or model.indefinite


def _for_large(rows: int, size: int) -> System:
    return Sampled() if rows >= 4 * Sampled.ROWS_PER_COLUMN * size else ConjugateGradients()


def _for_classes(classes: int, size: int) -> System:
    return ClassBlocks() if size <= 520 and classes * size**2 <= 4e6 else ClassDiagonal()


def system_for_fit(model: Model, rows: int, size: int) -> System:
    if model.classes:
        return _for_classes(model.classes, size)
    small = size <= 400 and rows * size**2 <= DIRECT_WORK
    return Direct() if small or needs_factorising(model) else _for_large(rows, size)


def sweep_factorises(rows: int, size: int) -> bool:
    """Products with the table are cheaper in a batch than alone, so iterating pays sooner."""
    return size <= 160 and rows * size**2 <= DIRECT_WORK


def system_for_sweep(model: Model, rows: int, size: int, own_tables: bool) -> System:
    """Never the shared preconditioner, under which a fit's path depends on its batch."""
    if model.classes:
        return _for_classes(model.classes, size)
    if own_tables and size <= OnePass.WIDEST:
        return OnePass()
    direct = sweep_factorises(rows, size) or needs_factorising(model)
    return Direct() if direct else _for_large(rows, size)


def system_for_kernel(model: Model, size: int) -> System:
    """Each fit has its own table of random features, which are many."""
    if model.classes:
        return ClassDiagonal()
    return Direct() if size <= 100 or needs_factorising(model) else ConjugateGradients()


def system_for_folds(model: Model, size: int) -> System:
    if model.classes:
        return _for_classes(model.classes, size)
    plain = model.smooth and not model.initial_raw()  # kinks are passed more surely with one each
    if needs_factorising(model) or size <= (24 if plain else 100):
        return Direct()
    return SharedPreconditioner() if size <= 1000 else ConjugateGradients()


def solver_for(model: Model, newton: TrustRegion, optimizer: Traced | None) -> Solver:
    if optimizer is not None:
        return Iterative(OptaxStepper(optimizer, newton.system))
    if isinstance(newton.system, ClassBlocks):
        return Iterative(QuasiNewton(newton.system))
    return NormalEquations() if model.indefinite else Iterative(newton)
