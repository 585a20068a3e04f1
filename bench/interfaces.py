"""Times every command from the shell, C++ and Python, on a model that is in no other benchmark."""

import subprocess
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shoal

from bench.hard.suite import SHOAL
from bench.hard.targets import table
from bench.measure import WORK, best_seconds

MODEL = """uptake, release ~ lognormal(-1, 1)
loss ~ lognormal(-2, 1)
sigma ~ lognormal(-2, 1)
plasma(0) = 10
tissue(0) = 0
plasma' = release * tissue - (uptake + loss) * plasma
tissue' = uptake * plasma - release * tissue
observe y ~ lognormal(log(plasma), sigma)
"""
FITS = ["sample", "optimize", "variational", "simulate", "calibrate"]


def times(command: str, model: Path, data: Path, run: Path) -> str:
    out = WORK / "out.run"
    inputs = {"predict": [run], "summary": [run], "compare": [run, run]}.get(command, [model, data])
    options: dict[str, Any] = {} if command in ("check", "summary") else {"output": out}
    options |= {"seed": 1} if command in [*FITS, "predict"] else {}
    options |= {"replicates": 20} if command == "calibrate" else {}
    words = [SHOAL, command, *map(str, inputs), *(f"--{name}={value}" for name, value in options.items())]
    shell = best_seconds(lambda: subprocess.check_output(words), 1)
    call = [str(Path(SHOAL).with_name("shoal_calls")), command, *map(str, (model, data, run, out))]
    cpp = min(float(subprocess.check_output(call)) for _ in range(2 + min(8, int(1 / shell))))
    python = best_seconds(partial(getattr(shoal, command), *inputs, **options), 1)
    return " | ".join(f"{1e3 * seconds:,.0f}" for seconds in (shell, cpp, python))


def main(_: list[str]) -> None:
    warnings.simplefilter("error", shoal.ConvergenceWarning)
    (model := WORK / "exchange.shoal").write_text(MODEL)
    inputs = []
    for rows in (60, 600):
        time = np.linspace(0.2, 24, rows)
        y = (6 * np.exp(-0.9 * time) + 4 * np.exp(-0.06 * time)) * np.random.default_rng(1).lognormal(
            0, 0.1, rows
        )
        (data := WORK / f"exchange{rows}.csv").write_text(table(time=time, y=y))
        inputs.append(
            (model, data, shoal.sample(model, data, seed=1, output=data.with_suffix(".run")).folder)
        )
    print("| Milliseconds | 60 rows: shell | C++ | Python | 600 rows: shell | C++ | Python |")
    for command in ["check", *FITS, "predict", "summary", "compare"]:
        print(f"| `{command}` | {' | '.join(times(command, *files) for files in inputs)} |", flush=True)
