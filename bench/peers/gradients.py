"""A lynx-hare gradient in Shoal, CmdStan, Diffrax and heyoka, on one core and at equal accuracy.

Gradients are of the log-likelihood, by the logs of the parameters, at points around the posterior.
"""

from collections.abc import Callable
from typing import Any

import heyoka
import jax
import numpy as np
import pandas as pd
import shoal

from bench.measure import EXAMPLES, Array, best_seconds, loosest, relative_error
from bench.peers.cmdstan import Program, stan_file
from bench.peers.jax_models import CENTRE, pelts_log_likelihood

FILES = EXAMPLES / "lynx_hare.shoal", EXAMPLES / "lynx_hare.csv"
TABLE = pd.read_csv(FILES[1])
YEARS, LOGS = TABLE["year"].to_numpy(float), np.log(TABLE[["hare", "lynx"]].to_numpy())
POINTS = CENTRE * np.random.default_rng(1).lognormal(0, 0.1, (4096, 8))
# From a tolerance: the gradients at some points, and the seconds that one takes.
Peer = tuple[Callable[[float, Array], Array], Callable[[float], float]]


def cmdstan() -> Peer:
    program = Program(stan_file("lynx_hare"))
    density = shoal.log_density(*FILES)

    def data(rtol: float) -> dict[str, Any]:
        return {**TABLE.to_dict("list"), "T": len(TABLE), "rtol": rtol, "atol": rtol}

    def gradients(rtol: float, points: Array) -> Array:
        prior_and_jacobian = (density(points)[1] - density(points, prior=False)[1]) * points + 1
        return program.gradients(np.log(points), data(rtol)) - prior_and_jacobian

    return gradients, lambda rtol: program.gradient_seconds(np.log(POINTS[:64]), data(rtol), 64)


def diffrax() -> Peer:
    compiled = jax.jit(
        jax.vmap(jax.jacfwd(lambda x, rtol: pelts_log_likelihood(x, YEARS, LOGS, rtol)), (0, None))
    )

    def gradients(rtol: float, points: Array) -> Array:
        return np.asarray(compiled(np.log(points), rtol))

    def cost(rtol: float, count: int) -> float:
        return best_seconds(lambda: gradients(rtol, POINTS[:count])) / count

    return gradients, lambda rtol: min(cost(rtol, count) for count in (64, 256, 1024))


def taylor() -> Peer:
    """Only its solves are timed, without the likelihood."""
    (u, v), p, width = heyoka.make_vars("u", "v"), heyoka.par, heyoka.recommended_simd_size()
    system = heyoka.var_ode_sys(
        [(u, (p[0] - p[2] * v) * u), (v, (p[3] * u - p[1]) * v)], [*(p[k] for k in range(4)), u, v]
    )
    grid = np.repeat((YEARS - YEARS[0])[:, None], width, axis=1)

    def solver(rtol: float) -> Callable[[Array], Array]:
        integrator = heyoka.taylor_adaptive_batch(
            system, np.ones((2, width)), tol=rtol, compact_mode=False, fast_math=True
        )
        start = integrator.state.copy()

        def solve(batch: Array) -> Array:
            start[:2] = batch[4:6]
            integrator.state[:], integrator.pars[:] = start, batch[:4]
            integrator.set_time(0.0)
            return np.asarray(integrator.propagate_grid(grid)[-1])

        return solve

    def gradients(rtol: float, points: Array) -> Array:
        y = np.concatenate(list(map(solver(rtol), points.reshape(-1, width, 8).transpose(0, 2, 1))), axis=2)
        sigma = points[:, 6:].T
        z = (LOGS[..., None] - np.log(y[:, :2])) / sigma
        by_equations = np.einsum("tsk,tsjk->kj", z / sigma / y[:, :2], y[:, 2:].reshape(len(YEARS), 2, 6, -1))
        return np.hstack([by_equations * points[:, :6], (z * z - 1).sum(0).T])

    def cost(rtol: float) -> float:
        solve, batches = solver(rtol), list(POINTS.reshape(-1, width, 8).transpose(0, 2, 1).copy())
        return best_seconds(lambda: list(map(solve, batches))) / len(POINTS)

    return gradients, cost


def main(_: list[str]) -> None:
    density, some = shoal.log_density(*FILES, threads=1), POINTS[:64]
    peers = {"CmdStan": cmdstan(), "Diffrax": diffrax(), "heyoka": taylor()}
    exact = peers["heyoka"][0](1e-15, some)
    our_error = relative_error(density(some, prior=False)[1] * some, exact)
    ours = best_seconds(lambda: density(POINTS, prior=False), 2) / len(POINTS)
    print(f"| | Microseconds | Error | Ratio |\n| Shoal | {1e6 * ours:.2f} | {our_error:.0e} | |")

    def compare(name: str, peer: Peer) -> None:
        rtol = loosest(lambda rtol: relative_error(peer[0](rtol, some), exact), our_error)
        assert rtol is not None
        theirs, error = peer[1](rtol), relative_error(peer[0](rtol, some), exact)
        print(f"| {name} | {1e6 * theirs:.1f} | {error:.0e} | {theirs / ours:.3g} |", flush=True)

    for item in peers.items():
        compare(*item)
