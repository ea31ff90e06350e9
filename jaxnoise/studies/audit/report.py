"""An audit's findings in words."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

CAVEAT = (
    "Doubt is a reason to look at a row, not a finding that its label is wrong: a correct label "
    "on an unusual row earns it too. Every account assumes one straight boundary, and a boundary "
    "account reads any overlap between the classes as noise, so its fit is no proof that a label "
    "was flipped. 'none' is plain logistic regression, which has the same likelihood as symmetric "
    "logistic boundary noise: no data can tell those two apart."
)
CAVEAT_AMONG_CLASSES = (
    "Doubt is a reason to look at a row, not a finding that its label is wrong: a correct label "
    "on an unusual row earns it too. Both accounts assume straight boundaries, and overlap between "
    "two classes can pass for flips between them."
)
_LEGEND = (
    "log_likelihood is held out, and a mean over the rows. pos and neg are the flip rates of "
    "classes {positive!r} and {negative!r}. lam below 1 means that the noise reaches further "
    "from the boundary on the side of {positive!r}."
)
_WIDTH = 100
_SHOWN_FLIPS, _LEAST_FLIP = 5, 0.005

Records = Sequence[Mapping[str, Any]]


def conclusion(accounts: Records) -> str:
    """Which account fits best, with its estimates, and which others fit as well."""
    best, *others = accounts
    estimates = [f"{key} = {best[key]:.3g}" for key in ("pos", "neg", "lam") if best[key]]
    detail = f" ({', '.join(estimates)})" if estimates else ""
    level = [repr(other["account"]) for other in others if not other["told_apart"]]
    verdict = (
        f"but these data cannot tell it from {', '.join(level)}"
        if level
        else "and these data tell it from every other account tried"
    )
    return f"The account {best['account']!r}{detail} fits best, {verdict}."


def dropped(rows: Sequence[int]) -> str:
    listed = ", ".join(map(str, rows[:10])) + (", ..." if len(rows) > 10 else "")
    return (
        f"Rows with a missing cell are not ranked: {len(rows):,} of them (row {listed}). "
        "--missing impute (missing='impute') keeps those that have a label."
    )


def failures(accounts: Records) -> str | None:
    counts = [f"{one['account']} {one['failed']}" for one in accounts if one["failed"]]
    if not counts:
        return None
    return f"Some fits did not converge, and count as they stand: {', '.join(counts)}."


def findings(attrs: Mapping[str, Any]) -> str:
    """The table of accounts, how to read it, the conclusion and the caveat."""
    table = pd.DataFrame(attrs["accounts"]).drop(columns=["model", "failed"])
    table["told_apart"] = ["best", *("yes" if told else "no" for told in table["told_apart"][1:])]
    table = table.astype(dict.fromkeys(("pos", "neg", "lam"), float))
    width = table["account"].str.len().max()
    formats = {
        "account": lambda name: name.ljust(width),
        **dict.fromkeys(("log_likelihood", "difference", "standard_error"), "{:.4f}".format),
        **dict.fromkeys(("pos", "neg", "lam"), "{:.3f}".format),
        "alpha": "{:.3g}".format,
    }
    legend = _LEGEND.format_map(attrs)
    if "transition" in attrs:
        table, legend = table.drop(columns=["pos", "neg", "lam"]), _largest_flips(attrs)
    shown = table.to_string(index=False, na_rep="-", formatters=formats)
    paragraphs = (legend, attrs["conclusion"], attrs["caveat"])
    return "\n\n".join([shown, *map(_wrapped, paragraphs)])


def _largest_flips(attrs: Mapping[str, Any]) -> str:
    flips = pd.DataFrame(attrs["transition"], attrs["classes"], attrs["classes"]).stack()
    listed = [
        f"{true!r} as {observed!r} {chance:.2f}"
        for (true, observed), chance in flips.sort_values(ascending=False).items()
        if true != observed and chance >= _LEAST_FLIP
    ]
    return (
        "log_likelihood is held out, and a mean over the rows. The class-conditional account's "
        f"likeliest flips: {', '.join(listed[:_SHOWN_FLIPS]) or f'none reaches {_LEAST_FLIP}'}."
    )


def report(attrs: Mapping[str, Any]) -> str:
    """Everything that report.txt says."""
    warned = [attrs["dropped_rows"] and dropped(attrs["dropped_rows"]), failures(attrs["accounts"])]
    parts = [*attrs["descriptions"], *map(_wrapped, filter(None, warned)), findings(attrs)]
    return "\n\n".join(parts) + "\n"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_on_hyphens=False)
