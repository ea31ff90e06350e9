"""An audit's findings in plain words, from its `attrs`."""

from collections.abc import Mapping, Sequence
from typing import Any

from jaxnoise.data.cells import listing, quote

_DOUBT = (
    "Doubt is a reason to look at a row, not a finding that its label is wrong: a correct label "
    "on an unusual row earns it too. A mistake that the labellers make consistently is learnt as "
    "the truth, and is not counted. "
)
CAVEAT = _DOUBT + (
    "Every account assumes one straight boundary, and a boundary account reads any overlap between "
    "the classes as noise. 'none' is plain logistic regression, which has the same likelihood as "
    "symmetric logistic boundary noise: no data can tell those two apart."
)
CAVEAT_AMONG_CLASSES = _DOUBT + "Both accounts assume straight boundaries."
CAVEAT_OF_PROBABILITIES = _DOUBT + (
    "The probabilities must be out of fold: a model that was trained on a row repeats its label. "
    "A region that the model gets wrong can pass for flips."
)
_SHOWN_FLIPS = 3

Attrs = Mapping[str, Any]


def answer(attrs: Attrs) -> str:
    """How many labels look wrong, between which classes, and how many rows to check."""
    parts = _how_many(attrs), _to_check(attrs), _by_class(attrs)
    return " ".join(filter(None, parts))


def _how_many(attrs: Attrs) -> str:
    estimate, low, high = (attrs["wrong"][key] for key in ("estimate", "low", "high"))
    rows, disagree = (sum(one[key] for one in attrs["by_class"]) for key in ("rows", "disagree"))
    likely = f"The likely range is {low:,} to {high:,}, not counting consistent mistakes."
    if attrs["answer"] == "noise":
        others = f"The model disagrees with {disagree - estimate:,} more, wrong or only hard."
        sentences = (
            f"About {estimate:,} of the {rows:,} labels {'looks' if estimate == 1 else 'look'} "
            f"wrong ({estimate / rows:.1%}). {likely}",
            _between(attrs),
            others if disagree > 1.5 * estimate else None,
        )
        return " ".join(filter(None, sentences))
    if attrs["answer"] == "no sign":
        seen = f"None of the {rows:,} labels disagrees with the model."
        if disagree:
            seen = (
                f"The model disagrees with {disagree:,} of the {rows:,} labels, as it would near "
                "any boundary."
            )
        return f"No sign of noise. {seen} {likely.replace('range', 'range of wrong labels')}"
    opening = "These data cannot tell how many labels are wrong."
    if high == rows:
        lost = [one["label"] for one in attrs["by_class"] if not one["recognised"]]
        named = "any class" if lost == attrs["classes"] else listing(lost)
        return f"{opening} The model finds no rows that clearly belong to {named}."
    hint = f" If they are flips, there are about {estimate:,}." if estimate else ""
    return (
        f"{opening} The model disagrees with {disagree:,} of the {rows:,} labels, but overlap "
        f"between the classes, a bend in their boundary or too few rows could explain that.{hint} "
        + likely
    )


def _between(attrs: Attrs) -> str | None:
    if not (flips := attrs["flips"]):
        return None
    each = [
        f"{one['rows']:,} labelled {quote(one['label'])} "
        f"{'looks' if one['rows'] == 1 else 'look'} like {quote(one['suggested'])}"
        for one in flips[:_SHOWN_FLIPS]
    ]
    share = sum(one["rows"] for one in flips[:_SHOWN_FLIPS]) / attrs["wrong"]["estimate"]
    if share < 0.2:
        return f"They are spread over {len(flips):,} pairs of classes; at most, about {each[0]}."
    return f"{'Most often' if len(flips) > _SHOWN_FLIPS else 'Of those'}, about {_and(each)}."


def _to_check(attrs: Attrs) -> str:
    if not (suspects := attrs["suspects"]):
        return "No row stands out as worth checking."
    rows, are, they = (
        ("row", "is", "it") if suspects == 1 else (f"{suspects:,} rows", "are", "they")
    )
    hedge = "" if attrs["answer"] == "noise" else f", though {they} may only be unusual"
    return f"The first {rows} of the ranking {are} worth checking{hedge}."


def _by_class(attrs: Attrs) -> str | None:
    classes = attrs["by_class"]
    rows, top = (sum(one[key] for one in classes) for key in ("rows", "most_doubtful"))
    if rare := [one for one in classes if one["label"] in attrs["rare_classes"]]:
        share, doubted = (sum(one[key] for one in rare) for key in ("rows", "most_doubtful"))
        return (
            f"Doubt here mostly follows the rare class{'es' * (len(rare) > 1)} "
            f"{listing(attrs['rare_classes'])}, with {share / rows:.1%} of the rows but "
            f"{doubted:,} of the {top:,} most doubtful. A label can be doubted just for being "
            "rare, so compare rows within a class."
        )
    lost = [one["label"] for one in classes if not one["recognised"]]
    if lost and attrs["wrong"]["high"] < rows:
        listed = sum(one["suspects"] for one in classes if not one["recognised"])
        return (
            f"The model cannot recognise {listing(lost)}, so the estimate leaves those rows out"
            + (f", though the rows to check include {listed:,} of them." if listed else ".")
        )
    return None


def of_accounts(attrs: Attrs) -> str:
    """Which account fits best, unless naming one would mislead."""
    best, *others = accounts = attrs["accounts"]
    if attrs["answer"] == "no sign":
        return "There is no noise for an account to explain."
    if attrs["bent"]:
        return "The boundary seems to bend. The accounts take it as straight, so none applies."
    flips_seen = attrs["answer"] == "noise"
    if (
        not flips_seen
        and not next(one for one in accounts if one["account"] == "none")["told_apart"]
    ):
        return "No account of noise fits clearly better than 'none'."
    estimates = [f"{key} = {best[key]:.3g}" for key in ("pos", "neg", "lam") if best[key]]
    detail = f" ({', '.join(estimates)})" if estimates else ""
    level = [repr(other["account"]) for other in others if not other["told_apart"]]
    rivals = (
        f"but not clearly better than {_and(level)}"
        if level
        else "and these data tell it from every other account tried"
    )
    hedge = "" if flips_seen else " Overlap, or a bend in the boundary, can look the same."
    return f"The account {best['account']!r}{detail} fits best, {rivals}.{hedge}"


def _and(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
