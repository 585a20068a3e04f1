"""Runs shoal_throughput, and draws its results as docs/throughput.svg."""

import json
import subprocess
from pathlib import Path

from matplotlib import pyplot, ticker

from bench.hard.suite import SHOAL

LABELS = {
    "scalar": "One core, scalar",
    "simd": "One core, vector lanes",
    "threads": "All cores",
    "gpu": "GPU",
}


def main(_: list[str]) -> None:
    program = Path(SHOAL).with_name("shoal_throughput")
    results = json.loads(subprocess.check_output([program, "--benchmark_format=json"]))
    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "shoal"}
    figure, panels = pyplot.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    titles = {
        "gradients/s": "Gradients a second, while sampling",
        "ESS": "Effective draws a second, with warm-up",
    }
    for panel, (counter, title) in zip(panels, titles.items(), strict=True):
        for device, label in LABELS.items():
            if rows := [row for row in results["benchmarks"] if row["name"].startswith(device)]:
                chains = [int(row["name"].split("/")[1].removeprefix("chains:")) for row in rows]
                panel.plot(chains, [row[counter] for row in rows], "o-", label=label)
                print(title, label, [round(row[counter]) for row in rows])
        panel.set_xscale("log", base=4)
        panel.set(
            title=title, xlabel="Chains", yscale="log" if "not" not in results["context"]["gpu"] else "linear"
        )
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.0f}"))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(
        Path(__file__).parents[1] / "docs/throughput.svg", metadata={"Date": None, "Creator": None}
    )
