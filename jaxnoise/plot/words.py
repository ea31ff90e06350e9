"""The words on a study's figure: its axes' labels, its titles and its caption."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from jaxnoise.plot.style import literal
from jaxnoise.runs.scores import one_class_tests
from jaxnoise.stats import scores, settings

# A numeric setting's label on an axis, and its value in a title.
_NUMERIC = {
    "rate": ("Noise rate", "rate {:.4g}"),
    "train_size": ("Training rows", "{:,.0f} rows"),
    "misstate": ("Rates told / true rates", "told {:g} × the rates"),
    "epoch": ("Epoch", "epoch {:g}"),
    "alpha": ("Penalty α", "α = {:g}"),
    "beta": ("Penalty β", "β = {:g}"),
}


def axis_label(name: str, units: object = None) -> str:
    if name == "rate" and isinstance(units, str):
        return f"Noise rate\n(additive: in {units})"
    owner, _, key = name.partition("_")
    return _NUMERIC[name][0] if name in _NUMERIC else literal(f"{owner.title()} option {key}")


def in_words(name: str, value: object) -> str:
    if name == "noise":
        return "no added noise" if value == "none" else f"{value} noise"
    if name == "protocol":
        return f"{value} cross-validation"
    if name.startswith(("noise_", "model_")):
        return f"{name.partition('_')[2]} = {value:g}"
    return _NUMERIC[name][1].format(value) if name in _NUMERIC else str(value)


def title(setting: Mapping[str, object]) -> str:
    return join(*(literal(in_words(k, value)) for k, value in setting.items() if pd.notna(value)))


def join(*parts: str, width: int = 42) -> str:
    """The parts with commas between, on as few lines of `width` as they allow."""
    lines: list[str] = []
    for part in filter(None, parts):
        if lines and len(lines[-1]) + 2 + len(part) <= width:
            lines[-1] += f", {part}"
        else:
            lines.append(part)
    return ",\n".join(lines)


def additive_units(table: pd.DataFrame) -> pd.Series:
    """For each row of a sweep that has additive noise, the units of its deviation."""
    given = table.attrs.get("settings", {}).get("noise")
    renamed = given if isinstance(given, dict) else {}
    specs = {name: str(renamed.get(name, name)).lower() for name in table["noise"].unique()}
    additive = [name for name, spec in specs.items() if re.search(r"(^|\+)\s*additive\b", spec)]
    units = np.where(scores.draws_fresh_rows(table), "raw units", "SDs of each training column")
    return pd.Series(units, table.index).where(table["noise"].isin(additive))


def over_repeats(table: pd.DataFrame, what: str) -> list[str]:
    """What the figure's estimates are, and what they cover."""
    counts = settings.grouped(table, settings.setting_columns(table)).size()
    least, most = counts.min(), counts.max()
    if most == 1:
        return ["one repeat"]
    lines = [f"{what} over {f'{least:,} to ' * int(least < most)}{most:,} repeats"]
    if not scores.draws_fresh_rows(table).all():
        lines.append("which covers other splits of these rows, not another sample")
    return lines


def warnings_of(table: pd.DataFrame, metric: str) -> list[str]:
    """What a reader must know to trust the scores."""
    lines = []
    if empty := (one_class_tests(table) & table[metric].isna()).sum():
        lines.append(f"{empty:,} of {len(table):,} results had one class to test, and no score")
    if "best-of-grid" in set(table.get("protocol", ())):
        lines.append("best-of-grid is optimistic")
    if oracles := scores.oracles(table):
        who = "" if len(oracles) == table["model"].nunique() else f": {join(*oracles, width=60)}"
        lines.append(literal(f"tuned on clean labels, as an oracle{who}"))
    if "one_class" in table and (constant := table["one_class"].eq(True).sum()):
        lines.append(f"in {constant:,} of {len(table):,} results, the tuned fit predicts one class")
    if failed := scores.failures(table).sum():
        fits = table["fits"].sum() if "fits" in table else len(table)
        lines.append(f"{failed:,} of {fits:,} fits did not converge")
    return lines
