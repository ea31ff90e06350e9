"""From a study's `models=` to its learners."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from jaxnoise import models
from jaxnoise.core import grids
from jaxnoise.core.names import distinct
from jaxnoise.core.optimizers import as_optimizer, fingerprinted_optimizer
from jaxnoise.data.limits import MAX_ROWS
from jaxnoise.engine.learners.base import FitSettings, Learner
from jaxnoise.engine.learners.checked import CheckedLearner
from jaxnoise.engine.learners.denoised import DenoisedLearner
from jaxnoise.engine.learners.kernel import KernelLearner
from jaxnoise.engine.learners.linear import LinearLearner
from jaxnoise.engine.learners.network import NetworkLearner
from jaxnoise.engine.learners.option_grid import OptionGrid
from jaxnoise.engine.learners.sklearn import SklearnLearner, configured
from jaxnoise.linear.solve import parameter_count
from jaxnoise.models.architectures import Kernel, Network, Relabelled, as_architecture
from jaxnoise.models.corrected_losses import Denoised
from jaxnoise.models.loss import Loss
from jaxnoise.models.named import without_denoising
from jaxnoise.models.user_loss import fingerprinted
from jaxnoise.networks.trainer import LinearLayer, Trainer, WholeSteps
from jaxnoise.noise.columns import Columns


class ModelSpec(NamedTuple):
    """One of `models`, before any data is known."""

    name: str
    variants: list[Any]  # losses, architectures or scikit-learn classifiers
    values: list[dict[str, Any]]  # of each variant's point of the grid of options


def model_specs(given: object, grid: grids.ModelGrid | None = None) -> list[ModelSpec]:
    """A spec for each of `given`: a model, a list of models, or a mapping from names to them."""
    named = [(name, model, _described(model)) for name, model in _named(given)]
    if not named:
        raise ValueError("Give at least one model.")
    titles = [name or _title(model, described) for name, model, described in named]
    own_grids = grids.by_model(grid or {}, titles, [_options(described) for *_, described in named])
    specs: list[ModelSpec] = []
    for title, (*_, described), own in zip(titles, named, own_grids, strict=True):
        values = grids.points(own, own)
        name = distinct(grids.without(title, own), [spec.name for spec in specs])
        specs.append(ModelSpec(name, [_variant(described, point, own) for point in values], values))
    return specs


def _named(given: object) -> list[tuple[str, Any]]:
    """Each model, after the name that the user gave it, if any."""
    if isinstance(given, Mapping):
        return [(str(name), model) for name, model in given.items()]
    if isinstance(given, str) or hasattr(given, "loss") or not isinstance(given, Sequence):
        return [("", given)]
    return [("", model) for model in given]


def _is_classifier(model: object) -> bool:
    return hasattr(model, "get_params")


def _described(model: Any) -> Any:
    if isinstance(model, type):
        raise ValueError(f"Give an instance as the model, {model.__name__}(), not the class.")
    return model if _is_classifier(model) else as_architecture(model) or models.get(model)


def _title(model: Any, described: Any) -> str:
    if isinstance(model, str):
        return model.strip().lower()
    return type(model).__name__ if _is_classifier(model) else described.name


def _options(described: Any) -> Collection[str]:
    return described.get_params() if _is_classifier(described) else described.options


def _variant(described: Any, values: dict[str, Any], grid: grids.Grid) -> Any:
    if _is_classifier(described):
        return configured(described, values, grid)
    return (
        models.get(described, **values)
        if isinstance(described, Loss)
        else described.with_options(**values)
    )


def learners_for(
    specs: Sequence[ModelSpec], settings: FitSettings, columns: Columns
) -> list[Learner]:
    """A learner for each spec, on a data set with these columns and their classes."""
    classes, features = columns.classes, len(columns.names)
    study_losses: dict[type, list[Loss]] = {}
    for first in (spec.variants[0] for spec in specs):
        if not _is_classifier(first):
            study_losses.setdefault(_kind(first), []).append(_plain_loss(first, columns))

    def learner(name: str, described: Any) -> Learner:
        common: dict[str, Any] = {"name": name, "settings": settings, "classes": classes}
        if _is_classifier(described):
            return SklearnLearner(classifier=described, **common)
        common["loss"], kind = fingerprinted(_plain_loss(described, columns)), _kind(described)
        built = _BUILDERS[kind](
            described, features, study_losses=tuple(study_losses[kind]), **common
        )
        if isinstance(_loss_of(described), Denoised):
            return DenoisedLearner(inner=built, columns=columns, **common)
        return built

    each = [[learner(spec.name, variant) for variant in spec.variants] for spec in specs]
    return [
        OptionGrid.of(variants, spec.values) if spec.values[0] else variants[0]
        for spec, variants in zip(specs, each, strict=True)
    ]


def _loss_of(described: Any) -> Loss:
    return described if isinstance(described, Loss) else described.loss


def _plain_loss(described: Any, columns: Columns) -> Loss:
    return without_denoising(_loss_of(described)).for_classes(columns.classes)


def _kind(described: Any) -> type:
    return next(kind for kind in _BUILDERS if isinstance(described, kind))


def _optimizer(settings: FitSettings, loss: Loss, columns: int) -> Any:
    size = parameter_count(loss, columns)
    return None if settings.optimizer is None else fingerprinted_optimizer(settings.optimizer, size)


def _linear(_: Loss, features: int, *, settings: FitSettings, loss: Loss, **common: Any) -> Learner:
    if not settings.history or settings.optimizer is None or loss.corrects_moments:
        optimizer = _optimizer(settings, loss, features)
        return LinearLearner(settings=settings, loss=loss, optimizer=optimizer, **common)
    layer = LinearLayer(
        settings.fit_intercept, loss.penalizes_intercept(settings.penalize_intercept)
    )
    steps = Network(
        name=common["name"],
        loss=loss,
        own_layers=layer,
        epochs=settings.max_steps,
        batch_size=MAX_ROWS,
    )
    return _network(steps, features, WholeSteps, settings=settings, loss=loss, **common)


def _kernel(
    kernel: Kernel, features: int, *, settings: FitSettings, loss: Loss, **common: Any
) -> Learner:
    optimizer = _optimizer(settings, loss, kernel.features + features)
    return KernelLearner(kernel=kernel, settings=settings, loss=loss, optimizer=optimizer, **common)


def _checked(
    _: Relabelled, features: int, *, settings: FitSettings, loss: Loss, **common: Any
) -> Learner:
    optimizer = _optimizer(settings, loss, features)
    return CheckedLearner(settings=settings, loss=loss, optimizer=optimizer, **common)


def _network(
    network: Network,
    features: int,
    kind: type[Trainer] = Trainer,
    *,
    settings: FitSettings,
    loss: Loss,
    **common: Any,
) -> Learner:
    if network.optimizer is None and settings.optimizer is not None:
        network = dataclasses.replace(network, optimizer=as_optimizer(settings.optimizer))
    trainer = kind.of(network, loss, features)
    return NetworkLearner(network=network, trainer=trainer, settings=settings, loss=loss, **common)


_BUILDERS: dict[type, Any] = {
    Loss: _linear,
    Kernel: _kernel,
    Network: _network,
    Relabelled: _checked,
}
