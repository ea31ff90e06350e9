"""Figures of a sweep's or a comparison's table: means with 95% intervals."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxnoise._names import unknown
from jaxnoise.plot.style import figure_and_axes, literal, model_style
from jaxnoise.runs.scores import asked_metrics, one_class_tests
from jaxnoise.studies.statistics import gridded_models, summarize

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_PANELS = 64
_CAPTION_LINE = 0.15  # inches
_METRICS = {
    "accuracy": "Test accuracy",
    "balanced_accuracy": "Balanced test accuracy",
    "auc": "Test AUC",
    "log_loss": "Test log loss",
}
# The settings that can go on the x axis, in order of preference: its label, and a title's words.
_NUMERIC = {
    "rate": ("Noise rate", "rate {:.4g}"),
    "train_size": ("Training rows", "{:,.0f} rows"),
    "alpha": ("Penalty α", "α = {:g}"),
    "beta": ("Penalty β", "β = {:g}"),
}


def sweep(table: pd.DataFrame, *, metric: str = "accuracy", ax: Any = None) -> "Figure":
    """A line for each model, with its 95% interval as a band.

    The x axis is whichever of rate, training size, α and β has the most values. Data sets, noises
    and the other settings that vary make the panels, and `ax` then holds an Axes for each. If none
    of the four varies, the means are dots on one Axes. A study that was not asked for accuracy
    shows its first metric.
    """
    summary, metric = _summary(table, metric, "sweep", "noise", *_NUMERIC)
    summary["units"] = additive_units(summary, table.attrs)
    remarks = _remarks(table, summary, metric)
    in_units = [f"additive noise is in {units}" for units in summary["units"].dropna().unique()]
    gridded = summary["model"].isin(gridded_models(table))
    for name in ("alpha", "beta"):
        summary[name] = summary[name].where(gridded)
    series = ["data", "noise"]
    # A noise that stands as written has one rate, which may differ a little between sizes.
    if summary.groupby([*series, "train_size"], observed=True)["rate"].nunique().max() == 1:
        summary["rate"] = summary.groupby(series, observed=True)["rate"].transform("mean")
    values = summary.groupby(series, observed=True)[list(_NUMERIC)].nunique().max()
    if values.max() <= 1:
        return _dots(summary, [*series, "rate"], metric, ax, remarks + in_units)
    x = values.idxmax()
    others = [name for name in _NUMERIC if name != x and (values[name] > 1 or name == "rate")]
    remarks += in_units if x != "rate" else []
    return _lines(summary, x, [*series, *others], metric, ax, remarks)


def compare(table: pd.DataFrame, *, metric: str = "accuracy", ax: Any = None) -> "Figure":
    """A dot for each model on each data set, with its 95% interval over the repeats.

    That interval covers the choice of folds, not another sample. For accuracy, a thin line shows
    the corrected interval of `jn.summarize`, which is meant to.
    """
    summary, metric = _summary(table, metric, "compare", "protocol")
    remarks = _remarks(table, summary, metric)
    if "best-of-grid" in set(summary["protocol"]):
        remarks.append("best-of-grid is optimistic")
    return _dots(summary, ["data", "protocol"], metric, ax, remarks)


def is_synthetic(summary: pd.DataFrame, attrs: Mapping[str, Any]) -> pd.Series:
    """For each row, whether its repeats drew fresh rows. A comparison's never do."""
    from_file = Path(str(attrs.get("settings", {}).get("data"))).is_absolute()
    return (summary["data"] == "square") & ("protocol" not in summary and not from_file)


def additive_units(summary: pd.DataFrame, attrs: Mapping[str, Any]) -> pd.Series:
    """For each row of a sweep's summary that has additive noise, the units of its deviation."""
    settings = attrs.get("settings", {})
    renamed = settings["noise"] if isinstance(settings.get("noise"), dict) else {}
    specs = (str(renamed.get(name, name)).lower() for name in summary["noise"])
    additive = [bool(re.search(r"(^|\+)\s*additive\b", spec)) for spec in specs]
    units = np.where(is_synthetic(summary, attrs), "raw units", "SDs of each training column")
    return pd.Series(units, summary.index).where(additive)


def _remarks(table: pd.DataFrame, summary: pd.DataFrame, metric: str) -> list[str]:
    """What the caption says of the intervals, and of empty scores."""
    remarks = []
    if summary["repeats"].max() > 1 and not is_synthetic(summary, table.attrs).all():
        remarks.append("which covers other splits of these rows, not another sample")
    if f"{metric}_corrected_low" in summary:
        remarks.append("thin line: the corrected 95% interval, for another sample")
    if empty := (one_class_tests(table) & table[metric].isna()).sum():
        remarks.append(f"{empty:,} of {len(table):,} results had one class to test, and no score")
    return remarks


def _summary(
    table: pd.DataFrame, metric: str, source: str, *columns: str
) -> tuple[pd.DataFrame, str]:
    """The table's summary, and the metric to draw."""
    summary = summarize(table)
    if absent := [name for name in ("data", *columns) if name not in table]:
        raise ValueError(f"The table has no column {absent[0]!r}. Pass the results of {source}.")
    if metric not in (known := [name for name in _METRICS if name in table]):
        raise unknown("metric", metric, known)
    if metric == "accuracy" and (asked := asked_metrics(table)) and metric not in asked:
        metric = asked[0]
    if not np.isfinite(summary[metric]).any():
        raise ValueError(f"No model in this table has a finite {metric} to draw.")
    return summary, metric


def _lines(
    summary: pd.DataFrame, x: str, keys: list[str], metric: str, ax: Any, remarks: list[str]
) -> "Figure":
    panels, titles, heading = _split(summary, keys)
    count = len(panels)
    if count > MAX_PANELS:
        raise ValueError(
            f"This table needs {count} panels; the limit is {MAX_PANELS}. Plot some of its rows."
        )
    if ax is not None and np.size(ax) != count:
        raise ValueError(f"This figure has {count} panels, but ax holds {np.size(ax)} axes.")
    columns = count if count <= 3 or ax is not None else math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    width, height = (6.0, 4.4) if count == 1 else (0.6 + 3.2 * columns, 1.2 + 2.6 * rows)
    size = width, height + _CAPTION_LINE * len(remarks)
    same_data = summary["data"].nunique() == 1
    figure, axes = figure_and_axes(ax, rows=rows, columns=columns, size=size, sharey=same_data)
    axes = np.ravel(axes)
    for spare in axes[count:]:
        spare.remove()

    for index, (panel, shown, title) in enumerate(zip(axes, panels, titles, strict=False)):
        ticks = np.unique(shown[x].dropna())
        for model, line in shown.groupby("model", sort=False, observed=True):
            _line(panel, line.sort_values(x), x, ticks, metric, _style(model))
        _scale(panel, x, ticks)
        _tidy(panel, "both")
        panel.set_title(title if ax is None else _join(heading, title), fontsize=10)
        # Panels share the label at the bottom only if their rates are of one kind.
        if index + columns >= count or summary["units"].nunique(dropna=False) > 1:
            panel.set_xlabel(_x_label(x, shown["units"].iloc[0]))
        if index % columns == 0:
            panel.set_ylabel(_METRICS[metric])
    if ax is None and count > 1:
        figure.suptitle(heading, fontsize=11)
    elif ax is None:
        axes[0].set_title(heading, fontsize=11)
    _legend(figure if ax is None else axes[0], summary, _caption(summary, remarks), lines=True)
    return figure


def _x_label(x: str, units: str | float) -> str:
    if x == "rate" and isinstance(units, str):
        return f"Noise rate\n(additive: in {units})"
    return _NUMERIC[x][0]


def _line(
    panel: Any, line: pd.DataFrame, x: str, ticks: np.ndarray, metric: str, style: dict[str, Any]
) -> None:
    if line[x].isna().all() and len(ticks):
        # The model has no such setting, so its score is a level.
        line = line.iloc[[0, 0]].assign(**{x: ticks[[0, -1]]})
        style = style | {"marker": ""}
    at, mean, low, high = (line[name].to_numpy(float) for name in (x, *_columns(metric)))
    panel.plot(at, mean, markersize=5, linewidth=1.5, **style)
    if len(line) > 1:
        panel.fill_between(at, low, high, color=style["color"], alpha=0.18, linewidth=0)
    else:
        panel.vlines(at, low, high, color=style["color"])


def _scale(panel: Any, x: str, ticks: np.ndarray) -> None:
    from matplotlib.ticker import NullLocator

    positive = ticks[ticks > 0]
    if x != "rate" and len(positive) > 1 and positive[-1] / positive[0] >= 10:
        if ticks[0] > 0:
            panel.set_xscale("log")
        else:
            panel.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(positive[0])))
        panel.xaxis.set_minor_locator(NullLocator())
        if x == "train_size":
            panel.xaxis.set_major_formatter("{x:,.0f}")
    # The values themselves are the best ticks, if they are few and far enough apart.
    places = panel.xaxis.get_transform().transform(ticks)
    if len(ticks) > 1 and np.diff(places).min() >= 0.14 * np.ptp(places):
        panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])


def _dots(
    summary: pd.DataFrame, keys: list[str], metric: str, ax: Any, remarks: list[str]
) -> "Figure":
    """A band for each group of rows, with a dot for each model. One group labels the models."""
    groups, titles, heading = _split(summary, keys)
    models = list(summary["model"].unique())
    several = len(groups) > 1
    band = 0.12 + 0.075 * len(models) if several else 0.32 * len(models)
    height = 1.6 + 0.4 * several + _CAPTION_LINE * len(remarks) + band * len(groups)
    figure, panel = figure_and_axes(ax, size=(6.8, height))
    for index, rows in enumerate(groups):
        for _, row in rows.iterrows():
            model, mean, low, high = row[["model", *_columns(metric)]]
            place: float = models.index(model)
            place = index + (place + 1) / (len(models) + 1) - 0.5 if several else place
            style = _style(model, line=False)
            if f"{metric}_corrected_low" in row:
                ends = row[f"{metric}_corrected_low"], row[f"{metric}_corrected_high"]
                panel.hlines(place, *ends, color=style["color"], linewidth=0.6)
            panel.plot([low, high], [place, place], color=style["color"], linewidth=2)
            panel.plot(mean, place, markersize=5 if several else 7, **style)
        if index % 2:
            panel.axhspan(index - 0.5, index + 0.5, color="0.95", linewidth=0, zorder=0)
    labels = titles if several else [literal(model) for model in models]
    panel.set_yticks(range(len(labels)), labels)
    panel.tick_params(axis="y", length=0)
    panel.set_ylim(len(labels) - 0.5, -0.5)
    panel.set_title(heading, fontsize=11)
    panel.set_xlabel(_METRICS[metric])
    _tidy(panel, "x")
    caption = _caption(summary, remarks)
    if several:
        _legend(figure if ax is None else panel, summary, caption, lines=False)
    else:
        panel.set_xlabel(f"{_METRICS[metric]}\n{caption}", fontsize=9)
    return figure


def _split(summary: pd.DataFrame, keys: list[str]) -> tuple[list[pd.DataFrame], list[str], str]:
    """The rows for each combination of `keys`, a title for each, and what they have in common.

    A model that lacks one of the settings, such as β, appears under all of its values.
    """
    present = summary[keys].notna()
    filled = present.sum(axis=1)
    peers = [summary[name] for name in keys if name not in ("alpha", "beta")]
    complete = filled == filled.groupby(peers, dropna=False, observed=True).transform("max")
    combinations = summary.loc[complete, keys].drop_duplicates()
    varying = [name for name in keys if combinations[name].nunique() > 1]
    groups, titles = [], []
    for _, combination in combinations.iterrows():
        groups.append(summary[(summary[keys].eq(combination) | ~present).all(axis=1)])
        titles.append(_title(combination[varying]))
    return groups, titles, _title(combinations.iloc[0].drop(varying))


def _title(settings: pd.Series) -> str:
    return _join(*(literal(_in_words(*setting)) for setting in settings.dropna().items()))


def _in_words(name: str, value: Any) -> str:
    if name == "noise":
        return "no added noise" if value == "none" else f"{value} noise"
    if name == "protocol":
        return f"{value} cross-validation"
    return _NUMERIC[name][1].format(value) if name in _NUMERIC else str(value)


def _join(*parts: str) -> str:
    line = ", ".join(filter(None, parts))
    return line if len(line) <= 42 else ",\n".join(filter(None, parts))


def _caption(summary: pd.DataFrame, remarks: list[str]) -> str:
    least, most = summary["repeats"].min(), summary["repeats"].max()
    repeats = f"{most:,}" if least == most else f"{least:,} to {most:,}"
    caption = "one repeat" if most == 1 else f"mean and 95% interval over {repeats} repeats"
    caption = "\n".join([caption, *remarks])
    if "failed" in summary and (failed := summary["failed"].sum()):
        caption += f"\n{failed:,} of {summary['fits'].sum():,} fits did not converge"
    return caption


def _legend(owner: Any, summary: pd.DataFrame, caption: str, *, lines: bool) -> None:
    """Below a figure of our own, or inside the user's axes."""
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    models = list(summary["model"].unique())
    labels = [literal(model) for model in models]
    handles = [Line2D([], [], markersize=5, **_style(model, line=lines)) for model in models]
    options: dict[str, Any] = {}
    if isinstance(owner, Figure):
        fitting = max(1, int(owner.get_figwidth() / (0.7 + 0.065 * max(map(len, labels)))))
        rows = math.ceil(len(models) / fitting)
        options = {"loc": "outside lower center", "ncols": math.ceil(len(models) / rows)}
        owner.set_figheight(owner.get_figheight() + 0.2 * (rows - 1))
    options |= {"fontsize": 9, "title_fontsize": 8, "handlelength": 2.6, "frameon": False}
    owner.legend(handles, labels, title=caption, **options).get_title().set_multialignment("center")


def _tidy(panel: Any, grid: str) -> None:
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(axis=grid, color="0.88", linewidth=0.6)
    panel.set_axisbelow(True)
    panel.tick_params(labelsize=9)


def _style(model: str, *, line: bool = True) -> dict[str, Any]:
    style = model_style(model)
    if line:
        return style
    # Relatives share a colour and differ in their line. A dot has none, so it is hollow instead.
    face = "white" if style["linestyle"] == "--" else style["color"]
    return style | {"linestyle": "", "markerfacecolor": face}


def _columns(metric: str) -> Sequence[str]:
    return metric, f"{metric}_low", f"{metric}_high"
