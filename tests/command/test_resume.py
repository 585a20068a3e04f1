"""Runs that are stopped, killed or raced lose nothing."""

import random
import signal
import subprocess
import time

import pytest
from conftest import MPIRUN, needs_mpi

from bench.hard.suite import SHOAL
from bench.hard.targets import TARGETS

EFFECTS = "m ~ normal(0, 5)\ns ~ normal(0, 5) in (0, inf)\ne[id] ~ normal(m, s)\nobserve y ~ normal(e[id], 1)"
NETWORK = "data id\nf = mlp(1, 3, 1) ~ normal(0, 1)\nobserve y ~ normal(f(id / 9), 1)"
ROWS = "id,y\n" + "".join(f"{k},{k % 5}\n" for k in range(12))


def start(shoal, *words, launcher=(SHOAL,)):
    return subprocess.Popen(
        [*launcher, *map(str, words)],
        cwd=shoal.folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def await_checkpoint(shoal, job, name="model.run.checkpoint"):
    """Waits for a new one, or for the end of the run."""

    def stamp():
        return [path.stat().st_mtime_ns for path in shoal.folder.glob(name)]

    before = stamp()
    while job.poll() is None and stamp() == before:
        time.sleep(0.0005)


def files_of(shoal, job):
    if job in ("effects", "network"):
        return shoal.write(EFFECTS if job == "effects" else NETWORK, ROWS)
    if job == "tempered":
        target = TARGETS["product_loguniform"]()
        return shoal.write(target.model, target.data)
    return shoal.example(job)


@pytest.mark.parametrize(
    ("job", "options"),
    [
        ("lynx_hare", "--ess=50000"),
        ("lynx_hare", "--method=nuts --chains=100 --ess=20000"),
        ("tempered", "--chains=2000"),
        ("effects", "--chains=1000"),
        ("network", "--ess=20000"),
        ("growth", "--by=well"),
    ],
)
def test_a_run_killed_at_random_moments_gives_the_draws_of_a_whole_one(shoal, job, options):
    words = "sample", *files_of(shoal, job), "--seed=1", "--csv", *options.split()
    shoal(*words, "-o", "whole")
    moments, kills = random.Random(1), 0
    while kills < 20 and not (shoal.folder / "model.run").exists():
        run = start(shoal, *words, "--resume", "--checkpoint=0")
        await_checkpoint(shoal, run)
        time.sleep(moments.uniform(0, 0.01))
        run.kill()
        assert run.communicate()[1] == ""
        kills += 1
    assert kills >= 2
    shoal(*words, "--resume")
    for name in ("draws.csv", "summary.csv", "bands.csv"):
        assert (shoal.folder / "model.run" / name).read_bytes() == (
            shoal.folder / "whole" / name
        ).read_bytes()
    assert not list(shoal.folder.glob("*checkpoint*"))
    assert shoal.record()["gradients"] == shoal.record("whole")["gradients"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_only_the_same_job_goes_on(shoal, stop):
    words = "sample", *shoal.example("lynx_hare"), "--ess=100000"
    earlier = shoal.sample(words[1:3])["summary"]
    run = start(shoal, *words, "--checkpoint=0")
    await_checkpoint(shoal, run)
    run.send_signal(stop)
    assert ("--resume" in run.communicate()[1], run.returncode) == (True, 1)
    assert shoal.summary() == earlier

    assert "another model, data set" in shoal(*words, "--resume", "--chains=64", status=2).stderr
    assert "has the seed" in shoal(*words, "--resume", "--seed=4000000000", status=2).stderr
    shoal.sample(words[1:3])
    saved = (checkpoint := shoal.folder / "model.run.checkpoint").read_bytes()
    checkpoint.write_bytes(saved[:-1])
    assert "is damaged" in shoal(*words, "--resume", status=2).stderr
    checkpoint.write_bytes(saved)

    shoal(*words, "--resume")
    assert not checkpoint.exists()
    record = shoal.record()
    shoal(*words, "--seed", record["seed"], "-o", "whole")
    assert shoal.summary() == shoal.summary("whole")
    shoal(*words, "--resume")
    assert shoal.record() == record


@needs_mpi
@pytest.mark.parametrize(("example", "option"), [("lynx_hare", "--ess=50000"), ("growth", "--by=well")])
def test_ranks_resume_together(shoal, example, option):
    words = "sample", *shoal.example(example), option, "--seed=1"
    shoal(*words, "-o", "whole")
    run = start(shoal, *words, "--checkpoint=0", launcher=MPIRUN)
    for _ in range(3):
        await_checkpoint(shoal, run, "*.checkpoint")
    subprocess.run(["pkill", "-KILL", "-P", str(run.pid)], check=True)
    run.communicate()
    assert list(shoal.folder.glob("*.checkpoint"))
    assert start(shoal, *words, "--resume", launcher=MPIRUN).communicate()[1] == ""
    assert shoal.table("model.run/summary.csv") == shoal.table("whole/summary.csv")
    assert not list(shoal.folder.glob("*.checkpoint"))


def test_runs_at_once_leave_one_whole_folder_and_a_sound_cache(shoal, monkeypatch):
    monkeypatch.setenv("SHOAL_CACHE_DIR", "cache")
    files = shoal.write("m ~ normal(0, 1)\nobserve y ~ normal(m, 1)", ROWS)
    runs = [start(shoal, "sample", *files, f"--seed={seed}") for seed in range(4)]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0)] * 4
    shoal("sample", *files, "--seed", shoal.record()["seed"], "-o", "alone")
    assert shoal.summary() == shoal.summary("alone")
    assert shoal.record("alone")["modules_compiled"] == 0
