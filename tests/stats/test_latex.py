import re
import shutil
import string
import subprocess

import numpy as np
import pytest

import jaxnoise as jn
from tests.fixtures.tables import crossed, joined

NAMES = ["my_loss&50%", r"\input{x}$#^~", "[a]<b>|--", "é ą α 字 я"]


def compiled(folder, name):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex with booktabs, and pdftotext")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", name]
    log = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    assert log.returncode == 0, log.stdout[-1500:]
    assert "too large" not in log.stdout and "Overfull" not in log.stdout
    command = ["pdftotext", "-layout", f"{name}.pdf", "-"]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8").stdout


def test_cells_show_the_mean_the_best_and_the_corrected_test():
    table = crossed(model=["logistic", "far", "near", "bad"], repeat=range(40))
    wobble = np.resize([0.02, -0.02], len(table)) * np.where(table.model == "logistic", -1, 1)
    means = table.model.map({"logistic": 0.7, "far": 0.8, "near": 0.68, "bad": 0.6})
    text = jn.latex_table(table.assign(accuracy=means + wobble), baseline="logistic")
    (line,) = (line for line in text.splitlines() if line.startswith("d &"))
    # t(39) × √(1/40 + 20/80) × 0.0203 is 0.0215. Uncorrected, `near` would have a mark too.
    assert line.removesuffix(r" \\").split(" & ")[2:] == [
        r"$70.0 \pm 2.1$",
        r"$\mathbf{80.0} \pm 2.1$\rlap{$^{+}$}",
        r"$68.0 \pm 2.1$",
        r"$60.0 \pm 2.1$\rlap{$^{-}$}",
    ]
    assert "Nadeau and Bengio" in text


def test_a_mark_stands_at_each_value_of_a_penalty_that_its_model_lacks():
    table = joined(crossed(), crossed(model=["asym"], beta=[1.0, 2.0]))
    table["log_loss"] = table.accuracy - 0.5 * (table.model == "hinge")
    text = jn.latex_table(table, baseline="logistic", metric="log_loss")
    assert text.count(r"\rlap{$^{+}$}") == text.count(r"\mathbf{0.") == 2


def test_any_names_compile_alone_and_inside_a_paper(tmp_path):
    table = crossed(data=["*", "[d]"], noise=[string.punctuation, "a\n\nb"], model=NAMES)
    (tmp_path / "table.tex").write_text(jn.latex_table(table, baseline=NAMES[1]), "utf-8")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\textwidth=500pt\begin{document}"
        r"\input{table}\input{table}The end.\end{document}"
    )
    for name in ("table", "paper"):
        text = compiled(tmp_path, name)
        for words in ("loss&50%", r"\input{x}$#", "[a]<b>|--", "[d]", "α [U+5B57]"):
            assert words in text
    assert "The end." in text


@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_ten_models_stay_in_one_table_that_fits_the_page(tmp_path, columns):
    models = ["logistic", "mlp:loss=mine:capped,hidden=16", *(f"forward-loss{k}" for k in range(8))]
    noises = ["uniform", "class-conditional:pos=0.3,neg=0.1", "instance"]
    table = crossed(
        data=["pima", "wdbc", "ionosphere"], noise=noises, rate=[0, 0.2, 0.4], model=models
    )
    text = jn.latex_table(table, baseline="logistic")
    assert text.count(r"\begin{table") == 1 and "loss=" not in text and "capped" in text
    assert "class-conditional noise (pos = 0.3, neg = 0.1)" in text
    (tmp_path / "table.tex").write_text(text, "utf-8")
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs,graphicx}}"
        r"\begin{document}\input{table}\end{document}"
    )
    assert compiled(tmp_path, "paper").count("±") == 27 * 10 + 1


def test_more_models_are_split_with_the_baseline_in_each_part():
    text = jn.latex_table(crossed(model=list("abcdefghijklmno")), baseline="c")
    assert re.findall(r"data & rate & (.*) \\\\", text) == [
        " & ".join(p) for p in ("cabdefgh", "cijklmno")
    ]


def test_a_large_table_loses_no_cell(tmp_path):
    table = crossed(data=range(40), model=list("abcdefghi"), rate=np.arange(20) / 50, repeat=[0])
    (tmp_path / "table.tex").write_text(jn.latex_table(table.assign(accuracy=0.777)), "utf-8")
    assert compiled(tmp_path, "table").count("77.7") == len(table)


def test_the_caption_gives_the_units_of_additive_noise():
    assert "in SDs of each training column" in jn.latex_table(crossed(noise=["additive"]))
    assert "SDs" not in jn.latex_table(crossed())


def test_a_paper_labels_the_next_table_alone(tmp_path):
    (tmp_path / "table.tex").write_text(jn.latex_table(crossed()))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        r"\input{table}\def\jnlabel{tab:main}\input{table}\input{table}\end{document}"
    )
    compiled(tmp_path, "paper.tex")
    labels = re.findall(r"\\newlabel\{(.*?)\}\{\{(\d)", (tmp_path / "paper.aux").read_text())
    assert labels == [("tab:main", "2")]
