"""Builds and runs programs with the CmdStan that `make bench` installs."""

import hashlib
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.measure import WORK, Array, best_seconds, seconds

PREFIX = WORK.parent / "cmdstan"


def stan_file(name: str) -> str:
    return Path(__file__).with_name("stan").joinpath(f"{name}.stan").read_text()


class Program:
    def __init__(self, text: str) -> None:
        self.folder = WORK / "stan" / hashlib.sha1(text.encode()).hexdigest()
        self.folder.mkdir(parents=True, exist_ok=True)
        record = self.folder / "compile_seconds"
        if not record.exists():
            (self.folder / "program.stan").write_text(text)
            build = [
                "make",
                "-C",
                str(PREFIX / "bin/cmdstan"),
                "STAN_CPP_OPTIMS=true",
                f"{self.folder}/program",
            ]
            # conda-forge's build takes its compiler and flags from its own environment.
            script = 'for file in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$file"; done; "$@"'
            environment = os.environ | {
                "CONDA_PREFIX": str(PREFIX),
                "PATH": f"{PREFIX}/bin:{os.environ['PATH']}",
            }
            command = ["bash", "-c", script, "bash", *build]
            record.write_text(str(seconds(lambda: subprocess.check_output(command, env=environment))))
        self.compile_seconds = float(record.read_text())

    def run(self, options: str, patience: float | None = None, **files: Any) -> NDArray[Any]:
        """The rows that it writes, with named columns. Each keyword, such as `data`, is saved as JSON."""
        for name, content in files.items():
            (self.folder / f"{name}.json").write_text(
                json.dumps(content, default=lambda array: array.tolist())
            )
        command = ["./program", *options.split(), "data", "file=data.json", "output", "sig_figs=16"]
        result = subprocess.run(
            command, cwd=self.folder, check=False, capture_output=True, text=True, timeout=patience
        )
        if result.returncode != 0:
            raise RuntimeError(result.stderr[-2000:])
        self.output = (self.folder / "output.csv").read_text()
        lines = [line for line in self.output.splitlines() if not line.startswith("#")]
        return np.genfromtxt(lines, delimiter=",", names=True, ndmin=1, deletechars="")

    def seconds(self, phase: str) -> float:
        """Of the last chain's Warm-up or Sampling."""
        return float(re.findall(rf"([\d.]+) seconds \({phase}\)", self.output)[0])

    def gradients(self, points: Array, data: dict[str, Any]) -> Array:
        rows = self.run("log_prob unconstrained_params=points.json", data=data, points={"params_r": points})
        return np.array(rows.tolist())[:, 1:]

    def gradient_seconds(self, points: Array, data: dict[str, Any], copies: int) -> float:
        """Without starting the program and reading the data."""
        many = np.tile(points, (1 + copies, 1))
        extra = best_seconds(lambda: self.gradients(many, data)) - best_seconds(
            lambda: self.gradients(points, data)
        )
        return extra / (copies * len(points))
