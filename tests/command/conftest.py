"""Runs the built command as a user would, in a folder of the test's own."""

import contextlib
import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bench.hard.suite import SHOAL, read_summary

ROOT = Path(__file__).parents[2]
BUILD = Path(SHOAL).parents[1]
os.environ.setdefault("SHOAL_CACHE_DIR", str(BUILD / "kernel-cache"))


needs_reference = pytest.mark.skipif(
    "SHOAL_REFERENCE_DIR" not in os.environ, reason="SHOAL_REFERENCE_DIR is not set"
)
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2", SHOAL]
needs_mpi = pytest.mark.skipif(
    not (shutil.which("mpirun") and (BUILD / "lib/libshoal_mpi.so").exists()), reason="built without MPI"
)


def as_csv(**columns):
    return (
        "\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)]) + "\n"
    )


def peak_bytes(shoal, *words):
    script = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    script += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    output = subprocess.check_output(
        [sys.executable, "-c", script, SHOAL, *words],
        cwd=shoal.folder,
        env=os.environ | {"SHOAL_CACHE_DIR": "cache"},
    )
    return int(output.split()[-1]) * 1024


class Shoal:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *words, status=0, **environment):
        result = subprocess.run(
            [SHOAL, *map(str, words)],
            cwd=self.folder,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def write(self, model, data=""):
        (self.folder / "model.shoal").write_text(model)
        (self.folder / "data.csv").write_text(data)
        return "model.shoal", "data.csv"

    def example(self, name):
        return self.write(
            *((ROOT / "examples" / name).with_suffix(end).read_text() for end in (".shoal", ".csv"))
        )

    def check(self, files, **point):
        return json.loads(
            self("check", *files, "--json", *(f"--set={k}={v}" for k, v in point.items())).stdout
        )

    def sample(self, files, *options, **keywords):
        """Gives run.json, with summary.csv under "summary"."""
        self("sample", *files, "--seed", 1, *options, **keywords)
        return self.record() | {"summary": read_summary(self.folder / "model.run")}

    def record(self, run="model.run"):
        return json.loads((self.folder / run / "run.json").read_text())

    def table(self, file):
        """A CSV file's rows, with numbers where the cells are numbers, and NaN where they are empty."""

        def value(cell):
            with contextlib.suppress(ValueError):
                return float(cell or "nan")
            return cell

        with (self.folder / file).open() as rows:
            return [{name: value(cell) for name, cell in row.items()} for row in csv.DictReader(rows)]

    def summary(self, run="model.run"):
        return read_summary(self.folder / run)

    def band(self, variable, run="model.run"):
        """Each column of a variable's rows in bands.csv."""
        rows = [row for row in self.table(f"{run}/bands.csv") if row["variable"] == variable]
        return {name: np.array([row[name] for row in rows]) for name in rows[0]}


@pytest.fixture
def shoal(tmp_path):
    return Shoal(tmp_path)


@pytest.fixture
def stand_in():
    """The environment in which the CUDA backend runs on the stand-in."""
    if not (BUILD / "cuda-stand-in").exists():
        pytest.skip("built without CUDA")
    return {"LD_LIBRARY_PATH": BUILD / "cuda-stand-in"}
