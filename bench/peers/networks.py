"""The two network examples beside their peers: NumPyro's NUTS, and Diffrax's gradient under vmap."""

import os
import time
from typing import Any

import diffrax
import jax
import numpy as np
import numpyro
import pandas as pd
import shoal

from bench.measure import EXAMPLES, Array, best_seconds, cold_seconds, loosest, relative_error

jnp = jax.numpy


def regression() -> None:
    files, grid = (EXAMPLES / "network.shoal", EXAMPLES / "network.csv"), np.linspace(-4, 4, 33)
    data = {name: column.to_numpy() for name, column in pd.read_csv(files[1]).items()}
    ours = cold_seconds("sample", *files)
    bands = shoal.predict(shoal.sample(*files), {"x": grid}).bands
    band = bands.query("variable == 'f'")[["q5", "q50", "q95"]].to_numpy()

    def model() -> None:
        normal = numpyro.distributions.Normal
        w = numpyro.sample("w", normal().expand([49]))
        sigma = numpyro.sample("sigma", numpyro.distributions.HalfNormal())
        f = numpyro.deterministic("f", net(w, data["x"]))
        numpyro.deterministic("log_likelihood", normal(f, sigma).log_prob(data["y"]))
        numpyro.sample("y", normal(f, sigma), obs=data["y"])

    def net(w: Any, x: Array) -> Any:
        return jnp.tanh(x[:, None] * w[:16] + w[16:32]) @ w[32:48] + w[48]

    for chains, draws in ((4, 1000), (2, 2500)):
        start = time.perf_counter()
        sampler = numpyro.infer.MCMC(
            numpyro.infer.NUTS(model),
            num_warmup=1000,
            num_samples=draws,
            num_chains=chains,
            progress_bar=False,
        )
        sampler.run(jax.random.PRNGKey(1))
        kept = jax.block_until_ready(sampler.get_samples(group_by_chain=True))
        theirs = time.perf_counter() - start
        ess = min(
            np.min(numpyro.diagnostics.effective_sample_size(kept[k]))
            for k in ("sigma", "f", "log_likelihood")
        )
        print(f"{chains} chains of {draws}: {theirs:.1f} s, least ESS {ess:.0f}", end="; ")
        print(f"Shoal {ours:.1f} s, ratio {theirs / ours:.1f}", flush=True)
    curves = np.asarray(jax.vmap(lambda w: net(w, grid))(kept["w"].reshape(-1, 49)))
    gaps = (band.T - np.quantile(curves, [0.05, 0.5, 0.95], axis=0)) / curves.std(0)
    print(f"largest difference in a quantile of the curve: {np.abs(gaps).max():.2f} sd")


def equations() -> None:
    files = EXAMPLES / "neural_ode.shoal", EXAMPLES / "neural_ode.csv"
    data = {name: column.to_numpy() for name, column in pd.read_csv(files[1]).items()}
    density, fit = shoal.log_density(*files, threads=1), shoal.sample(*files, ess=1000, seed=1)
    points = np.stack([fit.draws[name].ravel()[::16][:512] for name in density.parameters], axis=1)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    def slope(_: float, y: Any, p: Any) -> Any:
        units = jnp.tanh(p[:24].reshape(12, 2) @ (y - np.array([2, 1.5])) + p[24:36])
        eaten, born = 2 + 2 * (p[36:60].reshape(2, 12) @ units + p[60:62])
        return jnp.stack([1.3 * y[0] - eaten, born - 1.8 * y[1]])

    def their_gradients(rtol: float, checkpoints: int | None) -> Any:
        def log_likelihood(p: Any) -> Any:
            options = {
                "saveat": diffrax.SaveAt(ts=data["time"]),
                "stepsize_controller": diffrax.PIDController(rtol, rtol / 1000),
                "adjoint": diffrax.RecursiveCheckpointAdjoint(checkpoints),
            }
            y = diffrax.diffeqsolve(
                diffrax.ODETerm(slope), diffrax.Tsit5(), 0, data["time"][-1], None, p[62:64], p, **options
            ).ys
            return jax.scipy.stats.norm.logpdf(np.c_[data["prey"], data["predator"]], y, p[64]).sum()

        return jax.jit(jax.vmap(jax.grad(log_likelihood)))

    some = points[:16]
    exact = shoal.log_density(*files, rtol=1e-12)(some, prior=False)[1]
    our_error = relative_error(density(some, prior=False)[1], exact)
    rtol = loosest(lambda r: relative_error(their_gradients(r, None)(some), exact), our_error, 1e-5)
    assert rtol is not None

    def cost(gradients: Any, count: int) -> float:
        return best_seconds(lambda: jax.block_until_ready(gradients(points[:count]))) / len(points[:count])

    options = [their_gradients(rtol, checkpoints) for checkpoints in (None, 64)]
    ours, theirs = cost(density, 512), min(cost(one, count) for one in options for count in (32, 128, 512))
    print(f"Shoal {1e6 * ours:.1f} us, error {our_error:.0e}; Diffrax takes {theirs / ours:.0f} times that")


def main(wanted: list[str]) -> None:
    """JAX fixes its threads when it starts, so each part needs a process of its own."""
    (part,) = wanted
    numpyro.enable_x64()
    numpyro.set_host_device_count(4 if part == "regression" else 1)
    {"regression": regression, "equations": equations}[part]()
