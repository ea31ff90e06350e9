"""An audit's findings in plain words, from its `attrs`."""

from collections.abc import Mapping
from typing import Any

from jaxnoise.core.names import with_and
from jaxnoise.data.cells import count, listing, quote
from jaxnoise.studies.audit.checked import margin

_DOUBT = (
    "Doubt is a reason to look at a row, not a finding that its label is wrong: a correct label "
    "on an unusual row earns it too. A mistake that the labellers make consistently is learnt as "
    "the truth, and only checked rows can show it. "
)
CAVEAT = _DOUBT + (
    "Every noise model assumes one straight boundary, and those of boundary noise read any overlap "
    "between the classes as noise. 'none' is plain logistic regression, which has the same "
    "likelihood as symmetric logistic boundary noise: no data can tell those two apart."
)
CAVEAT_OF_TWO_MODELS = _DOUBT + "Both noise models assume straight boundaries."
CAVEAT_OF_PROBABILITIES = _DOUBT + (
    "The probabilities must be out of fold: a model that was trained on a row repeats its label. "
    "A region that the model gets wrong can pass for flips."
)
_SHOWN_FLIPS, _USUAL_SAMPLE = 3, 100

Attrs = Mapping[str, Any]


def answer(attrs: Attrs) -> str:
    """How many labels are wrong, between which classes, and what to check."""
    parts: list[str | None]
    if attrs["checked"]:
        parts = [_from_checked_rows(attrs), _worth_checking(attrs)]
    else:
        parts = [_from_labels_alone(attrs), _worth_checking(attrs), _by_class(attrs)]
    return " ".join(filter(None, [*parts, _next_step(attrs)]))


def _total(attrs: Attrs, key: str) -> int:
    return sum(one[key] for one in attrs["by_class"])


def _at_least(low: int, rows: int) -> str:
    return f"At least {low:,} of the {rows:,} labels {'is' if low == 1 else 'are'} wrong"


def _from_labels_alone(attrs: Attrs) -> str:
    rows, disagree, low = _total(attrs, "rows"), _total(attrs, "disagree"), attrs["wrong"]["low"]
    if attrs["answer"] == "noise":
        pairs = [
            f"{quote(one['label'])} in place of {quote(one['suggested'])}"
            for one in attrs["flips"][:_SHOWN_FLIPS]
        ]
        commonest = f" The commonest {'is' if len(pairs) == 1 else 'are'} {with_and(pairs)}."
        return (
            f"{_at_least(low, rows)} ({low / rows:.1%}), if the model is right where it is surest: "
            f"they disagree with it even there, as random flips do.{commonest if pairs else ''} "
            "Mistakes that follow the features are not counted, and can be far more."
        )
    if attrs["answer"] == "no sign":
        seen = f"None of the {rows:,} labels disagrees with the model."
        if disagree:
            seen = (
                f"The model disagrees with {disagree:,} of the {rows:,} labels, as it would near "
                "any boundary."
            )
        return f"No sign of noise at random. {seen} Consistent mistakes would not show."
    opening = "These data cannot tell how many labels are wrong."
    if _recognises_too_few(attrs):
        lost = [one["label"] for one in attrs["by_class"] if not one["recognised"]]
        named = "any class" if lost == attrs["classes"] else listing(lost)
        return f"{opening} The model finds no rows that clearly belong to {named}."
    return (
        f"{opening} The model disagrees with {disagree:,} of the {rows:,} labels, but overlap "
        "between the classes, a bend in their boundary, its own errors or too few rows could "
        "explain that."
    )


def _recognises_too_few(attrs: Attrs) -> bool:
    return _total(attrs, "recognised") < 2


def _from_checked_rows(attrs: Attrs) -> str:
    rows, checked = _total(attrs, "rows"), attrs["checked"]
    wrong, accuracy = attrs["wrong"], attrs["accuracy"]
    found = f"{checked['wrong']:,} of the {count(checked['rows'], 'checked row')}"
    if not checked["is_random"]:
        opening = f"{_at_least(wrong['low'], rows)}. " if wrong["low"] else ""
        return (
            f"{opening}The label was wrong in {found}. Those rows do not look drawn at random, "
            "so they only replace their labels, and give no count of the rest and no accuracy."
        )
    counted = (
        f"About {wrong['estimate']:,} of the {rows:,} labels are wrong "
        f"({wrong['estimate'] / rows:.1%}), with a 95% interval of {wrong['low']:,} to "
        f"{wrong['high']:,}: the label was wrong in {found}."
    )
    if checked["rows"] == rows:
        counted = f"The label was wrong in {found}, which are all the rows."
    model = "logistic regression, fitted to the given labels," if attrs["accounts"] else "the model"
    return (
        f"{counted} The true accuracy of {model} is {accuracy['estimate']:.1%} "
        f"({accuracy['low']:.1%} to {accuracy['high']:.1%})."
    )


def _worth_checking(attrs: Attrs) -> str:
    known = attrs["checked"]["wrong"] if attrs["checked"] else 0
    if (suspects := attrs["suspects"] - known) <= 0:
        return f"No {'other ' * bool(attrs['checked'])}row stands out as worth checking."
    rows, are, they = (
        ("row", "is", "it") if suspects == 1 else (f"{suspects:,} rows", "are", "they")
    )
    if known:
        return (
            f"The ranking starts with the wrong labels found; the next {rows} {are} worth checking."
        )
    hedge = "" if attrs["answer"] == "noise" else f", though {they} may only be unusual"
    return f"The first {rows} of the ranking {are} worth checking{hedge}."


def _next_step(attrs: Attrs) -> str | None:
    rows = _total(attrs, "rows")
    if sample := attrs["sample"]:
        worst, at_a_tenth = (margin(sample["rows"], rows, share) for share in (0.5, 0.1))
        return (
            f"Checking the {count(sample['rows'], 'sampled row')} will give the count to within "
            f"{round(worst * rows):,} labels ({100 * worst:.1f} points) either way, or "
            f"{round(at_a_tenth * rows):,} if a tenth are wrong. Then give the answers as "
            "`clean_label`."
        )
    if attrs["wrong"]["high"] is None:
        return (
            "For a count with an interval, have a random sample checked: "
            f"`sample={min(_USUAL_SAMPLE, rows)}`."
        )
    return None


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
    if lost and not _recognises_too_few(attrs):
        listed = sum(one["suspects"] for one in classes if not one["recognised"])
        return f"The model cannot recognise {listing(lost)}, so the count leaves those rows out" + (
            f", though the rows to check include {listed:,} of them." if listed else "."
        )
    return None


def of_noise_models(attrs: Attrs) -> str:
    """Which noise model fits best, unless naming one would mislead."""
    best, *others = records = attrs["accounts"]
    if attrs["answer"] == "no sign":
        return "No noise shows for a noise model to explain."
    if attrs["bent"]:
        return "The boundary seems to bend. The noise models take it as straight, so none applies."
    # Checked rows show that labels are wrong, but not that they were flipped as a model says.
    flips_seen = attrs["answer"] == "noise" and not attrs["checked"]
    if (
        not flips_seen
        and not next(one for one in records if one["account"] == "none")["told_apart"]
    ):
        return "On the labels alone, no noise model fits clearly better than 'none'."
    estimates = [f"{key} = {best[key]:.3g}" for key in ("pos", "neg", "lam") if best[key]]
    detail = f" ({', '.join(estimates)})" if estimates else ""
    level = [repr(other["account"]) for other in others if not other["told_apart"]]
    contrast = (
        f"but not clearly better than {with_and(level)}"
        if level
        else "and these data tell it from every other noise model tried"
    )
    hedge = "" if flips_seen else " Overlap, or a bend in the boundary, can look the same."
    return f"The noise model {best['account']!r}{detail} fits best, {contrast}.{hedge}"
