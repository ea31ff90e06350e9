"""What a study's figure shows: each setting's mean or difference, with its interval."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from jaxnoise.core.names import unknown
from jaxnoise.plot import words
from jaxnoise.plot.style import THEORY_LINES, Style, distinct_styles, literal
from jaxnoise.runs.scores import asked_metrics
from jaxnoise.stats import contrast, scores, settings, summarize

_ENDS = ("low", "high", "corrected_low", "corrected_high")


@dataclass(frozen=True)
class Estimates:
    """`rows` has the settings, `mean`, `low` and `high`, and perhaps the corrected ends."""

    rows: pd.DataFrame
    label: str
    caption: list[str]
    styles: dict[str, Style]
    baseline: str | None = None

    @classmethod
    def of(
        cls, table: pd.DataFrame, metric: str, baseline: str | None, *, intervals: bool = True
    ) -> "Estimates":
        entries = settings.entries(table)
        label, what = scores.NAMES[metric], "mean"
        if baseline is None:
            names = {metric: "mean"} | {f"{metric}_{end}": end for end in _ENDS}
            rows = summarize(entries).rename(columns=names)
        else:
            rows = contrast(table, baseline=baseline, metric=metric)
            rows, baseline = rows.rename(columns={"difference": "mean"}), rows["baseline"].iloc[0]
            label, what = f"{label}\n− {literal(baseline)}", "paired difference"
        if "noise" in table:
            units = table[["data", "noise"]].assign(units=words.additive_units(table))
            rows = rows.merge(units.drop_duplicates(["data", "noise"]), "left", ["data", "noise"])
        caption = words.over_repeats(entries, what + " and 95% interval" * intervals)
        caption = caption[: None if intervals else 1] + words.warnings_of(table, metric)
        # The baseline has a style too, so that the others keep those of the plain figure.
        styles = distinct_styles(settings.contenders(entries).unique())
        return cls(rows, label, caption, styles, baseline)

    def beside(self, table: pd.DataFrame, forecast: pd.DataFrame, metric: str) -> "Estimates":
        """With the `limit` and the `forecast` of each of the settings of the sweep's `table`."""
        stages = {stage: f"{stage}_{metric}" for stage in THEORY_LINES}
        scores.require(forecast, "data", "noise", "rate", "limit_accuracy", source="forecast")
        if stages["limit"] not in forecast:
            raise ValueError(f"A forecast has accuracy and balanced_accuracy, but no {metric}.")
        keys = list(
            dict.fromkeys(settings.setting_columns(table) + settings.setting_columns(forecast))
        )
        means = settings.grouped(forecast.reindex(columns=[*keys, *stages.values()]), keys).mean()
        each = table.reindex(columns=keys).merge(means.reset_index(), "left", keys)
        if each[stages["limit"]].isna().all():
            raise ValueError(
                "The forecast has no limit at the sweep's settings. Give both the same arguments."
            )
        shown = settings.setting_columns(self.rows)
        rows = self.rows
        for stage, name in stages.items():
            if each[name].notna().any():
                theory = Estimates.of(
                    table.assign(**{metric: each[name].to_numpy()}), metric, self.baseline
                ).rows
                rows = rows.merge(
                    theory[[*shown, "mean"]].rename(columns={"mean": stage}), "left", shown
                )
        flags = [flag for flag in forecast["flag"].unique() if flag != "ok"]
        doubts = [literal(f"some forecasts are flagged: {', '.join(flags)}")] if flags else []
        return replace(self, rows=rows).remarking(*doubts)

    @property
    def theory(self) -> list[str]:
        """Which of the limit and the forecast it holds."""
        return [stage for stage in THEORY_LINES if stage in self.rows]

    def contending(self, axes: Sequence[str] = ()) -> "Estimates":
        """With the options that are on none of the `axes` in the models' names."""
        names = settings.contenders(self.rows, apart=axes)
        folded = [name for name in settings.model_keys(self.rows) if name not in axes]
        known = set(names) <= self.styles.keys()
        styles = self.styles if known else distinct_styles(names.unique())
        return replace(self, rows=self.rows.drop(columns=folded).assign(model=names), styles=styles)

    def remarking(self, *lines: str) -> "Estimates":
        return replace(self, caption=[*self.caption, *lines])


def drawn_metric(table: pd.DataFrame, metric: str, source: str, *columns: str) -> str:
    """Check the table. A study that was not asked for accuracy shows its first metric."""
    scores.require(table, "data", "model", "repeat", "accuracy", *columns, source=source)
    if metric == "accuracy" and (asked := asked_metrics(table)) and metric not in asked:
        metric = asked[0]
    scores.require_scores(table, metric)
    return metric


def axis_sizes(rows: pd.DataFrame) -> pd.DataFrame:
    """How many values each numeric setting takes under each noise, in order of preference."""
    names = ["rate", "train_size", *settings.noise_keys(rows), *settings.dials(rows)]
    series = settings.grouped(settings.aligned(rows), ["data", "noise"])
    sizes = series[names + settings.model_keys(rows)].nunique()
    return sizes.groupby(level="noise", sort=False, dropna=False, observed=True).max()


def check_axes(sizes: pd.DataFrame, **chosen: str | None) -> None:
    """Refuse a choice that is no varying setting, or that is made twice."""
    given = {role: name for role, name in chosen.items() if name is not None}
    for role, name in given.items():
        if name not in (varied := list(sizes.columns[sizes.max() > 1])):
            raise unknown(f"varying setting for {role}:", name, varied)
    if len(set(given.values())) < len(given):
        raise ValueError(f"{' and '.join(given)} must be different settings.")
