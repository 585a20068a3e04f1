"""`--by`, `calibrate`, and runs under mpirun."""

import os
import signal
import subprocess
import time
from pathlib import Path

import arviz
import pytest
from conftest import MPIRUN, needs_mpi

from bench.hard.suite import SHOAL

DECAY = "k ~ lognormal(0, 1)\nx(0) = 1\nx' = -k * x\nobserve y ~ lognormal(log(x), 0.1)"
ROWS = "a,1,0.5\nb,1,0.1\nbad,1,0\na,2,0.3\nempty,1,\n"


@pytest.mark.parametrize("command", ["sample", "optimize"])
def test_each_group_gets_what_it_would_alone_and_a_bad_one_stops_nothing(shoal, command):
    shoal(
        command, *shoal.write(DECAY, "Well,time,y\n" + ROWS), "--by=well", "--seed=1", "-o", "all", status=3
    )
    groups = shoal.table("all/groups.csv")
    assert [(g["Well"], g["rows"], g["converged"]) for g in groups] == [
        ("a", 2, "true"),
        ("b", 1, "true"),
        ("bad", 1, "false"),
        ("empty", 1, "false"),
    ]
    assert "data.csv:4: column 'y' is 0" in groups[2]["problems"]
    assert shoal.band("x", "all")["row"].tolist() == [1, 4, 2]
    assert "2 of 4 groups failed" in shoal("summary", "all", status=3).stdout

    shoal(command, *shoal.write(DECAY, "time,y\n1,0.1\n"), "--seed=1")
    assert shoal.table("all/summary.csv")[1] == {"Well": "b"} | shoal.table("model.run/summary.csv")[0]
    if command == "sample":
        assert groups[1]["log_evidence"] == shoal.record()["log_evidence"]
        draws = arviz.from_netcdf(shoal.folder / "all/draws.nc").posterior.k.sel(Well="b")
        assert float(draws.mean()) == pytest.approx(shoal.summary()["k"]["mean"], abs=0.01)


def test_a_column_that_also_picks_parameters_is_one_dimension(shoal):
    files = shoal.write("b[id] ~ normal(0, 9)\nobserve y ~ normal(b[id], 0.1)", "id,y\nA,1\nB,2\n")
    shoal("sample", *files, "--by=id", "--seed=1")
    summary = arviz.summary(arviz.from_netcdf(shoal.folder / "model.run/draws.nc"))
    assert summary["mean"].to_dict() == pytest.approx({"b[A]": 1, "b[B]": 2}, abs=0.01)


def test_a_mistake_that_all_groups_share_is_an_error(shoal):
    files = shoal.write(DECAY, "well,time,z\n" + ROWS)
    assert "no column 'y'" in shoal("sample", *files, "--by=well", status=2).stderr


@pytest.mark.parametrize(
    "model",
    [
        DECAY,
        "m ~ normal(0, 1)\ns ~ lognormal(-1, 0.5)\ne[well] ~ normal(m, s)\nobserve y ~ normal(e[well], 0.3)",
    ],
)
def test_calibration_passes(shoal, model):
    shoal("calibrate", *shoal.write(model, "well,time,y\n" + ROWS), "--seed=1", "--replicates=100")
    ranks = shoal.table("model.run/ranks.csv")
    assert sum(row["converged"] == "true" for row in ranks) >= 95
    assert len({row["log_likelihood"] for row in ranks}) == 100
    assert "Calibrated" in shoal("summary", "model.run").stdout


@needs_mpi
@pytest.mark.parametrize(
    ("example", "options"),
    [
        ("lynx_hare", "sample"),
        ("influenza", "sample --method=nuts --chains=100"),
        ("lynx_hare", "simulate --trajectories=20000"),
        ("growth", "sample --by=well"),
        ("growth", "optimize --by=well"),
    ],
)
def test_two_ranks_give_the_one_rank_answer(shoal, example, options):
    words = [*options.split(), *shoal.example(example), "--seed=1"]
    status = subprocess.run([SHOAL, *words, "-o", "one"], cwd=shoal.folder, check=False).returncode
    result = subprocess.run(
        [*MPIRUN, *words, "-o", "two"], cwd=shoal.folder, capture_output=True, text=True, check=False
    )
    assert (result.returncode, result.stdout.count("Saved in two")) == (status, 1), result.stderr
    assert "2 ranks" in shoal.record("two")["device_note"]
    for name in ("summary.csv", "bands.csv"):
        assert (shoal.folder / "two" / name).read_text() == (shoal.folder / "one" / name).read_text()


@needs_mpi
def test_a_bad_input_under_mpirun_is_reported_once(shoal):
    command = [*MPIRUN, "sample", *shoal.write(DECAY, "time,y\n1,0\n")]
    result = subprocess.run(command, cwd=shoal.folder, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr.count("cannot produce")) == (2, 1)


@needs_mpi
@pytest.mark.parametrize("rank", [0, 1])
def test_a_killed_rank_ends_the_job_and_leaves_no_folder(shoal, rank):
    job = subprocess.Popen(
        [*MPIRUN, "calibrate", *shoal.example("lynx_hare"), "--replicates=100000"], cwd=shoal.folder
    )
    ranks = []
    while len(ranks) < 2 and job.poll() is None:
        time.sleep(1)
        ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    os.kill(int(ranks[rank]), signal.SIGKILL)
    assert job.wait(timeout=60) != 0
    assert not (shoal.folder / "model.run").exists()


def test_groups_that_share_launches_on_the_cuda_backend_get_what_they_would_alone(shoal, stand_in):
    options = "--device=cuda", "--seed=1", "--chains=64", "--ess=1000"
    shoal("sample", *shoal.write(DECAY, "well,time,y\n" + ROWS), "--by=well", *options, status=3, **stand_in)
    together = shoal.table("model.run/summary.csv")[1]
    shoal("sample", *shoal.write(DECAY, "time,y\n1,0.1\n"), *options, **stand_in)
    assert together == {"well": "b"} | shoal.table("model.run/summary.csv")[0]
