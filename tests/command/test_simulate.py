"""`shoal simulate`, against closed forms and SciPy."""

import numpy as np
import pytest
from conftest import ROOT, peak_bytes
from scipy import stats
from test_densities import CONTINUOUS, DISCRETE

LEVELS = {"q5": 0.05, "q50": 0.5, "q95": 0.95}
COUNT = 100_000


def simulate(shoal, model, *options, data=None, **keywords):
    files = shoal.write(model, data or "")[: 2 if data else 1]
    return shoal("simulate", *files, "--seed=1", *options, **keywords)


def assert_quantiles(band, cdf, step=0):
    """Each quantile has its level of the mass below it, within 4.5 binomial sds."""
    for name, level in LEVELS.items():
        error = 4.5 * np.sqrt(level * (1 - level) / COUNT)
        assert np.all(cdf(band[name]) > level - error), name
        assert np.all(cdf(band[name] - step) < level + error), name


def test_bands_of_a_decay_with_and_without_noise(shoal):
    model = "k ~ normal(1, 0.2)\nx(0) = 1\nx' = -k * x\nobserve y ~ lognormal(log(x), 0.3)"
    simulate(shoal, model, "--times=0.5:3:0.5", f"--trajectories={COUNT}")
    t = np.arange(1, 7) / 2
    for name, noise in (("x", 0), ("obs.y", 0.3)):
        band, law = shoal.band(name), stats.lognorm(np.hypot(0.2 * t, noise), scale=np.exp(-t))
        assert band["time"].tolist() == t.tolist()
        assert np.isnan(band["row"]).all()
        assert np.all(abs(band["mean"] - law.mean()) < 4.5 * law.std() / np.sqrt(COUNT))
        assert np.all(abs(band["sd"] / law.std() - 1) < 4.5 * np.sqrt((law.stats("k") + 2) / 4 / COUNT))
        assert_quantiles(band, law.cdf)


def test_draws_of_every_distribution_whole_and_truncated(shoal):
    counts = {"poisson(5000)": stats.poisson(5000), "binomial(9000, 0.7)": stats.binom(9000, 0.7)}
    laws = CONTINUOUS | DISCRETE | counts
    lines = [f"observe y{k} ~ {call}" for k, call in enumerate(laws)]
    lines += [f"p{k} ~ {call} in (0.3, 0.6)" for k, call in enumerate(CONTINUOUS)]
    simulate(shoal, "\n".join(lines), f"--trajectories={COUNT}")
    for k, (call, law) in enumerate(laws.items()):
        assert_quantiles(shoal.band(f"obs.y{k}"), law.cdf, step=call not in CONTINUOUS)
    for k, law in enumerate(CONTINUOUS.values()):
        low, high = law.sf([0.3, 0.6])
        assert_quantiles(shoal.summary()[f"p{k}"], lambda x, f=law.sf, a=low, b=high: (a - f(x)) / (a - b))


def test_a_million_trajectories_stay_under_a_gigabyte(shoal):
    model = ROOT / "examples/lotka_volterra.shoal"
    assert peak_bytes(shoal, "simulate", model, "--times=0:10:0.1", "--trajectories=1000000") < 1e9
    assert len(shoal.table("lotka_volterra.run/bands.csv")) == 202


def test_failed_trajectories_are_counted(shoal):
    simulate(shoal, "k ~ uniform(0, 1)\nx(0) = 1\nx' = k * x^2", "--times=0:4:1", status=3)
    assert shoal.record()["failed_trajectories"] == pytest.approx(750, abs=4.5 * np.sqrt(1000 * 3 / 16))


def test_a_model_with_nothing_random_has_one_trajectory(shoal):
    simulate(shoal, "x(0) = 1\nx' = -x", "--times=0:1:0.3")
    assert shoal.record()["settings"]["trajectories"] == 1
    assert shoal.band("x")["mean"] == pytest.approx(np.exp(-np.array([0, 0.3, 0.6, 0.9, 1])), rel=1e-5)


def test_a_synthetic_data_set_gives_back_its_parameters(shoal):
    model = 'time day from "2020-02-27"\nk ~ lognormal(-2, 0.3)\nx(0) = 50\nx\' = -k * x\n'
    simulate(shoal, model + "observe log(y) ~ normal(log(x), 0.1)", "--times=1:20:1", "--csv")
    assert shoal.table("model.run/simulated.csv")[2]["day"] == "2020-03-01"
    k = shoal.sample(("model.shoal", "model.run/simulated.csv"))["summary"]["k"]
    assert k["mean"] == pytest.approx(shoal.table("model.run/truth.csv")[0]["value"], abs=4.5 * k["sd"])


def test_the_rows_of_a_design_keep_their_order_and_their_other_columns(shoal):
    model = 'data x\nobserve y ~ normal(2 * x, 1e-9) if arm == "a"'
    simulate(shoal, model, "--csv", data="note,x,arm\n=1+1,3,a\nb,1,b\nc,2,a\n")
    table = shoal.table("model.run/simulated.csv")
    assert [row["y"] for row in table] == pytest.approx([6, np.nan, 4], nan_ok=True)
    assert [row["note"] for row in table] == ["'=1+1", "b", "c"]
    assert shoal.band("obs.y")["row"].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("model", "flags", "message"),
    [
        ("k ~ flat()", "--times=0:1:1", "cannot be drawn from flat()"),
        ("k = 1", "", "give the times to simulate"),
        ("k = 1", "--times=0:0.1:10", "larger than the span"),
        ("k = 1", "--times=0:10", "expected three numbers"),
        ("k = 1", "--times=1900:1910:1", "far from the default start"),
        ("k = 1", "--times=-1:1:1", "before the start"),
        ("k = 1", "--times=0:1:1 --csv", "--csv writes what is observed"),
        ("k = 1", "--times=0:1:1 --trajectories=0", "--trajectories is 0"),
    ],
)
def test_what_cannot_be_simulated(shoal, model, flags, message):
    assert message in simulate(shoal, model + "\nx(0) = 1\nx' = k", *flags.split(), status=2).stderr
