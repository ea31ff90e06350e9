"""One fit, as a pure function."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxnoise import models
from jaxnoise._checks import as_floats, check_range, check_rows, check_single
from jaxnoise._compiling import compiled, is_traced
from jaxnoise.linear import methods
from jaxnoise.linear.diagnosis import diagnose
from jaxnoise.linear.implicit import implicit_minimiser, with_derivative_of_value
from jaxnoise.linear.loop import Solution, minimize, starting_point
from jaxnoise.linear.result import Fit
from jaxnoise.linear.schedule import schedule, stack
from jaxnoise.models.base import Model
from jaxnoise.models.design import Design, dot
from jaxnoise.models.in_place import AnyDesign, InPlace
from jaxnoise.models.objective import Objective

MAX_STEPS = 200
OPTIMIZER_MAX_STEPS = 5000


def fit(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    alpha: ArrayLike = 1.0,
    beta: ArrayLike = 1.0,
    weights: ArrayLike | None = None,
    fit_intercept: bool = True,
    penalize_intercept: bool = False,
    optimizer: optax.GradientTransformation | None = None,
    init: Any = None,
    max_steps: int | None = None,
    tol: float | None = None,
) -> Fit:
    """Minimise Σ weight·loss + (α/2)·‖coef‖² + β·(λ - 1 - ln λ) over linear classifiers.

    Pure: it works under `jit` and `vmap`, and for smooth models under `grad`. Precision follows X.
    A fit that fails says so in `status`, and does not affect the rest of its batch.

    Args:
        model: a name in `jn.models.NAMES`, or anything else that `jn.models.get` accepts.
        X: (rows, features).
        y: (rows,), each -1 or +1.
        alpha: the ridge penalty, scikit-learn's 1/C. With β, 0 gives maximum likelihood.
        beta: the strength of the prior that holds an asymmetric model's λ near 1.
        weights: (rows,), not normalised.
        fit_intercept: False puts the boundary through the origin.
        penalize_intercept: add (α/2)·intercept², as LIBLINEAR and Du and Cai do.
        optimizer: an optax optimizer, run on (coef, intercept, ln λ) in place of Fisher scoring.
        init: a `Fit`, a pair (coef, intercept) or a coef to start from. Without it, an
            asymmetric model starts from its own symmetric fit (Algorithm 1).
        max_steps: for each of those stages; 200 by default, or 5,000 with `optimizer`.
        tol: stop when the objective is predicted to fall by less than this share of itself.
    """
    check_rows(X, y, weights)
    check_single(alpha=alpha, beta=beta, tol=tol, max_steps=max_steps)
    for name, value in (("alpha", alpha), ("beta", beta), ("tol", tol)):
        check_range(name, value)
    check_range("max_steps", max_steps, 1)
    X = as_floats(X)
    if max_steps is None:
        max_steps = MAX_STEPS if optimizer is None else OPTIMIZER_MAX_STEPS
    if hasattr(init, "coef"):
        init = (init.coef, init.intercept, init.params)
    elif init is not None:
        is_pair = isinstance(init, tuple) and len(init) == 2 and jnp.ndim(as_floats(init[0])) == 1
        init = (as_floats(init[0]), init[1], {}) if is_pair else (as_floats(init), 0.0, {})
    if init is not None and init[0].shape != X.shape[1:]:
        raise ValueError(f"X has {X.shape[1]} features, but init has shape {init[0].shape}.")
    weights = jnp.ones(len(X), X.dtype) if weights is None else weights
    numbers = [as_floats(value).astype(X.dtype) for value in (y, weights, alpha, beta)]
    settings = (bool(fit_intercept), bool(penalize_intercept), optimizer)
    arguments = (models.get(model), X, *numbers, init, max_steps, tol)
    return (_nested_fit if is_traced(arguments) else _outermost_fit)(*settings, *arguments)


def _fit(
    fit_intercept: bool,
    penalize_intercept: bool,
    optimizer: optax.GradientTransformation | None,
    model: Model,
    X: Array,
    y: Array,
    weights: Array,
    alpha: Array,
    beta: Array,
    init: Any,
    max_steps: Any,
    tol: Any,
) -> Fit:
    model = model.astype(X.dtype)
    rows, features = X.shape
    # The solver's coordinates: a change of variables that leaves the objective as it is.
    centre, gain = jnp.zeros(features, X.dtype), jnp.ones(features, X.dtype)
    if optimizer is None:
        centred = fit_intercept and model.attenuation() is None
        centre, gain = _conditioning(jax.lax.stop_gradient(X), centred)
    anchored = fit_intercept and (penalize_intercept or model.always_penalize_intercept)
    unit = jnp.append(gain, fit_intercept)
    method: methods.Method = (
        "direct" if model.needs_direct_solve else methods.for_fit(rows, features + 1)
    )
    design: AnyDesign
    if method == "direct":
        columns = jnp.vstack([((X - centre) * gain).T, jnp.ones((1, rows), X.dtype)])
        design = Design(columns, jnp.zeros_like(unit), (unit > 0).astype(X.dtype))
    else:
        design = InPlace(X, centre, unit)
    objective = Objective(
        model,
        design,
        y,
        weights,
        ridge=jnp.append(gain**2, 0),
        anchor=jnp.append(-centre * gain, 1) * anchored,
        rebate=jnp.zeros_like(unit),
    ).undo_attenuation(unit)

    fixed, fixed_alpha, fixed_beta, init = jax.lax.stop_gradient((objective, alpha, beta, init))
    if method == "sampled":
        fixed = fixed._replace(used=rows)
    elif isinstance(fixed.design, InPlace):
        fixed = fixed._replace(design=fixed.design.for_many_products())
    if init is None:
        start = starting_point(fixed, method)
    else:
        coef, intercept, params = init
        scaled = jnp.where(gain > 0, coef / gain, 0)
        intercept = (intercept + jnp.sum(coef * centre)) * fit_intercept
        start = jnp.hstack([scaled, intercept, *model.unconstrain(params)]).astype(X.dtype)
    listed, _ = schedule(
        model,
        [fixed_alpha],
        [fixed_beta],
        X.dtype,
        tol=tol,
        symmetric_first=init is None,
        rounded=optimizer is None,
    )
    packed = minimize(
        fixed,
        start,
        stack(listed, X.dtype),
        len(listed),
        max_steps,
        method=method,
        optimizer=optimizer,
    )
    path, solution = Solution.unpack(packed), Solution.unpack(packed[-1])

    theta = implicit_minimiser(solution.theta, objective, alpha, beta)
    value = fixed.summed(lambda part: part.data_loss(solution.theta))
    value += fixed.penalty(solution.theta, fixed_alpha, fixed_beta)
    coefficients, raw = objective.split(theta)
    coef = coefficients[:-1] * gain
    return Fit(
        coef=coef,
        intercept=(coefficients[-1] - dot(centre, coef)) * fit_intercept,
        params=model.constrain(raw),
        objective=with_derivative_of_value(value, theta, objective, alpha, beta),
        steps=path.steps.sum(dtype=jnp.int32),
        status=diagnose(fixed, solution, fixed_alpha, fixed_beta),
        model=model,
    )


_nested_fit = jax.jit(_fit, static_argnums=(0, 1, 2))
_outermost_fit = compiled(_fit, static_argnums=(0, 1, 2))


def _conditioning(X: Array, centred: bool) -> tuple[Array, Array]:
    """A centre and a gain that bring each column to a size near 1.

    They ignore the weights, so that the table stays unbatched when only the weights are mapped.
    """
    X = X[:: max(1, len(X) // (2000 if X.shape[1] < 500 else 500))]
    # Measured from the first row, a constant column has a spread of exactly 0.
    centre = X[0] + (X - X[0]).mean(0) if centred else jnp.zeros_like(X[0])
    spread = jnp.abs(X - centre).mean(0)
    return centre, 1 / jnp.where(spread > 1e-18, spread, 1)
