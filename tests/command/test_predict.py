"""`shoal predict`, against a conjugate regression and fresh simulated data."""

import shutil

import numpy as np
import pytest
from conftest import ROOT, as_csv

X = np.arange(1.0, 7)
Y = np.array([1.2, 2.9, 3.1, 5.5, 5.4, 7.9])
SLOPE = "data x\nshift = 0\nb ~ flat()\nobserve y ~ normal(shift + b * x, 2)", as_csv(x=X, y=Y)
PREDICTED = "model.predict.run"


@pytest.mark.parametrize("command", ["sample", "variational"])
def test_new_rows_split_their_variance(shoal, command):
    shoal(command, *shoal.write(*SLOPE), "--seed=1")
    (shoal.folder / "new.csv").write_text("x\n20\n1\n")
    shoal("predict", "model.run", "new.csv", "--set=shift=100", "--seed=1")
    x, error = np.array([20, 1]), 4.5 / np.sqrt(4000)
    variance = 4 * x**2 / (X @ X)
    band, parts = shoal.band("obs.y", PREDICTED), shoal.table(f"{PREDICTED}/variance.csv")
    assert np.all(abs(band["mean"] - 100 - x * (X @ Y) / (X @ X)) < error * np.sqrt(variance + 4))
    assert band["sd"] == pytest.approx(np.sqrt(variance + 4), rel=error)
    assert [row["parameter_variance"] for row in parts] == pytest.approx(variance, rel=1.5 * error)
    assert [row["noise_variance"] for row in parts] == pytest.approx([4, 4])


def test_ninety_percent_intervals_cover_ninety_percent_of_fresh_data(shoal):
    """Parameters come from the prior, so coverage is exact on average however few rows are fitted."""
    model = "k ~ lognormal(-1, 0.4)\ns ~ lognormal(-2, 0.4)\n"
    model += "x(0) = 9\nx' = -k * x\nobserve y ~ lognormal(log(x), s)"
    shoal.write(model)
    random, coverages = np.random.default_rng(1), []
    for seed in range(40):
        k, s = np.exp(random.normal([-1, -2], 0.4))
        for file, t in (("data.csv", np.array([1.0, 2, 3])), ("new.csv", np.linspace(0, 8, 50))):
            (shoal.folder / file).write_text(as_csv(time=t, y=9 * np.exp(random.normal(-k * t, s))))
        shoal("sample", "model.shoal", "data.csv", "--seed", seed)
        shoal("predict", "model.run", "new.csv", "--seed", seed)
        coverages.append(shoal.record(PREDICTED)["predictions"]["y"]["coverage"])
    assert np.mean(coverages) == pytest.approx(0.9, abs=4 * np.std(coverages) / np.sqrt(40))


def test_a_misspecified_model_shows_in_its_excess_error(shoal):
    shoal.sample(shoal.write(*SLOPE))
    x = np.linspace(0, 6, 400)
    noise = np.random.default_rng(1).normal(0, 2, 400)
    (shoal.folder / "new.csv").write_text(
        as_csv(x=x, y=x * (X @ Y) / (X @ X) + 5 * np.sin(x * np.pi) + noise)
    )
    assert "may be misspecified" in shoal("predict", "model.run", "new.csv", "--seed=1").stdout
    assert shoal.record(PREDICTED)["predictions"]["y"]["excess_error"] == pytest.approx(12, abs=4)


def test_new_times_count_from_the_fits_start_and_keep_its_settings(shoal):
    model = "time day from first\nc = 1\nk ~ flat()\nx(0) = c\nx' = k\nobserve y ~ normal(x, 0.001)"
    shoal.sample(shoal.write(model, "day,y\n2020-01-01,5\n2020-01-02,7\n"), "--set=c=5")
    (shoal.folder / "new.csv").write_text("day\n2020-01-11\n")
    shoal("predict", "model.run", "new.csv")
    assert shoal.band("x", PREDICTED)["mean"] == pytest.approx([25], abs=0.01)
    shoal("predict", "model.run", "--times=2:4:2", "--set=k=1")
    assert shoal.band("x", PREDICTED)["mean"] == pytest.approx([7, 9])


def test_a_run_without_good_draws_gives_no_good_prediction(shoal):
    files = shoal.write(*SLOPE)
    shoal("optimize", *files)
    assert "no posterior draws" in shoal("predict", "model.run", status=2).stderr
    shoal("sample", *files, "--chains=2", "--draws=5", status=3)
    assert "did not pass" in shoal("predict", "model.run", status=3).stdout
    assert "is the run to predict from" in shoal("predict", "model.run", "-o", "model.run", status=2).stderr


def test_a_folder_of_the_first_release_opens_whole(shoal):
    for name in ("old.run", "copy.run"):
        shutil.copytree(ROOT / "tests/command/format_1", shoal.folder / name)
    assert "Log evidence" in shoal("summary", "old.run").stdout
    shoal("compare", "old.run", "copy.run")
    shoal("predict", "old.run")
    assert shoal.summary("old.predict.run")["k"]["mean"] == pytest.approx(
        shoal.summary("old.run")["k"]["mean"], rel=0.01
    )
    shoal("sample", "old.run/model.shoal", "old.run/data.csv", "-o", "old.run")
