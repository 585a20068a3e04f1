"""Times networks: the cost of a reverse gradient, and a variational fit of 5,000 weights to 100,000 rows."""

import csv
import json
import resource
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import shoal

from bench.hard.suite import SHOAL
from bench.measure import EXAMPLES, Array, best_seconds

NOISE = 0.3
REGRESSION = """data a, b, c, d
net = mlp(4, {}, 1) ~ normal(0, 1)
sigma ~ normal(0, 1) in (0, inf)
observe y ~ normal(net(a, b, c, d), sigma)"""


def save(path: Path, names: list[str], rows: Array) -> None:
    with path.open("w") as file:
        csv.writer(file).writerows([names, *rows.tolist()])


def surface(path: Path, count: int, seed: int) -> None:
    """The rows are sorted by an input, which a careless minibatch would suffer from."""
    r = np.random.default_rng(seed)
    a, (b, c, d) = np.sort(r.uniform(-1, 1, count)), r.uniform(-1, 1, (3, count))
    y = 2 * np.sin(3 * a * b) + 2 * (c - 0.3) ** 2 + d + r.normal(0, NOISE, count)
    save(path, list("abcdy"), np.c_[a, b, c, d, y])


def print_costs(model: str, data: Path) -> None:
    density = shoal.log_density(model, data, threads=1)
    names = density.parameters
    points = np.random.default_rng(1).normal(0, 0.1, (64, len(names))) + ["." not in n for n in names]
    assert np.isfinite(density(points)[0]).all()
    value, gradient = (1e6 * best_seconds(partial(f, points)) / 64 for f in (density.value, density))
    print(f"| {data.name} | {len(names)} | {value:.3g} | {gradient:.3g} | {gradient / value:.1f} |")


def gradient_costs(folder: Path) -> None:
    surface(folder / "some.csv", 2000, 1)
    equations = (EXAMPLES / "neural_ode.shoal").read_text().replace("2, 12, 2", "2, {}, 2")
    for text, data in ((REGRESSION, folder / "some.csv"), (equations, EXAMPLES / "neural_ode.csv")):
        for layers in ("9", "68, 68"):
            print_costs(text.format(layers), data)


def large_fit(folder: Path) -> None:
    (folder / "model.shoal").write_text(REGRESSION.format("68, 68"))
    surface(folder / "data.csv", 100_000, 2)
    surface(folder / "new.csv", 5000, 3)
    for words in ("variational model.shoal data.csv --family=meanfield", "predict model.run new.csv -o new"):
        subprocess.run(
            [SHOAL, *words.split(), "--quiet"],
            cwd=folder,
            check=False,
            env={"SHOAL_CACHE_DIR": "cache", "PATH": "/usr/bin"},
        )
        print(words.split()[0], f"peak {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3:.0f} MB")
    print(json.loads((folder / "model.run/run.json").read_text())["seconds"])
    error = json.loads((folder / "new/run.json").read_text())["predictions"]["y"]["mean_squared_error"]
    print(f"held-out error {np.sqrt(error) / NOISE:.3f} times the noise")


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        large_fit(Path(scratch))
        gradient_costs(Path(scratch))
