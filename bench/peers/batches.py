"""Times a population fit, and a plate of separate fits, in Shoal and in CmdStan, on one core and at equal ESS.

CMDSTAN=/path/to/cmdstan python -m bench.peers.batches [population | plate]
"""

import io
import os
import sys
import tempfile
import time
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


def stan_run(program: Program, draws: int, data: dict[str, Any]) -> tuple[NDArray[Any], float]:
    """One chain's draws, and the seconds that it would need for the same least ESS as Shoal's."""
    start = time.perf_counter()
    rows = program.run(f"sample num_samples={draws} init=0.5 random seed=1", data)
    seconds = time.perf_counter() - start
    text = (program.folder / "output.csv").read_text()
    sampling = float(text.split(" seconds (Sampling)")[0].split()[-1])
    names = [name for name in rows.dtype.names or () if not name.endswith("__")]
    least = min(float(arviz.ess(rows[name], method=kind)) for name in names for kind in ("bulk", "tail"))
    return rows, seconds - sampling + sampling * ESS / least


def population(folder: Path) -> None:
    text = Path(os.environ["SHOAL_REFERENCE_DIR"], "pk/phenobarbital/data.csv").read_text()
    table = np.genfromtxt(io.StringIO(text), delimiter=",", names=True)
    data = {name: table[name].tolist() for name in ("TIME", "AMT", "WGT", "APGR", "DV")}
    program = Program(Path(__file__).with_name("phenobarbital.stan").read_text(), folder)
    rows, theirs = stan_run(program, 4000, data | {"N": len(table), "ID": table["ID"].astype(int).tolist()})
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
        [stan_run(program, 4000, {"hour": w[1:, 1].tolist(), "od": w[:, 2].tolist()})[1] for w in wells]
    )
    tables = ["well,hour,od\n" + "\n".join(",".join(map(str, row)) for row in well) for well in wells]
    alone = np.median([scaling.run("sample", model, table, "--threads=1")["wall"] for table in tables])
    record = scaling.run("sample", model, text, "--by=well", "--threads=1")
    print(
        f"A fit: {record['wall']:.0f} ms among 1,000, {1000 * alone:.0f} ms alone, {1000 * theirs:.0f} ms in CmdStan"
    )
    print(f"Ratio {1000 * theirs / record['wall']:.0f}; {record['memory']:.0f} MB; {record['problems'][:1]}")


if __name__ == "__main__":
    for argument in sys.argv[1:] or ["population", "plate"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"population": population, "plate": plate}[argument](Path(scratch))
