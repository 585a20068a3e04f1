"""The gain from more cores on large runs, and the serial share that Amdahl's law infers from it."""

import os

from bench import scaling
from bench.measure import EXAMPLES


def example(name: str) -> str:
    return (EXAMPLES / name).read_text()


def main(_: list[str]) -> None:
    cores = len(os.sched_getaffinity(0))
    jobs = {
        "Lynx-hare, 16,384 chains": (
            "sample",
            example("lynx_hare.shoal"),
            example("lynx_hare.csv"),
            "--chains=16384",
        ),
        "Stiff kinetics, 2,048 chains": (
            "sample",
            example("enzyme.shoal"),
            example("enzyme.csv"),
            "--chains=2048",
        ),
        "A population of 50": ("sample", example("population.shoal"), scaling.trial(50)),
        "200 growth curves": ("sample", example("growth.shoal"), scaling.plate(200), "--by=well"),
        "A million trajectories": (
            "simulate",
            example("growth.shoal"),
            scaling.plate(1),
            "--trajectories=1000000",
        ),
    }
    print(f"| Job | One core, s | {cores} cores | Gain | Serial share |")
    for name, job in jobs.items():
        one, every = (min(scaling.run(*job, f"--threads={n}")["wall"] for _ in range(2)) for n in (1, cores))
        serial = (cores * every / one - 1) / (cores - 1)
        print(f"| {name} | {one:.1f} | {every:.1f} | {one / every:.2f} | {serial:.0%} |", flush=True)
