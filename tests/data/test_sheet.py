"""A filled-in sheet of checked rows, in the forms in which spreadsheets save it."""

import numpy as np
import pandas as pd
import pytest

import jaxnoise as jn

ROWS = 1500
RNG = np.random.default_rng(0)
GIVEN, TRUE = RNG.integers(0, 3, (2, ROWS))
CHOSEN = RNG.permutation(ROWS)[:40]
FEATURES = pd.DataFrame(
    {
        "size": RNG.normal(size=ROWS).round(5),
        "town": RNG.choice(["Zürich", "Köln, Süd", "=Bern"], ROWS),
        "code": RNG.choice(["007", "042", "113"], ROWS),
    }
)


def table_and_sheet(classes=("ant", "bee", "cat")):
    names = np.array(classes, object)
    table = FEATURES.assign(kind=names[GIVEN % len(names)])
    first = {"row": CHOSEN, "label": table["kind"], "clean_label": names[TRUE[CHOSEN] % len(names)]}
    return table, pd.DataFrame(first, CHOSEN).join(FEATURES)


def answers(table, path, **options):
    data = jn.datasets.load(table, label="kind", clean_label=path, **options)
    true = np.array(data.classes, object)[data.clean_y.clip(0).astype(int)]
    return dict(zip(data.rows[data.checked].tolist(), true[data.checked], strict=True))


def expected(sheet):
    return dict(zip(sheet["row"], sheet["clean_label"], strict=True))


@pytest.mark.parametrize(
    ("classes", "typed", "saved"),
    [
        (("ant", "bee", "cat"), str.upper, {"sep": ";", "decimal": ",", "float_format": "%.2f"}),
        (("bär", "éland", "öl"), " {} ".format, {"encoding": "cp1252"}),
        (("bär", "éland", "öl"), str, {"encoding": "mac_roman"}),
        (("да", "нет"), str.title, {"encoding": "cp1251", "errors": "replace", "sep": ";"}),
        (("犬", "猫"), str, {"encoding": "utf-16", "sep": "\t"}),
        (("-ve", "+ve"), "'{}".format, {"encoding": "utf-8-sig"}),
        ((1, 2, 3), "{},00".format, {"sep": ";"}),
        (("False", "True"), str.upper, {}),
        (("False", "True"), ["False", "True"].index, {}),
        (("none", "some"), str, {}),
    ],
)
def test_any_spelling_separator_and_encoding(tmp_path, classes, typed, saved):
    table, sheet = table_and_sheet(classes)
    edited = sheet.assign(clean_label=sheet["clean_label"].map(typed), code=sheet.code.astype(int))
    edited.sort_values("size").iloc[:, ::-1].to_csv(tmp_path / "s.csv", index=False, **saved)
    assert answers(table, str(tmp_path / "s.csv")) == expected(sheet)


def test_a_sample_that_was_corrected_in_the_table_is_refused(tmp_path):
    table, sheet = table_and_sheet()
    sheet.to_csv(tmp_path / "s.csv", index=False)
    others = table.assign(
        kind=table["kind"].where(table.index.isin(CHOSEN), table["kind"].values[::-1])
    )
    assert answers(others, tmp_path / "s.csv") == expected(sheet)
    table.loc[CHOSEN, "kind"] = sheet["clean_label"]
    with pytest.raises(ValueError, match=f"{(GIVEN != TRUE)[CHOSEN].sum()} labels corrected since"):
        answers(table, tmp_path / "s.csv")


def test_a_workbook_with_blanks_and_a_column_of_remarks(tmp_path):
    table, sheet = table_and_sheet()
    table.to_csv(tmp_path / "t.csv", index=False)
    edited = sheet.assign(remark="hm", town=sheet["town"].str.replace("=", "'="))
    edited.iloc[:4, 2] = ["", None, "?", "n/a"]
    edited.to_excel(tmp_path / "s.xlsx", index=False)
    assert answers(tmp_path / "t.csv", tmp_path / "s.xlsx") == expected(sheet[4:])


@pytest.mark.parametrize(
    "form", ["{:,}".format, "{:.2f}".format, lambda n: f"{n:_}".replace("_", ".")]
)
def test_row_numbers_in_any_format(tmp_path, form):
    table, sheet = table_and_sheet()
    sheet.assign(row=sheet["row"].map(form)).to_csv(tmp_path / "s.csv", index=False)
    assert answers(table, tmp_path / "s.csv") == expected(sheet)


@pytest.mark.parametrize(
    "saved_as", [{"01A": "01A", "007": "7", "0360": "360"}, {"1-2": "02-Jan", "3-4": "04-Mar"}]
)
def test_classes_that_a_spreadsheet_turns_into_numbers_or_dates(tmp_path, saved_as):
    table, sheet = table_and_sheet(tuple(saved_as))
    table["kind"] = table["kind"].astype("category")
    sheet.replace({"label": saved_as, "clean_label": saved_as}).to_csv(tmp_path / "s.csv")
    assert answers(table, tmp_path / "s.csv") == expected(sheet)


def test_codes_that_differ_only_by_a_zero_are_read_or_refused(tmp_path):
    table, sheet = table_and_sheet(("0215", "215", "4471"))
    sheet.to_csv(file := tmp_path / "s.csv", index=False)
    assert answers(table, file) == expected(sheet)
    pd.read_csv(file).to_csv(file, index=False)
    with pytest.raises(ValueError, match="215 could be any of '0215', '215'"):
        answers(table, file)


def test_rows_that_are_left_out_keep_the_others_in_place(tmp_path):
    table, sheet = table_and_sheet()
    table.loc[[0, CHOSEN[0]], "kind"] = None
    sheet.to_csv(tmp_path / "s.csv", index=False)
    assert answers(table, tmp_path / "s.csv", missing="drop") == expected(sheet[1:])


def test_plain_arrays_take_a_sheet_of_two_columns(tmp_path):
    pd.DataFrame({"row": CHOSEN, "clean_label": TRUE[CHOSEN]}).to_csv(tmp_path / "s.csv")
    data = jn.datasets.load((FEATURES[["size"]].to_numpy(), GIVEN), clean_label=tmp_path / "s.csv")
    assert data.checked.sum() == 40 and (data.clean_y[CHOSEN] == TRUE[CHOSEN]).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table.sort_values("size"),
        lambda table: pd.concat([table.drop(index=CHOSEN.max() - 1), table[:1]]),
        lambda table: table.assign(size=table["size"] + 50, town="x", code="9", kind=TRUE),
    ],
)
def test_a_sheet_of_other_rows_is_refused(tmp_path, change):
    table, sheet = table_and_sheet((0, 1, 2))
    sheet.to_csv(tmp_path / "s.csv", index=False)
    with pytest.raises(ValueError, match=r"does not show .* as it was when the sheet was drawn"):
        answers(change(table).reset_index(drop=True), tmp_path / "s.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.assign(clean_label=""), "has no answers"),
        (lambda s: s.drop(columns="row"), "needs one column named 'row'"),
        (lambda s: s.replace({"clean_label": {"bee": "be"}}), r"line \d+.*'be' is none of the"),
        (lambda s: s.assign(row=s["row"] + ROWS), "line 2.* is no row of data"),
        (lambda s: pd.concat([s, s.assign(clean_label="ant")]), "contradicts an earlier answer"),
    ],
)
def test_a_faulty_sheet_names_the_cause(tmp_path, change, message):
    table, sheet = table_and_sheet()
    change(sheet).to_csv(tmp_path / "s.csv", index=False)
    with pytest.raises(ValueError, match=message):
        answers(table, tmp_path / "s.csv")


def test_a_sheet_that_is_not_there():
    with pytest.raises(ValueError, match=r"Cannot read absent\.csv"):
        answers(table_and_sheet()[0], "absent.csv")


@pytest.mark.parametrize(
    ("others", "encoding"),
    [("défaut", "utf-8"), ("défaut", "cp1252"), ("брак", "cp1251"), ("брак лом", "cp1251")],
)
def test_a_corrected_sample_is_refused_in_any_encoding(tmp_path, others, encoding):
    table, sheet = table_and_sheet(("ok", *others.split()))
    sheet = sheet.loc[sheet["clean_label"] == "ok", ["row", "label", "clean_label", "size"]]
    sheet.to_csv(tmp_path / "s.csv", index=False, encoding=encoding)
    table.loc[sheet["row"], "kind"] = "ok"
    with pytest.raises(ValueError, match="corrected since"):
        answers(table, tmp_path / "s.csv", positive="ok")
