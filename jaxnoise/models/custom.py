"""Models made from a user's own loss."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxnoise.core.checks import check_range, check_single
from jaxnoise.core.keywords import check_switches
from jaxnoise.core.names import name_of
from jaxnoise.core.pytree import pytree, static
from jaxnoise.core.types import Probe, PyTree, Scalar
from jaxnoise.core.user_function import Traced, like_default, numeric_defaults, takes_traced
from jaxnoise.models.base import Model, Options, Params, ToldRates


@pytree
class Custom(Model):
    """`function(score, y, params)`. It is a pytree, so the numbers that it holds stay data."""

    function: PyTree
    name: str = static()
    start: tuple[tuple[str, float], ...] = static(())
    convex: bool = static(False)
    smooth: bool = static(True)

    @property
    def _source(self) -> PyTree:
        return self.function.tree if isinstance(self.function, Traced) else self.function

    @property
    def of_the_margin(self) -> bool:
        return isinstance(self._source, _Function) and self._source.arguments == 1

    @property
    def _keywords(self) -> Options:
        return {}

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        losses = self._source.loss(score, y, params or dict(self.start), **self._keywords)
        if jnp.shape(losses) != jnp.broadcast_shapes(jnp.shape(score), jnp.shape(y)):
            raise ValueError(
                f"The loss {self.name} must give a value for each row, not a sum or mean."
            )
        return losses

    def initial_raw(self) -> tuple[float, ...]:
        return tuple(value for _, value in self.start)

    def constrain(self, raw: Array) -> dict[str, Array]:
        return {name: raw[..., i] for i, (name, _) in enumerate(self.start)}

    def unconstrain(self, params: Params) -> tuple[Scalar, ...]:
        return tuple(params.get(name, value) for name, value in self.start)

    @property
    def options(self) -> Options:
        """The function's numeric keyword defaults."""
        source = self._source
        if isinstance(source, _Function):
            return numeric_defaults(source.call, source.arguments)
        return numeric_defaults(source.loss, 3)

    def with_options(self, **values: Any) -> Model:
        return Configured(**vars(self), values={}).with_options(**values) if values else self

    def traced(self) -> Model:
        if isinstance(self.function, Traced):
            return self
        return Configured(**vars(self), values={}).traced() if self.options else self._traced()

    def _traced(self) -> Model:
        function = Traced.of(self.function, self._probe)
        return dataclasses.replace(self, function=function)

    @property
    def _probe(self) -> Probe:
        return functools.partial(_probe, self.name, self.start, tuple(self._keywords))


@pytree
class Configured(Custom):
    """A user's loss with values for its options, which are data."""

    values: Options = dataclasses.field(kw_only=True)

    @property
    def _keywords(self) -> Options:
        return self.values

    @property
    def options(self) -> Options:
        return super().options | self.values

    def with_options(self, **values: Any) -> Model:
        check_single(**values)
        for key, value in values.items():
            check_range(key, value, -jnp.inf)
        return dataclasses.replace(self, values=self.values | values)

    def traced(self) -> Model:
        """Code that needs an option as a Python number is compiled for each value instead."""
        if isinstance(self.function, Traced):
            return self
        defaults = super().options
        values = defaults | self.values
        free = dataclasses.replace(self, values={key: 1.0 * value for key, value in values.items()})
        if takes_traced(free._probe, self.function):
            return free._traced()
        fixed = {key: like_default(value, defaults[key]) for key, value in self.values.items()}
        function = _Function(functools.partial(self.function.loss, **fixed), 3)
        return dataclasses.replace(self, function=function, values={})._traced()


@pytree
class Told(ToldRates, Configured):
    """A user's loss that requires the keywords `pos` and `neg`."""

    pos: Scalar | None = None
    neg: Scalar | None = None

    @property
    def _keywords(self) -> Options:
        return self.values | dict(zip(("pos", "neg"), self.rates(), strict=True))

    @property
    def options(self) -> Options:
        return super().options | {"pos": self.pos, "neg": self.neg}

    def with_options(self, **values: Any) -> Model:
        rates = {key: values.pop(key) for key in values.keys() & {"pos", "neg"}}
        return Configured.with_options(dataclasses.replace(self, **rates), **values)


def _probe(
    name: str, start: tuple[tuple[str, float], ...], keywords: tuple[str, ...], function: PyTree
) -> PyTree:
    """The loss and its derivatives, which a `custom_jvp` rule can change on their own."""
    rows = jnp.ones(6)
    model = Configured(function, name, start, values=dict.fromkeys(keywords, rows[0]))
    try:
        return model.terms(rows, rows, jnp.ones(len(start)), rows[0])
    except (TypeError, ValueError, NotImplementedError):  # exact risk needs no derivative
        return model.loss(rows, rows)


@pytree
class _Function:
    call: Callable[..., Array] = static()
    arguments: int = static()

    def loss(self, score: Array, y: Array, params: Params, **options: Scalar) -> Array:
        given = (y * score,) if self.arguments == 1 else (score, y, params)
        return self.call(*given[: self.arguments], **options)


def _model(function: PyTree, call: Callable[..., Array], *described: Any) -> Model:
    """`call` is the user's own code in `function`, whose signature may ask for the rates."""
    parameters = inspect.signature(call).parameters.values()
    kinds = {p.name: p.kind for p in parameters if p.default is p.empty}
    required = {name for name, kind in kinds.items() if kind == inspect.Parameter.KEYWORD_ONLY}
    if kinds.keys() - required >= {"pos", "neg"}:  # which would silently get y and the params
        raise ValueError(
            f"To be told the flip rates, the loss {described[0]} must take them as keywords, as "
            "in (margin, *, pos, neg)."
        )
    if required and required != {"pos", "neg"}:
        raise ValueError(
            f"The loss {described[0]} requires {', '.join(sorted(required))}. Give each option a "
            "numeric default; a loss that is to be told the flip rates requires both pos and neg."
        )
    return Told(function, *described, values={}) if required else Custom(function, *described)


def from_margin(
    loss: Callable[[Array], Array],
    *,
    name: str | None = None,
    convex: bool = False,
    smooth: bool = True,
) -> Model:
    """A model from an elementwise JAX function of the margin y·score.

    Its numeric keyword defaults are its options. If it requires the keywords `pos` and `neg`, it
    is told the flip rates.

    Args:
        name: what tables and figures call it; by default the function's name.
        convex: lets fits start from each other along a grid of α, and verdicts call a minimum
            global.
        smooth: False declares a kink, so that `jax.grad` of a fit is refused.
    """
    check_switches(convex=convex, smooth=smooth)
    return _model(_Function(loss, 1), loss, name or name_of(loss), (), convex, smooth)


def from_loss(
    loss: Callable[[Array, Array, Params], Array],
    *,
    params: Params | None = None,
    name: str | None = None,
    convex: bool = False,
    smooth: bool = True,
) -> Model:
    """A model from an elementwise JAX function `loss(score, y, params)`.

    `params` maps the name of each learned number to its start. They range over all the reals.
    The other options are those of `from_margin`.
    """
    check_switches(convex=convex, smooth=smooth)
    takes_params = bool(params) or required_arguments(loss) == 3
    function = _Function(loss, 3 if takes_params else 2)
    return _model(function, loss, name or name_of(loss), starts(params), convex, smooth)


def from_object(model: Any) -> Model:
    """A model from an object with a `loss` method and, if it learns any, starting `params`."""
    is_pytree = not jax.tree_util.all_leaves([model])
    return _model(
        model if is_pytree else _Function(model.loss, 3),
        model.loss,
        getattr(model, "name", None) or type(model).__name__,
        starts(getattr(model, "params", None)),
        getattr(model, "convex", False),
        getattr(model, "smooth", True),
    )


def required_arguments(function: Callable[..., object]) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def starts(params: Params | None) -> tuple[tuple[str, float], ...]:
    return tuple((name, float(value)) for name, value in (params or {}).items())
