"""Builds and runs programs with the CmdStan in $CMDSTAN."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Program:
    def __init__(self, text: str, folder: Path) -> None:
        self.folder = folder
        (folder / "program.stan").write_text(text)
        build = ["make", "-C", os.environ["CMDSTAN"], "STAN_CPP_OPTIMS=true", str(folder / "program")]
        subprocess.run(build, check=True, capture_output=True)

    def run(self, options: str, data: dict[str, Any]) -> NDArray[Any]:
        """The rows that it writes, over all chains, with named columns."""
        (self.folder / "data.json").write_text(json.dumps(data))
        for path in self.folder.glob("output*.csv"):
            path.unlink()
        command = ["./program", *options.split(), "data", "file=data.json", "output", "sig_figs=16"]
        result = subprocess.run(command, cwd=self.folder, check=False, capture_output=True, text=True)
        if result.returncode != 0:
            raise RuntimeError(result.stderr[-2000:])
        files = [path.read_text().splitlines() for path in self.folder.glob("output*.csv")]
        return np.concatenate(
            [
                np.genfromtxt([line for line in lines if line[0] != "#"], delimiter=",", names=True, ndmin=1)
                for lines in files
            ]
        )
