"""Formats that declare their own columns: Parquet, ARFF and LIBSVM."""

import io
import re

import numpy as np
import pandas as pd

from jaxnoise.core.extras import require
from jaxnoise.data import limits
from jaxnoise.data.cells import quote, tidy
from jaxnoise.data.files.table import Table, reading_as

_QUOTED = r""" '(?:\\.|[^'\\])*' | "(?:\\.|[^"\\])*" """
# A % that ends a value, as in {5%, 10%}, starts no comment.
_ARFF_COMMENT = re.compile(rf"({_QUOTED} | \w%(?=\s*(?:[,}}]|$))) | %.*", re.VERBOSE)
_ARFF_SPACE = re.compile(rf"({_QUOTED} | \s*,\s*) | \s+", re.VERBOSE)
_ARFF_WEIGHT = re.compile(r"(.*?[^\s,])[\s,]*\{\s*(\d*\.?\d+(?:[eE][+-]?\d+)?)\s*\}")
_ARFF_ATTRIBUTE = re.compile(rf"@attribute \s+ ({_QUOTED} | [^\s{{]+) \s* (.*)", re.VERBOSE | re.I)
# KEEL's dialect gives each number a range, and lists the features and the label.
_KEEL_RANGE = re.compile(r"(real|integer|numeric)\s*\[.*\]", re.IGNORECASE)
_KEEL_ROLES = re.compile(r"@(input|output)s?\s+(.*)", re.IGNORECASE)
_LIBSVM_LINE = re.compile(r"\s*[+-]?[\d.]+([eE][+-]?\d+)?(\s+qid:\d+)?(\s+\d+:[^\s:,;]+)*\s*")


def read_parquet(name: str, content: bytes) -> Table:
    parquet = require("pyarrow.parquet", "parquet")
    with reading_as(name, "Parquet"):
        file = parquet.ParquetFile(io.BytesIO(content))
    about = file.metadata
    limits.check_shape(name, about.num_rows, about.num_columns - 1)
    groups = map(about.row_group, range(about.num_row_groups))
    limits.check_bytes(name, sum(group.total_byte_size for group in groups))
    with reading_as(name, "Parquet"):
        frame = file.read().to_pandas()
    width = frame.shape[1]
    for level in frame.index.names:
        if level is not None and level not in frame:
            frame[level] = frame.index.get_level_values(level)
    index = frozenset(range(width, frame.shape[1]))
    return Table(name, frame.rename_axis(index=[None] * frame.index.nlevels), index=index)


def is_arff(text: str) -> bool:
    first = next(filter(None, map(str.strip, _head(text, "%"))), "")
    return first.lower().startswith("@relation")


def read_arff(name: str, text: str) -> Table:
    """Nominal attributes are categorical.

    The label is KEEL's `@outputs`, or the attribute named `class`, or else the last.
    """
    import arff

    written = re.split(r"\r\n?|\n", text)
    width = len(re.findall(r"(?im)^\s*@attribute", "\n".join(written)))
    limits.check_shape(name, len(written) - 1 - width, width - 1)
    # The library reads only the plainest form, so each line is put into that.
    plain, kinds, weights, outputs = [], [], {}, []
    for number, line in enumerate(written, start=1):
        line = (_ARFF_COMMENT.sub(r"\1", line) if "%" in line else line).strip()
        if attribute := _ARFF_ATTRIBUTE.fullmatch(line):
            declared = _KEEL_RANGE.sub(r"\1", attribute[2])
            kinds.append(re.split(r"\s", declared)[0].lower())
            # It has no dates, and would cut 1.5 to 1 in a column declared as integer.
            kind = {"date": "string", "integer": "real"}.get(kinds[-1], declared)
            line = f"@attribute {attribute[1]} {kind}"
        elif roles := _KEEL_ROLES.fullmatch(line):
            if roles[1].lower() == "output":
                outputs = [output.strip(" \t'\"") for output in roles[2].split(",")]
            line = ""
        elif line and not line.startswith("@"):
            line = line.replace("<null>", "?")
            weighted = _ARFF_WEIGHT.fullmatch(line) if line.endswith("}") else None
            line, weights[number] = (weighted[1], float(weighted[2])) if weighted else (line, 1.0)
            if not line.startswith("{") and len(line.split()) > 1:
                line = _ARFF_SPACE.sub(lambda found: found[1] or ",", line)
        plain.append(line.replace("\t", " "))
    with reading_as(name, "ARFF"):
        try:
            parsed = arff.load(iter(plain))
        except arff.ArffException as error:
            # The library's own message leaves out the line's text, and breaks on a % in it.
            raise ValueError(
                f"{type(error).__name__} at line {error.line}, {quote(written[error.line - 1])}"
            ) from None
    frame = pd.DataFrame(parsed["data"], columns=[column for column, _ in parsed["attributes"]])
    nominal = [column for column, kind in parsed["attributes"] if isinstance(kind, list)]
    table = Table(name, frame.astype(dict.fromkeys(nominal, "category")))
    table.dates = frozenset(j for j, kind in enumerate(kinds) if kind == "date")
    if len(outputs) < 2:  # of several, the user must choose
        table.label = (table.matches(outputs[0] if outputs else "class") or [len(kinds) - 1])[0]
    if len(weights) == len(frame):
        table.lines = np.array(list(weights))
        if set(weights.values()) != {1.0}:
            table.weights = np.array(list(weights.values()))
    return table


def is_libsvm(text: str) -> bool:
    lines = [line for line in _head(text, "#") if line.strip()][:5]
    matches = sum(":" in line and bool(_LIBSVM_LINE.fullmatch(line)) for line in lines)
    return matches > 0 and bool(_LIBSVM_LINE.fullmatch(lines[0]))


def read_libsvm(name: str, text: str) -> Table:
    """Feature k is the column xk, in every file alike, and an absent entry is 0."""
    from sklearn.datasets import load_svmlight_file

    text = re.sub(r"\r\n?", "\n", text)
    limits.check_shape(name, text.count("\n"), 0)
    lines = {n: line.partition("#")[0] for n, line in enumerate(text.split("\n"), 1)}
    lines = {n: line for n, line in lines.items() if line.strip()}
    try:
        X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        where = next((f", line {n}," for n, line in lines.items() if not _is_sound(line)), "")
        raise ValueError(f"{name}{where} is not valid LIBSVM text: {tidy(str(error))}") from None
    first = 0 if (X.indices == 0).any() else 1
    limits.check_shape(name, X.shape[0], X.shape[1] - first)
    names = [f"x{k}" for k in range(first, X.shape[1])]
    frame = pd.DataFrame(X[:, first:].toarray(), columns=names, copy=False)
    frame.insert(0, "label", y)
    return Table(name, frame, np.array(list(lines)), label=0, sparse=True)


def _head(text: str, comment: str) -> list[str]:
    return [line.partition(comment)[0] for line in text[: 2**20].splitlines()[:2000]]


def _is_sound(line: str) -> bool:
    label, *entries = line.split()
    pairs = [entry.split(":") for entry in entries if not entry.startswith("qid:")]
    try:
        indices = [int(index) for index, _ in pairs]
        [float(value) for value in (label, *(value for _, value in pairs))]
    except ValueError:
        return False
    return indices == sorted(set(indices)) and all(0 <= index < 2**31 for index in indices)
