"""What a run gives back. It is all read from the run's folder, when it is first asked for."""

from __future__ import annotations

import csv
import json
import shutil
import tempfile
import weakref
from functools import cached_property
from os import getpid
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shoal import _core

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray

    from shoal.inputs import PathLike


class ConvergenceWarning(UserWarning):
    """A run failed its diagnostics, as when the command exits with 3."""


class Scratch:
    """A temporary folder. It goes with this object, but not with the copy in a forked process."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="shoal-"))
        weakref.finalize(self, self.remove, self.path, getpid())

    @staticmethod
    def remove(path: Path, owner: int) -> None:
        if getpid() == owner:
            shutil.rmtree(path, ignore_errors=True)


def label_columns(folder: Path) -> list[str]:
    """Those of groups and series."""
    names = []
    for path in filter(Path.exists, [folder / "summary.csv", folder / "bands.csv"]):
        with path.open(encoding="utf-8", newline="") as file:
            header = next(csv.reader(file))
        names += header[: header.index("variable")]
    return names


def read_csv(path: Path) -> pd.DataFrame:
    import pandas as pd

    labels = label_columns(path.parent)
    table = pd.read_csv(
        path, dtype=dict.fromkeys([*labels, "variable"], str), keep_default_na=False, na_values=[""]
    )
    # A label such as 007 or 1.10 would not come back from a number.
    for name in table.columns.intersection(labels):
        texts = table[name].drop_duplicates()
        if (pd.to_numeric(texts, errors="coerce").map("{:.15g}".format) == texts).all() and "nan" not in set(
            texts
        ):
            table[name] = pd.to_numeric(table[name])
    # Text that a spreadsheet would run is saved after an apostrophe.
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].str.removeprefix("'")
    return table.rename(columns=lambda name: name.removeprefix("'"))


class Draws(dict[str, "NDArray[np.float64]"]):
    """Each variable's draws, by chain, draw and any dimensions of its own. An element, such as "eta[12]",
    can be looked up too."""

    labels: dict[str, list[list[str]]]

    def __init__(self, folder: Path) -> None:
        self.labels = {}
        for name, chains, draws, labels, values in _core.read_draws(folder):
            self[name] = values.reshape(chains, draws, *map(len, labels))
            self.labels[name] = labels

    def __missing__(self, key: str) -> NDArray[np.float64]:
        name, _, inside = key.removesuffix("]").partition("[")
        labels = self.labels.get(name, [])
        wanted = inside.split(",", len(labels) - 1)
        if len(wanted) != len(labels) or any(one not in own for one, own in zip(wanted, labels, strict=True)):
            raise KeyError(key)
        place: tuple[Any, ...] = (..., *map(list.index, labels, wanted))
        element: NDArray[np.float64] = self[name][place]
        return element


class Run:
    """A finished run. Printing it gives what the command prints, and a notebook shows its report."""

    def __init__(
        self, folder: PathLike, result: _core.Run | None = None, scratch: Scratch | None = None
    ) -> None:
        self._result = result or _core.read_run(folder)
        self._folder = Path(folder).resolve()
        self._scratch = scratch
        self._record = (self._folder / "run.json").read_bytes()

    @property
    def folder(self) -> Path:
        """Where the run's files are. Without an `output`, it lasts only as long as this object."""
        record = self._folder / "run.json"
        if not record.exists() or record.read_bytes() != self._record:
            raise _core.Error(f"{self._folder} no longer holds this run; give each run an output of its own")
        return self._folder

    @property
    def problems(self) -> list[str]:
        """Why the result cannot be trusted, and what to try."""
        return self._result.problems

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def notes(self) -> list[str]:
        return self._result.notes

    @cached_property
    def record(self) -> dict[str, Any]:
        """run.json: the seed, the settings, the costs, and any evidence, modes or log-likelihood."""
        return dict(json.loads(self._record))

    @cached_property
    def summary(self) -> pd.DataFrame:
        """summary.csv, indexed by any `by` columns and the variable."""
        table = self.table("summary")
        names = list(table.columns)
        return table.set_index(names[: names.index("variable") + 1])

    @cached_property
    def bands(self) -> pd.DataFrame:
        return self.table("bands")

    @cached_property
    def draws(self) -> Draws:
        return Draws(self.folder)

    def table(self, name: str) -> pd.DataFrame:
        """Any of the run's CSV files, such as "groups", "ranks" or "simulated"."""
        path = self.folder / f"{name.removesuffix('.csv')}.csv"
        if not path.exists():
            tables = ", ".join(sorted(file.stem for file in self.folder.glob("*.csv")))
            raise _core.InputError(f"this run has no table '{name}'; it has {tables}")
        return read_csv(path)

    def to_arviz(self) -> Any:
        """ArviZ's object: the draws, the sampler's statistics, the data and the pointwise likelihood."""
        import arviz

        if not (self.folder / "draws.nc").exists():
            _core.read_draws(self.folder)  # says why
        result = arviz.from_netcdf(str(self.folder / "draws.nc"))
        # The file may go before the result does.
        for group in result.values():
            group.load().close()
        return result

    def save(self, folder: PathLike) -> Path:
        """Copies the run to a new folder, which the command reads too."""
        if Path(folder).expanduser().exists():
            raise _core.InputError(
                f"{folder} exists; to replace an earlier run, give it as the new one's output"
            )
        return Path(shutil.copytree(self.folder, Path(folder).expanduser()))

    def __repr__(self) -> str:
        return self._result.text().rstrip()

    def _repr_html_(self) -> str:
        from html import escape

        page = escape((self.folder / "report.html").read_text("utf-8"))
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 720px; border: 0"></iframe>'

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the files themselves, since the folder may not outlive this process."""
        files = [path for path in self.folder.rglob("*") if path.is_file()]
        return unpacked, ({path.relative_to(self._folder): path.read_bytes() for path in files},)


def unpacked(files: dict[Path, bytes]) -> Run:
    scratch = Scratch()
    for name, content in files.items():
        (scratch.path / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch.path / name).write_bytes(content)
    return Run(scratch.path, scratch=scratch)
