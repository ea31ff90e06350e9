"""The sets whose noisy labels are real, and whose true labels are known."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxnoise.data.dataset import Dataset
from jaxnoise.data.encoding import from_table
from jaxnoise.data.files.table import Table
from jaxnoise.data.named.download import File, fetch

TEXT_FEATURES = 100

Choice = Callable[[np.ndarray], np.ndarray]  # (rows, classes) counts of votes -> a class a row


class Labelled(NamedTuple):
    inputs: pd.DataFrame  # the features, or the one column `text`
    labels: (
        pd.DataFrame
    )  # `label`, `true_label` and all else that is no feature, under the same index


@dataclass(frozen=True)
class RealNoise:
    read: Callable[..., Labelled]  # from the paths of `files`
    files: list[File]
    size: tuple[int, int, int | None]  # rows, features and noisy positives
    classes: int
    credit: str
    caveats: str

    def load(self, name: str, positive: object) -> Dataset:
        """The rows that have a noisy label. `frame` keeps the source's text and both labels."""
        inputs, labels = self.read(*map(fetch, self.files))
        rows = np.flatnonzero(labels["label"].notna())
        used = inputs.iloc[rows]
        features = text_features(used["text"]) if "text" in used else used
        table = Table(
            name, features.join(labels[["label", "true_label"]]), options={"missing": "drop"}
        )
        data = from_table(table, "label", positive, "true_label")
        frame, notes = inputs.join(labels), (*data.notes, self.caveats)
        return replace(data, rows=rows[data.rows], frame=frame, notes=notes, leaks=())


def text_features(texts: pd.Series) -> pd.DataFrame:
    """Latent semantic analysis: the leading singular directions of the words' TF-IDF."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer

    weights = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(texts)
    X = TruncatedSVD(TEXT_FEATURES, algorithm="arpack", random_state=0).fit_transform(weights)
    names = [f"svd{j + 1}" for j in range(TEXT_FEATURES)]
    # The last digits depend on the BLAS, and a stored run knows its data by their hash.
    return pd.DataFrame(X.round(4), texts.index, names)


def plurality(votes: np.ndarray) -> np.ndarray:
    """The class with the most votes. A tie falls at random."""
    return (votes + _fixed_uniforms(votes.shape)).argmax(axis=1)


def single_answer(votes: np.ndarray) -> np.ndarray:
    """One of each row's votes, at random."""
    drawn = _fixed_uniforms((len(votes), 1)) * votes.sum(axis=1, keepdims=True)
    return (drawn < votes.cumsum(axis=1)).argmax(axis=1)


def _fixed_uniforms(shape: tuple[int, ...]) -> np.ndarray:
    # NumPy promises that this stream never changes, which it does not for `default_rng`.
    return np.random.RandomState(0).random_sample(shape)


def _voted(votes: pd.DataFrame, truth: np.ndarray, choose: Choice) -> pd.DataFrame:
    """`votes` has a column for each class. A row without a vote gets no label."""
    label = pd.Series(votes.columns[choose(votes.to_numpy())]).where(votes.any(axis=1))
    return pd.DataFrame({"label": label, "true_label": truth}).join(votes.add_prefix("votes_"))


def _ceka(choose: Choice, arffx: Path, responses: Path) -> Labelled:
    """ARFF with the true class last, then the rows' ids; and lines of worker, id and answer."""
    import arff

    body, _, ids = arffx.read_text("utf-8").partition("@ID-MAP")
    parsed = arff.loads(body)
    inputs = pd.DataFrame(parsed["data"], columns=[name for name, _ in parsed["attributes"]])
    truth = inputs.pop("class").to_numpy(int)
    answers = pd.read_csv(responses, sep="\t", names=["worker", "id", "answer"])
    votes = pd.crosstab(answers["id"], answers["answer"]).loc[list(map(int, ids.split()))]
    return Labelled(inputs, _voted(votes.reset_index(drop=True), truth, choose))


def _youtube(path: Path) -> Labelled:
    comments, classes = json.loads(path.read_bytes()).values(), np.array(["HAM", "SPAM"])
    rules = np.array([comment["weak_labels"] for comment in comments])  # -1 abstains
    votes = pd.DataFrame({name: (rules == k).sum(axis=1) for k, name in enumerate(classes)})
    truth = classes[[comment["label"] for comment in comments]]
    texts = pd.DataFrame({"text": [comment["data"]["text"] for comment in comments]})
    return Labelled(texts, _voted(votes, truth, plurality))


def _ag_news(path: Path) -> Labelled:
    news, topics = pd.read_csv(path), np.array(["World", "Sports", "Business", "Sci/Tech"])
    labels = {"label": topics[news["label"]], "true_label": topics[news["gt"]]}
    return Labelled(news[["text"]], pd.DataFrame(labels))


def _hausa(*paths: Path) -> Labelled:
    noisy, true = (pd.read_csv(path, sep="\t") for path in paths)
    labels = {"label": noisy["label"], "true_label": true["label"]}
    return Labelled(pd.DataFrame({"text": true["news_title"]}), pd.DataFrame(labels))


def _politeness(path: Path) -> Labelled:
    requests = pd.read_csv(path)
    labels = {
        "text": requests["Text"],
        "label": requests["Prediction_gpt-4o"],
        "true_label": np.array(["impolite", "polite"])[requests["Prediction_human"]],
        "confidence": requests["Confidence_gpt-4o"],
    }
    return Labelled(requests.filter(like="Feature_"), pd.DataFrame(labels))


def _files(folder: str, address: str, hashes: dict[str, str]) -> list[File]:
    address = f"https://raw.githubusercontent.com/{address}"
    return [
        File(f"real-noise/{folder}/{name}", sha256, f"{address}/{name}")
        for name, sha256 in hashes.items()
    ]


_CEKA = "artinmajdi/crowd-kit/9aa777b391ec4cd46961376cc91f34d410717863/data/real-world"
_CEKA_CREDIT = "The CEKA project (Zhang, Nicholson, Sheng) and its crowd workers"
_COPY = "This is another project's copy. No licence is known."
_TEXT = "The features are the text's TF-IDF, reduced by SVD."

# fmt: off
_INCOME = _files("income94", f"{_CEKA}/income94crowd", {
    "Income94gold.arffx": "453fff6af374ecda3a2959d9d0e847162144c819878ce72bae5cb2cee16e1ada",
    "income94.response.txt": "68f1f4ccbd74b1df53b36573ce6588aba3fd81f24d85d20206fcf4371e08ad5e",
})
_LEAVES = _files("leaves6", f"{_CEKA}/leaves", {
    "leaves6.arffx": "630465fecc1352aadd8988b06c5d1d24b1d7108c4b01956b3d6253825c449a37",
    "leaves6.response.txt": "cf25b16f69dc7269989953be4668dbdf018e1d2292792d92199df8b33d895600",
})
_YOUTUBE = _files(
    "wrench-youtube", "JerrryNie/DyGen/41902c324779157a272548a008a6e487f6d81acc/datasets/youtube",
    {"train.json": "8c487acf4e3e16b340e28f3633d5613f83c4db2d3b287e4341c86ff8f2192705"},
)
_AG_NEWS = _files(
    "noisyag-news", "hhf-hd/NoisyAG-News/94f5e5b24d49a64c0128caf90247869f991bd7c0/dataset",
    {"samples10000valMed.csv": "b8d073074344b16bcf53357ba236bc832abe125fe4ce9dea4e5a72371f6265f7"},
)
_HAUSA = _files(
    "hausa",
    "uds-lsv/transfer-distant-transformer-african/a46ec8e90334c0fb8ee16a690af1aabf927be902/"
    "data/hausa_newsclass",
    {"train_clean_noisy_labels.tsv":
        "6b9cedf948bc6ea1612f0a11ae52db128892152b9d2cd882fd4e4a25b2d9cb25",
     "train_clean.tsv": "662bf8849d34f4163032afede21c2f2d103a956a6d6d6925b7a8b2577f8e5c62"},
)
_POLITENESS = _files(
    "politeness", "kristinagligoric/cdi-tutorial/1bcf3e0433de168293a712ed7aca2fc32a2959e7/data",
    {"politeness_dataset.csv": "559d6d5446946e4bd99900c730dd2c4c14f3ae26346f092cf0e4e2d9232e961c"},
)

REAL_NOISE = {
    "income94": RealNoise(
        partial(_ceka, plurality), _INCOME, (600, 83, 230), 2, _CEKA_CREDIT,
        f"The labels are the vote of 20 crowd workers; the true ones are known. {_COPY}",
    ),
    "income94-single": RealNoise(
        partial(_ceka, single_answer), _INCOME, (600, 83, 275), 2, _CEKA_CREDIT,
        f"Each label is one crowd worker's answer; the true ones are known. {_COPY}",
    ),
    "leaves6": RealNoise(
        partial(_ceka, plurality), _LEAVES, (384, 63, None), 6, _CEKA_CREDIT,
        f"The labels are the vote of 10 crowd workers; the true ones are known. {_COPY}",
    ),
    "leaves6-single": RealNoise(
        partial(_ceka, single_answer), _LEAVES, (384, 63, None), 6, _CEKA_CREDIT,
        f"Each label is one crowd worker's answer; the true ones are known. {_COPY}",
    ),
    "youtube": RealNoise(
        _youtube, _YOUTUBE, (1506, TEXT_FEATURES, 672), 2,
        "The WRENCH benchmark (Zhang, Yu, Li, Wang, Yang, Yang, Ratner), from the YouTube Spam "
        "Collection and Snorkel's rules",
        "The labels are the vote of 10 rules, with 248 ties broken at random; the true ones are "
        f"known. The 180 comments that no rule covers are left out. {_TEXT} {_COPY}",
    ),
    "noisyag-news": RealNoise(
        _ag_news, _AG_NEWS, (10_000, TEXT_FEATURES, None), 4,
        "The authors of NoisyAG-News and their 60 crowd workers; the text is AG News. Its data "
        "carried the licence CC BY-NC-SA",
        f"The labels are the vote of three crowd workers; the true ones are known. {_TEXT} "
        "Its repository has the MIT licence, but the data were under CC BY-NC-SA until two commits "
        "before the one used here.",
    ),
    "hausa": RealNoise(
        _hausa, _HAUSA, (2045, TEXT_FEATURES, None), 5,
        "Hedderich, Adelani, Zhu, Alabi, Markus, Klakow",
        f"The labels come from lists of keywords; the true ones are known. {_TEXT} "
        "No licence is known.",
    ),
    "politeness": RealNoise(
        _politeness, _POLITENESS, (5480, 21, 4030), 2,
        "Gligorić, Zrnic, Lee, Candès, Jurafsky, and the people who labelled the requests",
        "The labels are model-labelled, by GPT-4o; the true ones, which people gave, are known. "
        "The features are 21 linguistic markers. Its repository has the MIT licence.",
    ),
}
# fmt: on
