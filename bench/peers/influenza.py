"""Fits the influenza example with CmdStan and with Shoal, and prints their quantiles side by side.

CMDSTAN=/path/to/cmdstan python -m bench.peers.influenza
"""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.hard.suite import fit
from bench.hard.targets import Target
from bench.hard.truth import Truth, from_draws

EXAMPLES = Path(__file__).parents[2] / "examples"
STAN_NAMES = {"beta": "beta", "gamma": "gamma", "I0": "I0", "size": "dispersion_size"}


def cmdstan_posterior(folder: Path) -> Truth:
    program = Path(shutil.copy(Path(__file__).with_suffix(".stan"), folder)).with_suffix("")
    subprocess.run(["make", "-C", os.environ["CMDSTAN"], program], check=True, stdout=subprocess.DEVNULL)
    day, in_bed = np.loadtxt(EXAMPLES / "influenza.csv", delimiter=",", skiprows=1, unpack=True, dtype=int)
    (folder / "data.json").write_text(json.dumps({"day": day.tolist(), "in_bed": in_bed.tolist()}))
    options = "sample num_samples=10000 num_chains=4 init=0.5 random seed=1 data file=data.json"
    subprocess.run([program, *options.split()], cwd=folder, check=True, capture_output=True)
    chains = [
        [line for line in path.read_text().splitlines() if line[0] != "#"] for path in folder.glob("*.csv")
    ]
    draws = np.concatenate([np.genfromtxt(lines, delimiter=",", names=True) for lines in chains])
    return from_draws({ours: draws[theirs] for ours, theirs in STAN_NAMES.items()})


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        truth = cmdstan_posterior(Path(folder))
    model, data = ((EXAMPLES / f"influenza.{end}").read_text() for end in ("shoal", "csv"))
    outcomes = [fit(Target(model, data, truth), seed) for seed in range(1, 21)]
    for name, marginal in truth.marginals.items():
        ours = [outcomes[0].summary[name][column] for column in ("sd", "q5", "q50", "q95")]
        print(name, "CmdStan", np.round([marginal.sd, *marginal.quantiles], 5), "Shoal", np.round(ours, 5))
    print(
        f"Largest difference in a quantile over 20 seeds: {max(o.quantile_error() for o in outcomes):.2f} sd"
    )


if __name__ == "__main__":
    main()
