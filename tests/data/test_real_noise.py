"""The sets with real noise, against a reading of their files with the standard library."""

import csv
import json
from collections import Counter, defaultdict

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxnoise import datasets
from tests.data.named import assert_as_listed


@pytest.fixture
def folder(data_dir):
    if not (data_dir / "real-noise").is_dir():
        pytest.skip("needs the sets with real noise, in real-noise/ under JAXNOISE_DATA")
    return data_dir / "real-noise"


def loaded(name):
    """The set, checked against its entry in the catalog, and its noisy and true labels."""
    data = datasets.load(name)
    assert_as_listed(data)
    assert data.leaks == ()
    classes = np.array(data.classes)
    noisy, true = (classes[np.maximum(y, 0).astype(int)] for y in (data.y, data.clean_y))
    assert_array_equal(data.frame[["label", "true_label"]].iloc[data.rows].T, [noisy, true])
    return data, noisy, true


def table(path, delimiter):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


@pytest.mark.parametrize(("name", "wrong"), [("income94", (158, 229)), ("leaves6", (139, 170))])
def test_a_crowd_gives_its_vote_or_one_answer(name, wrong, folder):
    gold = dict(np.loadtxt(folder / name / f"{name}.gold.txt", int))
    ids = list(map(int, next((folder / name).glob("*.arffx")).read_text().split()[-len(gold) :]))
    answers = defaultdict(Counter)
    for _, row, answer in np.loadtxt(folder / name / f"{name}.response.txt", int):
        answers[row][answer] += 1
    (data, votes, true), (same, singles, _) = loaded(name), loaded(f"{name}-single")
    assert true.tolist() == [gold[row] for row in ids]
    for row, vote, single in zip(ids, votes, singles, strict=True):
        assert answers[row][vote] == max(answers[row].values())
        assert answers[row][single] > 0
    assert ((votes != true).sum(), (singles != true).sum()) == wrong
    assert_array_equal(data.X, same.X)
    assert not any("label" in feature or "votes" in feature for feature in data.features)


def test_youtube_keeps_the_comments_that_a_rule_covers(folder):
    comments = json.loads((folder / "wrench-youtube/train.json").read_bytes()).values()
    covered = [comment for comment in comments if max(comment["weak_labels"]) >= 0]
    lead = np.array([c["weak_labels"].count(1) - c["weak_labels"].count(0) for c in covered])
    data, noisy, true = loaded("youtube")
    assert data.frame["text"].iloc[data.rows].tolist() == [c["data"]["text"] for c in covered]
    assert_array_equal(true == "SPAM", [comment["label"] for comment in covered])
    assert_array_equal(data.y[lead != 0], np.sign(lead[lead != 0]))
    assert ((lead == 0).sum(), (noisy != true).sum(), len(data.frame)) == (248, 224, 1686)
    assert_array_equal(datasets.load("youtube", positive="ham").clean_y, -data.clean_y)


@pytest.mark.slow
def test_the_news_topics(folder):
    rows = table(folder / "noisyag-news/samples10000valMed.csv", ",")
    topics = {"0": "World", "1": "Sports", "2": "Business", "3": "Sci/Tech"}
    _, noisy, true = loaded("noisyag-news")
    assert noisy.tolist() == [topics[row["label"]] for row in rows]
    assert true.tolist() == [topics[row["gt"]] for row in rows]
    assert (noisy != true).sum() == 1975


def test_hausa_and_what_its_features_keep(folder):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import cross_val_score

    data, noisy, true = loaded("hausa")
    for labels, file in ((noisy, "train_clean_noisy_labels.tsv"), (true, "train_clean.tsv")):
        rows = table(folder / "hausa" / file, "\t")
        assert labels.tolist() == [row["label"] for row in rows]
        assert data.frame["text"].tolist() == [row["news_title"] for row in rows]
    assert (noisy != true).sum() == 1030
    words = TfidfVectorizer().fit_transform(data.frame["text"])
    ours, full = (cross_val_score(RidgeClassifier(), X, true).mean() for X in (data.X, words))
    assert ours > 0.9 * full


def test_politeness_is_model_labelled(folder):
    rows = table(folder / "politeness/politeness_dataset.csv", ",")
    data, noisy, true = loaded("politeness")
    assert noisy.tolist() == [row["Prediction_gpt-4o"] for row in rows]
    assert_array_equal(true == "polite", [row["Prediction_human"] == "1" for row in rows])
    assert_array_equal(
        data.X > 0, [[row[f"Feature_{j}"] == "1" for j in range(1, 22)] for row in rows]
    )
    assert (noisy != true).sum() == 1666 and data.checked.all() and data.group_ids is None


def test_the_true_labels_cannot_be_named_again():
    with pytest.raises(ValueError, match="has its true labels already"):
        datasets.load("hausa", clean_label="true_label")
