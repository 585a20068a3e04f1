"""Fits models with a long CmdStan run and with Shoal, and prints their quantiles side by side.

make bench ONLY="peers.posteriors [influenza | sir | soil_incubation ...]"
"""

import csv
import os
from pathlib import Path

import numpy as np

from bench.hard import posteriordb
from bench.hard.suite import fit
from bench.hard.targets import Target
from bench.hard.truth import from_draws
from bench.measure import EXAMPLES
from bench.peers.cmdstan import Program, stan_file

OUR_NAMES = {"dispersion_size": "size"}
EFFORTS = {
    "influenza": "num_samples=10000",
    "sir": "num_samples=4000 adapt delta=0.9",
    "soil_incubation": "num_samples=10000 adapt delta=0.999 algorithm=hmc engine=nuts max_depth=12",
}
# Where CmdStan finds no start of its own, or a chain of its stays in a mode of no weight.
STARTS = {
    "soil_incubation": {"k1": 0.2, "k2": 0.5, "alpha21": 1, "alpha12": 0.5, "gamma": 0.9, "sigma": 0.4},
    "sir": {"beta": 1, "gamma": 0.3, "xi": 10, "delta": 0.3},
    "influenza": {"I0": 1, "beta": 1, "gamma": 1},
}


def compare(name: str) -> None:
    if name in posteriordb.MODELS:
        model = posteriordb.MODELS[name]
        data = Path(os.environ["SHOAL_REFERENCE_DIR"], "posteriordb", name, "data.csv").read_text()
    else:
        model, data = ((EXAMPLES / f"{name}.{end}").read_text() for end in ("shoal", "csv"))
    rows = list(csv.DictReader(data.splitlines()))
    columns = {
        key: [int(row[key]) if row[key].isdigit() else float(row[key]) for row in rows] for key in rows[0]
    }
    program, files = Program(stan_file(name)), {"data": columns | {"T": len(rows)}, "init": STARTS[name]}
    options = f"sample {EFFORTS[name]} init=init.json random seed=1"
    draws = np.concatenate([program.run(f"{options} id={chain}", None, **files) for chain in range(1, 5)])
    names = [column for column in draws.dtype.names or () if not column.endswith("__")]
    truth = from_draws({OUR_NAMES.get(column, column): draws[column] for column in names})
    outcomes = [fit(Target(model, data, truth), seed) for seed in range(1, 21)]
    print(f"{name}: CmdStan diverged {draws['divergent__'].sum():.0f} times. Sd and quantiles:")
    for variable, marginal in truth.marginals.items():
        ours = [outcomes[0].summary[variable][column] for column in ("sd", "q5", "q50", "q95")]
        print(
            variable, "CmdStan", np.round([marginal.sd, *marginal.quantiles], 5), "Shoal", np.round(ours, 5)
        )
    passed = sum(outcome.record["converged"] for outcome in outcomes)
    worst = max(outcome.quantile_error() for outcome in outcomes)
    print(f"{passed} of 20 seeds passed; largest difference in a quantile: {worst:.2f} sd")


def main(wanted: list[str]) -> None:
    for name in wanted or EFFORTS:
        compare(name)
