"""The choice of a solver, and `solve`, which runs one and says how each fit ended."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.labels import BINARY
from jaxnoise.core.user_function import UserFunction
from jaxnoise.linear.class_blocks import ClassBlocks, ClassDiagonal
from jaxnoise.linear.conditioning import lost_in_scaling
from jaxnoise.linear.conjugate_gradients import ConjugateGradients, SharedPreconditioner
from jaxnoise.linear.diagnosis import diagnose, input_status, overall_status
from jaxnoise.linear.least_squares import NormalEquations
from jaxnoise.linear.optax_stepper import OptaxStepper
from jaxnoise.linear.path import Iterative, Solution
from jaxnoise.linear.problem import Problem
from jaxnoise.linear.quasi_newton import QuasiNewton
from jaxnoise.linear.schedule import Schedule, Stage, has_sharp_corner
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.linear.steps import ContinuingTrustRegion, TrustRegion
from jaxnoise.linear.systems import Direct, OnePass, Sampled, System
from jaxnoise.models.loss import Loss

Solver = Iterative | NormalEquations

MAX_STEPS, OPTIMIZER_MAX_STEPS = 200, 5000
# The sizes up to which it pays to form the curvature and factorise it.
DIRECT_WORK = 5e8  # rows·columns²
DIRECT_COLUMNS_ALONE, DIRECT_COLUMNS_IN_BATCH = 400, 160
DIRECT_COLUMNS_IF_ALIKE = 100  # for folds or uncorrelated columns, which have a preconditioner
DIRECT_COLUMNS_IF_SMOOTH = 24  # for folds of a smooth loss that learns no parameter
SHARED_FACTOR_COLUMNS = 1000  # for one factorisation that all the folds share
BLOCK_COLUMNS, BLOCK_ENTRIES = 520, 4e6  # for a block of each of K classes, all in memory


@dataclass(frozen=True)
class Workload:
    """All that the choice of a solver depends on, beside the loss."""

    rows: int
    columns: int  # with the intercept's
    # One fit `alone`; a batch of fits that have one `shared` table, or each their `own`; `folds` of
    # one table, which are much alike; or a table whose columns are nearly `uncorrelated`.
    table: Literal["alone", "shared", "own", "folds", "uncorrelated"]
    precision: str = "float64"
    along_beta: bool = False  # each β starts from the fit at the last

    @property
    def factorises(self) -> bool:
        """Whether to form the curvature. Products with the table are cheaper in a batch."""
        widest = DIRECT_COLUMNS_ALONE if self.table == "alone" else DIRECT_COLUMNS_IN_BATCH
        return self.columns <= widest and self.rows * self.columns**2 <= DIRECT_WORK


def usual_steps(optimizer: object) -> int:
    return MAX_STEPS if optimizer is None else OPTIMIZER_MAX_STEPS


def parameter_count(loss: Loss, features: int) -> int:
    """The coefficients and intercept of each score, and what the loss learns beside them."""
    return loss.classes.score_count * (features + 1) + loss.parameters.count


def ignores_padding(loss: Loss, optimizer: object) -> bool:
    """Whether columns of zeros leave a fit as it is."""
    return not loss.corrects_moments and optimizer is None


def needs_factorising(loss: Loss) -> bool:
    """Whether its curvature is too uneven, or may be negative, for an iterative solve."""
    return has_sharp_corner(loss) or loss.corrects_moments


def solver_for(loss: Loss, work: Workload, optimizer: UserFunction | None = None) -> Solver:
    """The solver for this loss and this shape of work.

    - A user's optimizer takes its own steps.
    - K classes take L-BFGS, preconditioned by each class's own curvature.
    - `corrected-squared` takes the normal equations, as does a narrow batch of least squares.
    - All else takes Newton's method in a trust region.
    """
    system = _system_for(loss, work)
    if optimizer is not None:
        return Iterative(OptaxStepper(optimizer, system))
    if isinstance(system, ClassBlocks):
        return Iterative(QuasiNewton(system))
    # In float32 the normal equations would lose half of too few digits.
    in_closed_form = system.exact and work.precision == "float64" and work.table != "alone"
    if loss.corrects_moments or (loss.quadratic and in_closed_form):
        return NormalEquations()
    continues = work.along_beta and loss.parameters.has_prior and system.hessian_is_costly
    return Iterative(ContinuingTrustRegion(system) if continues else TrustRegion(system))


def _system_for(loss: Loss, work: Workload) -> System:
    """How the curvature is found and solved with, by the loss and the table's shape."""
    if loss.classes != BINARY:
        entries = loss.classes.count * work.columns**2
        fit_in_memory = work.columns <= BLOCK_COLUMNS and entries <= BLOCK_ENTRIES
        return ClassBlocks() if fit_in_memory and work.table != "uncorrelated" else ClassDiagonal()
    if work.table == "own" and work.columns <= OnePass.WIDEST:
        return OnePass()
    if needs_factorising(loss):
        return Direct()
    if work.table == "uncorrelated":
        return Direct() if work.columns <= DIRECT_COLUMNS_IF_ALIKE else ConjugateGradients()
    # Only folds share a preconditioner. Under one, a fit's path depends on the rest of its batch.
    if work.table == "folds":
        # Kinks are passed more surely with a factorisation for each fit.
        plain = loss.smooth and not loss.parameters.count
        if work.columns <= (DIRECT_COLUMNS_IF_SMOOTH if plain else DIRECT_COLUMNS_IF_ALIKE):
            return Direct()
        is_narrow = work.columns <= SHARED_FACTOR_COLUMNS
        return SharedPreconditioner() if is_narrow else ConjugateGradients()
    if work.factorises:
        return Direct()
    is_tall = work.rows >= 4 * Sampled.ROWS_PER_COLUMN * work.columns
    return Sampled() if is_tall else ConjugateGradients()


class Solutions(NamedTuple):
    packed: Array  # a `Solution` for each point of the grid
    input_status: Array  # the status of them all, if the rows or the rates leave nothing to fit

    def at(self, point: Array | int) -> Solution:
        solution = Solution.unpack(_item(self.packed, point))
        return solution._replace(status=overall_status(solution.status, self.input_status))


def solve(
    problem: Problem, schedule: Schedule, solver: Solver, start: Array | None = None
) -> Solutions:
    """Minimise Σ weight·loss + (α/2)·‖coef‖² + β·prior at each (α, β) of the schedule's grid.

    `start`, (len(θ),), is where the first stage begins; by default at zero, or for a loss that is
    not convex perhaps at least squares. The result has a `Solution` for each point, with the steps
    taken since the point before. A fit that fails raises nothing: its status says why.
    """
    schedule = schedule._replace(stages=jnp.asarray(schedule.stages))
    path = solver.path(problem, schedule, start)
    steps = jnp.diff(jnp.cumsum(Solution.unpack(path).steps)[schedule.ends], prepend=0)

    def diagnosed(point: tuple[Array, Array]) -> Array:
        end, steps = point
        solution = Solution.unpack(_item(path, end))
        status, stage = solution.status, Stage.unpack(_item(schedule.stages, end))
        if not solver.closed_form:
            status = diagnose(problem, solution, stage)
        lost = lost_in_scaling(problem.rows.smallest_scale, stage, problem.total_weight)
        lost &= (status == Status.CONVERGED) | (status == Status.STEP_LIMIT)
        status = last_that_holds(status, [(lost, Status.ILL_CONDITIONED)])
        return solution._replace(steps=steps, status=status).packed()

    return Solutions(
        jax.lax.map(diagnosed, (jnp.asarray(schedule.ends), steps)), input_status(problem)
    )


def _item(array: Array, index: Array | int) -> Array:
    return jax.lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)
