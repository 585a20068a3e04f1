"""The time to a least bulk and tail ESS of 4,000, on one core, in Shoal, CmdStan and NumPyro.

A peer's chains run for a fixed length, and their sampling time is then scaled to that ESS. Compiling does
not count. A peer that has not finished after $PATIENCE seconds is stopped, which gives a lower bound.
"""

import io
import math
import os
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import arviz
import jax
import numpy as np
import numpyro
import pandas as pd
import shoal

from bench import scaling
from bench.hard.suite import SHOAL
from bench.hard.targets import fitzhugh_nagumo
from bench.measure import EXAMPLES, WORK, Array, cold_seconds, seconds
from bench.peers import jax_models
from bench.peers.cmdstan import Program, stan_file
from bench.peers.sbml_to_stan import stan_program
from bench.populations import MODELS

ESS = 4000
PATIENCE = float(os.environ.get("PATIENCE", "240"))
Draws = dict[str, Array]  # by chain and draw


@dataclass
class Case:
    name: str
    files: list[Path]
    stan: str
    data: dict[str, Any]
    is_stiff: bool = False
    by: list[str] = field(default_factory=list)  # Shoal fits 1,000 such data sets, and the peers the first


@dataclass
class Timing:
    seconds: float
    remark: str = ""  # ">" for a lower bound, or why the answer is wrong

    def __str__(self) -> str:
        figure = f"{self.seconds:,.0f}" if self.seconds > 10 else f"{self.seconds:.2g}"
        return (
            f"over {figure}" if self.remark == ">" else f"{figure} ({self.remark})" if self.remark else figure
        )


def case_of(name: str, model: str = "", table: str = "", rows: int | None = None, **options: Any) -> Case:
    files = [WORK / f"{name}.shoal", WORK / f"{name}.csv"]
    for file, text in zip(files, (model, table), strict=True):
        file.write_text(text or (EXAMPLES / file.name).read_text())
    frame = pd.read_csv(io.StringIO(files[1].read_text()), nrows=rows).select_dtypes("number")
    return Case(
        name,
        files,
        stan_file(name),
        {k: v.to_numpy() for k, v in frame.items()} | {"T": len(frame)},
        **options,
    )


def cases() -> Iterator[Case]:
    yield case_of("lynx_hare")
    target = fitzhugh_nagumo()
    yield case_of("fitzhugh_nagumo", target.model, target.data)
    yield case_of("seir")
    yield case_of("enzyme", is_stiff=True)
    yield case_of("growth", table=scaling.plate(1000), rows=13, by=["--by=well"])
    if reference := os.environ.get("SHOAL_REFERENCE_DIR"):
        table = Path(reference, "pk/phenobarbital/data.csv").read_text()
        yield case_of("phenobarbital", MODELS["phenobarbital"], table)
        (problem,) = Path(reference).glob("petab-benchmark/Boehm*/*.yaml")
        yield Case("boehm", [problem], *stan_program(problem), is_stiff=True)


def ours(case: Case) -> tuple[float, Draws]:
    """The median time of the whole command, and its draws."""

    def fit(seed: int) -> None:
        command: list[Any] = [
            SHOAL,
            "sample",
            *case.files,
            *case.by,
            f"--seed={seed}",
            "--threads=1",
            "-o",
            WORK / "fit.run",
        ]
        # One group in a thousand may be flagged.
        assert subprocess.run(command, capture_output=True, check=False).returncode in (0, 3 * bool(case.by))

    times = [seconds(lambda: fit(1))]
    while len(times) < 11 and sum(times) < 30:
        times.append(seconds(lambda: fit(1 + len(times))))
    draws = shoal.summary(WORK / "fit.run").draws
    draws_of_first = {k: v[..., 0] if case.by else v for k, v in draws.items()}
    return float(np.median(times[1:] or times)) / (1000 if case.by else 1), draws_of_first


def judged(warmup: float, sampling: float, theirs: Draws, truth: Draws) -> Timing:
    """A chain whose median of anything is over 1 sd from Shoal's is wrong, and its draws are left out."""
    names = [name for name in theirs if name in truth and theirs[name].ndim == 2]
    gaps = np.array([abs(np.median(theirs[n], axis=1) - np.median(truth[n])) / truth[n].std() for n in names])
    good = gaps.max(axis=0) < 1
    if not good.any():
        return Timing(warmup + sampling, "failed")
    ess = min(float(arviz.ess(theirs[n][good], method=kind)) for n in names for kind in ("bulk", "tail"))
    remark = "" if good.all() else f"{(~good).sum()} of {len(good)} chains wrong"
    return Timing(warmup + sampling * good.mean() * ESS / ess, remark)


def cmdstan(case: Case, truth: Draws, options: str, chains: int, tolerance: float) -> Timing:
    program, runs, warmup, sampling = Program(case.stan), [], 0.0, 0.0
    start: dict[str, Any] = {name: np.median(draws) for name, draws in truth.items() if draws.ndim == 2}
    start |= {f"log_{k}": np.log(v) for k, v in start.items() if v > 0} | {
        "dispersion_size": start.get("size", 1)
    }
    data = case.data | {"rtol": tolerance, "atol": tolerance}
    for chain in range(chains):
        try:
            patience = PATIENCE - warmup - sampling
            runs.append(
                program.run(f"sample {options} random seed={chain + 1}", patience, data=data, init=start)
            )
        except subprocess.TimeoutExpired:
            return Timing(PATIENCE, ">")
        warmup, sampling = warmup + program.seconds("Warm-up"), sampling + program.seconds("Sampling")
    draws = {
        n.removeprefix("dispersion_"): np.array([run[n] for run in runs]) for n in runs[0].dtype.names or ()
    }
    return judged(warmup, sampling, draws, truth)


def with_numpyro(case: Case, truth: Draws, model: Callable[..., None]) -> Timing:
    start = numpyro.infer.init_to_value(values={name: np.median(draws) for name, draws in truth.items()})
    kernel = numpyro.infer.NUTS(
        model, dense_mass=True, forward_mode_differentiation=True, init_strategy=start
    )
    state = kernel.init(jax.random.PRNGKey(1), 500, None, (case.data,), {})

    def steps(state: Any) -> Any:
        return jax.lax.scan(lambda now, _: (kernel.sample(now, (case.data,), {}), now.z), state, length=100)

    hundred = jax.jit(steps)
    jax.block_until_ready(hundred(state))
    states, times = [(state, None)], []
    for _ in range(15):
        times.append(seconds(lambda: states.append(jax.block_until_ready(hundred(states[-1][0])))))
    draws = jax.tree.map(lambda *parts: np.concatenate(parts), *(z for _, z in states[6:]))
    draws = jax.vmap(kernel.postprocess_fn((case.data,), {}))(draws)
    return judged(sum(times[:5]), sum(times[5:]), {k: np.asarray(v)[None] for k, v in draws.items()}, truth)


def compare(case: Case) -> float:
    cold = math.nan if case.by or case.name == "boehm" else cold_seconds("sample", *case.files, "--threads=1")
    time, truth = ours(case)
    default = cmdstan(case, truth, "", 4, 1e-10 if case.is_stiff else 1e-6)
    metric = "diag_e" if case.name == "phenobarbital" else "dense_e"
    peers = [cmdstan(case, truth, f"num_warmup=500 algorithm=hmc metric={metric} init=init.json", 1, 1e-6)]
    if model := getattr(jax_models, case.name, None):
        peers.append(with_numpyro(case, truth, model))
    best = min(
        (p for p in [default, *peers] if p.remark != "failed"), key=lambda p: p.seconds, default=default
    )
    ratios = [Timing(peer.seconds / time, ">" * (peer.remark == ">")) for peer in (default, best)]
    cells = [case.name, f"{time:.3g}", default, *[*peers, ""][:2], *ratios]
    print(
        "|",
        " | ".join(map(str, cells)),
        f"| {cold:.1f} | {Program(case.stan).compile_seconds:.0f} |",
        flush=True,
    )
    return default.seconds / time


def main(wanted: list[str]) -> None:
    print("| Fit | Shoal, s | CmdStan | Tuned | NumPyro | Ratio | To the best | Cold | Stan compiling |")
    ratios = [compare(case) for case in cases() if case.name in wanted or not wanted]
    print(f"Geometric mean against CmdStan's defaults: {np.exp(np.log(ratios).mean()):.0f}")
