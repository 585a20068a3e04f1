"""How time and memory grow with subjects, rows and groups, and how long large models take to compile."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from bench import stiff
from bench.hard.suite import SHOAL
from bench.measure import EXAMPLES


def age_model(groups: int) -> tuple[str, str, str]:
    """An SEIR model, its contacts.csv and its data."""
    model = f"""n = {groups}
C[1:n, 1:n] = read("contacts.csv")
q, latent ~ lognormal(0, 2)
infections[i in 1:n] = q * S[i] * sum(j in 1:n, C[i, j] * I[j])
S[1:n](0) = 1
E[i in 1:n](0) = (i == 1) / 1000
I[1:n](0) = 0
R[1:n](0) = 0
S[i in 1:n]' = -infections[i]
E[i in 1:n]' = infections[i] - E[i] / latent
I[i in 1:n]' = E[i] / latent - I[i] / 4
R[i in 1:n]' = I[i] / 4
observe y ~ normal(I[age], 0.05)
"""
    contacts = np.random.default_rng(1).uniform(0, 32 / groups, (groups, groups))
    data = "".join(f"{10 * (1 + k % 6)},{1 + k % groups},0.03\n" for k in range(50))
    return model, "".join(",".join(map(str, row)) + "\n" for row in contacts), "time,age,y\n" + data


def trial(subjects: int) -> str:
    """Data for examples/population.shoal."""
    random, rows = np.random.default_rng(1), ["ID,TIME,AMT,WT,DV"]
    for subject in range(subjects):
        weight = random.normal(72, 12)
        effects = np.exp(random.multivariate_normal([0, 0], [[0.09, 0.036], [0.036, 0.04]]))
        volume = 40 * weight / 70 * effects[1]
        k, t = 4 * (weight / 70) ** 0.75 * effects[0] / volume, np.array([0.5, 2, 6, 12, 24])
        values = 240 / volume / (1.2 - k) * (np.exp(-k * t) - np.exp(-1.2 * t)) * random.lognormal(0, 0.1, 5)
        rows += [f"{subject},0,200,{weight},."] + [
            f"{subject},{a},.,{weight},{b}" for a, b in zip(t, values, strict=True)
        ]
    return "\n".join(rows)


def plate(wells: int) -> str:
    """Data for examples/growth.shoal."""
    random, rows = np.random.default_rng(1), ["well,hour,od"]
    for well in range(wells):
        rate, top = random.uniform(0.3, 0.8), random.lognormal(0, 0.15)
        rows += [
            f"{well},{t},{random.normal(top / (1 + (100 * top - 1) * np.exp(-rate * t)), 0.015)}"
            for t in range(0, 25, 2)
        ]
    return "\n".join(rows)


def run(
    command: str, model: str, data: str, *options: str, contacts: str = "", cold: bool = False
) -> dict[str, Any]:
    """run.json, with the wall time and the peak memory in MB."""
    with tempfile.TemporaryDirectory() as name:
        for file, text in (("m.shoal", model), ("d.csv", data), ("contacts.csv", contacts)):
            Path(name, file).write_text(text)
        environment = os.environ | ({"SHOAL_CACHE_DIR": f"{name}/cache"} if cold else {})
        start = time.perf_counter()
        job = subprocess.Popen(
            [SHOAL, command, "m.shoal", "d.csv", "--seed=1", *options],
            cwd=name,
            env=environment,
            stdout=subprocess.DEVNULL,
        )
        usage = os.wait4(job.pid, 0)[2]
        path = Path(name, "m.run/run.json")
        record = json.loads(path.read_text()) if path.exists() else {}
        return record | {"wall": time.perf_counter() - start, "memory": usage.ru_maxrss / 1000}


def report(name: str, record: dict[str, Any]) -> None:
    gradient = record["seconds"]["sampling"] / record["gradients"]["sampling"]
    print(
        f"{name}: {1e6 * gradient:.0f} us a gradient, {record['wall']:.1f} s, {record['memory']:.0f} MB,",
        end=" ",
    )
    print("converged" if record["converged"] else "not converged", flush=True)


def main(_: list[str]) -> None:
    model, contacts, data = age_model(16)
    wall = run("check", model, data, "--set=q=0.05", "--set=latent=3", contacts=contacts, cold=True)["wall"]
    print(f"A 64-state age model, compiled and checked: {wall:.1f} s")
    network = stiff.network(25, 40)
    values = (f"--set={name}={value}" for name, value in network.parameters.items())
    wall = run("check", *stiff.likelihood(network)[:2], *values, cold=True)["wall"]
    print(f"A stiff model of 25 states and 40 parameters, under both methods: {wall:.1f} s")
    for rows in (10**5, 10**6):
        x, noise = np.random.default_rng(1).normal(size=(2, rows))
        data = "x,y\n" + "".join(f"{a:.5f},{b:.5f}\n" for a, b in zip(x, 2 * x + noise, strict=True))
        model = "data x\na, b ~ normal(0, 10)\ns ~ lognormal(0, 1)\nobserve y ~ normal(a + b * x, s)"
        report(f"{rows} rows", run("sample", model, data))
    loads = [min(run("check", model, data + data[4:] * more)["wall"] for _ in range(5)) for more in (0, 9)]
    print(f"Loading a million rows, and ten million: {loads[0]:.2f} s, {loads[1]:.2f} s")
    for subjects in (100, 1000):
        report(
            f"{subjects} subjects",
            run("sample", (EXAMPLES / "population.shoal").read_text(), trial(subjects)),
        )
