"""`latex_table`: a study's means as a booktabs table."""

import itertools
import unicodedata
from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxnoise.stats import scores, settings
from jaxnoise.stats.contrasts import contrast
from jaxnoise.stats.inference import DECIMALS, LEVEL
from jaxnoise.stats.summary import summarize

# What one float holds on a page of the article class. LaTeX can keep only so many waiting.
_ROWS, _MODELS, _WAITING = 32, 4, 10
_OPENING = r"""% \input this after \usepackage{booktabs}, or compile it alone.
\ifdefined\section\def\jnend{}\else
\documentclass{article}\usepackage{booktabs}\begin{document}\def\jnend{\end{document}}\fi
% A letter that pdfLaTeX lacks shows as its code. XeLaTeX and LuaLaTeX take it from your font.
\providecommand{\jnletter}[2]{\ifdefined\Umathchar#1\else[#2]\fi}"""
_HEADINGS = {"train_size": "rows", "alpha": "α", "beta": "β"}

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi mathrm{o} pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
_SYMBOLS = {
    **{c: "\\" + c for c in "&%$#_{}"},
    **{c: "{" + c + "}" for c in "[]*"},  # which a row's end would take as its own
    **{chr(ord("α") + i): rf"$\{name}$" for i, name in enumerate(_GREEK.split())},
    **{c: c for c in "ßæÆœŒøØłŁ"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def latex_table(
    table: pd.DataFrame, *, baseline: str | None = None, metric: str = "accuracy"
) -> str:
    """LaTeX for a booktabs table, with a row for each setting and a column for each model.

    A cell has the mean and half its 95% interval, and each row's best is bold. With a `baseline`,
    + and - mark what `contrast` finds better or worse after Holm's correction, doubled where its
    corrected test agrees. The text compiles alone, or as the argument of `\\input`. A large table
    continues over several floats.
    """
    scores.require_scores(table, metric)
    rows = settings.entries(table)
    cells = _contending(summarize(rows))
    keys = [*settings.conditions(cells), *settings.dials(cells)]
    cells["mark"] = ""
    if baseline is not None:
        tests = contrast(table, baseline=baseline, metric=metric)
        baseline = tests["baseline"].iloc[0]
        cells["mark"] = _marks(cells, tests, metric)
    merit = (cells[metric] * scores.direction(metric)).round(DECIMALS)
    best = merit == settings.grouped(cells.assign(merit=merit), keys)["merit"].transform("max")
    cells["text"] = [
        _cell(*cell, percent=metric != "log_loss")
        for cell in zip(cells[metric], cells[f"{metric}_high"], best, cells["mark"], strict=True)
    ]

    cells["line"] = settings.grouped(cells, keys).ngroup()
    body = cells.pivot(index="line", columns="model", values="text").fillna("--")
    lines = cells.drop_duplicates("line").set_index("line")
    # A noise's name is long, so it heads a block of lines instead of taking a column.
    block = "noise" if "noise" in lines else "protocol"
    lines = lines.iloc[settings.grouped(lines, [block]).ngroup().argsort(kind="stable")]
    shown = {*settings.varying(settings.aligned(lines), keys), "data", "rate"} - {block}
    labels = lines[[name for name in keys if name in shown]].set_axis(lines[block])

    models, body = cells["model"].unique(), body.loc[lines.index]
    caption = _caption(table, cells, metric, baseline)
    floats: list[str] = []
    for top, left in itertools.product(range(0, len(body), _ROWS), range(0, len(models), _MODELS)):
        part = body.iloc[top : top + _ROWS][models[left : left + _MODELS]]
        text = "Continued." if floats else caption
        floats.append("\n".join(_float(labels.iloc[top : top + _ROWS], part, text)))
        floats[-1] += "\n\\clearpage" * (len(floats) % _WAITING == 0)
    return "\n".join([_OPENING, *floats, "\\jnend\n"])


def _contending(rows: pd.DataFrame) -> pd.DataFrame:
    return settings.spread(rows.assign(model=settings.contenders(rows)), settings.dials(rows))


def _marks(cells: pd.DataFrame, tests: pd.DataFrame, metric: str) -> list[str]:
    lead = tests["difference"] * scores.direction(metric)
    strength = (tests["holm_p"] < LEVEL) * (1 + (tests["corrected_holm_p"] < LEVEL))
    marks = [("+" if ahead else "-") * n for ahead, n in zip(lead > 0, strength, strict=True)]
    keys = [*settings.conditions(cells), *settings.dials(cells), "model"]
    tests = tests.assign(model=settings.contenders(tests)).reindex(columns=keys).assign(mark=marks)
    # Among the cells, a pair that lacks a penalty stands at each value that a third model has.
    both = pd.concat([cells[keys].assign(mark=None), tests], ignore_index=True)
    both = settings.spread(both, settings.dials(cells))
    return list(settings.grouped(both, keys)["mark"].transform("first").fillna("")[: len(cells)])


def _cell(mean: float, high: float, best: bool, mark: str, *, percent: bool) -> str:
    if not np.isfinite(mean):
        return "--"
    value, half = (f"{100 * x:.1f}" if percent else f"{x:.3f}" for x in (mean, high - mean))
    text = rf"\mathbf{{{value}}}" if best else value
    text += rf" \pm {half}" if np.isfinite(high) else ""
    return f"${text}$" + (rf"\rlap{{$^{{{mark}}}$}}" if mark else "")


def _float(labels: pd.DataFrame, body: pd.DataFrame, caption: str) -> Iterator[str]:
    """The lines of one float. The index of `labels` names each line's block."""
    width = labels.shape[1] + body.shape[1]
    headings = [_HEADINGS.get(name, name.removeprefix("noise_")) for name in labels]
    yield from (r"\begin{table}[htbp]", r"\centering\footnotesize", rf"\caption{{{caption}}}")
    yield r"\smallskip"
    yield rf"\begin{{tabular}}{{{'l' * labels.shape[1]}{'c' * body.shape[1]}}}"
    yield r"\toprule"
    yield " & ".join(map(escape, [*headings, *body])) + r" \\"
    above = None
    for (block, *own), texts in zip(labels.itertuples(), body.to_numpy(), strict=True):
        if above is None or block != above[0]:
            yield r"\midrule"
            yield rf"\multicolumn{{{width}}}{{l}}{{\emph{{{escape(block)}}}}} \\"
        data, *others = map(_label, own)
        yield " & ".join(["" if (block, data) == above else data, *others, *texts]) + r" \\"
        above = block, data
    yield from (r"\bottomrule", r"\end{tabular}", r"\end{table}")


def _label(value: object) -> str:
    return "--" if pd.isna(value) else escape(f"{value:g}" if isinstance(value, float) else value)


def _caption(table: pd.DataFrame, cells: pd.DataFrame, metric: str, baseline: str | None) -> str:
    least, most = cells["repeats"].min(), cells["repeats"].max()
    repeats = f"{most:,}" if least == most else f"{least:,} to {most:,}"
    spread = rf"mean $\pm$ 95\% interval over {repeats} repeats" if most > 1 else "one repeat"
    unit = "" if metric == "log_loss" else r" (\%)"
    sentences = [f"{scores.NAMES[metric]}{unit}: {spread}. The best mean of each row is bold."]
    if baseline is not None:
        sentences.append(
            rf"$^{{+}}$ and $^{{-}}$: better and worse than {escape(baseline)} by a paired "
            r"$t$-test at 5\% with Holm's correction, doubled where Nadeau and Bengio's corrected "
            "test agrees."
        )
    if most > 1 and not scores.draws_fresh_rows(table).all():
        tests = "" if baseline is None else " and single marks"
        sentences.append(f"Intervals{tests} cover the splits and the noise, not another sample.")
    if oracles := scores.oracles(table):
        sentences.append(f"Tuned on clean labels, as an oracle: {escape(', '.join(oracles))}.")
    if "best-of-grid" in set(table.get("protocol", ())):
        sentences.append("Best-of-grid is optimistic.")
    if failed := scores.failures(table).sum():
        sentences.append(f"Fits that did not converge, whose scores count: {failed:,}.")
    if empty := (cells["repeats"] > cells[f"{metric}_n"]).sum():
        sentences.append(f"Cells in which some repeats have no score: {empty:,}.")
    return " ".join(sentences)


def escape(text: object) -> str:
    """LaTeX that prints `text` as written, under any engine and with no package."""
    escaped = "".join(map(_letter, unicodedata.normalize("NFC", str(text))))
    return escaped.replace("--", "-{}-").replace("--", "-{}-")  # twice, for an odd run


def _letter(letter: str) -> str:
    if letter in _SYMBOLS:
        return _SYMBOLS[letter]
    if not letter.isprintable():
        return " "
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{base}}}"
    return letter if letter.isascii() else rf"\jnletter{{{letter}}}{{U+{ord(letter):04X}}}"
