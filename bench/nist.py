"""Fits NIST's nonlinear regression problems with `shoal optimize`, and counts the correct digits.

The problems are read from $SHOAL_REFERENCE_DIR/nist-strd. Usage: python -m bench.nist [OPTIONS OF OPTIMIZE]
"""

import csv
import math
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.hard.suite import SHOAL

NOISES = ("sigma = 1", "sigma ~ flat() in (0, inf)")


@dataclass
class Problem:
    name: str
    model: str  # All but sigma.
    data: str
    starts: list[dict[str, float]]
    certified: dict[str, float]


def read_problem(path: Path) -> Problem:
    text = path.read_text()
    formula = re.search(r"^\s*(y|log\[y\])\s*=(.*?)\+\s*e\s*$", text, re.MULTILINE | re.DOTALL)
    assert formula
    observed, mean = (
        " ".join(
            part.replace("[", "(").replace("]", ")").replace("**", "^").replace("arctan", "atan").split()
        )
        for part in formula.groups()
    )
    rows = re.findall(r"^\s*(b\d+) =\s+(\S+)\s+(\S+)\s+(\S+)", text, re.MULTILINE)
    table = [line.split() for line in text.rsplit("Data:", 1)[1].splitlines() if line.strip()]
    return Problem(
        path.stem,
        f"data {', '.join(table[0][1:])}\n{', '.join(row[0] for row in rows)} ~ flat()\n"
        f"observe {observed} ~ normal({mean}, sigma)\n",
        "\n".join(",".join(row) for row in table) + "\n",
        [{row[0]: float(row[k]) for row in rows} for k in (1, 2)],
        {row[0]: float(row[3]) for row in rows},
    )


def problems() -> list[Problem]:
    return [
        read_problem(path) for path in sorted(Path(os.environ["SHOAL_REFERENCE_DIR"]).glob("nist-strd/*.dat"))
    ]


def fit(problem: Problem, noise: str, start: int, options: list[str], folder: Path) -> tuple[float, int]:
    """The correct digits of the worst estimate, and the exit status."""
    (folder / "model.shoal").write_text(f"{problem.model}{noise}\n")
    (folder / "data.csv").write_text(problem.data)
    init = [f"--init={name}={value}" for name, value in problem.starts[start].items()]
    command = [SHOAL, "optimize", "model.shoal", "data.csv", "--objective", "mle", *init, *options]
    status = subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode
    if status not in (0, 3):
        return 0, status
    with (folder / "model.run/summary.csv").open() as file:
        estimates = {row["variable"]: float(row["estimate"]) for row in csv.DictReader(file)}
    error = max(abs(estimates[name] / value - 1) for name, value in problem.certified.items())
    return max(0, -math.log10(max(error, 1e-11))), status


def main() -> None:
    print(f"{'':10} sigma fixed        sigma estimated   (from each start; * marks exit status 3)")
    passed = [0] * 4
    for problem in problems():
        with tempfile.TemporaryDirectory() as folder:
            fits = [
                fit(problem, noise, start, sys.argv[1:], Path(folder)) for noise in NOISES for start in (0, 1)
            ]
        passed = [count + (digits >= 6) for count, (digits, _) in zip(passed, fits, strict=True)]
        print(f"{problem.name:10}", *(f"{digits:7.1f}{'*' if status else ' '}" for digits, status in fits))
    print(f"{'6 digits':10}", *(f"{count:7} " for count in passed))


if __name__ == "__main__":
    main()
