"""A gradient of each stiff problem in Shoal and under CmdStan's BDF, on one core and at equal accuracy."""

import re

import numpy as np
import shoal

from bench.measure import best_seconds, loosest, relative_error
from bench.peers.cmdstan import Program
from bench.stiff import PROBLEMS, Problem, likelihood

SPREAD = 0.002  # Of the log parameters, among the points.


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


def compare(name: str, problem: Problem) -> None:
    model, table, values, sds = likelihood(problem)
    centre = np.array(list(problem.parameters.values()))
    points = centre * np.random.default_rng(1).lognormal(0, SPREAD, (64, len(centre)))
    some, program = points[:16], Program(stan_text(problem))
    density = shoal.log_density(model, table, threads=1, solver="rodas5p")
    exact = shoal.log_density(model, table, rtol=1e-10, solver="rodas5p")(some)[1] * some
    our_error = relative_error(density(some)[1] * some, exact)
    ours = best_seconds(lambda: density(points)) / len(points)

    data = {"T": len(values), "time": problem.times, "values": values, "sds": sds}
    rtol = loosest(
        lambda r: relative_error(program.gradients(some, data | {"rtol": r}) * some, exact), our_error
    )
    assert rtol is not None
    theirs = program.gradient_seconds(some, data | {"rtol": rtol}, 10)
    print(
        f"| {name} | {1e6 * ours:.1f} | {1e6 * theirs:,.0f} | {theirs / ours:.0f} | {our_error:.0e} |",
        flush=True,
    )


def main(_: list[str]) -> None:
    for item in PROBLEMS.items():
        compare(*item)
