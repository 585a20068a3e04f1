"""Times the Lotka-Volterra ensemble in Shoal and in Diffrax under vmap, on one core and at equal accuracy."""

import subprocess
from collections.abc import Callable
from functools import partial
from typing import Any

import diffrax
import jax
import numpy as np
import shoal

from bench.hard.suite import SHOAL
from bench.measure import EXAMPLES, WORK, Array, best_seconds, loosest

MODEL = EXAMPLES / "lotka_volterra.shoal"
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


def trajectory(rates: Array) -> Array:
    run = shoal.simulate(MODEL, times=TIMES, set=dict(zip("abcd", rates, strict=True)))
    return np.asarray(run.bands["mean"]).reshape(2, -1).T


def main(_: list[str]) -> None:
    jax.config.update("jax_enable_x64", True)
    rates = draw_rates(64)
    exact = diffrax_solver(1e-12)(rates)

    def error(solutions: Array) -> float:
        return float(np.median(abs(solutions - exact).max(axis=(1, 2))))

    our_error = error(np.array([trajectory(row) for row in rates]))
    command = [
        SHOAL,
        "simulate",
        str(MODEL),
        "--times=0:10:0.1",
        f"--trajectories={TRAJECTORIES}",
        "--threads=1",
    ]
    ours = best_seconds(lambda: subprocess.check_output(command, cwd=WORK)) / TRAJECTORIES
    print(f"Shoal, the whole command: {1e6 * ours:.2f} us a trajectory, error {our_error:.1e}")

    rtol = loosest(lambda rtol: error(diffrax_solver(rtol)(rates)), our_error, 1e-5)
    assert rtol is not None
    solve = diffrax_solver(rtol)
    theirs = min(best_seconds(partial(solve, draw_rates(count))) / count for count in (64, 256, 1024, 8192))
    print(f"Diffrax: {1e6 * theirs:.1f} us, error {error(solve(rates)):.1e}; ratio {theirs / ours:.0f}")
