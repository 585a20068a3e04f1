"""Runs the built command as a user would, in a folder of the test's own."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from bench.hard.suite import SHOAL, read_summary

ROOT = Path(__file__).parents[2]
BUILD = Path(SHOAL).parents[1]
os.environ.setdefault("SHOAL_CACHE_DIR", str(BUILD / "kernel-cache"))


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

    def write(self, model, data):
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

    def record(self):
        return json.loads((self.folder / "model.run/run.json").read_text())


@pytest.fixture
def shoal(tmp_path):
    return Shoal(tmp_path)


@pytest.fixture
def stand_in():
    """The environment in which the CUDA backend runs on the stand-in."""
    if not (BUILD / "cuda-stand-in").exists():
        pytest.skip("built without CUDA")
    return {"LD_LIBRARY_PATH": BUILD / "cuda-stand-in"}
