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
    assert "too large" not in log.stdout
    command = ["pdftotext", "-layout", f"{name}.pdf", "-"]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8").stdout


def test_cells_show_the_mean_the_best_and_both_tests():
    table = crossed(model=["logistic", "far", "near", "same"], repeat=range(40))
    wobble = np.resize([0.02, -0.02], len(table)) * (table.model != "logistic")
    means = table.model.map({"logistic": 0.7, "far": 0.8, "near": 0.685, "same": 0.7})
    text = jn.latex_table(table.assign(accuracy=means + wobble), baseline="logistic")
    (line,) = (line for line in text.splitlines() if line.startswith("d &"))
    assert line.removesuffix(r" \\").split(" & ")[2:] == [
        r"$70.0 \pm 0.0$",
        r"$\mathbf{80.0} \pm 0.6$\rlap{$^{++}$}",
        r"$68.5 \pm 0.6$\rlap{$^{-}$}",
        r"$70.0 \pm 0.6$",
    ]
    assert "not another sample" in text


def test_a_mark_stands_at_each_value_of_a_penalty_that_its_model_lacks():
    table = joined(crossed(), crossed(model=["asym"], beta=[1.0, 2.0]))
    table["log_loss"] = table.accuracy - 0.5 * (table.model == "hinge")
    text = jn.latex_table(table, baseline="logistic", metric="log_loss")
    assert text.count("^{++}") == text.count(r"\mathbf{0.") == 2


def test_any_names_compile_alone_and_inside_a_paper(tmp_path):
    table = crossed(data=["*", "[d]"], noise=[string.punctuation, "a\n\nb"], model=NAMES)
    (tmp_path / "table.tex").write_text(jn.latex_table(table, baseline=NAMES[1]), "utf-8")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        r"\input{table}\input{table}The end.\end{document}"
    )
    for name in ("table", "paper"):
        text = compiled(tmp_path, name)
        for words in ("loss&50%", r"\input{x}$#", "[a]<b>|--", "[d]", "α [U+5B57]"):
            assert words in text
    assert "The end." in text


def test_a_large_table_loses_no_cell(tmp_path):
    table = crossed(data=range(40), model=list("abcdefghi"), rate=np.arange(20) / 50, repeat=[0])
    (tmp_path / "table.tex").write_text(jn.latex_table(table.assign(accuracy=0.777)), "utf-8")
    assert compiled(tmp_path, "table").count("77.7") == len(table)
