"""What a study's figure shows: each setting's mean or difference, with its interval."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd

from jaxnoise.core.names import unknown
from jaxnoise.plot.style import THEORY_LINES, Style, literal, sized_styles
from jaxnoise.stats import captions, settings
from jaxnoise.stats.contrasts import differences
from jaxnoise.stats.costs import at_highest_rate, costs_of
from jaxnoise.stats.metrics import KNOWN_METRICS
from jaxnoise.stats.results import Results
from jaxnoise.stats.summary import means

_CAPTION_WIDTH = 80  # letters


@dataclass(frozen=True, kw_only=True)
class Estimates:
    """`rows` has the settings, `mean`, `low`, `high` and the `units` of any additive noise.

    With a forecast it also has the `limit` and the `forecast`.
    """

    rows: pd.DataFrame
    metric: str
    baseline: str | None  # if the means are differences from one
    caption: list[str]
    results: Results

    @classmethod
    def of(
        cls, results: Results, metric: str, baseline: str | None = None, *, intervals: bool = True
    ) -> Self:
        if baseline is not None:
            baseline = settings.find_variant(results.cells, baseline, "baseline")
        rows = _estimated(results, metric, baseline)
        sources = settings.present(rows, ["data", "noise"])
        units = results.table[sources].assign(units=captions.additive_units(results))
        rows = rows.merge(units.drop_duplicates(sources), how="left", on=sources)

        what = "mean" if baseline is None else "paired difference"
        caption = [f"{what} {captions.over_repeats(results)}"]
        if intervals and captions.has_intervals(results, [metric]):
            caption = [f"{what} and 95% interval {captions.over_repeats(results)}"]
            caption += captions.interval_notes(results, [metric])
        return cls(
            rows=rows,
            metric=metric,
            baseline=baseline,
            caption=caption + result_notes(results, metric),
            results=results,
        )

    def of_columns(self) -> Self:
        """What noise on each column alone changes, at the highest rate and costliest first."""
        costs = at_highest_rate(costs_of(self.results, self.metric))
        against, sign = costs["against"].iloc[0], -KNOWN_METRICS[self.metric].direction
        rows = costs[settings.columns(costs)].assign(
            mean=sign * costs["cost"], low=sign * costs["low"], high=sign * costs["high"]
        )
        rows = rows.merge(self.rows[["data", "noise", "units"]].drop_duplicates(), how="left")
        caption = [self.caption[0].replace("mean", "paired difference", 1), *self.caption[1:]]
        return replace(self, rows=rows, baseline=f"that with {against}", caption=caption)

    @property
    def label(self) -> str:
        label = KNOWN_METRICS[self.metric].label
        if self.baseline is None:
            return label
        return f"{label}\n− {literal(captions.readable(self.baseline))}"

    @property
    def is_share(self) -> bool:
        """Whether the means lie between 0 and 1."""
        return self.baseline is None and KNOWN_METRICS[self.metric].is_share

    @property
    def theory(self) -> list[str]:
        """Which of the limit and the forecast it holds."""
        return [stage for stage in THEORY_LINES if stage in self.rows]

    @cached_property
    def styles(self) -> dict[str, Style]:
        """Each drawn model's look."""
        return styles_of(self.results, keeping=settings.model_options(self.rows))

    @property
    def names(self) -> dict[str, str]:
        """Each drawn model's name in words."""
        return captions.readable_names(list(self.rows["model"].unique()))

    def with_forecast(self, sweep: Results, forecast: Results) -> Self:
        """With the `limit` and the `forecast` of each of the sweep's settings."""
        stages = {stage: f"{stage}_{self.metric}" for stage in THEORY_LINES}
        if stages["limit"] not in forecast.table:
            raise ValueError(
                f"A forecast has accuracy and balanced_accuracy, but no {self.metric}."
            )
        keys = list(dict.fromkeys(sweep.setting_columns + forecast.setting_columns))
        repeats = settings.grouped(forecast.table.reindex(columns=[*keys, *stages.values()]), keys)
        expected = repeats.mean().reset_index()
        for stage, name in stages.items():  # which has no mean if a repeat has none of its scores
            incomplete = forecast.table[f"{stage}_accuracy"].isna().groupby(repeats.ngroup()).any()
            expected[name] = expected[name].mask(incomplete)
        expected = sweep.table.reindex(columns=keys).merge(expected, how="left", on=keys)
        if expected[stages["limit"]].isna().all():
            raise ValueError(
                "The forecast has no limit at the sweep's settings. Give both the same arguments."
            )
        rows, shown = self.rows, settings.columns(self.rows)
        for stage, name in stages.items():
            if expected[name].notna().any():
                in_theory = sweep.with_values(self.metric, expected[name])
                theory = _estimated(in_theory, self.metric, self.baseline)[[*shown, "mean"]]
                rows = rows.merge(theory.rename(columns={"mean": stage}), how="left", on=shown)
        flags = [flag for flag in forecast.table["flag"].unique() if flag != "ok"]
        notes = [literal(f"some forecasts are flagged: {', '.join(flags)}")] if flags else []
        return replace(self, rows=rows).with_notes(*notes)

    def as_variants(self, *, keeping: Sequence[str] = ()) -> Self:
        """With the models' options in their names, but for those that the figure's axes show."""
        return replace(self, rows=settings.as_variants(self.rows, keeping=keeping))

    def with_notes(self, *lines: str) -> Self:
        return replace(self, caption=[*self.caption, *lines])


def _estimated(results: Results, metric: str, baseline: str | None) -> pd.DataFrame:
    if baseline is None:
        return means(results, metric)
    return differences(results, baseline, metric).rename(columns={"difference": "mean"})


def styles_of(results: Results, *, keeping: Sequence[str] = ()) -> dict[str, Style]:
    """Each model's look. The options in `keeping` are on an axis, and so not in its name."""
    entries = results.cells[~results.group.duplicated()]
    return sized_styles(settings.variant_names(entries, without=keeping).unique())


def result_notes(results: Results, metric: str) -> list[str]:
    """`captions.result_notes`, as lines of a figure's caption."""
    notes = captions.result_notes(results, [metric])
    return [literal(line) for note in notes for line in textwrap.wrap(note, _CAPTION_WIDTH)]


def drawn_metric(results: Results, metric: str) -> str:
    """The metric, checked. A study that was not asked for accuracy shows its first instead."""
    metric = results.main_metric if metric == "accuracy" else metric
    results.require(metric)
    return metric


def axis_sizes(rows: pd.DataFrame) -> pd.DataFrame:
    """For each noise, how many values each setting takes that could be on an axis.

    The columns are in order of preference: the study's own settings, and then the options.
    """
    names = [
        name
        for name in settings.matched(rows) + settings.model_options(rows)
        if settings.setting_of(name).axis and not pd.api.types.is_string_dtype(rows[name].dropna())
    ]
    names.sort(key=lambda name: name not in ("rate", "train_size"))
    sizes = settings.grouped(settings.without_derived(rows), ["data", "noise"])[names].nunique()
    return sizes.groupby(level="noise", sort=False, dropna=False, observed=True).max()


def check_axes(sizes: pd.DataFrame, **chosen: str | None) -> None:
    """Refuse a choice that is no varying setting, or that is made twice."""
    given = {argument: name for argument, name in chosen.items() if name is not None}
    for argument, name in given.items():
        if name not in (varied := list(sizes.columns[sizes.max() > 1])):
            raise unknown(f"varying setting for {argument}:", name, varied)
    if len(set(given.values())) < len(given):
        raise ValueError(f"{' and '.join(given)} must be different settings.")
