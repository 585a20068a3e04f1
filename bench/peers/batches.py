"""Times a population fit and a plate of fits in Shoal and in CmdStan, on one core and at equal ESS.

CMDSTAN=/path/to/cmdstan python -m bench.peers.batches [population | plate]
"""

import io
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import arviz
import numpy as np
from numpy.typing import NDArray

from bench import scaling
from bench.hard.suite import fit
from bench.hard.targets import Target
from bench.hard.truth import from_draws
from bench.peers.cmdstan import Program
from bench.populations import MODELS

ESS = 4000


def least_ess(rows: NDArray[Any]) -> float:
    names = [name for name in rows.dtype.names or () if not name.endswith("__")]
    return min(float(arviz.ess(rows[name], method=kind)) for name in names for kind in ("bulk", "tail"))


def seconds(program: Program, phase: str) -> float:
    return float((program.folder / "output.csv").read_text().split(f" seconds ({phase})")[0].split()[-1])


def seconds_for_ess(program: Program, data: dict[str, Any]) -> float:
    """What one chain needs, with its warm-up, for the same least ESS as Shoal's."""
    rows = program.run("sample num_samples=4000 init=0.5 random seed=1", data)
    return seconds(program, "Warm-up") + seconds(program, "Sampling") * ESS / least_ess(rows)


def population(folder: Path) -> None:
    text = Path(os.environ["SHOAL_REFERENCE_DIR"], "pk/phenobarbital/data.csv").read_text()
    table = np.genfromtxt(io.StringIO(text), delimiter=",", names=True)
    data = {name: table[name].tolist() for name in ("TIME", "AMT", "WGT", "APGR", "DV")}
    program = Program(Path(__file__).with_name("phenobarbital.stan").read_text(), folder)
    data |= {"N": len(table), "ID": table["ID"].astype(int).tolist()}
    # A long run in closed form gives the answer and the gradients needed; a short one, their cost.
    rows = program.run("sample num_samples=20000 init=0.5 random seed=1", data | {"numerically": 0})
    short = program.run(
        "sample num_warmup=50 num_samples=50 init=0.5 random seed=1", data | {"numerically": 1}
    )
    gradient = seconds(program, "Sampling") / short["n_leapfrog__"].sum()
    theirs = gradient * rows["n_leapfrog__"].sum() * ESS / least_ess(rows)
    truth = from_draws(
        {name: rows[name] for name in ("THETA1", "THETA2", "THETA3", "omega_CL", "omega_V", "sigma")}
    )
    outcomes = [
        fit(Target(MODELS["phenobarbital"], text, truth), seed, ["--threads=1"]) for seed in range(1, 6)
    ]
    ours = float(np.median([outcome.record["seconds"]["total"] for outcome in outcomes]))
    print(f"Phenobarbital: Shoal {ours:.1f} s, CmdStan {theirs:.0f} s, ratio {theirs / ours:.0f}")
    print(f"Largest difference in a quantile: {max(outcome.quantile_error() for outcome in outcomes):.2f} sd")


def plate(folder: Path) -> None:
    model, text = (scaling.EXAMPLES / "growth.shoal").read_text(), scaling.plate(1000)
    wells = np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1).reshape(1000, -1, 3)[:10]
    program = Program(Path(__file__).with_name("growth.stan").read_text(), folder)
    theirs = np.mean(
        [seconds_for_ess(program, {"hour": w[1:, 1].tolist(), "od": w[:, 2].tolist()}) for w in wells]
    )
    tables = ["well,hour,od\n" + "\n".join(",".join(map(str, row)) for row in well) for well in wells]
    alone = np.median([scaling.run("sample", model, table, "--threads=1")["wall"] for table in tables])
    record = scaling.run("sample", model, text, "--by=well", "--threads=1")
    print(
        f"A fit: {record['wall']:.0f} ms among 1,000, {1e3 * alone:.0f} alone, {1e3 * theirs:.0f} in CmdStan"
    )
    print(f"Ratio {1000 * theirs / record['wall']:.0f}; {record['memory']:.0f} MB; {record['problems'][:1]}")


if __name__ == "__main__":
    for argument in sys.argv[1:] or ["population", "plate"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"population": population, "plate": plate}[argument](Path(scratch))
