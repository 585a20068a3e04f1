"""What a run saves, as other programs read it."""

import contextlib
import csv
import os
import pty
import resource
import signal
import subprocess

import arviz
import numpy as np
import pytest
from conftest import peak_bytes

from bench.hard.suite import SHOAL

MEAN = "m ~ normal(0, 10)\nobserve y ~ normal(m, 1)", "y\n1\n2\n"


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_arviz_agrees_on_a_good_run(shoal):
    run = shoal.sample(shoal.example("lynx_hare"), "--csv")
    data = arviz.from_netcdf(shoal.folder / "model.run/draws.nc")
    rhat, bulk, tail = arviz.rhat(data), arviz.ess(data), arviz.ess(data, method="tail")
    table = rows(shoal.folder / "model.run/draws.csv")
    for name, ours in run["summary"].items():
        draws = data.posterior[name].to_numpy()
        assert ours["mean"] == pytest.approx(draws.mean())
        assert [ours["q5"], ours["q95"]] == pytest.approx(np.quantile(draws, [0.05, 0.95]))
        assert float(rhat[name]) == pytest.approx(ours["rhat"], abs=1e-3)
        assert float(rhat[name]) < 1.01
        # Ours has a relative error of sqrt(2 / 256).
        assert np.log([bulk[name] / ours["ess_bulk"], tail[name] / ours["ess_tail"]]) == pytest.approx(
            [0, 0], abs=0.4
        )
        assert [float(row[name]) for row in table] == draws.ravel().tolist()
    assert [table[-1][key] for key in (".chain", ".iteration", ".draw")] == [
        str(n) for n in (*draws.shape, draws.size)
    ]
    assert data.sample_stats.diverging.dtype == bool

    loo = arviz.loo(
        data.log_likelihood.to_stacked_array("value", ["chain", "draw"])
        .to_dataset(name="all")
        .pipe(lambda likelihood: arviz.InferenceData(log_likelihood=likelihood)),
        reff=1,
        pointwise=True,
    )
    assert [run["elpd_loo"], run["elpd_loo_se"], run["p_loo"]] == pytest.approx(
        [loo.elpd_loo, loo.se, loo.p_loo]
    )
    assert run["pareto_k"] == pytest.approx(loo.pareto_k.to_numpy(), abs=1e-6)


@pytest.mark.parametrize("options", [[], ["--chains=8", "--draws=40"]])
def test_arviz_agrees_on_a_bad_run(shoal, options):
    run = shoal.sample(
        shoal.write("a, b ~ flat()\nobserve y ~ normal(a * b, 1)", "y\n10\n"), *options, status=3
    )
    data = arviz.from_netcdf(shoal.folder / "model.run/draws.nc")
    assert not run["converged"]
    rhat = float(arviz.rhat(data).to_array().max())
    assert rhat == pytest.approx(max(row["rhat"] for row in run["summary"].values()), rel=0.02)
    assert rhat > 1.01 or not options
    assert float(arviz.ess(data).to_array().min()) < (400 if options else 4000)
    assert "NOT CONVERGED" in shoal("summary", "model.run", status=3).stdout


def test_pointwise_values_follow_the_tables_rows(shoal):
    model = "k ~ normal(1, 1)\nx(0) = 0\nx' = k\nreport twice = 2 * x\nobserve y ~ normal(x, 1)"
    k = shoal.sample(shoal.write(model, "time,y\n3,2\n2,NA\n1,1.5\n"))["summary"]["k"]
    data = arviz.from_netcdf(shoal.folder / "model.run/draws.nc")
    assert data.observed_data.y.to_series().to_dict() == {1: 2, 3: 1.5}
    expected = -0.5 * (2 - 3 * data.posterior.k) ** 2 - 0.5 * np.log(2 * np.pi)
    assert data.log_likelihood.y.sel(y_row=1).to_numpy() == pytest.approx(expected.to_numpy())
    bands = {
        (r["variable"], r["row"], r["time"]): float(r["mean"])
        for r in rows(shoal.folder / "model.run/bands.csv")
    }
    assert bands["twice", "1", "3"] == pytest.approx(6 * k["mean"], abs=6 * 4.5 * k["sd"] / np.sqrt(2000))
    assert len(bands) == 6


def test_awkward_names_stay_text(shoal):
    model = '`=1+1`, `a/b, "c"`, chain, α ~ normal(0, 1)\nobserve `Cases (new)` ~ normal(α, 1)'
    printed = shoal("sample", *shoal.write(model, "Cases (new)\n1\n")).stdout
    names = [row["variable"] for row in rows(shoal.folder / "model.run/summary.csv")]
    assert names == ["'=1+1", 'a/b, "c"', "chain", "α"]
    assert list(arviz.from_netcdf(shoal.folder / "model.run/draws.nc").posterior) == [
        "_=1+1",
        'a_b, "c"',
        "chain_",
        "α",
    ]
    assert printed == shoal("summary", "model.run").stdout + "Saved in model.run\n"


def test_a_run_replaces_only_an_earlier_run_and_keeps_the_users_files(shoal):
    files = shoal.write(*MEAN)
    (shoal.folder / "thesis").mkdir()
    (shoal.folder / "thesis/run.json").write_text("{}")
    for precious in ("thesis", "data.csv", "."):
        assert "is not a run" in shoal("sample", *files, "-o", precious, status=2).stderr
    shoal("sample", *files, "--csv")
    (shoal.folder / "model.run/notes.txt").write_text("mine")
    shoal("sample", "model.run/model.shoal", "model.run/data.csv")
    saved = {path.name: path.read_bytes() for path in (shoal.folder / "model.run").iterdir()}
    assert set(saved) == {
        "report.html",
        "model.shoal",
        "data.csv",
        "summary.csv",
        "bands.csv",
        "draws.nc",
        "run.json",
        "notes.txt",
    }
    assert (saved["model.shoal"].decode(), saved["data.csv"].decode()) == MEAN


def test_a_failed_write_leaves_the_earlier_run_whole(shoal):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    files = shoal.write(*MEAN)
    shoal("sample", *files)
    before = {path: path.read_bytes() for path in shoal.folder.rglob("*.*") if path.is_file()}
    command = [SHOAL, "sample", *files]
    result = subprocess.run(
        command, cwd=shoal.folder, preexec_fn=limit_files, capture_output=True, check=False
    )
    assert (result.returncode, b"cannot write" in result.stderr) == (1, True)
    assert before == {path: path.read_bytes() for path in shoal.folder.rglob("*.*") if path.is_file()}


@pytest.mark.parametrize(("flags", "shown"), [([], True), (["--quiet"], False)])
def test_progress_is_shown_on_a_terminal(shoal, flags, shown):
    files = shoal.write(*MEAN)
    reader, terminal = pty.openpty()
    subprocess.run([SHOAL, "sample", *files, *flags], cwd=shoal.folder, stderr=terminal, check=True)
    os.close(terminal)
    text = b""
    with contextlib.suppress(OSError):
        text = os.read(reader, 4096)
    assert (b"sampling" in text) == shown
    assert shoal("sample", *files).stderr == ""


def test_compare_gives_the_exact_bayes_factor(shoal):
    for name, sd in (("narrow", 1), ("wide", 10)):
        shoal("sample", *shoal.write(f"m ~ normal(0, {sd})\nobserve y ~ normal(m, 1)", "y\n2\n"), "-o", name)
    shoal("compare", "narrow", "wide")
    densities = np.exp(-2 / np.array([2, 101])) / np.sqrt([2, 101])
    table = rows(shoal.folder / "compare.run/compare.csv")
    assert [float(row["probability"]) for row in table] == pytest.approx(
        densities / densities.sum(), abs=0.01
    )

    shoal("sample", *shoal.write("m ~ flat()\nobserve y ~ normal(m, 1)", "y\n2\n"), "-o", "flat")
    assert "flat has no evidence" in shoal("compare", "narrow", "flat").stdout
    shoal("sample", *shoal.write("m ~ normal(0, 1)\nobserve log(y) ~ normal(m, 1)", "y\n2\n"), "-o", "logged")
    assert "observed different values" in shoal("compare", "narrow", "logged", status=2).stderr
    assert "one of the runs compared" in shoal("compare", "narrow", "wide", "-o", "wide", status=2).stderr


def test_draws_beyond_memory_are_streamed_and_saved_whole(shoal):
    files = shoal.write(
        "z[1:500] ~ normal(1, 1)\nreport r[k in 1:500] = z[k] + k\nobserve y ~ normal(z[7], 1)", "y\n5\n"
    )
    # The draws and the positions are 600 MB, and holding them while saving would take three times that.
    assert peak_bytes(shoal, "sample", *files, "--draws=200", "--seed=1") < 800e6
    posterior = arviz.from_netcdf(shoal.folder / "model.run/draws.nc").posterior
    assert (posterior.r.values == posterior.z.values + np.arange(1, 501)).all()
    means = [shoal.summary()[f"z[{k}]"]["mean"] for k in (7, 500)]
    assert posterior.z.mean(("chain", "draw")).values[[6, 499]] == pytest.approx(means)
    assert means == pytest.approx([3, 1], abs=0.05)
