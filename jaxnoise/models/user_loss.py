"""Losses made from a user's own function."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxnoise.core.checks import concrete
from jaxnoise.core.keywords import switch
from jaxnoise.core.labels import BINARY, Labels
from jaxnoise.core.names import name_of, two_classes_only
from jaxnoise.core.pytree import map_nodes, pytree, replace, static
from jaxnoise.core.types import PyTree, Scalar
from jaxnoise.core.user_function import UserFunction, required_arguments
from jaxnoise.models.correction import LabelCorrection, RateSource, Stated
from jaxnoise.models.loss import Loss, Options, Parameters, Params
from jaxnoise.models.multiclass import MulticlassLoss, Softmax

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class NamedParameters(Parameters):
    """A user's, which range over all the reals."""

    names: tuple[str, ...] = ()
    start: tuple[float, ...] = ()

    @classmethod
    def of(cls, params: Params | None) -> "NamedParameters":
        return cls(tuple(params or ()), tuple(map(float, (params or {}).values())))

    @property
    def first(self) -> dict[str, float]:
        return dict(zip(self.names, self.start, strict=True))

    def constrain(self, free: Array) -> dict[str, Array]:
        return {name: free[..., i] for i, name in enumerate(self.names)}

    def unconstrain(self, params: Params) -> tuple[Scalar, ...]:
        return tuple(params.get(name, value) for name, value in self.first.items())


@pytree
class UserLoss(Loss):
    """An elementwise `function(margin)`, `function(score, y)` or `function(score, y, params)`."""

    function: UserFunction
    name: str = static()
    parameters: NamedParameters = static(NamedParameters())
    convex: bool = static(False)
    smooth: bool = static(True)

    def _call(self, score: Array, y: Array, params: Params | None, **keywords: Scalar) -> Array:
        given = (y * score,) if self.function.arguments == 1 else (score, y)
        return self.function(*given, params or self.parameters.first, **keywords)

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        losses = self._call(score, y, params)
        if jnp.shape(losses) != jnp.broadcast_shapes(jnp.shape(score), jnp.shape(y)):
            raise ValueError(
                f"The loss {self.name} must give a value for each row, not a sum or mean."
            )
        return losses

    @property
    def options(self) -> Options:
        return self.function.defaults | self.function.options

    def with_options(self, **values: Any) -> Loss:
        return replace(self, function=self.function.with_options(**values))

    def for_classes(self, classes: Labels) -> Loss:
        if classes == BINARY and type(self) is UserLoss and self._takes_class_scores():
            return OfTwoScores(**vars(self))
        return super().for_classes(classes)

    def multiclass(self, classes: Labels) -> Loss:
        if self.function.arguments == 1:
            what = f"The loss {self.name} takes a margin, not (scores, label), and so"
            raise two_classes_only(what, classes.count, "Choose another model")
        return MulticlassUserLoss(**vars(self), classes=classes)

    def _takes_class_scores(self) -> bool:
        """Whether it makes one number of a row's scores. A mean over rows ignores their order."""
        try:
            with jax.ensure_compile_time_eval():
                scores, label = jnp.array([0.3, -1.2]), jnp.int32(1)
                losses = [self._call(each, label, None) for each in (scores, scores[::-1])]
        except Exception:  # an elementwise loss need not take these shapes
            return False
        values = concrete(losses)
        return jnp.shape(losses[0]) == () and (values is None or not np.isclose(*values))

    def _probe(self) -> PyTree:
        """The loss and its derivatives, which a `custom_jvp` rule can change on their own."""
        rows = jnp.ones(6)
        try:
            return self.terms(rows, rows, jnp.ones(self.parameters.count), rows[0])
        except (TypeError, ValueError, NotImplementedError):  # exact risk needs no derivative
            return self.loss(rows, rows)


@pytree
class UserCorrection(LabelCorrection, UserLoss):
    """A user's loss that requires the keywords `pos` and `neg`."""

    source: RateSource = dataclasses.field(default_factory=Stated.none_given)

    multiclass = Loss.multiclass

    def _call(self, score: Array, y: Array, params: Params | None, **keywords: Scalar) -> Array:
        pos, neg = self.flip_rates()
        return super()._call(score, y, params, pos=pos, neg=neg)

    @property
    def options(self) -> Options:
        return self.function.defaults | self.function.options | super().options

    def with_options(self, **values: Any) -> Loss:
        own = {key: values.pop(key) for key in values.keys() & self.function.defaults.keys()}
        return replace(super().with_options(**values), function=self.function.with_options(**own))


@pytree
class MulticlassUserLoss(MulticlassLoss, UserLoss):
    """A function of one row's scores, (K,), and its label, an integer."""

    def loss_at(self, at: Softmax, y: Array, params: Params | None) -> Array:
        losses = jax.vmap(self._call, (1, 0, None))(at.scores, y.astype(jnp.int32), params)
        if losses.shape != y.shape:
            what = (
                f"The loss {self.name} gives shape {losses.shape[1:]} for one row's scores and its "
                "label, not one number, and so"
            )
            raise two_classes_only(what, self.classes.count, "Change it")
        return losses.astype(at.scores.dtype)

    def ignores_shifts(self) -> Array:
        """Found by trying: a loss that holds the scores' level does so at some scale."""
        shifts = jnp.array([0, 0.7, -0.7, 5, -5, 40, -40])
        scores = jnp.sin(jnp.arange(self.classes.count))[:, None] + shifts[None, :]
        losses = self.loss(scores, jnp.zeros_like(shifts))
        return jnp.all(jnp.abs(losses - losses[0]) <= 1e-4 * jnp.abs(losses[0]))

    def _probe(self) -> PyTree:
        scores, y = jnp.ones((self.classes.count, 6)), jnp.ones(6)
        return self.loss(scores, y), self.curvature(Softmax.of(scores), y, None)


@pytree
class OfTwoScores(UserLoss):
    """A function of a row's scores and label, for two classes: it gets (-s/2, s/2), and 0 or 1.

    Cross-entropy is then the logistic loss of s.
    """

    def loss(self, score: Array, y: Array, params: Params | None = None) -> Array:
        def of_row(score: Array, y: Array, *numbers: Array) -> Array:
            scores, learned = jnp.stack([-score, score]) / 2, dict(zip(params or (), numbers))  # noqa: B905
            return self._call(scores, BINARY.index(y), learned).astype(score.dtype)

        return jnp.vectorize(of_row)(score, y, *(params or {}).values())


def fingerprinted(tree: T) -> T:
    """Any pytree, with the users' losses in it as their code now stands."""

    def one(loss: UserLoss) -> UserLoss:
        # The probe must hold no number of the loss's, which would become part of the fingerprint.
        blank = jax.tree.map(lambda x: np.zeros(np.shape(x)), replace(loss, function=None))
        function = loss.function.fingerprinted(lambda f: replace(blank, function=f)._probe())
        return replace(loss, function=function)

    return map_nodes(UserLoss, one, tree)


def user_loss(
    function: UserFunction, *, name: str, params: Params | None, convex: bool, smooth: bool
) -> Loss:
    """The loss of a user's function: a correction if its signature asks for the flip rates."""
    kinds = {p.name: p.kind for p in function.parameters if p.default is p.empty}
    required = {key for key, kind in kinds.items() if kind.name == "KEYWORD_ONLY"}
    if kinds.keys() - required >= {"pos", "neg"}:  # which would silently get y and the params
        raise ValueError(
            f"To be given the flip rates, the loss {name} must take them as keywords, as in "
            "(margin, *, pos, neg)."
        )
    if required and required != {"pos", "neg"}:
        raise ValueError(
            f"The loss {name} requires {', '.join(sorted(required))}. Give each option a numeric "
            "default; a loss that is to be given the flip rates requires both pos and neg."
        )
    return (UserCorrection if required else UserLoss)(
        function=function,
        name=name,
        parameters=NamedParameters.of(params),
        convex=switch("convex", convex),
        smooth=switch("smooth", smooth),
    )


def from_margin(
    loss: Callable[[Array], Array],
    *,
    name: str | None = None,
    convex: bool = False,
    smooth: bool = True,
) -> Loss:
    """A model from an elementwise JAX function of the margin y·score.

    Its numeric keyword defaults are its options. If it requires the keywords `pos` and `neg`, it
    is given the flip rates.

    Each call sees the present values of the globals, attributes and helpers that the function
    reads, and compiles it again only if it computes something new. A function under your own
    `jax.jit` keeps what it read when it was first traced.

    Args:
        name: what tables and figures call it; by default the function's name.
        convex: lets fits start from each other along a grid of α, and verdicts call a minimum
            global.
        smooth: False declares a kink, so that `jax.grad` of a fit is refused.
    """
    function = UserFunction.of(loss, arguments=1)
    return user_loss(
        function, name=name or name_of(loss), params=None, convex=convex, smooth=smooth
    )


def from_loss(
    loss: Callable[[Array, Array, Params], Array],
    *,
    params: Params | None = None,
    name: str | None = None,
    convex: bool = False,
    smooth: bool = True,
) -> Loss:
    """A model from a JAX function `loss(score, y, params)`.

    It is elementwise, for labels ±1; or it makes one number of a row's K scores and its label, and
    then serves any number of classes. `params` maps the name of each learned number to its start.
    They range over all the reals, and carry no penalty. The other options are those of
    `from_margin`.

    An object with such a method `loss` is a model too, and its optional attributes `params`,
    `name`, `convex` and `smooth` mean the same as these arguments.
    """
    takes_params = bool(params) or required_arguments(loss) == 3
    function = UserFunction.of(loss, arguments=3 if takes_params else 2)
    name = name or name_of(loss)
    return user_loss(function, name=name, params=params, convex=convex, smooth=smooth)


def from_object(model: Any) -> Loss:
    """A model from an object with a `loss` method and, if it learns any, starting `params`."""
    return user_loss(
        UserFunction.of(model, arguments=3, method="loss"),
        name=getattr(model, "name", None) or type(model).__name__,
        params=getattr(model, "params", None),
        convex=getattr(model, "convex", False),
        smooth=getattr(model, "smooth", True),
    )
