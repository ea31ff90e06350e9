"""The named data sets: where each comes from, and how the two papers prepared it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from jaxnoise.data.named.download import File

SPACES = r"\s+"


@dataclass(frozen=True)
class Recipe:
    """Columns count from 0. Rows with a missing cell and constant columns are always dropped."""

    files: list[File]  # stacked in this order; none if scikit-learn ships the set
    size: tuple[int, int, int | None]  # rows, features and positives, once prepared
    credit: str
    positive: str | int | None = None  # None keeps every class
    negative: str | int | None = None  # None sets the positive class against the rest
    label: int | slice = -1  # a slice is a one-hot label
    separator: str = ","
    header: bool = False
    sheet: str | None = None
    drop: tuple[int, ...] = ()
    one_hot: tuple[int, ...] = ()
    codes: Mapping[str, int] = field(default_factory=dict)
    caveats: str = ""
    leak: str = ""  # why its scores are too high
    classes: int = 2


# fmt: off
RECIPES = {
    "vote": Recipe(
        [File("uci/voting-records/house-votes-84.data",
              "c87c14110a5ba91d4a1e313ec7392824458152bf071fa5f5452340488337936e")],
        (232, 16, 124), "Congressional Quarterly Almanac; Schlimmer",
        positive="democrat", label=0,
    ),
    "spect": Recipe(
        [File("uci/spect/SPECT.train",
              "0fd0258bfc8eb986623a45890676465ee92e738a95fdc01a6aef893d9c920115"),
         File("uci/spect/SPECT.test",
              "a152d1812a84da3ad18e759ac3433e57f407a6871c2f2fe0dda6779c90d58b82")],
        (267, 22, 212), "Cios, Kurgan, Goodenday",
        positive=1, label=0,
    ),
    "kr-vs-kp": Recipe(
        [File("uci/chess/king-rook-vs-king-pawn/kr-vs-kp.data",
              "70a5540902b4063d3977d3e820ac5b9fe5624eb5d93709eee5d50d7a94fca205")],
        (3196, 35, 1669), "Shapiro; Holte",
        positive="won", drop=(14,), codes={"f": 1, "n": 1, "g": 1, "t": -1, "l": -1},
        caveats="The one column with three values is left out.",
    ),
    "biodegradation": Recipe(
        [File("uci/00254/biodeg.csv",
              "c66ac1a23aba11fb166fd5054fea14ac97b8e4f7e4940ae679dc863d1cc4b3c9")],
        (1055, 41, 356), "Mansouri, Ringsted, Ballabio, Todeschini, Consonni",
        positive="RB", separator=";",
    ),
    "cardiotocography": Recipe(
        [File("uci/00193/CTG.xls",
              "d6aa62e82625e59f9d5b05bc8fc52af9ea67bdf2a23f1faca8511d5618fcb421")],
        (2126, 21, 1655), "Ayres de Campos, Bernardes, Marques de Sá",
        positive=1, sheet="Raw Data", header=True, drop=(*range(6), *range(28, 39)),
        caveats="Its 21 measurements, without the expert's pattern class. Needs the excel extra.",
    ),
    "ilpd": Recipe(
        [File("uci/00225/Indian Liver Patient Dataset (ILPD).csv",
              "84feac16488de5cf89bd22bd802c77f25841fe93e9ddd32355683e94d46c3425")],
        (579, 10, 414), "Ramana, Venkateswarlu",
        positive=1,
    ),
    "ionosphere": Recipe(
        [File("uci/ionosphere/ionosphere.data",
              "46d52186b84e20be52918adb93e8fb9926b34795ff7504c24350ae0616a04bbd")],
        (351, 33, 225), "Sigillito, Wing, Hutton, Baker",
        positive="g",
    ),
    "letter-uv": Recipe(
        [File("uci/letter-recognition/letter-recognition.data",
              "2b89f3602cf768d3c8355267d2f13f2417809e101fc2b5ceee10db19a60de6e2")],
        (1577, 16, 813), "Slate",
        positive="U", negative="V", label=0,
    ),
    "magic04": Recipe(
        [File("uci/magic/magic04.data",
              "e9314b7ebd4b4b59a3b3d65f7316663963777b16a46786877651dbbaa640b36a")],
        (19020, 10, 12332), "Bock; Savicky",
        positive="g",
    ),
    "mammographic": Recipe(
        [File("uci/mammographic-masses/mammographic_masses.data",
              "072051c896fb14f8f25c64eed30ba1333290af41e6c9ffad4e1ca573daa865a8")],
        (830, 12, 403), "Schulz-Wendtland; Elter",
        positive=1, one_hot=(2, 3),
    ),
    "optdigits-46": Recipe(
        [File("uci/optdigits/optdigits.tra",
              "e1b683cc211604fe8fd8c4417e6a69f31380e0c61d4af22e93cc21e9257ffedd"),
         File("uci/optdigits/optdigits.tes",
              "6ebb3d2fee246a4e99363262ddf8a00a3c41bee6014c373ed9d9216ba7f651b8")],
        (1126, 59, 568), "Alpaydin, Kaynak",
        positive=4, negative=6,
    ),
    "pendigits-46": Recipe(
        [File("uci/pendigits/pendigits.tra",
              "e2b9eb9f0d0467e2b64a4816a3420edf2b8043447576f4b84337aba44a9f97d3"),
         File("uci/pendigits/pendigits.tes",
              "8bd03229c5c5291fefe43e45465dd948d2645bf23328b9d993e0b777666b2015")],
        (2200, 16, 1144), "Alpaydin, Alimoglu",
        positive=4, negative=6,
    ),
    "pima": Recipe(
        [File("uci/pima-indians-diabetes/pima-indians-diabetes.data",
              "06f5b7c2cd7bca686fda4f92eab5f61e7ff6426a9acefa2e3dda04fc54293cf5",
              "https://raw.githubusercontent.com/nebiljabari/Pima-Indian-Diabetes-Study/"
              "644641bcb55ac6bf7750c4ab54a26b5e8e922925/pima-indians-diabetes.data")],
        (768, 8, 268), "NIDDK; Sigillito",
        positive=1,
        caveats="Withdrawn from the UCI archive; this is a pinned copy. No licence is known.",
    ),
    "pop-failures": Recipe(
        [File("uci/00252/pop_failures.dat",
              "8a892cbb056072e84749aed7409d6f17c7b4a1c899fc98ce52dc2af8b727ff9c")],
        (540, 18, 494), "Lucas, Klein, Tannahill, Ivanova, Brandon, Domyancic, Zhang",
        positive=1, separator=SPACES, header=True, drop=(0, 1),
    ),
    "sat": Recipe(
        [File("uci/statlog/satimage/sat.trn",
              "e896dc88a960fa2404160fc4c3cb3dc53fcf4afd80ba920bf2d261bd42d12613"),
         File("uci/statlog/satimage/sat.tst",
              "4b9167b8a92baafafed7c8809aef86d0683a5e685c19d98d119fa6974f0f2479")],
        (6435, 36, 1533), "Srinivasan",
        positive=1, separator=SPACES,
    ),
    "segment": Recipe(
        [File("uci/statlog/segment/segment.dat",
              "d8985260e6e47056da89a4e4124c82ee88fd6072e0db139484c50ff4b390cd82")],
        (2310, 18, 330), "Vision Group, University of Massachusetts; Brodley",
        positive=1, separator=SPACES,
    ),
    "semeion-46": Recipe(
        [File("uci/semeion/semeion.data",
              "f43228ae3da5ea6a3c95069d53450b86166770e3b719dcc333182128fe08d4b1")],
        (322, 254, 161), "Tactile Srl; Semeion Research Center",
        positive=4, negative=6, separator=SPACES, label=slice(256, 266),
    ),
    "sensor-readings": Recipe(
        [File("uci/00194/sensor_readings_24.data",
              "6e9728dedef8b35e31ba0be11aea85aa53bd248ab33652777df81b95a4cc8c00")],
        (5456, 24, 2205), "Freire, Veloso, Barreto",
        positive="Move-Forward",
    ),
    "sonar": Recipe(
        [File("uci/undocumented/connectionist-bench/sonar/sonar.all-data",
              "e90434cdbf00fcf93ffa911fe447ae25606979658e60f1d32e155c3b5240234d")],
        (208, 60, 111), "Sejnowski, Gorman",
        positive="M",
    ),
    "spambase": Recipe(
        [File("uci/spambase/spambase.data",
              "b1ef93de71f97714d3d7d4f58fc9f718da7bbc8ac8a150eff2778616a8097b12")],
        (4601, 57, 1813), "Hopkins, Reeber, Forman, Suermondt",
        positive=1,
    ),
    "transfusion": Recipe(
        [File("uci/blood-transfusion/transfusion.data",
              "96c8e1091b9c037bcaf25a19b24b49d07771cd88689ffd273e056e9e8845ffe7")],
        (748, 4, 178), "Yeh",
        positive=1, header=True,
        caveats="Its second and third features are proportional.",
    ),
    "vertebral": Recipe(
        [File("uci/00212/column_2C.dat",
              "79cab246a0d4a1863c27095e30729aea5ce2b5e7241e5c01d7e31a55173cf6d2",
              "00212/vertebral_column_data.zip", packed=True)],
        (310, 6, 210), "da Mota; Barreto, Rocha Neto",
        positive="AB", separator=SPACES,
    ),
    "wdbc": Recipe(
        [],
        (569, 30, 212), "Wolberg, Street, Mangasarian",
        positive="M", header=True,
    ),
    "wine-red": Recipe(
        [File("uci/wine-quality/winequality-red.csv",
              "4a402cf041b025d4566d954c3b9ba8635a3a8a01e039005d97d6a710278cf05e")],
        (1599, 11, 638), "Cortez, Cerdeira, Almeida, Matos, Reis",
        positive=6, separator=";", header=True,
    ),
    "wine-white": Recipe(
        [File("uci/wine-quality/winequality-white.csv",
              "76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836")],
        (4898, 11, 2198), "Cortez, Cerdeira, Almeida, Matos, Reis",
        positive=6, separator=";", header=True,
    ),
}
# fmt: on


def _every_class(name: str, rows: int, classes: int) -> Recipe:
    """The whole of a set from which `name` takes two classes."""
    size = rows, RECIPES[name].size[1], None
    return replace(RECIPES[name], size=size, positive=None, negative=None, classes=classes)


RECIPES |= {
    "cardiotocography-paper": replace(
        RECIPES["cardiotocography"],
        size=(2126, 31, 1655),
        drop=(*range(6), 38),
        caveats="As Du and Cai used it. The columns A to SUSP encode an expert's pattern class, "
        "which nearly gives the label away. Needs the excel extra.",
        leak="The columns A to SUSP nearly give the label away.",
    ),
    "digits": Recipe([], (1797, 61, None), "Alpaydin, Kaynak", header=True, classes=10),
    "iris": Recipe([], (150, 4, None), "Anderson; Fisher", header=True, classes=3),
    "letter": _every_class("letter-uv", 20_000, 26),
    "pendigits": _every_class("pendigits-46", 10_992, 10),
    "satimage": _every_class("sat", 6435, 6),
    "segmentation": _every_class("segment", 2310, 7),
}

CROWD_RATINGS = File(
    "snow2008/valence.standardized.tsv",
    None,  # copies differ in their id columns, so the shape is checked instead
    "https://web.archive.org/web/20160330040359id_/"
    "https://sites.google.com/site/nlpannotations/all_collected_data.tgz?attredirects=0",
    packed=True,
    archive_sha256="158786ca0caa0b668439d3381d1bacbffd5f7cbc29bfd0eb33f575ff14d64c73",
)
