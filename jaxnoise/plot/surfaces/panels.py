"""What both kinds of figure show: each risk with its minimisers, its scale and its titles."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxnoise.core.keywords import check_switches
from jaxnoise.exact.grid_minima import least, minimiser_path, resolution, undercut
from jaxnoise.plot.surfaces import words

if TYPE_CHECKING:
    from jaxnoise.exact.verdicts.verdict import Verdict
    from jaxnoise.plot.surfaces.terraces import Terraces

# A finer grid is thinned to this many values a side: more would not show.
MAP_SIDE, MESH_SIDE = 1001, 101
CONTOURS = 9
AMBER = "#FFB000"  # of the minimiser's path


@dataclass(frozen=True, eq=False)
class Panel:
    """One risk, over a rising grid."""

    side: str  # clean or noisy
    rate: float | None
    verdict: "Verdict | None"  # its own, where each rate has one
    first: np.ndarray
    second: np.ndarray
    values: np.ndarray
    best: tuple[int, int]  # the place of one minimiser
    scale: tuple[float, float]

    @property
    def minimiser(self) -> tuple[float, float]:
        return float(self.first[self.best[0]]), float(self.second[self.best[1]])

    @property
    def lowest(self) -> float:
        return float(self.values[self.best])

    @cached_property
    def minimisers(self) -> np.ndarray:
        return least(self.values)

    @property
    def is_pointed(self) -> bool:
        """Whether the minimisers are one point, as near as a grid can say."""
        return bool(self.minimisers.sum() <= 4)

    @cached_property
    def plateaus(self) -> np.ndarray | None:
        from jaxnoise.plot.surfaces.terraces import plateaus

        return plateaus(self.thinned(self.values, MAP_SIDE)[2], resolution(self.values))

    @cached_property
    def terraces(self) -> "Terraces | None":
        from jaxnoise.plot.surfaces.terraces import terraces

        if self.plateaus is None:
            return None
        first, second, _ = self.thinned(self.values, MAP_SIDE)
        return terraces(first, second, self.plateaus, resolution(self.values))

    @property
    def contours(self) -> np.ndarray:
        """Levels that are evenly spaced rings round a bowl's bottom. Steps have none."""
        if self.plateaus is not None:
            return np.zeros(0)
        low, high = _span([self.values])
        shares = np.linspace(0, 1, CONTOURS + 2)[1:-1] ** 2
        digits = 1 - int(np.floor(np.log10((high - low) * shares[1])))
        return np.unique((low + (high - low) * shares).round(digits))

    def thinned(self, values: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The grid and `values`, with at most `side` values of each parameter."""
        i, j = (np.linspace(0, n - 1, min(n, side)).round().astype(int) for n in values.shape)
        return self.first[i], self.second[j], values[np.ix_(i, j)]

    def title(self, over: Sequence[str]) -> str:
        name = f"{self.side.capitalize()} risk" if self.rate is None else f"Rate {self.rate:g}"
        lines = [f"{name}: least on the grid {self.lowest:.6g}"]
        if self.is_pointed:
            place = zip(over, np.round(self.minimiser, 12) + 0.0, strict=True)
            on_edge = not np.remainder(self.best, np.subtract(self.values.shape, 1)).all()
            where = ", ".join(f"{name} = {value:.4g}" for name, value in place)
            lines.append(f"at {where}{', on its edge' * on_edge}")
        if self.verdict is not None:
            lines.append(words.answer(self.verdict.summary))
            if self.misses(self.verdict.noisy_optimum):
                lines.append(f"The grid misses the optimum, {self.verdict.noisy_optimum:.6g}.")
            if undercut(self.verdict, {self.side: self.values}):
                lines.append("The grid finds a lower risk than the verdict.")
        return "\n".join(lines)

    def misses(self, optimum: float) -> bool:
        return self.lowest > optimum + 1e-3 * max(abs(optimum), 1e-3)


class Panels(NamedTuple):
    clean: Panel | None
    noisy: list[Panel]
    title: str
    label: str  # of the colour scale

    @property
    def all(self) -> list[Panel]:
        return self.noisy if self.clean is None else [self.clean, *self.noisy]

    @property
    def path(self) -> list[Panel]:
        """Those whose minimisers form the path over the rates."""
        return [panel for panel in self.noisy if panel.rate is not None]


def panels_of(
    first: ArrayLike,
    second: ArrayLike,
    clean: ArrayLike | None,
    noisy: ArrayLike | None,
    rates: ArrayLike | None,
    verdict: "Verdict | Sequence[Verdict | None] | None",
    title: str | None,
    shared_scale: bool,
    *,
    over: Sequence[str],
    fixed: Mapping[str, float] | None,
) -> Panels:
    """From the arguments of `jn.plot.surface`."""
    check_switches(shared_scale=shared_scale)
    first, second = np.asarray(first, float), np.asarray(second, float)
    listed = [None] if rates is None else np.ravel(np.asarray(rates, float)).tolist()
    _check_shapes((first.size, second.size), clean, noisy, None if rates is None else len(listed))
    single = None if isinstance(verdict, Sequence) else verdict
    verdicts = list(verdict) if isinstance(verdict, Sequence) else [None] * len(listed)
    if len(verdicts) != len(listed) or (rates is not None and single is not None):
        raise ValueError("With rates, verdict must be a list that has one for each rate.")

    order = np.ix_(first.argsort(), second.argsort())
    cleans = [] if clean is None else [np.asarray(clean)[order]]
    stack = np.asarray([] if noisy is None else noisy).reshape(-1, first.size, second.size)
    risks = [*cleans, *(values[order] for values in stack)]
    if not all(np.isfinite(values).any() for values in risks):
        raise ValueError("The risk is not finite anywhere on the grid.")
    roles: list[tuple[str, float | None, Verdict | None]] = [("clean", None, None)] * len(cleans)
    roles += [("noisy", *pair) for pair in zip(listed, verdicts, strict=True)][: len(stack)]
    first, second, common = np.sort(first), np.sort(second), _span(risks)
    found = [
        Panel(
            side=side,
            rate=rate,
            verdict=own,
            first=first,
            second=second,
            values=values,
            best=best,
            scale=common if shared_scale else _span([values]),
        )
        for (side, rate, own), values, best in zip(roles, risks, minimiser_path(risks), strict=True)
    ]
    judged = single or next(filter(None, verdicts), None)
    held: Mapping[str, float | None] = _checked(fixed, over)
    if title is None and judged is not None:
        title = _title(judged, found if single else [])
        held = dict.fromkeys(_not_varied(judged, over)) if fixed is None else held
    title = "\n".join(filter(None, [title, words.held_fixed(held)]))
    label = "risk" if judged is None else f"{words.loss_name(judged.loss)} risk"
    return Panels(
        clean=found[0] if cleans else None, noisy=found[len(cleans) :], title=title, label=label
    )


def _checked(fixed: Mapping[str, float] | None, over: Sequence[str]) -> dict[str, float]:
    try:
        values = {str(name): float(value) for name, value in dict(fixed or {}).items()}
    except (TypeError, ValueError):
        raise ValueError(f"`fixed` maps names to numbers, as {{'b2': 1}}, not {fixed!r}.") from None
    if both := [name for name in over if name in values]:
        raise ValueError(f"{both[0]} is on an axis, so it cannot be in `fixed` too.")
    return values


def _not_varied(verdict: "Verdict", over: Sequence[str]) -> list[str]:
    """The coefficients of the verdict's classifiers that are on neither axis."""
    aliases = [(f"b{j + 1}", name) for j, name in enumerate(verdict.features)]
    aliases += [("c", "intercept")] * verdict.fit_intercept
    return [names[0] for names in aliases if not set(names) & set(over)]


def _check_shapes(
    shape: tuple[int, int], clean: ArrayLike | None, noisy: ArrayLike | None, rates: int | None
) -> None:
    if rates is not None and (noisy is None or np.shape(noisy) != (rates, *shape) or not rates):
        raise ValueError(f"With these rates, noisy must have shape {(rates, *shape)}.")
    shapes = {np.shape(v) for v in (clean, noisy if rates is None else None) if v is not None}
    if min(shape) < 2 or shapes - {shape} or not (shapes or rates):
        raise ValueError(
            f"Give clean or noisy risks of the grid's shape, {shape}, at least 2 x 2. "
            "Several noisy ones need their rates."
        )


def _span(risks: Sequence[np.ndarray]) -> tuple[float, float]:
    finite = [values[np.isfinite(values)] for values in risks]
    low, high = float(min(v.min() for v in finite)), float(max(v.max() for v in finite))
    return (low, high) if high - low > max(map(resolution, risks)) else (low - 0.5, low + 0.5)


def _title(verdict: "Verdict", panels: Sequence[Panel]) -> str:
    """The question, and how its answer stands to these panels if there are any."""
    loss = words.loss_phrase(verdict.loss, verdict.fit_intercept)
    if not panels:
        return f"{words.population(verdict.population)}, {loss}\n{verdict.units}".strip()
    optima = {"clean": verdict.clean_optimum, "noisy": verdict.noisy_optimum}
    missed = [f"{p.side} optimum, {optima[p.side]:.6g}" for p in panels if p.misses(optima[p.side])]
    lines = [words.question(verdict.population, verdict.noise)]
    lines += [f"{loss}: {words.answer(verdict.summary)}"]
    lines += [f"The grid misses the {', and the '.join(missed)}." if missed else ""]
    if lower := undercut(verdict, {panel.side: panel.values for panel in panels}):
        lines += [lower, f"The verdict has radius {verdict.radius:g}." if verdict.radius else ""]
    return "\n".join(filter(None, [*lines, verdict.units]))


def distinct_minimisers(path: Sequence[Panel]) -> list[tuple[Panel, str]]:
    """Each place at which the minimiser rests, with the rates at which it is there."""
    runs = [list(run) for _, run in itertools.groupby(path, lambda panel: panel.best)]
    return [(run[0], f"{run[0].rate:g}" + f" to {run[-1].rate:g}" * (len(run) > 1)) for run in runs]
