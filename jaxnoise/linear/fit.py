"""One fit, as a pure function."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxnoise import models
from jaxnoise.core.checks import are_labels, as_floats, check_range, check_rows, check_single
from jaxnoise.core.compiling import compiled
from jaxnoise.core.keywords import switch
from jaxnoise.core.pytree import pytree, static
from jaxnoise.core.types import OptimizerLike
from jaxnoise.core.user_function import Traced
from jaxnoise.linear import conditioning, solvers
from jaxnoise.linear.class_objective import ClassObjective
from jaxnoise.linear.conjugate_gradients import ConjugateGradients
from jaxnoise.linear.design import Design, Scaled, dot
from jaxnoise.linear.diagnosis import diagnose, overruled, trouble
from jaxnoise.linear.implicit import implicit_minimiser, with_derivative_of_value
from jaxnoise.linear.in_place import InPlace
from jaxnoise.linear.limit import Outcomes, averaged
from jaxnoise.linear.objective import Objective, objective_for
from jaxnoise.linear.optimizers import traced_optimizer
from jaxnoise.linear.path import Solution
from jaxnoise.linear.pilot import self_informed
from jaxnoise.linear.result import Fit, ManyClassFit
from jaxnoise.linear.schedule import Schedule, Stage, stages_for
from jaxnoise.linear.status import Status, last_that_holds
from jaxnoise.linear.steps import TrustRegion
from jaxnoise.linear.systems import Direct
from jaxnoise.models.base import Model, ModelLike, Params
from jaxnoise.models.classes import for_classes
from jaxnoise.noise.base import Training
from jaxnoise.noise.composite import NoiseLike


class _Start(NamedTuple):
    coef: Array
    intercept: ArrayLike
    params: Params


@pytree
class _Settings:
    alpha: Array
    beta: Array
    max_steps: ArrayLike
    tol: ArrayLike | None
    optimizer: Traced | None
    start: _Start | None
    fit_intercept: bool = static()
    penalize_intercept: bool = static()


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

    Args:
        model: a name in `jn.models.NAMES`, or anything else that `jn.models.get` accepts.
        X: (rows, features).
        y: (rows,), each -1 or +1.
        classes: K, for labels 0..K-1 instead. Each class then has its own coef and intercept.
        alpha: the ridge penalty, as in `LogisticRegression`: its alpha, or 1/C. With β, 0 gives
            maximum likelihood.
        beta: the strength of the prior that holds an asymmetric model's λ near 1.
        weights: (rows,), not normalised.
        noise: minimise the objective's mean over this noise instead, exactly. That is the limit of
            fits to ever more noisy copies of the rows. A model that needs the noise rates and was
            not given them is told the true ones.
        fit_intercept: False puts the boundary through the origin.
        penalize_intercept: add (α/2)·intercept², as LIBLINEAR and Du and Cai do.
        optimizer: an optax optimizer, run on (coef, intercept, ln λ) in place of Newton's method;
            or its name and options, such as `adam:learning_rate=0.05`.
        init: a `Fit`, a pair (coef, intercept) or a coef to start from. Without it, an
            asymmetric model starts from its own symmetric fit.
        max_steps: for each of those stages; 200 by default, or 5,000 with `optimizer`.
        tol: stop when the objective is predicted to fall by less than this share of itself.
    """
    check_rows(X, y, weights, classes)
    check_single(alpha=alpha, beta=beta, tol=tol, max_steps=max_steps)
    for name, value in (("alpha", alpha), ("beta", beta), ("tol", tol)):
        check_range(name, value)
    check_range("max_steps", max_steps, 1)
    model = for_classes(models.get(model), classes and int(classes))
    names, X = getattr(X, "columns", None), as_floats(X)
    if max_steps is None:
        max_steps = solvers.MAX_STEPS if optimizer is None else solvers.OPTIMIZER_MAX_STEPS
    weights = jnp.ones(len(X), X.dtype) if weights is None else weights
    y, weights, alpha, beta = (as_floats(x).astype(X.dtype) for x in (y, weights, alpha, beta))
    settings = _Settings(
        alpha.reshape(()),
        beta.reshape(()),
        max_steps,
        tol,
        None if optimizer is None else traced_optimizer(optimizer),
        None if init is None else _as_start(init, (*_lines(model), X.shape[1])),
        switch("`fit_intercept`", fit_intercept),
        switch("`penalize_intercept`", penalize_intercept),
    )
    rows = Outcomes(X, y[None, :], weights[None, :])
    if noise is not None:
        model, rows = averaged(model, noise, Training(X, y, weights), names)
    result = ManyClassFit if classes else Fit
    return result(**_fit(model.traced(), rows, settings), model=model.astype(X.dtype))


def _lines(model: Model) -> tuple[int, ...]:
    """The shape of the intercept."""
    return (model.classes,) if model.classes else ()


def _as_start(init: Any, shape: tuple[int, ...]) -> _Start:
    if hasattr(init, "coef"):
        start = _Start(init.coef, init.intercept, init.params)
    elif isinstance(init, tuple) and len(init) == 2 and jnp.ndim(as_floats(init[0])) == len(shape):
        start = _Start(as_floats(init[0]), init[1], {})
    else:
        start = _Start(as_floats(init), 0.0, {})
    if start.coef.shape != shape:
        has = f"X has {shape[-1]} features" + "".join(f" and y {k} classes" for k in shape[:-1])
        raise ValueError(f"{has}, but init has shape {start.coef.shape}.")
    return start


@compiled
def _fit(model: Model, rows: Outcomes, settings: _Settings) -> dict[str, Any]:
    X, model = rows.X, self_informed(model, *rows[:3]).astype(rows.X.dtype)
    system = solvers.system_for_fit(model, len(X), X.shape[1] + 1)
    system = system if rows.scatter is None or model.classes else Direct()
    in_place = not (isinstance(system, Direct) or model.classes)
    if not in_place:
        X = jnp.where(jnp.isfinite(X) | (rows.weights[:, None] > 0), X, 0)
    objective = _objective(model, rows._replace(X=X), settings, in_place)

    # The solver is not differentiated: the minimiser's derivative follows from its gradient of 0.
    fixed, given = jax.lax.stop_gradient((objective, settings))
    if isinstance(system, ConjugateGradients) and isinstance(fixed.design, InPlace):
        fixed = dataclasses.replace(fixed, design=fixed.design.for_many_products(fixed.weights))
    stages, ends = stages_for(
        model,
        [(given.alpha, [given.beta])],
        X.dtype,
        tol=given.tol,
        symmetric_first=given.start is None,
        rounded=given.optimizer is None,
    )
    packed = jnp.array([list(stage) for stage in stages], X.dtype)
    schedule = Schedule(packed, len(stages), jnp.array(ends), bool(model.convex), given.max_steps)
    solver = solvers.solver_for(model, TrustRegion(system), given.optimizer)
    path = solver.solve(fixed, schedule, given.start and _theta_of(given.start, fixed))
    solution, stage = Solution.unpack(path[-1]), Stage.unpack(packed[-1])

    status = diagnose(fixed, solution, stage)
    short = conditioning.stopped_short(fixed, jax.lax.stop_gradient(X), solution.theta, stage)
    status = last_that_holds(
        status, [(short & (status == Status.CONVERGED), Status.ILL_CONDITIONED)]
    )
    status = overruled(status, trouble(fixed))
    valid = _is_valid(model, rows, given)

    found = jnp.where(valid, solution.theta, jnp.nan)
    # A negative weight keeps its numbers, so that a difference can be taken across a weight of 0.
    valid &= jnp.all(rows.mass >= 0)
    theta = implicit_minimiser(found, objective, settings.alpha, settings.beta)
    value = fixed.summed(lambda part: part.data_loss(found), system.block(fixed))
    value += fixed.penalty(found, given.alpha, given.beta)
    coefficients, raw = objective.split(theta)
    # The minimiser is centred already, but its derivative is not.
    coefficients = objective.centred(coefficients).reshape(*_lines(model), -1)
    unit = jnp.broadcast_to(objective.coordinates.unit, coefficients.shape)
    return {
        "coef": (coefficients * unit)[..., :-1],
        "intercept": dot(coefficients, objective.coordinates.intercept) * settings.fit_intercept,
        "params": model.constrain(raw),
        "objective": with_derivative_of_value(
            value, theta, objective, settings.alpha, settings.beta
        ),
        "steps": Solution.unpack(path).steps.sum(dtype=jnp.int32),
        "status": last_that_holds(status, [(~valid, Status.INVALID_INPUT)]),
    }


def _objective(model: Model, rows: Outcomes, settings: _Settings, in_place: bool) -> Objective:
    X, labels, mass, scatter = rows
    centre, gain, extent = conditioning.centre_and_gain(
        *jax.lax.stop_gradient((X, rows.weights)), centred=settings.fit_intercept
    )
    if settings.optimizer is not None:  # which must see the user's own coefficients
        centre, gain, extent = jnp.zeros_like(centre), jnp.ones_like(gain), extent / gain
    unit = jnp.append(gain, settings.fit_intercept)
    design: Design = InPlace(X, centre, unit)
    if not in_place:
        design = Scaled.of((X - centre) * gain).rescaled(jnp.sign(unit))
    anchored = settings.fit_intercept and (settings.penalize_intercept or not model.bounded_below)
    coordinates = conditioning.coordinates(centre, gain, extent)
    if scatter is not None:
        scatter = jnp.pad(scatter * jnp.outer(gain, gain), (0, 1))
    given = model, design, labels, mass, len(X), coordinates, float(anchored)
    kind = ClassObjective if model.classes else Objective
    return objective_for(kind(*given, scatter=scatter))


def _theta_of(start: _Start, objective: Objective) -> Array:
    unit, reader, _ = objective.coordinates
    scaled = jnp.atleast_2d(start.coef) / unit[None, :-1]
    intercept = (start.intercept - jnp.sum(reader[None, :-1] * scaled, 1)) * objective.design.gain[
        -1
    ]
    raw = objective.model.unconstrain(start.params)
    return jnp.hstack([jnp.column_stack([scaled, intercept]).ravel(), *raw]).astype(unit.dtype)


def _is_valid(model: Model, rows: Outcomes, settings: _Settings) -> Array:
    """What `fit` checks of its arguments where they are not traced."""
    tol = 0 if settings.tol is None else settings.tol
    sizes = (jnp.abs(rows.mass), settings.alpha, settings.beta, tol, settings.max_steps - 1)
    valid = jnp.all(are_labels(rows.labels, model.classes) | (rows.mass == 0)) & model.in_range()
    for size in map(jnp.asarray, sizes):
        valid &= jnp.all(jnp.isfinite(size) & (size >= 0))
    return valid
