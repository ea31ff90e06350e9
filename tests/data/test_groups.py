import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from jaxnoise.datasets import load
from tests.data.held_out import reported
from tests.records import run

FRAME = pd.DataFrame(
    {
        "who": ["q", "b", "Q ", None, "a", "b"],
        "dose": [1.5, 2.5, 0.5, 4.5, 3.5, 6.5],
        "label": [0, 1, 1, 0, 0, 1],
    }
)
TEST = pd.DataFrame({"who": ["z", "B", None], "dose": [9.5, 8.5, 7.5], "label": [0, 1, 1]})


def test_a_group_column_is_numbered_and_is_no_feature(save):
    for source in (FRAME, save(FRAME.to_csv(index=False))):
        data = load(source, group="WHO", keep="who", missing="drop")
        assert data.features == ("dose",)
        assert_array_equal(data.group_ids, [0, 1, 0, 2, 1])
        assert "Dropped 1 row with no group" in data.describe()
        assert_array_equal(load(source, group="who").group_ids, [0, 1, 0, 2, 3, 1])
        assert load(data) is load(data, group="who") is data
        assert_array_equal(load(data, positive=0).group_ids, data.group_ids)


def test_ids_too_long_for_a_float_stay_apart(save):
    rows = "".join(f"{10**18 + i // 2},{i}.5,{i % 2}\n" for i in range(6))
    data = load(save("who,dose,label\n" + rows), group="who")
    assert_array_equal(data.group_ids, [0, 0, 1, 1, 2, 2])


def test_groups_as_an_array_enter_the_fingerprint():
    X, y, group = FRAME[["dose"]], FRAME["label"], [7, 3, 7, 9, 9, 3]
    plain = load((X, y))
    forms = (X, y), (X.to_numpy(), y), FRAME.drop(columns="who"), plain
    grouped = [load(form, group=group) for form in forms]
    assert {tuple(data.group_ids) for data in grouped} == {(0, 1, 0, 2, 2, 1)}
    assert len({data.fingerprint() for data in grouped} - {plain.fingerprint()}) == 1


def test_a_dataset_pickled_without_groups_has_none():
    data = load("wdbc")
    for name in ("group_ids", "leaks", "_group_names"):
        del vars(data)[name]
    data = pickle.loads(pickle.dumps(data))
    assert data.group_ids is None
    assert load(data, positive="B").fingerprint() != data.fingerprint()


@pytest.mark.parametrize(
    ("data", "group", "message"),
    [
        (FRAME, "whom", "Did you mean 'who'"),
        (FRAME, [1, 2], "but X has 6 rows"),
        (FRAME, [1] * 6, "one group"),
        (FRAME, [1, 2, None, 1, 2, 3], "row 2"),
        ((np.eye(3), [0, 1, 1]), "who", "must be an array"),
        (load(FRAME), "who", "not grouped by 'who'"),
        ("wdbc", "who", "not grouped"),
        ("square", np.arange(1000), "fresh rows"),
    ],
)
def test_refusals(data, group, message):
    with pytest.raises(ValueError, match=message):
        load(data, group=group)


def test_a_test_set_may_lack_the_column_and_is_told_of_shared_groups():
    train = load(FRAME, group="who")
    assert reported(TEST.drop(columns="who"), train)[1] == []
    assert reported(TEST.assign(who="z"), train)[1] == []
    description, [leak] = reported(TEST, train)
    size, note = description.splitlines()
    assert "3 rows" in size and "shares 1 group" in note and leak.endswith(note.strip())


def test_the_command_records_shared_groups_once(save, tmp_path, no_figures):
    train, test = save(FRAME.to_csv(index=False)), save(TEST.to_csv(index=False), "test.csv")
    flags = "--group who --models sklearn.dummy:DummyClassifier --rates 0 --repeats 1"
    run("sweep", train, "--test", test, *flags.split(), "--out", tmp_path / "run")
    assert (tmp_path / "run/run.toml").read_text("utf-8").count("shares 1 group") == 1
