"""Models and tables, from the forms that Python users have them in."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from shoal import _core


class Frame(Protocol):
    """A data frame of pandas or Polars."""

    @property
    def columns(self) -> Iterable[Any]: ...
    def __getitem__(self, name: Any, /) -> Any: ...


PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = PathLike | Frame | Mapping[str, Any]


def is_path(source: object) -> bool:
    """A string is a model's or a table's own text if it has several lines, or a bracket and names no file."""
    if not isinstance(source, str):
        return isinstance(source, os.PathLike)
    if source.endswith((".shoal", ".yaml", ".csv")) and "\n" not in source:
        return True
    return "\n" not in source and ("(" not in source or os.path.lexists(source))


def column_of(name: str, cells: Any) -> _core.DataColumn:
    import numpy as np

    values = np.ma.asarray(cells) if isinstance(cells, np.ma.MaskedArray) else np.asarray(cells)
    if values.ndim != 1:
        raise _core.InputError(
            f"the column '{name}' has the shape {values.shape}; give one value for each row"
        )
    kind = values.dtype.kind
    if kind == "m":
        raise _core.InputError(f"the column '{name}' holds durations; divide it by the model's unit of time")
    if kind == "f" and values.itemsize < 8:
        # A single-precision 0.1 is meant as 0.1, as it would be in a file.
        values = values.astype(str).astype(float)
    if kind in "fb" or (kind in "iu" and (abs(values.astype(float)) < 1e15).all()):
        return _core.DataColumn(name, np.ascontiguousarray(np.ma.filled(values.astype(float), np.nan)))

    import pandas as pd

    missing = pd.isna(np.asarray(values)) | np.ma.getmaskarray(values)
    if kind == "M":
        is_date = (values == values.astype("datetime64[D]"))[~missing].all()
        values = np.datetime_as_string(values, unit="D" if is_date else "us")
    labels = [
        "" if absent else label_of(value) for value, absent in zip(values.tolist(), missing, strict=True)
    ]
    return _core.DataColumn.of_labels(name, labels)


def label_of(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode()
    return str(int(value) if isinstance(value, bool) else value)


def read_table(data: Data, encoding: str) -> _core.Input:
    if isinstance(data, str | os.PathLike):
        return (
            _core.read_input(Path(data).expanduser(), encoding)
            if is_path(data)
            else _core.Input("data", str(data))
        )
    columns: list[tuple[Any, Any]]
    if hasattr(data, "items"):
        columns = list(data.items())
    elif names := getattr(getattr(data, "dtype", None), "names", None) or list(getattr(data, "columns", [])):
        columns = [(name, data[name]) for name in names]
    else:
        raise TypeError(
            f"the data must be a path, a data frame or a dict of arrays, not {type(data).__name__}"
        )
    # A pandas index that has a name is a column too.
    index: Any = getattr(data, "index", None)
    taken = [None, *(name for name, _ in columns)]
    columns += [
        (name, index.get_level_values(name)) for name in getattr(index, "names", []) if name not in taken
    ]
    return _core.make_table([column_of(str(name), cells) for name, cells in columns])


def read_problem(model: PathLike, data: Data | None, encoding: str) -> _core.Problem:
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"the model comes first, as a path or as text, and not as {type(model).__name__}")
    if is_path(model):
        path = Path(model).expanduser()
        if data is None or is_path(data):
            return _core.read_problem(path, None if data is None else Path(str(data)).expanduser(), encoding)
        problem = _core.read_problem(path, None, encoding)
    else:
        problem = _core.Problem(_core.Input("model", str(model)))
    if data is not None:
        if problem.data is not None:
            raise _core.InputError("a PEtab problem brings its own data, so give no table")
        problem.data = read_table(data, encoding)
    return problem
