"""An audit as text, for the screen and for report.txt."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from jaxnoise.core.tables import aligned
from jaxnoise.data.cells import count
from jaxnoise.studies.audit import answer
from jaxnoise.studies.audit.answer import Attrs

_LEARNED = ("pos", "neg", "lam")  # columns that are shown if some noise model has them
_LEGENDS = {
    "log_likelihood": "log_likelihood is held out, and a mean over the rows.",
    "pos": "pos and neg are the rates at which a noise model has {positive!r} and {negative!r} "
    "flip.",
    "lam": "lam below 1 means that its noise reaches further from the boundary on the side of "
    "{positive!r}.",
}
_WIDTH, _LONGEST_CELL = 100, 60
FIRST_COLUMNS = ("row", "label", "doubt")
_OURS = ("row", "label", "suggested", "doubt")  # in the order shown

Records = Sequence[Mapping[str, Any]]


def dropped(attrs: Attrs) -> str | None:
    rows = attrs["dropped_rows"]
    # A named set may also leave out rows of its file, such as those of other classes.
    if not rows or not re.search(r"Dropped [\d,]+ row", attrs["descriptions"][0]):
        return None
    listed = ", ".join(map(str, rows[:10])) + (", ..." if len(rows) > 10 else "")
    remedy = " `missing='impute'` keeps those that have a label."
    notice = f"Rows with a missing cell are not ranked: {len(rows):,} of them (row {listed})."
    was_asked = re.search(r"Dropped .* with a missing cell .*`missing=`", attrs["descriptions"][0])
    return notice + remedy * bool(was_asked)


def failures(noise_models: Records) -> str | None:
    counts = [f"{one['account']} {one['failed']}" for one in noise_models if one["failed"]]
    if not counts:
        return None
    return (
        f"Some fits did not converge: {', '.join(counts)}. One that stopped short of its minimum "
        "is used as it is, and one that has no minimum favours no class."
    )


def screen(table: pd.DataFrame, width: int = _WIDTH, rows: int = 10, classes: int = 12) -> str:
    """The answer, the most doubtful rows in lines of this width, the classes and the noise."""
    attrs, top = table.attrs, table.head(rows)
    parts = [_wrapped(answer.answer(attrs)), *attrs["descriptions"]]
    heading = "The most doubtful rows, counting from 0:"
    if attrs["rare_classes"]:
        heading = "The most doubtful rows of each class, counting from 0:"
        each = table.groupby("label", sort=False).head(max(2, rows // len(attrs["classes"])))
        order = pd.factorize(each["label"])[0]
        top = each.iloc[np.argsort(order, kind="stable")].head(2 * rows)
    parts += [f"{heading}\n{_rows(top, attrs, width)}"]
    if attrs["wrong"]["high"] is not None and attrs["flips"]:
        parts += [_flips(attrs["flips"], classes)]
    parts += [_classes(attrs["by_class"], classes)]
    if attrs["accounts"]:
        parts += [_wrapped(answer.of_noise_models(attrs)), _noise_models(attrs)]
    return "\n\n".join([*parts, _wrapped(attrs["caveat"])])


def report(table: pd.DataFrame) -> str:
    """Everything that report.txt says."""
    attrs = table.attrs
    warned = filter(None, [dropped(attrs), failures(attrs["accounts"])])
    rows = int(np.clip(attrs["suspects"], 20, 100))
    whole = screen(table, 3 * _WIDTH, rows, len(attrs["classes"]))
    return "\n\n".join([whole, *map(_wrapped, warned)]) + "\n"


def _rows(top: pd.DataFrame, attrs: Attrs, width: int) -> str:
    """Our columns, then as many of the user's as fit."""
    last = -1 - sum(attrs[key] is not None for key in ("sample", "checked"))  # the marks follow it
    top, suggested, is_checked = top.iloc[:, :last], top.iloc[:, last], top.get("checked")
    label_columns = attrs["label_columns"]
    columns = {
        name: list(map(str, suggested if name == "suggested" else top[name])) for name in _OURS
    }
    columns["doubt"] = [f"{value:.3f}" for value in top["doubt"]]
    if attrs["checked"] and is_checked is not None:
        columns["checked"] = ["yes" if value else "no" for value in is_checked]
    left, names = ["label", "suggested"], list(map(str, top.columns))
    theirs = [j for j, name in enumerate(names) if name not in (*FIRST_COLUMNS, *label_columns)]
    if top.index.names != [None] or list(top.index) != list(top["row"]):
        name = _cut(str(top.index.name or "index"), _LONGEST_CELL)
        columns[name + " " * (name in _OURS)] = [_cut(_cell(key), 30) for key in top.index]
    shown = 0
    for j in theirs:
        space = width - max(map(len, aligned(columns))) - 2
        longest = max(20, space if j == theirs[-1] else min(space, _LONGEST_CELL * width // _WIDTH))
        name, cells = _cut(names[j], longest), [_cut(_cell(v), longest) for v in top.iloc[:, j]]
        if shown and max(map(len, [name, *cells])) > space:
            break
        while name in columns:
            name += " "
        columns[name], shown = cells, shown + 1
        left.append(name)
    hidden = len(theirs) - shown
    more = [f"Not shown: {count(hidden, 'more column')}."] if hidden else []
    return "\n".join([*aligned(columns, left), *more])


def _cell(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float | np.floating) and value % 1 else str(value)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 3] + "..."


def _flips(records: Records, most: int) -> str:
    shown = records[:most]
    columns = {
        "label": [_cut(one["label"], 30) for one in shown],
        "true class": [_cut(one["suggested"], 30) for one in shown],
        "rows": [f"{one['rows']:,}" for one in shown],
        "95% interval": [f"{one['low']:,} to {one['high']:,}" for one in shown],
    }
    more = [f"Not shown: {len(records) - most:,} more."] if len(records) > most else []
    heading = "Wrong labels in the whole table, as the checked rows show them:"
    return "\n".join([heading, *aligned(columns, ["label", "true class"]), *more])


def _classes(records: Records, most: int) -> str:
    shown = sorted(records, key=lambda one: (-one["suspects"], -one["disagree"]))[:most]
    columns = {
        "label": [_cut(one["label"], 30) for one in shown],
        "rows": [f"{one['rows']:,}" for one in shown],
        "model disagrees": [f"{one['disagree']:,}" for one in shown],
        "worth checking": [f"{one['suspects']:,}" for one in shown],
        "usual suggestion": [_cut(one["suggested"] or "-", 30) for one in shown],
    }
    more = [f"Not shown: {len(records) - most:,} more."] if len(records) > most else []
    return "\n".join(["By class:", *aligned(columns, ["label", "usual suggestion"]), *more])


def _noise_models(attrs: Attrs) -> str:
    table = pd.DataFrame(attrs["accounts"]).drop(columns=["model", "failed"])
    table["told_apart"] = ["-", *("yes" if apart else "no" for apart in table["told_apart"][1:])]
    table = table.astype(dict.fromkeys(_LEARNED, float))
    table = table.drop(columns=[name for name in _LEARNED if table[name].isna().all()])
    width = table["account"].str.len().max()
    formats = {
        "account": lambda name: name.ljust(width),
        **dict.fromkeys(("log_likelihood", "difference", "standard_error"), "{:.4f}".format),
        **dict.fromkeys(_LEARNED, "{:.3f}".format),
        "alpha": "{:.3g}".format,
    }
    legend = " ".join(text.format_map(attrs) for name, text in _LEGENDS.items() if name in table)
    return f"{table.to_string(index=False, na_rep='-', formatters=formats)}\n\n{_wrapped(legend)}"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_on_hyphens=False)
