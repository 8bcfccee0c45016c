"""`read_csv`: choose a table's columns, and make tensors of them."""

import itertools
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from minigrad.datasets.content import read_all, reading
from minigrad.datasets.tables.columns import Columns
from minigrad.datasets.tables.grid import MAX_CELLS, Grid
from minigrad.datasets.tables.layout import Layout, simplified
from minigrad.datasets.tables.numerals import MISSING
from minigrad.datasets.tables.rows import first_rows, split_rows
from minigrad.datasets.text import MAX_BYTES, as_text
from minigrad.ops.creation import from_numpy
from minigrad.runtime.dtypes import DType, float32, float64
from minigrad.utils.data import TensorDataset

Column: TypeAlias = str | int


class Table(TensorDataset):
    """What `read_csv` returns: a `TensorDataset` of features and targets that knows their names.

    `feature_names` has a name for each column of the features. `classes` are the names that the
    targets stand for, or None where the file's targets are numbers.
    """

    feature_names: list[str]
    target_name: str | None = None
    classes: list[str] | None = None
    # For `like`: each column that the features came from, with its categories if it has any.
    _sources: list[tuple[Column, list[str] | None]]


def read_csv(
    path: str | os.PathLike[str],
    target: Column | None,
    *,
    features: Iterable[Column] | None = None,
    drop: Iterable[Column] = (),
    categorical: Iterable[Column] | Mapping[Column, list[str]] = (),
    like: Table | None = None,
    missing: Literal["error", "drop", "nan"] = "error",
    missing_marks: Iterable[str | int] = MISSING,
    decimal: Literal[".", ","] | None = None,
    separator: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    encoding: str | None = None,
    quoted: bool | None = None,
    dtype: DType | None = None,
) -> Table:
    """Read a table of up to 256 MiB, gzipped or not, as `(N, F)` float32 features and N targets.

    A column is given by its name, or its position from 0. `target` is the one to predict, or None.
    Class names become int64 indices into `.classes`, whole numbers int64, and others float32.
    `dtype` may be float64 in place of float32.

    The features are the other columns, or those in `features`, less those in `drop`. One in
    `categorical` becomes a 0/1 feature for each of its values, which a dict can list. `like` is a
    table whose features and classes to repeat, for a test file. A cell that is empty or in
    `missing_marks` is an error, unless `missing` is "drop" (leave out its row) or "nan".

    `decimal`, `separator` and `header` are found from the file, and a title above the header is
    passed over (or skip it with `skip_rows`). `encoding` is as in `read_text`. Where a file could
    mean two things, the `ValueError` names the row and the column, and the option that settles it.
    """
    require("missing", missing, ("error", "drop", "nan"))
    require("decimal", decimal, (None, ".", ","))
    require("header", header, (None, True, False))
    require("dtype", dtype, (None, float32, float64))
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError(f"separator must be one character, such as ';', not {separator!r}.")
    chosen, drop = None if features is None else listed(features), listed(drop)
    given = categorical if isinstance(categorical, Mapping) else dict.fromkeys(listed(categorical))
    if like is not None:
        if not isinstance(like, Table):
            raise TypeError(f"like takes a table from read_csv, not a {type(like).__name__}.")
        if chosen is not None or drop or given:
            raise ValueError("like chooses the columns. Leave out features, drop and categorical.")
        chosen = [key for key, _ in like._sources]
        pairs = [*like._sources, (target, like.classes)]
        given = {key: words for key, words in pairs if key is not None and words is not None}
    keys = (target, *(chosen or ()), *drop, *given)
    wanted = {simplified(key) for key in keys if isinstance(key, str)}
    gaps = {"", *(str(mark).strip().casefold() for mark in listed(missing_marks))}

    path = Path(path).expanduser()
    with reading(path) as file:
        text = as_text(read_all(file, MAX_BYTES), encoding)
        # Blank lines take the place of skipped ones, so that errors count rows as the file does.
        *skipped, text = text.split("\n", max(skip_rows, 0))
        rows = split_rows("\n" * len(skipped) + text, separator, quoted)
        top = list(first_rows(rows))
        layout = Layout([row for row in top if any(row.cells)], header, wanted, gaps)
        # With a target, an empty row is no example. Without one, its place may be all that counts.
        grid = Grid(layout.data_rows(itertools.chain(top, rows), keep_empty=target is None), layout)
        del text
        goal = None if target is None else grid.find(target)
        inputs = choose_features(grid, goal, chosen, drop)
        known = {grid.find(key): words and list(map(str, words)) for key, words in given.items()}
        columns = Columns(grid)
        left_out = settle_missing(columns, inputs, goal, missing)
        table = make_table(columns, inputs, goal, known, decimal, dtype or float32)
    if left_out:
        total = len(table) + left_out
        print(f"Left out {left_out:,} of {total:,} rows of {path} as incomplete.", file=sys.stderr)
    return table


def require(option: str, value: object, choices: tuple[object, ...]) -> None:
    if repr(value) not in map(repr, choices):  # 0 == False, but pandas' header=0 means there is one
        raise ValueError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def listed(keys: Iterable[Column] | Column) -> list[Column]:
    return [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else list(keys)


def choose_features(
    grid: Grid, goal: int | None, chosen: list[Column] | None, drop: list[Column]
) -> list[int]:
    if chosen is None:
        inputs = [c for c in grid.columns if c != goal and not is_index(grid, c)]
    elif goal in (inputs := list(map(grid.find, chosen))):
        raise ValueError("the target is among the features, so a model would only copy it")
    dropped = set(map(grid.find, drop))
    if not (inputs := [column for column in inputs if column not in dropped]):
        if len(grid.columns) == 1:
            raise ValueError("it has only one column. If it should have more, pass its separator")
        raise ValueError("no column is left as a feature")
    return inputs


def is_index(grid: Grid, column: int) -> bool:
    """pandas and R save row labels as a first column with no name. They are no feature."""
    if column != 0 or not grid.layout.header or grid.names[0] not in ("", "Unnamed: 0"):
        return False
    codes = np.unique(grid.codes[:, 0])
    if 0 in grid.layout.numeric and not all(grid.texts[code].isdigit() for code in codes):
        return False
    return len(codes) == len(grid.codes)


def settle_missing(columns: Columns, inputs: list[int], goal: int | None, missing: str) -> int:
    """Refuse or remove the rows that lack a cell that is needed, and count them."""
    grid = columns.grid
    needed = sorted(([] if missing == "nan" else inputs) + ([] if goal is None else [goal]))
    gaps = columns.is_missing[grid.codes][:, needed]
    incomplete = gaps.any(axis=1)
    if not (count := int(incomplete.sum())):
        return 0
    for column in itertools.compress(needed, gaps.all(axis=0)):
        raise ValueError(f"{grid.title(column)} has no values. Fill it in, or drop the column")
    row = int(incomplete.argmax())
    where = grid.cell(row, needed[gaps[row].argmax()])
    if missing != "drop":
        raise ValueError(
            f"{where}, and a value is needed (incomplete rows: {count:,} of {len(gaps):,}). "
            "Fill it in, or pass missing='drop' to leave out such rows"
        )
    if incomplete.all():
        raise ValueError(f"every row is incomplete: {where}. Leave out sparse columns with drop")
    grid.codes, grid.row_numbers = grid.codes[~incomplete], grid.row_numbers[~incomplete]
    return count


def make_table(
    columns: Columns,
    inputs: list[int],
    goal: int | None,
    categorical: dict[int, list[str] | None],
    decimal: str | None,
    dtype: DType,
) -> Table:
    grid = columns.grid
    if goal is not None and goal not in categorical and columns.holds_classes(goal):
        fix = "Spell them alike, or list the column in categorical if they are two classes"
        columns.require_one_spelling(goal, fix)
        categorical = categorical | {goal: None}
    numeric = [c for c in (*inputs, goal) if c is not None and c not in categorical]
    marks = {mark for column in numeric for mark in columns.proofs(column)}

    names: list[str] = []
    blocks, sources = [], []
    for column in inputs:
        name, words = grid.name(column), None
        if column in categorical:
            if categorical[column] is None:
                fix = "Spell them alike, or list its values, as in categorical={COLUMN: [...]}"
                columns.require_one_spelling(column, fix)
            words, indices = columns.categories(column, categorical[column])
            if (len(names) + len(words)) * len(indices) > MAX_CELLS:
                raise ValueError(
                    f"a feature for each of the {len(words):,} values in {grid.title(column)} "
                    f"passes the limit of {MAX_CELLS:,} cells. Leave it out with drop"
                )
            blocks.append((indices[:, None] == np.arange(len(words))).astype(dtype))
            blocks[-1][indices < 0] = np.nan
        else:
            blocks.append(columns.floats(column, columns.numbers(column, decimal, marks), dtype))
        names += [name] if words is None else [f"{name}={word}" for word in words]
        sources.append((grid.key(column), words))
    arrays, classes = [np.column_stack(blocks)], None

    if goal is not None and goal in categorical:
        classes, indices = columns.categories(goal, categorical[goal])
        arrays.append(indices)
    elif goal is not None:
        values = columns.numbers(goal, decimal, marks)
        whole = (values == np.round(values)).all() and np.abs(values).max() < 2**53
        arrays.append(values.astype(np.int64) if whole else columns.floats(goal, values, dtype))

    table = Table(*map(from_numpy, arrays))
    table.feature_names, table.classes, table._sources = names, classes, sources
    table.target_name = None if goal is None else grid.name(goal)
    return table
