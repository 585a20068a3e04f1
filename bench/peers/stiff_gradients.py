"""Times a gradient of each stiff problem in Shoal and under CmdStan's BDF, on one core and at equal accuracy.

CMDSTAN=/path/to/cmdstan python -m bench.peers.stiff_gradients
"""

import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.hard.suite import SHOAL
from bench.peers.cmdstan import Program
from bench.stiff import PROBLEMS, Array, Problem, likelihood

SPREAD = 0.002  # Of the log parameters, in the prior and among the points.


def stan_text(problem: Problem) -> str:
    slopes = re.sub(r"y(\d+)", r"y[\1]", ", ".join(problem.slopes))
    n, names = len(problem.initial), ", ".join(problem.parameters)
    arguments = ", ".join(f"real {name}" for name in problem.parameters)
    return f"""functions {{ vector slope(real t, vector y, {arguments}) {{ return [{slopes}]'; }} }}
data {{ int T; array[T] real time; array[T] vector[{n}] values; vector[{n}] sds; real rtol; }}
parameters {{ real {names}; }}
model {{
  array[T] vector[{n}] y =
    ode_bdf_tol(slope, {problem.initial}', 0, time, rtol, rtol / 1000, 1000000, {names});
  for (n in 1 : T) values[n] ~ normal(y[n], sds);
}}"""


def compare(name: str, problem: Problem, folder: Path) -> None:
    model, data, values, sds = likelihood(problem)
    priors = "\n".join(
        f"{key} ~ lognormal(log({value}), {SPREAD})" for key, value in problem.parameters.items()
    )
    (folder / "model.shoal").write_text(priors + model[model.index("\n") :])
    (folder / "data.csv").write_text(data)
    centre = np.array(list(problem.parameters.values()))
    points = centre * np.exp(np.random.default_rng(1).normal(0, SPREAD, (16, len(centre))))

    def shoal(command: str, *options: str) -> str:
        return subprocess.check_output(
            [SHOAL, command, "model.shoal", "data.csv", *options], cwd=folder, text=True
        )

    def our_gradients(rtol: float) -> Array:
        settings = ([f"--set={k}={v}" for k, v in zip(problem.parameters, p, strict=True)] for p in points)
        results = (json.loads(shoal("check", "--json", f"--rtol={rtol}", *options)) for options in settings)
        return np.array([list(result["gradient"].values()) for result in results])

    exact = our_gradients(1e-12) * points

    def error(gradients: Array) -> float:
        return float(
            np.median(np.linalg.norm(gradients * points - exact, axis=1) / np.linalg.norm(exact, axis=1))
        )

    program = Program(stan_text(problem), folder)

    def their_gradients(rtol: float, copies: int = 1) -> Array:
        (folder / "points.json").write_text(json.dumps({"params_r": np.tile(points, (copies, 1)).tolist()}))
        table = {
            "T": len(values),
            "time": problem.times,
            "values": values.tolist(),
            "sds": sds.tolist(),
            "rtol": rtol,
        }
        return np.array(program.run("log_prob unconstrained_params=points.json", table).tolist())[:, 1:]

    shoal("sample", "--threads=1", "--seed=1")
    record = json.loads((folder / "model.run/run.json").read_text())
    ours = record["seconds"]["sampling"] / record["gradients"]["sampling"]
    our_error = error(our_gradients(record["settings"]["rtol"]))
    # CmdStan gets the last tolerance at which it is still less accurate.
    rtol = 1e-4
    while rtol > 1e-11 and error(their_gradients(rtol / 2)) > our_error:
        rtol /= 2
    times = []
    for copies in (1, 11):
        start = time.perf_counter()
        their_gradients(rtol, copies)
        times.append(time.perf_counter() - start)
    theirs = (times[1] - times[0]) / (10 * len(points))
    print(
        f"{name}: Shoal {1e6 * ours:.1f} us, error {our_error:.0e}; CmdStan {1e6 * theirs:.0f} us,", end=" "
    )
    print(
        f"error {error(their_gradients(rtol)):.0e} at rtol {rtol:.0e}; ratio {theirs / ours:.0f}", flush=True
    )


if __name__ == "__main__":
    for item in PROBLEMS.items():
        with tempfile.TemporaryDirectory() as scratch:
            compare(*item, Path(scratch))
