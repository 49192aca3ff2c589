"""Splitting rows into groups, and naming them in findings."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from evalkit.analysis.inputs import listed, split_columns
from evalkit.errors import ArgumentError

By = str | Sequence[str] | None


def group_columns(frame: pl.DataFrame, by: By, reserved: Sequence[str] = ()) -> list[str]:
    """The columns of `by`, with variant and step wherever there are several. `[]` pools variants.

    `reserved` are the result's own columns, which `by` can't also be.
    """
    columns = split_columns(frame, by)
    if clash := [column for column in columns if column in reserved]:
        raise ArgumentError(
            f"`by` can't be {listed(clash)}, as the result has a column of that name. "
            "Copy it to a column with another name."
        )
    if by is not None and len(by) and "variant" in split_columns(frame):
        return list(dict.fromkeys(["variant", *columns]))
    return columns


def groups(
    frame: pl.DataFrame, columns: Sequence[str]
) -> Iterator[tuple[dict[str, Any], pl.DataFrame]]:
    """Each group's key and rows, in order of appearance. No columns means one group."""
    for rows in frame.partition_by(columns) if columns else [frame]:
        yield {column: rows[column][0] for column in columns}, rows


def group_name(key: Mapping[str, Any]) -> str:
    """A group in words, such as "accuracy (v2, step plan)"."""
    parts = [
        str(value) if column == "variant" else f"{column} {value}"
        for column, value in key.items()
        if column != "scorer" and value is not None
    ]
    if "scorer" not in key:
        return ", ".join(parts)
    return f"{key['scorer']} ({', '.join(parts)})" if parts else str(key["scorer"])


def require_variants(frame: pl.DataFrame, baseline: object, candidate: object) -> tuple[str, str]:
    """The two variants' names, checked against the frame."""
    names = str(baseline), str(candidate)
    if names[0] == names[1]:
        raise ArgumentError(f"`baseline` and `candidate` are both {names[0]!r}. Name two variants.")
    for argument, name in zip(("baseline", "candidate"), names, strict=True):
        if not (frame["variant"] == name).any():
            known = listed(frame["variant"].drop_nulls().unique(maintain_order=True))
            raise ArgumentError(
                f"`{argument}` is {name!r}, but no row has that variant. "
                + (f"The variants are: {known}." if known else "Set the `variant` column.")
            )
    return names
