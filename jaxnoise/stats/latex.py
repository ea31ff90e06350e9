"""`latex_table`: a study's means as a booktabs table."""

import math
import textwrap
import unicodedata
from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxnoise.stats import captions, settings
from jaxnoise.stats.contrasts import differences
from jaxnoise.stats.inference import DECIMALS, LEVEL
from jaxnoise.stats.metrics import KNOWN_METRICS
from jaxnoise.stats.results import Kind, Results
from jaxnoise.stats.summary import means

# What one float holds on a page of the article class.
_MOST_LINES, _MOST_MODELS = 42, 12
_MODELS_IN_A_COLUMN = 3  # of a page with two; a table of more spans both
_MOST_WAITING = 10  # floats that LaTeX can keep before it must place them
_HEADING_WIDTH = 11  # letters
_OPENING = r"""% \input this after \usepackage{booktabs,graphicx}, or compile it alone.
% To refer to the table, put \def\jnlabel{tab:NAME} before the \input.
\ifdefined\section\def\jnend{}\else
\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\def\jnend{\end{document}}\fi
% A letter that pdfLaTeX lacks shows as its code. XeLaTeX and LuaLaTeX take it from your font.
\providecommand{\jnletter}[2]{\ifdefined\Umathchar#1\else[#2]\fi}
% A table that is a little too wide shrinks, and a wider one is turned. Both need graphicx.
\ifdefined\jnbox\else\newsavebox{\jnbox}\fi
\providecommand{\jnfit}{\ifdefined\rotatebox
  \ifdim\wd\jnbox>1.25\linewidth\ifdim\wd\jnbox>\dimexpr\ht\jnbox+\dp\jnbox\relax
    \ifdim\wd\jnbox>0.85\textheight\sbox{\jnbox}{\resizebox{0.85\textheight}{!}{\usebox{\jnbox}}}\fi
    \sbox{\jnbox}{\rotatebox{90}{\usebox{\jnbox}}}\fi\fi
  \ifdim\wd\jnbox>\linewidth\sbox{\jnbox}{\resizebox{\linewidth}{!}{\usebox{\jnbox}}}\fi\fi
  \makebox[\linewidth]{\usebox{\jnbox}}}"""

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
    + and - mark what `contrast` finds better or worse after Holm's correction. The text compiles
    alone, or as the argument of `\\input`. Up to twelve models stay in one table, which shrinks or
    turns to fit the page. A long table continues over several floats.

    Cells are in percent, but for log loss. A table of more than three models spans both columns of
    a page, and more than twelve are split, with the baseline in each part. To refer to the table,
    put `\\def\\jnlabel{tab:main}` before its `\\input`.

    Names are escaped. Under pdfLaTeX, a letter that is neither lower-case Greek nor Latin with a
    common accent shows as its code, such as [U+5B57]. XeLaTeX and LuaLaTeX take it from your font.
    """
    results = Results.of(table)
    results.require(metric)
    cells = settings.broadcast(settings.as_variants(means(results, metric)))
    keys = settings.matched(cells)
    cells["line"] = settings.grouped(cells, keys).ngroup()
    merit = (cells["mean"] * KNOWN_METRICS[metric].direction).round(DECIMALS)
    cells["is_best"] = merit == merit.groupby(cells["line"]).transform("max")
    cells["mark"] = ""
    if baseline is not None:
        tests = differences(results, baseline, metric)
        baseline = tests["baseline"].iloc[0]
        cells["mark"] = _marks(cells, tests, metric)
    cells["text"] = [_cell(cell, metric) for _, cell in cells.iterrows()]

    lines = cells.drop_duplicates("line").set_index("line")
    # A noise's name is long, so it heads a block of lines instead of taking a column.
    block = "protocol" if results.kind is Kind.COMPARISON else "noise"
    lines = lines.iloc[settings.grouped(lines, [block]).ngroup().argsort(kind="stable")]
    shown = {*settings.varying(settings.without_derived(lines), keys), "data", "rate"} - {block}
    blocks = pd.Index([captions.setting_in_words(block, name) for name in lines[block]])
    labels = lines[[name for name in keys if name in shown]].set_axis(blocks)
    body = cells.pivot(index="line", columns="model", values="text").loc[lines.index].fillna("--")

    names = captions.readable_names(results.variants)
    caption = _caption(results, metric, baseline and names[baseline])
    floats: list[str] = []
    for rows in _rows_of_floats(blocks):
        for models in _models_of_floats(results.variants, baseline):
            part = body.iloc[rows][models].rename(columns=names)
            floats.append("\n".join(_float(labels.iloc[rows], part, caption)))
            floats[-1] += "\n\\clearpage" * (len(floats) % _MOST_WAITING == 0)
            caption = "Continued."
    return "\n".join([_OPENING, *floats, "\\jnend\n"])


def _rows_of_floats(blocks: pd.Index) -> Iterator[slice]:
    """As many rows as fit in each float, where a block's heading takes a line and a half."""
    start, height = 0, 0.0
    for row, block in enumerate(blocks):
        height += 1 if row > start and block == blocks[row - 1] else 2.5
        if height > _MOST_LINES:
            yield slice(start, row)
            start, height = row, 2.5
    yield slice(start, len(blocks))


def _models_of_floats(models: list[str], baseline: str | None) -> list[list[str]]:
    """All the models if they fit in one float; or else equal parts, each with the baseline."""
    if len(models) <= _MOST_MODELS:
        return [models]
    repeated = [] if baseline is None else [baseline]
    others = [model for model in models if model != baseline]
    parts = math.ceil(len(others) / (_MOST_MODELS - len(repeated)))
    return [[*repeated, *part] for part in np.array_split(np.array(others, object), parts)]


def _marks(cells: pd.DataFrame, tests: pd.DataFrame, metric: str) -> list[str]:
    """For each cell, + or - if its difference from the baseline is significant."""
    is_ahead = tests["difference"] * KNOWN_METRICS[metric].direction > 0
    marks = np.where(tests["holm_p"] < LEVEL, np.where(is_ahead, "+", "-"), "")
    keys = [*settings.matched(cells), "model"]
    tests = settings.as_variants(tests).reindex(columns=keys).assign(mark=marks)
    # Among the cells, a pair that lacks a penalty stands at each value that a third model has.
    both = settings.broadcast(pd.concat([cells[keys].assign(mark=None), tests]))
    return list(settings.grouped(both, keys)["mark"].transform("first").fillna("")[: len(cells)])


def _cell(cell: pd.Series, metric: str) -> str:
    if np.isnan(cell["mean"]):
        return "--"
    value, half = (
        f"{100 * number:.1f}" if KNOWN_METRICS[metric].is_share else f"{number:.3f}"
        for number in (cell["mean"], cell["high"] - cell["mean"])
    )
    text = rf"\mathbf{{{value}}}" if cell["is_best"] else value
    text += rf" \pm {half}" if np.isfinite(cell["high"]) else ""
    return f"${text}$" + (rf"\rlap{{$^{{{cell['mark']}}}$}}" if cell["mark"] else "")


def _float(labels: pd.DataFrame, body: pd.DataFrame, caption: str) -> Iterator[str]:
    """The lines of one float. The index of `labels` names each row's block."""
    width = labels.shape[1] + body.shape[1]
    environment = "table" if body.shape[1] <= _MODELS_IN_A_COLUMN else "table*"
    headings = [escape(settings.setting_of(name).heading) for name in labels]
    yield rf"\begin{{{environment}}}[htbp]"
    yield rf"\caption{{{caption}}}"
    yield r"\ifdefined\jnlabel\label{\jnlabel}\global\let\jnlabel\jnundefined\fi"
    yield r"\medskip\footnotesize\setlength{\tabcolsep}{4pt}\medmuskip=0mu"
    yield r"\begin{lrbox}{\jnbox}"
    yield rf"\begin{{tabular}}{{@{{}}{'l' * labels.shape[1]}{'c' * body.shape[1]}}}"
    yield r"\toprule"
    yield " & ".join([*headings, *map(_heading, body)]) + r" \\"
    above = None
    for (block, *own), texts in zip(labels.itertuples(), body.to_numpy(), strict=True):
        if above is None or block != above[0]:
            yield r"\midrule"
            yield rf"\multicolumn{{{width}}}{{@{{}}l}}{{\emph{{{escape(block)}}}}} \\"
        data, *others = ("--" if pd.isna(one) else escape(settings.value_text(one)) for one in own)
        yield " & ".join(["" if (block, data) == above else data, *others, *texts]) + r" \\"
        above = block, data
    yield from (r"\bottomrule", r"\end{tabular}", r"\end{lrbox}\jnfit", rf"\end{{{environment}}}")


def _heading(name: str) -> str:
    """A model's name, on several lines if one would be wider than its numbers."""
    lines = textwrap.wrap(name.replace(" = ", "="), _HEADING_WIDTH, break_long_words=False)
    if len(lines) < 2:
        return escape("".join(lines))
    stacked = r"\\".join(rf"\strut {escape(line)}" for line in lines)
    return rf"\shortstack{{{stacked}}}"


def _caption(results: Results, metric: str, baseline: str | None) -> str:
    unit = r" (\%)" if KNOWN_METRICS[metric].is_share else ""
    interval = r" $\pm$ 95\% interval" if captions.has_intervals(results, [metric]) else ""
    estimate = [f"mean{interval} {captions.over_repeats(results)}"]
    estimate += captions.interval_notes(results, [metric])
    sentences = [
        f"{KNOWN_METRICS[metric].label}{unit}: {', '.join(estimate)}.",
        "The best mean of each row is bold.",
    ]
    if baseline is not None and interval:
        sentences.append(
            rf"$^{{+}}$ and $^{{-}}$: better and worse than {escape(baseline)} by the matching "
            r"paired $t$-test at 5\%, with Holm's correction."
        )
    notes = captions.result_notes(results, [metric])
    if units := captions.additive_units(results).dropna().unique().tolist():
        notes.insert(0, f"additive noise's rate is a standard deviation, in {' or '.join(units)}")
    return " ".join([*sentences, *(escape(captions.sentence(note)) for note in notes)])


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
