"""One fit, as a pure function."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise import models
from jaxnoise.core.checks import Requirement, all_hold, as_floats, check, check_single, within
from jaxnoise.core.compiling import compiled
from jaxnoise.core.design import Design, Scaled, dot
from jaxnoise.core.keywords import check_switches
from jaxnoise.core.labels import Labels
from jaxnoise.core.optimizers import fingerprinted_optimizer
from jaxnoise.core.pytree import cast, pytree, replace, static
from jaxnoise.core.rows import Rows
from jaxnoise.core.types import OptimizerLike, Scalar
from jaxnoise.core.user_function import UserFunction
from jaxnoise.linear import conditioning
from jaxnoise.linear.conjugate_gradients import ConjugateGradients
from jaxnoise.linear.fitted import Fit
from jaxnoise.linear.implicit import implicit_minimiser, with_derivative_of_value
from jaxnoise.linear.in_place import InPlace
from jaxnoise.linear.limit import averaged
from jaxnoise.linear.problem import Problem
from jaxnoise.linear.rate_estimation import with_estimated_rates
from jaxnoise.linear.schedule import Schedule, Stage, stages_for
from jaxnoise.linear.solve import (
    Workload,
    parameter_count,
    solve,
    solver_for,
    usual_steps,
)
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.linear.systems import Sampled
from jaxnoise.models.correction import require_rates, with_rates
from jaxnoise.models.loss import Loss, ModelLike, Params
from jaxnoise.models.user_loss import fingerprinted
from jaxnoise.noise.columns import Columns
from jaxnoise.noise.combined import NoiseLike


class _Start(NamedTuple):
    coef: Array
    intercept: ArrayLike
    params: Params


@pytree
class _Settings:
    alpha: Scalar
    beta: Scalar
    max_steps: ArrayLike
    tol: ArrayLike | None
    optimizer: UserFunction | None
    start: _Start | None
    fit_intercept: bool = static()
    penalize_intercept: bool = static()

    def requirements(self) -> list[Requirement]:
        sizes = [within(name, getattr(self, name)) for name in ("alpha", "beta", "tol")]
        return [*sizes, within("max_steps", self.max_steps, 1)]


def fit(
    model: ModelLike,
    X: ArrayLike,
    y: ArrayLike,
    *,
    classes: int | None = None,
    alpha: ArrayLike = 1.0,
    beta: ArrayLike = 1.0,
    weights: ArrayLike | None = None,
    noise: NoiseLike | None = None,
    fit_intercept: bool = True,
    penalize_intercept: bool = False,
    optimizer: "OptimizerLike | None" = None,
    init: Any = None,
    max_steps: int | None = None,
    tol: float | None = None,
) -> Fit:
    """Minimise Σ weight·loss + (α/2)·‖coef‖² + β·(λ - 1 - ln λ) over linear classifiers.

    Pure: it works under `jit` and `vmap`, and for smooth models under `grad`. Precision follows X.
    A fit that fails says so in `status`, and does not affect the rest of its batch. So does one
    whose traced arguments would have been refused.

    A convex model starts from 0. With two classes the others start from least squares, since 0 may
    be a stationary point. They end at a local minimum: under a weak penalty on nearly separable
    rows there are many, and another solver may find a higher or a lower one.

    Args:
        model: a name in `jn.models.NAMES`, or anything else that `jn.models.get` accepts.
        X: (rows, features).
        y: (rows,), each -1 or +1.
        classes: K, for labels 0..K-1 instead. Each class then has its own coef and intercept.
        alpha: the ridge penalty, as in `LogisticRegression`: its alpha, or 1/C. With β, 0 gives
            maximum likelihood.
        beta: the strength of the prior that holds an asymmetric model's λ near 1.
        weights: (rows,), not normalised. A row of weight 0 plays no part, whatever it holds, but
            on a tall table it must be finite.
        noise: minimise the objective's mean over this noise instead, exactly. That is the limit of
            fits to ever more noisy copies of the rows. A model that needs the noise rates and has
            none gets the true ones. Squared loss takes any noise whose probabilities
            are known. Other losses refuse `additive` noise, and more than 2²² outcomes. The noise
            acts on X as given, and boundary noise needs its `coef`. With K classes every row
            carries all K labels, which costs up to K times as much.
        fit_intercept: False puts the boundary through the origin.
        penalize_intercept: add (α/2)·intercept², as LIBLINEAR and Du and Cai do.
        optimizer: an optax optimizer, run on (coef, intercept, ln λ) in place of Newton's method;
            or its name and options, such as `adam:learning_rate=0.05`. It steps on all the rows,
            and the best point that it visits is returned. It must work on plain parameters, from
            `grad`, `value` and `value_fn` alone, which `optax.lookahead` does not.
        init: a `Fit`, a pair (coef, intercept) or a coef to start from. Without it, an
            asymmetric model starts from its own symmetric fit.
        max_steps: for each of those stages; 200 by default, or 5,000 with `optimizer`. With K
            classes, five updates of L-BFGS count as one step.
        tol: stop when the objective is predicted to fall by less than this share of itself. By
            default 1e-10 in float64 and 1e-6 in float32, or 1e-6 and 1e-5 for a loss with a kink.
    """
    check_single(alpha=alpha, beta=beta, tol=tol, max_steps=max_steps)
    check_switches(fit_intercept=fit_intercept, penalize_intercept=penalize_intercept)
    rows = Rows.checked(X, y, weights, Labels.of(classes))
    loss, features = models.get(model).for_classes(rows.classes), rows.X.shape[1]
    shape = (*rows.classes.score_shape, features)
    size = parameter_count(loss, features)
    settings = _Settings(
        alpha=alpha,  # type: ignore[arg-type]
        beta=beta,  # type: ignore[arg-type]
        max_steps=usual_steps(optimizer) if max_steps is None else max_steps,
        tol=tol,
        optimizer=None if optimizer is None else fingerprinted_optimizer(optimizer, size),
        start=None if init is None else _as_start(init, shape),
        fit_intercept=bool(fit_intercept),
        penalize_intercept=bool(penalize_intercept),
    )
    check(settings.requirements())
    alpha, beta = (as_floats(value).astype(rows.dtype).reshape(()) for value in (alpha, beta))
    if noise is None:
        require_rates(loss, ", or give the `noise`")
        check(loss.requirements_on(X, 1.0 if weights is None else weights))
    else:
        columns = Columns.of(X, getattr(X, "columns", None), classes=rows.classes)
        rates, rows = averaged(noise, rows, columns, loss.quadratic)
        loss = with_rates(loss, rates)
    found = _fit(fingerprinted(loss), rows, replace(settings, alpha=alpha, beta=beta))
    return Fit(**found, model=cast(loss, rows.dtype))


def _as_start(init: Any, shape: tuple[int, ...]) -> _Start:
    if hasattr(init, "coef"):
        start = _Start(init.coef, init.intercept, init.params)
    elif isinstance(init, tuple) and len(init) == 2 and jnp.ndim(as_floats(init[0])) == len(shape):
        start = _Start(as_floats(init[0]), init[1], {})
    else:
        start = _Start(coef=as_floats(init), intercept=0.0, params={})
    if start.coef.shape != shape:
        has = f"X has {shape[-1]} features" + "".join(f" and y {k} classes" for k in shape[:-1])
        raise ValueError(f"{has}, but init has shape {start.coef.shape}.")
    return start


@compiled
def _fit(loss: Loss, rows: Rows, settings: _Settings) -> dict[str, Any]:
    loss, (count, features) = with_estimated_rates(loss, rows), rows.X.shape
    # A scatter is a dense matrix, which only the systems of a small table take.
    work = (
        Workload(count, features + 1, "alone")
        if rows.scatter is None
        else Workload(rows=1, columns=1, table="alone")
    )
    solver = solver_for(loss, work, settings.optimizer)
    in_place = isinstance(solver.system, ConjugateGradients | Sampled)
    if not in_place:
        rows = rows.with_features(
            jnp.where(jnp.isfinite(rows.X) | (rows.weights[:, None] > 0), rows.X, 0)
        )
    problem = _problem(loss, rows, settings, in_place)

    # The solver is not differentiated: the minimiser's derivative follows from its gradient of 0.
    fixed, given, solver = jax.lax.stop_gradient((problem, settings, solver))
    if isinstance(solver.system, ConjugateGradients) and isinstance(fixed.design, InPlace):
        fixed = fixed.with_rows(design=fixed.design.for_many_products(fixed.weights))
    stages, ends = stages_for(
        loss,
        [(given.alpha, [given.beta])],
        rows.dtype,
        tol=given.tol,
        symmetric_first=given.start is None,
        rounded=given.optimizer is None,
    )
    schedule = Schedule.of(
        stages, ends, rows.dtype, from_zero=bool(loss.convex), max_steps=given.max_steps
    )
    solution = solve(fixed, schedule, solver, given.start and _theta_of(given.start, fixed)).at(0)
    short = conditioning.stopped_short(
        fixed, jax.lax.stop_gradient(rows.X), solution.theta, Stage.unpack(schedule.stages[-1])
    )

    requirements = [*given.requirements(), *loss.requirements()]
    valid = all_hold([*requirements, within("weights", rows.label_weights, -jnp.inf)])
    valid &= rows.have_valid_labels()
    found = jnp.where(valid, solution.theta, jnp.nan)
    # A negative weight keeps its numbers, so that a difference can be taken across a weight of 0.
    valid &= jnp.all(rows.label_weights >= 0)
    reasons = [
        (short & (solution.status == Status.CONVERGED), Status.ILL_CONDITIONED),
        (~valid, Status.INVALID_INPUT),
    ]

    theta = implicit_minimiser(found, problem, settings.alpha, settings.beta)
    value = fixed.summed(lambda part: part.data_loss(found), solver.system.block(fixed))
    value += fixed.penalty(found, given.alpha, given.beta)
    coefficients, free = problem.split(theta)
    # The minimiser is centred already, but its derivative is not.
    coefficients = problem.centred(coefficients).reshape(*rows.classes.score_shape, -1)
    unit = jnp.broadcast_to(problem.coordinates.unit, coefficients.shape)
    return {
        "coef": (coefficients * unit)[..., :-1],
        "intercept": dot(coefficients, problem.coordinates.intercept) * settings.fit_intercept,
        "params": problem.loss.parameters.constrain(free),
        "objective": with_derivative_of_value(value, theta, problem, settings.alpha, settings.beta),
        "steps": solution.steps,
        "status": last_that_holds(solution.status, reasons),
    }


def _problem(loss: Loss, rows: Rows, settings: _Settings, in_place: bool) -> Problem:
    """The problem on centred and scaled columns, which leave the objective as it is."""
    X, scatter = rows.X, rows.scatter
    centre, gain, extent = conditioning.centre_and_gain(
        *jax.lax.stop_gradient((X, rows.weights)), centred=settings.fit_intercept
    )
    if settings.optimizer is not None:  # which must see the user's own coefficients
        centre, gain, extent = jnp.zeros_like(centre), jnp.ones_like(gain), extent / gain
    design: Design = InPlace(X, centre, jnp.append(gain, 1))
    if not in_place:
        design = Scaled.of((X - centre) * gain)
    if scatter is not None:
        scatter = jnp.pad(scatter * jnp.outer(gain, gain), (0, 1))
    return Problem.of(
        loss=loss,
        rows=replace(rows, design=design, scatter=scatter),
        fit_intercept=settings.fit_intercept,
        penalize_intercept=settings.penalize_intercept,
        coordinates=conditioning.coordinates(centre, gain, extent),
    )


def _theta_of(start: _Start, problem: Problem) -> Array:
    unit, reader, _ = problem.coordinates
    scaled = jnp.atleast_2d(start.coef) / unit[None, :-1]
    intercept = start.intercept - jnp.sum(reader[None, :-1] * scaled, 1)
    intercept *= problem.design.gain[-1]
    free = problem.loss.parameters.unconstrain(start.params)
    return jnp.hstack([jnp.column_stack([scaled, intercept]).ravel(), *free]).astype(unit.dtype)
