"""Formats that declare their own columns: Parquet, ARFF and LIBSVM."""

import io
import re

import numpy as np
import pandas as pd

from jaxnoise.data import limits
from jaxnoise.data.cells import quote, tidy
from jaxnoise.data.files.libraries import reading_as, require
from jaxnoise.data.files.table import Table

_ARFF_TYPE = r"""(?im)^([ \t]*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)"""
_LIBSVM_LINE = re.compile(r"\s*[+-]?[\d.]+(\s+qid:\d+)?(\s+\d+:[^\s:,;]+)*\s*")


def read_parquet(name: str, content: bytes) -> Table:
    parquet = require("pyarrow.parquet", "parquet")
    with reading_as(name, "Parquet"):
        file = parquet.ParquetFile(io.BytesIO(content))
    about = file.metadata
    limits.check_shape(name, about.num_rows, about.num_columns - 1)
    groups = map(about.row_group, range(about.num_row_groups))
    limits.check_bytes(name, sum(group.total_byte_size for group in groups))
    with reading_as(name, "Parquet"):
        return Table(name, file.read().to_pandas())


def is_arff(text: str) -> bool:
    first = next(filter(None, map(str.strip, _head(text, "%"))), "")
    return first.lower().startswith("@relation")


def read_arff(name: str, text: str) -> Table:
    """Nominal attributes are categorical. The label is the one named `class`, or else the last."""
    import arff

    text = re.sub(r"\r\n?", "\n", text).replace("\t", " ")
    # The library has no dates, and would cut 1.5 to 1 in a column declared as integer.
    text = re.sub(_ARFF_TYPE + r"date\b.*", r"\1string", text)
    text = re.sub(_ARFF_TYPE + r"integer\b.*", r"\1real", text)
    text = re.sub(r"(?m)^ +", "", text)
    width = len(re.findall(r"(?im)^@attribute", text))
    limits.check_shape(name, text.count("\n") - width, width - 1)
    with reading_as(name, "ARFF"):
        try:
            parsed = arff.loads(text)
        except arff.ArffException as error:
            # The library's own message leaves out the line's text, and breaks on a % in it.
            line = text.split("\n")[error.line - 1]
            raise ValueError(
                f"{type(error).__name__} at line {error.line}, {quote(line)}"
            ) from None
    names = [attribute for attribute, _ in parsed["attributes"]]
    nominal = [j for j, (_, kind) in enumerate(parsed["attributes"]) if isinstance(kind, list)]
    lines = [n for n, line in enumerate(text.split("\n"), 1) if line.strip()[:1] not in "%@"]
    table = Table(name, pd.DataFrame(parsed["data"], columns=names), categorical=frozenset(nominal))
    table.lines = np.array(lines) if len(lines) == len(table.frame) else None
    table.label = (table.matches("class") or [len(names) - 1])[0]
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
