import gzip

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import jaxnoise as jn
from jaxnoise.datasets import load

HEADER = "dose,income,city,outcome\n"
BODY = "1.5,1200,Oslo,yes\n-2.25,30000,Malmö,no\n0.5,450,Oslo,no\n4,1200,Malmö,yes\n"
CLEAN = HEADER + BODY
X = [[1.5, 1200, 1], [-2.25, 30000, -1], [0.5, 450, 1], [4, 1200, -1]]
Y = [1, -1, -1, 1]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200").replace("30000", "30.000"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "thousands spaces": GERMAN.replace("30000", "30\u00a0000"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "runs of spaces": "  " + CLEAN.replace(",", "   "),
    "spaces and decimal commas": GERMAN.replace(";", " "),
    "numpy's header": "# " + CLEAN.replace(",", " "),
    "stray spaces": CLEAN.replace(",", " , "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "end-of-file mark": CLEAN.encode() + b"\x1a",
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accent": CLEAN.replace("ö", "o\u0308", 1),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "title": "Trial 4, second arm\n\n" + CLEAN,
    "padded details": "Exported by,Ana,,\nRows,4,,\n,,,\n" + CLEAN,
    "group names": "Measured,,Other,\n" + CLEAN,
    "units": HEADER + "mg,EUR,,\n" + BODY,
    "empty rows": CLEAN.replace("no\n", "no\n\n , ,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": HEADER + BODY.replace("\n", ",\n"),
    "separator line": "sep=;\n" + GERMAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "total": CLEAN + "Total,32850,,\n",
    "remark": CLEAN + "Source: the clinic\n",
    "header twice": CLEAN.replace("0.5", HEADER + "0.5"),
    "letter case": CLEAN.replace("outcome", " OUTCOME").replace("yes", "Yes ", 1),
    "full stop": CLEAN.replace("no\n", "no.\n", 1),
    "minus sign": CLEAN.replace("-", "−"),
    "brackets": CLEAN.replace("-2.25", "(2.25)"),
    "currency": CLEAN.replace(",1200", ",$1200").replace(",30", ",$30").replace(",450", ",$450"),
    "R's row names": HEADER + "".join(f"{i},{row}\n" for i, row in enumerate(BODY.split(), 1)),
}


def cells(path, **options):
    return load(path, label="last", **options).frame


@pytest.mark.parametrize("form", SAME)
def test_a_file_reads_the_same_however_it_was_saved(form, save):
    data = load(save(SAME[form]), label="outcome")
    assert_array_equal(data.X, X)
    assert_array_equal(data.y, Y)
    assert_array_equal(data.rows, range(4))
    assert data.features == ("dose", "income", "city")


@pytest.mark.parametrize("form", ["title", "units", "total", "header twice", "windows-1252"])
def test_what_is_skipped_or_assumed_is_reported(form, save):
    usual = load(save(CLEAN), label="outcome").notes
    assert len(load(save(SAME[form]), label="outcome").notes) == len(usual) + 1


@pytest.mark.parametrize(
    "text", [BODY, "A title\n" + BODY, GERMAN.partition("\n")[2], BODY.replace(",", " ")]
)
def test_no_header(text, save):
    data = load(save(text), label="last")
    assert_array_equal(data.X, X)
    assert data.features == ("x1", "x2", "x3")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_at_the_end_of_a_long_file(encoding, save):
    text = "city,x\n" + ("Oslo" + "o" * 500 + ",1\n") * 1000 + "Malmö,2\n"
    assert cells(save(text.encode(encoding)))["city"].iloc[-1] == "Malmö"


def test_a_bar_within_words_is_no_separator(save):
    data = load(save("dose tags\n1 a\n2 a|b\n4 a|c\n8 b|c\n"), label="tags", positive="a")
    assert (data.features, data.X[:, 0].tolist()) == (("dose",), [1, 2, 4, 8])
    assert data.frame["tags"].tolist() == ["a", "a|b", "a|c", "b|c"]


def test_a_table_of_words_with_and_without_a_header(save):
    body = "y,red,spam\nn,blue,ham\ny,blue,ham\nn,red,spam\ny,red,ham\n"
    assert list(cells(save("sent,colour,spam\n" + body))) == ["sent", "colour", "spam"]
    assert cells(save(body)).shape == (5, 3)
    assert cells(save("?,?,ham\n" + body * 2)).shape == (11, 3)


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,label"])
def test_numbers_as_column_names(header, save):
    body = "".join(f"{i}.5,{i * i}.5,{i % 2}\n" for i in range(8))
    table = cells(save(f"{header}\n{body}"))
    assert list(table) == header.split(",")
    assert len(table) == 8


@pytest.mark.parametrize("rows", [1, 2, 4])
def test_a_tiny_population(rows, save):
    population = jn.Population.load(save("x1,x2,label,weight\n" + "1,-1,+1,0.25\n" * rows))
    assert population.features == ("x1", "x2")
    assert population.points.tolist() == [[1, -1]] * rows
    assert population.labels.tolist() == [1] * rows
    assert population.weights.tolist() == [1 / rows] * rows


def test_a_cell_of_several_lines_is_one_cell_and_lines_are_still_counted(save):
    text = 'note,x,y\n"a\nb, c",1,p\nd,2,q\ne,oops,p\n'
    with pytest.raises(ValueError, match="line 5, column 'x'"):
        load(save(text))
    data = load(save(text), drop="x", categorical="note")
    assert data.features == ("note=a b, c", "note=d", "note=e")


def test_codes_with_underscores_are_not_numbers(save):
    assert load(save("x,month\n1,2024_01\n2,2024_02\n"), label="month").negative == "2024_01"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n , \n", "is empty"),
        (HEADER, "no data rows"),
        (CLEAN.replace("450", "lots"), "line 4, column 'income': 'lots' is not a number"),
        (CLEAN.replace("1.5", "high"), "line 2, column 'dose': 'high'"),
        (CLEAN.replace("450", "#DIV/0!"), "line 4, column 'income'"),
        (CLEAN.replace("450", "45%"), "line 4, column 'income'"),
        (CLEAN.replace("0.5", '"0,5"'), "line 4, column 'dose'"),
        (CLEAN.replace("450", "1e999"), "line 4, column 'income'.* not a finite number"),
        (CLEAN.replace("450,", ""), "line 4, has 3 cells where the table has 4"),
        (CLEAN.replace("450", "4,50"), "line 4, has 5 cells"),
        (CLEAN.replace("no", '"no', 1), "line 3, has a quote"),
        (BODY.replace("1.5", "high"), "line 1, could be a header.*`header=False`"),
        ('n,outcome\n"1,200",yes\n35,no\n', "line 2.*`decimal="),
        (bytes(range(256)), "not text"),
        ("名前,値\n東京都,1\n大阪府,2\n".encode("shift_jis"), "`encoding="),
        ('[{"a": 1, "b": 2}]', "JSON"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "incomplete gzip"),
    ],
)
def test_a_fault_is_named_in_one_line(content, message, save):
    with pytest.raises(ValueError, match=message) as error:
        load(save(content), label="last")
    assert "\n" not in str(error.value)


def test_options_settle_what_is_ambiguous(save):
    path = save('n,outcome\n"1,200",yes\n35,no\n70,no\n')
    assert load(path, decimal=".").X[:, 0].tolist() == [1200, 35, 70]
    assert load(path, decimal=",").X[:, 0].tolist() == [1.2, 35, 70]
    assert cells(save("a:b\n1:2\n3:4\n"), separator=":").shape == (2, 2)
    assert list(cells(save("p,q\na,b\n1,2\n3,4\n"), skip=1)) == ["a", "b"]
    assert list(cells(save("5,3\n1,2\n3,4\n"), header=True)) == ["5", "3"]
    assert cells(save("a,b\nc,d\n"), header=False).shape == (2, 2)
    assert "доза" in cells(save("доза,b\n1,2\n3,4\n".encode("cp1251")), encoding="cp1251")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seperator": ";"}, "Did you mean 'separator'"),
        ({"missing": "imput"}, "Did you mean 'impute'"),
        ({"encoding": "klingon"}, "Unknown `encoding`"),
        ({"encoding": "ascii"}, "not ascii text"),
        ({"header": 0}, "True or False"),
        ({"separator": ";;"}, "one character"),
    ],
)
def test_bad_options(options, message, save):
    with pytest.raises(ValueError, match=message):
        load(save(CLEAN), **options)


@settings(
    derandomize=True,
    deadline=None,
    max_examples=300,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(
    form=st.sampled_from(sorted(form for form in SAME if isinstance(SAME[form], str))),
    edits=st.lists(
        st.tuples(st.integers(0, 150), st.integers(0, 30), st.text(',;"\n\r 1.a?-:\0', max_size=3)),
        max_size=3,
    ),
)
def test_a_damaged_file_is_read_or_refused_in_one_line(form, edits, save):
    text = SAME[form]
    for start, length, insert in edits:
        text = text[:start] + insert + text[start + length :]
    try:
        data = load(save(text), label="last")
    except ValueError as error:
        assert "\n" not in str(error)
        assert "table.csv" in str(error)
    else:
        assert np.isfinite(data.X).all()
        assert set(data.y) == {-1, 1}


def test_a_space_after_each_comma_is_not_a_decimal_comma(tmp_path):
    path = tmp_path / "spaced.csv"
    path.write_text("x1, x2, y\n1, -1, 1\n2, 3, 0\n4, 5, 1\n")
    data = load(path)
    assert data.features == ("x1", "x2")
    assert_array_equal(np.c_[data.X, data.y], [[1, -1, 1], [2, 3, -1], [4, 5, 1]])
