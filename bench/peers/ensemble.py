"""Times the Lotka-Volterra ensemble in Shoal and in Diffrax under vmap, on one core and at equal accuracy.

It needs the diffrax package. Usage: taskset -c 0 python -m bench.peers.ensemble
"""

import csv
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diffrax
import jax
import numpy as np
from numpy.typing import NDArray

from bench.hard.suite import SHOAL

Array = NDArray[np.float64]
MODEL = Path(__file__).parents[2] / "examples/lotka_volterra.shoal"
TIMES = np.linspace(0, 10, 101)
TRAJECTORIES = 1_000_000


def draw_rates(count: int) -> Array:
    r = np.random.default_rng(1)
    return np.stack(
        [r.uniform(0.5, 1.5, count), r.beta(5, 1, count), r.normal(3, 0.5, count), r.gamma(5, 2, count)], 1
    )


def diffrax_solver(rtol: float) -> Callable[[Array], Array]:
    def slope(_: float, y: Any, p: Any) -> Any:
        return jax.numpy.stack([(p[0] - p[1] * y[1]) * y[0], (p[3] * y[0] - p[2]) * y[1]])

    def solve(rates: Any) -> Any:
        options = {
            "saveat": diffrax.SaveAt(ts=TIMES),
            "stepsize_controller": diffrax.PIDController(rtol, rtol / 1000),
            "adjoint": diffrax.ForwardMode(),
            "max_steps": None,
        }
        return diffrax.diffeqsolve(
            diffrax.ODETerm(slope), diffrax.Tsit5(), 0, 10, None, np.ones(2), rates, **options
        ).ys

    compiled = jax.jit(jax.vmap(solve))
    return lambda rates: np.asarray(compiled(rates))


def simulate(folder: str, *options: str) -> Array:
    command = [
        SHOAL,
        "simulate",
        str(MODEL),
        "--times=0:10:0.1",
        "--threads=1",
        "-o",
        f"{folder}/run",
        *options,
    ]
    subprocess.run(command, check=True, capture_output=True)
    with Path(folder, "run/bands.csv").open() as file:
        return np.array([float(row["mean"]) for row in csv.DictReader(file)]).reshape(2, -1).T


def seconds(action: Callable[..., object], *arguments: object) -> float:
    """The best of three, so that compiling does not count."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        action(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    rates = draw_rates(64)
    exact = diffrax_solver(1e-12)(rates)

    def error(solutions: Array) -> float:
        return float(np.median(abs(solutions - exact).max(axis=(1, 2))))

    with tempfile.TemporaryDirectory() as folder:
        settings = (
            [f"--set={name}={value}" for name, value in zip("abcd", row, strict=True)] for row in rates
        )
        our_error = error(np.array([simulate(folder, *options) for options in settings]))
        ours = seconds(simulate, folder, f"--trajectories={TRAJECTORIES}") / TRAJECTORIES
    print(f"Shoal, the whole command: {1e6 * ours:.2f} us a trajectory, error {our_error:.1e}")

    # Diffrax gets the last tolerance at which it is still less accurate, and its best batch size.
    rtol = 1e-5
    while error(diffrax_solver(rtol / 1.5)(rates)) > our_error:
        rtol /= 1.5
    solve = diffrax_solver(rtol)
    theirs = min(seconds(solve, draw_rates(count)) / count for count in (64, 256, 1024, 8192))
    print(f"Diffrax: {1e6 * theirs:.1f} us, error {error(solve(rates)):.1e}; ratio {theirs / ours:.0f}")


if __name__ == "__main__":
    main()
