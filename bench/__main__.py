"""Runs the benchmarks, each in a process of its own: python -m bench [PART [CASE ...]]"""

import importlib
import os
import subprocess
import sys

ON_ONE_CORE = [
    "peers.gradients",
    "peers.stiff_gradients",
    "peers.amici_gradients",
    "peers.fits",
    "peers.ensemble",
]
PARTS = [
    *ON_ONE_CORE,
    "peers.networks regression",
    "peers.networks equations",
    "interfaces",
    "cores",
    "throughput",
]


def main(words: list[str]) -> None:
    if not words:
        for part in PARTS:
            print(f"\n{part}", flush=True)
            subprocess.run([sys.executable, "-m", "bench", *part.split()], check=True)
        return
    if words[0] in ON_ONE_CORE:
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    importlib.import_module(f"bench.{words[0]}").main(words[1:])


if __name__ == "__main__":
    main(sys.argv[1:])
