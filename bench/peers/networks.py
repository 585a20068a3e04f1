"""The two network examples beside their peers: NumPyro's NUTS, and Diffrax's gradient under vmap.

It needs the numpyro and diffrax packages. Usage:

    python -m bench.peers.networks regression
    taskset -c 0 python -m bench.peers.networks equations
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import diffrax
import jax
import numpy as np
import numpyro

from bench.hard.suite import SHOAL
from bench.networks import EXAMPLES, Array, costs, save

jnp = jax.numpy


def table(path: Path) -> Any:
    return np.genfromtxt(path, delimiter=",", names=True, deletechars="")


def shoal(folder: Path, *words: str | Path) -> str:
    environment = os.environ | {"SHOAL_CACHE_DIR": "cache"}
    return subprocess.check_output([SHOAL, *words], cwd=folder, env=environment, text=True)


def regression(folder: Path) -> None:
    data, grid = table(EXAMPLES / "network.csv"), np.linspace(-4, 4, 33)
    start = time.perf_counter()
    shoal(folder, "sample", EXAMPLES / "network.shoal", EXAMPLES / "network.csv")
    ours = time.perf_counter() - start
    save(folder / "grid.csv", ["x"], grid[:, None])
    shoal(folder, "predict", "network.run", "grid.csv", "-o", "grid")
    with (folder / "grid/bands.csv").open() as file:
        band = np.array(
            [
                [float(r[k]) for k in ("q5", "q50", "q95")]
                for r in csv.DictReader(file)
                if r["variable"] == "f"
            ]
        )

    def model() -> None:
        normal = numpyro.distributions.Normal
        w = numpyro.sample("w", normal().expand([49]))
        sigma = numpyro.sample("sigma", numpyro.distributions.HalfNormal())
        f = numpyro.deterministic("f", net(w, data["x"]))
        numpyro.deterministic("log_likelihood", normal(f, sigma).log_prob(data["y"]))
        numpyro.sample("y", normal(f, sigma), obs=data["y"])

    def net(w: Any, x: Array) -> Any:
        return jnp.tanh(x[:, None] * w[:16] + w[16:32]) @ w[32:48] + w[48]

    for chains, draws in ((4, 1000), (2, 2500), (2, 20000)):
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


def equations(folder: Path) -> None:
    files = EXAMPLES / "neural_ode.shoal", EXAMPLES / "neural_ode.csv"
    data = table(files[1])
    shoal(folder, "sample", *files, "--ess=1000", "--csv", "--seed=1")
    names = json.loads(shoal(folder, "check", files[0], "--json"))["parameters"]
    with (folder / "neural_ode.run/draws.csv").open() as file:
        points = np.array([[float(row[name]) for name in names] for row in csv.DictReader(file)])[::16][:512]

    def our_gradient(point: Array, rtol: float) -> Array:
        settings = [f"--set={name}={value}" for name, value in zip(names, point, strict=True)]
        return np.array(
            list(
                json.loads(shoal(folder, "check", *files, "--json", f"--rtol={rtol}", *settings))[
                    "gradient"
                ].values()
            )
        )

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

    exact = np.array([our_gradient(point, 1e-12) for point in points[:16]])

    def error(gradients: Array) -> float:
        return float(np.median(np.linalg.norm(gradients - exact, axis=1) / np.linalg.norm(exact, axis=1)))

    our_error = error(np.array([our_gradient(point, 1e-6) for point in points[:16]]))
    # Diffrax gets the last tolerance at which it is still less accurate, and its best batch and checkpoints.
    rtol = 1e-5
    while error(their_gradients(rtol / 2, None)(points[:16])) > our_error:
        rtol /= 2
    times = []
    for checkpoints in (None, 64):
        gradients = their_gradients(rtol, checkpoints)
        for count in (32, 128, 512):
            for _ in range(4):
                start = time.perf_counter()
                gradients(points[:count]).block_until_ready()
                times.append(1e6 * (time.perf_counter() - start) / count)
    ours = costs(*files, names, points)["gradient"]
    print(f"Shoal {ours:.1f} us, error {our_error:.0e}", end="; ")
    print(f"Diffrax {min(times):.0f} us at rtol {rtol:.0e}; ratio {min(times) / ours:.0f}")


if __name__ == "__main__":
    numpyro.enable_x64()
    numpyro.set_host_device_count(4 if sys.argv[1] == "regression" else 1)
    with tempfile.TemporaryDirectory() as scratch:
        {"regression": regression, "equations": equations}[sys.argv[1]](Path(scratch))
