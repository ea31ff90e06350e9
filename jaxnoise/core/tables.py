"""Columns of text, lined up as plain text."""

from collections.abc import Collection, Mapping, Sequence


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def aligned(columns: Mapping[str, Sequence[str]], left: Collection[str] = ()) -> list[str]:
    """A line of names, and one for each row: to the right, unless named in `left`."""
    from rich.cells import cell_len

    padded = []
    for name, values in columns.items():
        cells = list(map(printable, (name, *values)))
        width = max(map(cell_len, cells))
        gaps = [(text, " " * (width - cell_len(text))) for text in cells]
        padded.append([text + gap if name in left else gap + text for text, gap in gaps])
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
