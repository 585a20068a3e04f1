"""Lynx-hare in Diffrax and NumPyro on JAX's default device, to set beside Shoal's throughput on it.

It needs only those two packages, and prints each figure as it comes, since the GPU check may stop it.
"""

import sys
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
import numpyro

from bench.peers.jax_models import CENTRE, lynx_hare, pelts_log_likelihood

TABLE = np.genfromtxt(Path(__file__).parents[2] / "examples/lynx_hare.csv", delimiter=",", names=True)
DATA = {name: TABLE[name] for name in ("year", "hare", "lynx")}


def gradients_a_second(count: int) -> float:
    logs = np.log(np.c_[DATA["hare"], DATA["lynx"]])
    gradient = jax.jit(jax.vmap(jax.jacfwd(lambda x: pelts_log_likelihood(x, DATA["year"], logs, 1e-6))))
    points = jax.device_put(np.log(CENTRE) + np.random.default_rng(1).normal(0, 0.1, (count, 8)))
    assert np.isfinite(gradient(points)).all()
    start = time.perf_counter()
    jax.block_until_ready(gradient(points))
    return count / (time.perf_counter() - start)


def ess_a_second(chains: int, draws: int = 20) -> float:
    """NUTS is given its start, its metric and its step size, so neither warm-up nor compiling counts."""
    names = ["alpha", "gamma", "beta", "delta", "u0", "v0", "sigma_u", "sigma_v"]

    def potential(x: Any) -> Any:
        return numpyro.infer.util.potential_energy(lynx_hare, (DATA,), {}, dict(zip(names, x, strict=True)))

    covariance = np.linalg.inv(jax.jit(jax.jacfwd(jax.jacfwd(potential)))(np.log(CENTRE)))
    begin, move = numpyro.infer.hmc.hmc(potential)
    tuning = {"step_size": 0.45, "inverse_mass_matrix": covariance, "dense_mass": True}

    def chain(key: Any, x: Any) -> Any:
        state = begin(x, 0, rng_key=key, forward_mode_differentiation=True, **tuning)
        return jax.lax.scan(lambda now, _: (move(now), now.z), state, length=draws)[1]

    starts = np.random.default_rng(1).multivariate_normal(np.log(CENTRE), covariance, chains)
    inputs = jax.random.split(jax.random.PRNGKey(1), chains), starts
    compiled = jax.jit(jax.vmap(chain)).lower(*inputs).compile()
    start = time.perf_counter()
    positions = np.asarray(compiled(*inputs))
    seconds = time.perf_counter() - start
    # As in Shoal, the ESS is from the spread of the chains' means.
    return float((chains * positions.var((0, 1)) / positions.mean(1).var(0, ddof=1)).min()) / seconds


def main(words: list[str]) -> None:
    chains = int(words[0])
    print("JAX runs on", jax.devices()[0].device_kind, flush=True)
    print(f"Diffrax, {8 * chains} points: {gradients_a_second(8 * chains):,.0f} gradients/s", flush=True)
    print(f"NumPyro, {chains} chains: {ess_a_second(chains):,.0f} ESS/s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
