"""Rows that belong together stay together without being asked, and other tables are left alone."""

import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyClassifier
from typer.testing import CliRunner

import jaxnoise as jn
from jaxnoise.cli import app
from jaxnoise.datasets import load

ROWS = 600
RNG = np.random.default_rng(0)
PLAIN = pd.DataFrame(RNG.normal(size=(ROWS, 4)), columns=list("abcd"))
PLAIN["label"] = (PLAIN.a + RNG.normal(size=ROWS) > 0).astype(int)
PATIENT = np.arange(ROWS) // 5
MINUTES = pd.date_range("2024-01-01", periods=ROWS, freq="min")
DAYS = pd.date_range("2024-01-01", periods=ROWS, freq="D")
DRIFTING = PLAIN.assign(a=PLAIN.a.cumsum(), b=PLAIN.b.cumsum(), label=np.arange(ROWS) // 50 % 2)
QUICK = {"models": DummyClassifier(), "repeats": 2}


def assert_groups(data, expected):
    assert_array_equal(data.group_ids, pd.factorize(np.asarray(expected))[0])


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (PLAIN.assign(patient_id=PATIENT), {}),
        (PLAIN.assign(patient_id=PATIENT), {"drop": "patient_id"}),
        (PLAIN.assign(Subject=PATIENT), {}),
        (PLAIN.assign(who=[f"P{k:03}" for k in PATIENT]), {}),
        (
            PLAIN.assign(who=[f"P{k:03}" for k in PATIENT]).convert_dtypes(dtype_backend="pyarrow"),
            {},
        ),
        (PLAIN.assign(donor=pd.Categorical(PATIENT)), {}),
        (PLAIN.set_index(pd.Index(PATIENT, name="user")), {}),
    ],
    ids=["id", "dropped", "unit", "serials", "arrow", "category", "index"],
)
def test_an_id_that_repeats(frame, options):
    data, apart = load(frame, **options), load(frame, group=False, **options)
    assert_groups(data, PATIENT)
    assert apart.group_ids is load(data, group=False).group_ids is load(apart).group_ids is None
    assert_array_equal(data.X, apart.X)
    assert data.leaks == apart.leaks == ()


def test_rows_without_an_id_are_kept_and_share_no_group(save):
    ids = pd.Series(PATIENT).mask(PATIENT < 2)
    data = load(save(PLAIN.assign(patient_id=ids).to_csv(index=False)))
    assert_groups(data, np.where(PATIENT < 2, -1 - np.arange(ROWS), PATIENT))


def test_ids_within_ids_take_the_larger_groups_if_enough_remain():
    assert_groups(load(PLAIN.assign(patient_id=PATIENT, site_id=PATIENT // 4)), PATIENT // 4)
    crossed = load(PLAIN.assign(patient_id=PATIENT, item_id=np.arange(ROWS) % 7))
    assert_groups(crossed, PATIENT)
    assert ["'item_id' can fall on both sides" in leak for leak in crossed.leaks] == [True]


@pytest.mark.parametrize("group", [None, "patient_id"])
def test_copies_join_the_groups_that_hold_them(group):
    frame = PLAIN.iloc[np.r_[:590, :10]].assign(patient_id=PATIENT)
    assert_groups(load(frame, group=group), PATIENT % 118)


def test_a_few_copies_count_if_they_fill_a_rare_class():
    frame = PLAIN.assign(label=np.arange(ROWS) < 12)
    assert_groups(load(frame.iloc[np.r_[:ROWS, :4]]), np.r_[:ROWS, :4])
    assert load(frame.iloc[np.r_[:ROWS, 20:24]]).group_ids is None


def test_a_group_that_is_most_of_the_table_is_divided_and_reported():
    ids = np.where(np.arange(ROWS) < 400, 0, PATIENT)
    data = load(PLAIN.assign(patient_id=ids))
    assert_groups(data, np.where(ids == 0, -np.arange(ROWS), ids))
    assert "most of the table" in data.leaks[0]


@pytest.mark.parametrize(
    "frame",
    [
        PLAIN.assign(id=range(ROWS), site=list("abc") * 200, family=RNG.integers(1, 10, ROWS)),
        PLAIN.assign(time=MINUTES),
        PLAIN.assign(time=MINUTES, a=PLAIN.a + np.arange(ROWS) / 300),
        PLAIN.assign(date=DAYS[np.arange(ROWS) % 6]).sort_values(["label", "b"]),
        PLAIN.assign(joined=DAYS, tenure=np.arange(ROWS) / 365.25),
        DRIFTING,
        pd.DataFrame(RNG.integers(0, 4, (ROWS, 3))).assign(label=PLAIN.label),
        pd.DataFrame({"age": PATIENT % 60, "year": 2020 - PATIENT % 60, "label": PLAIN.label}),
        pd.DataFrame(
            {"city": [f"city {k}" for k in PATIENT % 30], "area": np.sqrt(PATIENT % 30)}
        ).assign(smoker=PLAIN.b > 0, label=PLAIN.label),
    ],
    ids=["ids", "times", "trend", "sorted", "tenure", "no time", "grid", "twin", "lookup"],
)
def test_tables_without_a_sign_are_split_row_by_row(frame):
    data = load(frame)
    assert data.group_ids is None and data.grouping == ()


@pytest.mark.parametrize(
    "times",
    [
        MINUTES,
        MINUTES.tz_localize("Europe/Oslo"),
        MINUTES.strftime("%Y-%m-%dT%H:%M:%S"),
        MINUTES.strftime("%H:%M"),
        DAYS.strftime("%d/%m/%Y"),
        DAYS.strftime("%m/%d/%Y"),
        DAYS.date,
        DAYS.to_period("D"),
        1.7e9 + np.arange(ROWS) / 2,
    ],
    ids=lambda times: str(times[1]),
)
@pytest.mark.parametrize("shuffled", [False, True])
def test_neighbours_in_time_that_are_alike_stay_in_blocks(times, shuffled, save):
    order = RNG.permutation(ROWS) if shuffled else np.arange(ROWS)
    frame = DRIFTING.assign(time=times).iloc[order]
    for source in (frame, save(frame.to_csv(index=False))):
        assert_groups(load(source), order // 50)


def test_times_in_the_index_and_series_one_below_the_other():
    assert_groups(load(DRIFTING.set_index(MINUTES)), np.arange(ROWS) // 50)
    stacked = load(DRIFTING.assign(time=MINUTES[np.arange(ROWS) % 200]))
    assert stacked.group_ids.max() == 11
    assert_array_equal(stacked.group_ids[:200], stacked.group_ids[400:])


def test_the_named_sets_with_copies(data_dir):
    slow = {"noisyag-news", "hausa", "youtube"}
    names = [name for name in jn.datasets.catalog().name if name not in slow]
    assert {name for name in names if load(name).group_ids is not None} == {
        *("ilpd", "letter-uv", "letter", "segment", "segmentation", "spambase", "transfusion"),
        *("wine-red", "wine-white"),
    }
    wine = load("wine-red")
    assert_groups(wine, np.unique(wine.X, axis=0, return_inverse=True)[1])
    assert len(load(replace(wine, X=wine.X[:900], y=wine.y[:900])).group_ids) == 900


def test_group_true_is_refused():
    with pytest.raises(ValueError, match="a column, an array or False"):
        load(PLAIN, group=True)


def test_the_record_and_the_captions_say_what_was_done_and_what_leaks(tmp_path):
    frame = PLAIN.assign(patient_id=PATIENT, answer=PLAIN.label)
    with pytest.warns(UserWarning, match="'answer' alone gives"):
        table = jn.sweep(frame, rates=0, out=tmp_path, **QUICK)
    record = tomllib.loads((tmp_path / "run.toml").read_text())["datasets"][0]["splits"]
    for text in (record, " ".join(jn.latex_table(table).split())):
        assert "stay on one side of each split" in text and "gives the label away" in text


def test_found_groups_stop_no_study():
    few = PLAIN.assign(patient_id=PATIENT // 30)
    assert (jn.sweep(few, rates=0, train_size=480, **QUICK).held_out == 150).all()
    with pytest.warns(UserWarning, match="only 4 groups"):
        assert jn.compare(few, **QUICK).accuracy.notna().all()
    blocks = jn.compare(DRIFTING.assign(time=MINUTES), metrics="accuracy", **QUICK)
    assert blocks.accuracy.notna().all() and "blocks of 'time'" in blocks.attrs["splits"]["data"][0]


def test_the_flag_that_splits_row_by_row(save):
    path = save(PLAIN.assign(patient_id=PATIENT).to_csv(index=False))
    line = ["sweep", str(path), "--models", "squared", "--rates", "0", "--repeats", "2"]
    assert "row by row as asked" in CliRunner().invoke(app, [*line, "--no-group"]).output
    both = CliRunner().invoke(app, [*line, "--no-group", "--group", "a"])
    assert both.exit_code and "not both" in both.output + str(both.exception)
