"""Rows that belong together stay together without being asked, and other tables are left alone."""

import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.naive_bayes import GaussianNB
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
        (PLAIN.assign(patient_nbr=8222157 + 31 * PATIENT), {}),
        (PLAIN.assign(who=[f"P{k:03}" for k in PATIENT]), {}),
        (
            PLAIN.assign(who=[f"P{k:03}" for k in PATIENT]).convert_dtypes(dtype_backend="pyarrow"),
            {},
        ),
        (PLAIN.assign(donor=pd.Categorical(PATIENT)), {}),
        (PLAIN.set_index(pd.Index(PATIENT, name="user")), {}),
    ],
    ids=["id", "dropped", "unit", "number", "serials", "arrow", "category", "index"],
)
def test_an_id_that_repeats(frame, options):
    data, apart = load(frame, **options), load(frame, group=False, **options)
    assert_groups(data, PATIENT)
    assert apart.group_ids is load(data, group=False).group_ids is load(apart).group_ids is None
    assert_array_equal(data.X, apart.X)
    assert data.leaks == apart.leaks == ()


@pytest.mark.parametrize(
    "people", [range(1, 7), [f"S{k}" for k in range(6)], ["Al", "Bo", "Cy", "Di", "Ed", "Flo"]]
)
def test_a_few_subjects_are_people(people):
    person = np.arange(ROWS) % 6
    habits = np.random.default_rng(1).normal(size=(6, 4))[person]
    frame = (PLAIN[list("abcd")] + habits).assign(
        subject=np.array(people)[person], label=PLAIN.label
    )
    assert_groups(load(frame), person)


def test_two_patients_are_a_leak_that_cannot_be_mended():
    frame = PLAIN.assign(patient_id=PATIENT % 2)
    assert load(frame).group_ids is None
    with pytest.warns(UserWarning, match="only 2 groups"):
        assert "only 2 groups" in jn.sweep(frame, rates=0, **QUICK).attrs["splits"]["data"][0]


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
        PLAIN.assign(subject=["art", "maths", "music", "physics"] * 150, donor=PATIENT % 2),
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
    ids=[
        "ids",
        "school",
        "times",
        "trend",
        "sorted",
        "tenure",
        "no time",
        "grid",
        "twin",
        "lookup",
    ],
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
    blocks = jn.compare(DRIFTING.assign(time=MINUTES), metrics="accuracy", **QUICK)
    assert blocks.accuracy.notna().all() and "blocks of 'time'" in blocks.attrs["splits"]["data"][0]


class Recaller(ClassifierMixin, BaseEstimator):
    """Right on the people that it was not trained on. The first column tells them apart."""

    def __init__(self, unused=1.0):
        self.unused = unused

    def fit(self, X, y):
        self.classes_, self.people_ = np.unique(y), X[:, 0]
        return self

    def predict(self, X):
        is_new = ~np.isclose(X[:, :1], self.people_).any(1)
        return np.where(is_new, X[:, 1] > 0, X[:, 1] < 0).astype(int)


def people(count):
    person = np.arange(ROWS) % count
    frame = pd.DataFrame({"height": person**1.5, "sign": PLAIN.label, "noise": PLAIN.b})
    return frame.assign(subject_id=person, label=PLAIN.label)


@pytest.mark.filterwarnings("ignore:Held-out.*'sign' alone")
@pytest.mark.parametrize(("count", "folds"), [(4, 10), (8, 10), (12, 5)])
def test_a_few_groups_make_fewer_folds(count, folds):
    tuned = {"models": Recaller(), "model_grid": {"unused": [1, 2]}, "repeats": 2}
    comparison = jn.compare(people(count), folds=folds, **tuned)
    sweep = jn.sweep(people(count), rates=0, tune=True, **tuned)
    for table in (comparison, sweep):
        assert (table[["accuracy", "tuning_score"]] == 1).all(axis=None)
    assert comparison.filter(regex="^fold_").count(axis=1).tolist() == [min(count, folds)] * 2
    caption = " ".join(jn.latex_table(comparison).split())
    assert (f"There are {count} folds" in caption) == (count < folds)
    for table in (comparison, sweep):
        assert ("Tuning has a fold" in str(table.attrs["splits"])) == (count == 4)


@pytest.mark.slow
def test_four_subjects_stay_whole_in_every_kind_of_study():
    frame = PLAIN.assign(subject=np.arange(ROWS) % 4)
    given = load(PLAIN.assign(subject=frame.subject), drop="subject", group="subject")
    options = {"accounts": "none", "repeats": 1, "drop": "subject"}
    doubt = jn.audit(frame, **options).doubt
    assert_array_equal(doubt, jn.audit(frame, group="subject", folds=4, **options).doubt)
    assert_array_equal(jn.estimate_noise(frame, drop="subject"), jn.estimate_noise(given))
    assert jn.fit_table(frame).record["notes"] == []
    tuned = jn.sweep(frame, models="logistic", rates=0, tune=True, repeats=2)
    assert tuned.tuning_score.between(0.65, 0.85).all()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("subject", ["art", "maths", "music"]),
        ("volunteer", [1, 2, 3]),
        ("site_index", [50, 60, 70]),
    ],
)
def test_a_category_with_a_units_name_is_no_group(name, values):
    column = np.random.default_rng(0).choice(values, ROWS)
    assert load(PLAIN[["a", "b", "label"]].assign(**{name: column})).group_ids is None


def test_a_classifier_is_tuned_on_fewer_groups_than_folds():
    frame, grid = PLAIN.assign(patient_id=np.arange(ROWS) % 5), {"var_smoothing": [1e-9, 1]}
    study = {"models": GaussianNB(), "model_grid": grid, "repeats": 2}
    for table in (jn.sweep(frame, rates=0, tune=True, **study), jn.compare(frame, **study)):
        assert table.tuning_score.between(0.6, 0.9).all()


def test_a_training_size_is_met_or_refused():
    few = PLAIN.assign(patient_id=PATIENT // 30)
    for study in (jn.sweep, jn.sweep_cell):
        with pytest.raises(ValueError, match=r"is 480, but whole groups leave .* only 450 rows"):
            study(few, train_size=480)
    table = jn.sweep(few, rates=0, **QUICK)
    assert set(table.train_rows) == {len(jn.sweep_cell(few, rate=0).y_train)} == {450}


def test_a_class_within_one_block_is_cut_into_runs():
    data = load(DRIFTING.assign(time=MINUTES, label=np.arange(ROWS) // 30 == 7, c=PLAIN.c.cumsum()))
    assert data.leaks == () and (np.diff(data.group_ids) >= 0).all()
    assert np.unique(data.group_ids[210:240], return_counts=True)[1].tolist() == [10, 10, 10]


def test_the_flag_that_splits_row_by_row(save):
    path = save(PLAIN.assign(patient_id=PATIENT).to_csv(index=False))
    line = ["sweep", str(path), "--models", "squared", "--rates", "0", "--repeats", "2"]
    assert "row by row as asked" in CliRunner().invoke(app, [*line, "--no-group"]).output
    both = CliRunner().invoke(app, [*line, "--no-group", "--group", "a"])
    assert both.exit_code and "not both" in both.output + str(both.exception)


@pytest.mark.parametrize("study", [jn.sweep, jn.compare])
def test_many_repeats_of_a_few_groups_are_worth_only_those_groups(study):
    options = {"rates": 0, "repeats": 200} if study is jn.sweep else {"repeats": 20}
    frame = PLAIN.assign(subject=np.arange(ROWS) % 5)
    table = study(frame, models=GaussianNB(), **options)
    each = cross_val_score(
        GaussianNB(), load(frame).X, load(frame).y, groups=frame.subject, cv=LeaveOneGroupOut()
    )
    (row,) = jn.summarize(table).itertuples()
    low, high = stats.ttest_1samp(each, 0).confidence_interval()
    assert row.accuracy_high - row.accuracy_low == pytest.approx(high - low, rel=0.1)
