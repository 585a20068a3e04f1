"""The Python module, against the command and against closed forms."""

import inspect
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import shoal as api
from conftest import BUILD, ROOT, as_csv
from scipy import stats

DECAY = """k, sigma ~ lognormal(-1, 1)
x(0) = 10
x' = -k * x
observe y ~ normal(x, sigma)
"""
DATA = {"time": np.array([1, 2, 3, 4, 6, 8]), "y": np.array([7.3, 5.6, 4.0, 3.1, 1.8, 0.8])}
LYNX_HARE = ROOT / "examples/lynx_hare.shoal", ROOT / "examples/lynx_hare.csv"


def test_one_seed_gives_the_commands_draws_and_text(shoal):
    printed = shoal("sample", *LYNX_HARE, "--seed=5", "--csv").stdout
    theirs = pd.read_csv(shoal.folder / "lynx_hare.run/draws.csv")
    fit = api.sample(LYNX_HARE[0].read_text(), pd.read_csv(LYNX_HARE[1]), seed=5)
    for name in fit.summary.index:
        np.testing.assert_array_equal(fit.draws[name].ravel(), theirs[name])
    assert str(fit).splitlines()[:9] == printed.splitlines()[:9]
    assert fit.to_arviz().posterior["alpha"].mean() == pytest.approx(fit.summary.loc["alpha", "mean"])
    assert "&lt;svg" in fit._repr_html_()
    assert api.summary(shoal.folder / "lynx_hare.run").summary.equals(fit.summary)


@pytest.mark.parametrize(
    "data",
    [
        {"time": [1, 2, 3], "y": [7.3, None, 4.1]},
        {"time": (1, 2, 3), "y": np.array([7.3, np.nan, 4.1], np.float32)},
        {"time": np.arange(1, 4), "y": np.ma.array([7.3, 99, 4.1], mask=[0, 1, 0])},
        pd.DataFrame({"y": pd.array([7.3, None, 4.1], "Float64")}, index=pd.Index([1, 2, 3], name="time")),
        pd.DataFrame({"time": ["3", "1"], "y": [4.1, 7.3], 0: ['a,"b"\n', "#"]}, index=[7, 7]),
        np.array([(1, 7.3), (3, 4.1)], [("time", int), ("y", float)]),
        "time,y\n1,7.3\n3,4.1",
    ],
)
def test_every_form_of_a_table_gives_the_closed_form(data):
    expected = stats.norm.logpdf([7.3, 4.1], 10 * np.exp(-0.3 * np.array([1, 3])), 0.2).sum()
    result = api.check(DECAY, data, set={"k": 0.3, "sigma": 0.2})
    assert result["log_likelihood"] == pytest.approx(expected, abs=1e-7)


def test_dates_and_labels_keep_their_meaning():
    model = "time day from first\nsigma = 1\nm[site] ~ normal(0, 3)\nobserve y ~ normal(m[site] + t, sigma)"
    frame = pd.DataFrame(
        {
            "day": pd.to_datetime(["2024-02-28", "2024-03-01"]),
            "site": pd.Categorical(["=a", "b, c"]),
            "y": [1, 7],
        }
    )
    fit = api.sample(model, frame, seed=1)
    for name, mean in (("m[=a]", 0.9), ("m[b, c]", 4.5)):
        assert fit.draws[name].mean() == pytest.approx(mean, abs=5 * fit.summary.loc[name, "mcse_mean"])
    assert fit.draws["m"].shape[2:] == (2,)


GROUPS = "eta[id] ~ normal(0, 1)\nobserve y ~ normal(eta[id], 1)"


@pytest.mark.parametrize(
    "eta", [pd.Series({10: 1, 0: 3, 2: 2}), {"2": 2, 0: 3, 10: 1}, [3, 2, 1], np.array([3.0, 2, 1])]
)
def test_an_array_goes_by_its_labels_or_in_the_order_of_the_draws(eta):
    data, best = {"id": [10, 2, 0], "y": [1, 2, 3]}, 3 * stats.norm.logpdf(0)
    assert api.check(GROUPS, data, set={"eta": eta})["log_likelihood"] == pytest.approx(best)
    assert api.log_density(GROUPS, data).value({"eta": eta}, prior=False) == pytest.approx(best)


def test_a_runs_draws_go_back_in_as_they_came_out():
    data = {"id": ["b", "10", "a", "2"], "y": [1, 2, 3, 4]}
    draws = api.sample(GROUPS, data, seed=1).draws
    expected = sum(stats.norm.logpdf(y, draws[f"eta[{k}]"]) for k, y in zip(*data.values(), strict=True))
    np.testing.assert_allclose(api.log_density(GROUPS, data).value(draws, prior=False), expected)
    with pytest.raises(api.InputError, match=r"shape \(4,\)"):
        api.sample(GROUPS, data, init={"eta": [1, 2]})


def test_fractions_of_a_second_count():
    stamps = pd.to_datetime(["2024-03-30 00:00:01.25", "2024-03-30 00:00:02.75"])
    model = "time day from first\nk ~ normal(0, 1)\nobserve y ~ normal(k * t * 86400, 1)"
    for day in (stamps, stamps.astype(str)):
        result = api.check(model, {"day": day, "y": [0, 3]}, set={"k": 2})
        assert result["log_likelihood"] == pytest.approx(2 * stats.norm.logpdf(0))


@pytest.mark.parametrize("labels", [["007", "010"], ["1.10", "2E3"], [7, 10]])
def test_labels_come_back_as_they_went_in(labels):
    fit = api.optimize("m ~ normal(0, 1)\nobserve y ~ normal(m, 1)", {"g": labels, "y": [1, 2]}, by="g")
    assert list(fit.summary.index.get_level_values("g")) == labels
    assert list(fit.table("groups")["g"]) == list(fit.table("data")["g"]) == labels


def test_every_command_has_its_function(tmp_path):
    fit = api.sample(DECAY, DATA, seed=1, output=tmp_path / "fit")
    mean, sd = fit.summary.loc["k", ["mean", "sd"]]
    assert api.optimize(DECAY, DATA, seed=1).summary.loc["k", "estimate"] == pytest.approx(mean, abs=sd)
    fixed = {"sigma": 0.2}
    assert api.variational(DECAY, DATA, seed=1, set=fixed).draws["k"].mean() == pytest.approx(mean, abs=sd)
    curve = api.simulate(DECAY, times=[0, 0.5, 7], set={"k": 0.3} | fixed).bands.query("variable == 'x'")
    np.testing.assert_allclose(curve["mean"], 10 * np.exp(-0.3 * curve["time"]), rtol=1e-5)
    later = api.predict(tmp_path / "fit", {"time": [10]}, seed=1).bands.set_index("variable")
    assert later.loc["x", "q50"] == pytest.approx(10 * np.exp(-10 * fit.summary.loc["k", "q50"]), rel=0.02)
    worse = api.sample(DECAY, DATA, seed=1, set={"k": 0.1})
    assert api.compare(free=fit, fixed=worse).loc["free", "probability"] > 0.999
    assert len(api.calibrate(DECAY, DATA, replicates=20, ess=400, seed=1).table("ranks")) == 20
    plate = pd.concat(pd.DataFrame(DATA).assign(well=well) for well in "ab")
    assert api.optimize(DECAY, plate, by="well", seed=1).summary.loc[("b", "k"), "estimate"] > 0.25
    assert api.devices()[0]["usable"]


def test_the_log_density_is_its_closed_form():
    points = np.random.default_rng(1).lognormal(-1, 0.3, (3, 7, 2))
    k, sigma = points[..., :1], points[..., 1:]
    x = 10 * np.exp(-k * DATA["time"])
    z = (DATA["y"] - x) / sigma
    density = pickle.loads(pickle.dumps(api.log_density(DECAY, DATA, rtol=1e-10)))
    values, gradients = density(points, prior=False)
    np.testing.assert_allclose(values, stats.norm.logpdf(DATA["y"], x, sigma).sum(-1), rtol=1e-7)
    by_hand = np.stack([(-z / sigma * x * DATA["time"]).sum(-1), ((z * z - 1) / sigma).sum(-1)], -1)
    np.testing.assert_allclose(gradients, by_hand, rtol=1e-6)
    priors = stats.lognorm.logpdf(points, 1, scale=np.exp(-1)).sum(-1)
    np.testing.assert_allclose(density.value(points) - values, priors, atol=1e-9)
    np.testing.assert_allclose(density(points)[1] - gradients, -(2 + np.log(points)) / points, atol=1e-8)
    value, gradient = density({"sigma": -1, "k": 0.3})
    assert value == -np.inf and np.isnan(gradient).all()
    assert density(np.empty((0, 2)))[1].shape == (0, 2)
    with pytest.raises(api.InputError, match="must be k, sigma"):
        density(np.ones(3))


@pytest.mark.parametrize(
    ("old", "new", "options"),
    [("-k *", "-kk *", {}), ("7.3", "BQL", {}), ("", "", {"chains": 0}), ("", "", {"method": "gibbs"})],
)
def test_errors_are_the_commands(shoal, monkeypatch, old, new, options):
    files = shoal.write(DECAY.replace(old, new), as_csv(**DATA).replace(old, new))
    message = shoal("sample", *files, *(f"--{k}={v}" for k, v in options.items()), status=2).stderr
    monkeypatch.chdir(shoal.folder)
    with pytest.raises(ValueError) as raised:
        api.sample(*files, **options)
    assert str(raised.value) == message.rstrip()


def test_a_failed_verdict_warns_and_a_replaced_folder_is_noticed(tmp_path):
    with pytest.warns(api.ConvergenceWarning, match="effective"):
        first = api.sample(DECAY, DATA, chains=8, draws=10, seed=1, output=tmp_path / "run")
    assert not first.converged
    api.sample(DECAY, DATA, seed=2, output=tmp_path / "run")
    with pytest.raises(api.Error, match="no longer holds"):
        first.draws["k"]


def fitted(seed):
    return api.sample(DECAY, DATA, seed=seed, threads=2)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn", "threads"])
def test_workers_give_the_same_draws(method):
    alone = [fitted(seed) for seed in (1, 2, 3)]
    with (
        ThreadPoolExecutor(3) if method == "threads" else multiprocessing.get_context(method).Pool(2) as pool
    ):
        for ours, theirs in zip(alone, pool.map(fitted, (1, 2, 3)), strict=True):
            np.testing.assert_array_equal(ours.draws["k"], theirs.draws["k"])


@pytest.mark.parametrize(
    "endless",
    [
        lambda: api.sample(*LYNX_HARE, draws=30_000, seed=1),
        lambda: api.simulate(DECAY, times="0:10:0.1", trajectories=10**8),
        lambda: api.calibrate(DECAY, DATA, replicates=50_000),
        lambda: api.optimize(DECAY, DATA, starts=10**7),
        lambda: api.variational(DECAY, {name: np.tile(cells, 200_000) for name, cells in DATA.items()}),
    ],
)
def test_another_thread_runs_meanwhile_and_its_signal_stops_the_work(endless):
    def stop(*_):
        raise KeyboardInterrupt

    def send():
        time.sleep(1.5)
        os.kill(os.getpid(), signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, stop)
    threading.Thread(target=send).start()
    with pytest.raises(KeyboardInterrupt):
        endless()
    signal.signal(signal.SIGUSR1, before)


def test_an_interrupted_fit_resumes_to_the_same_draws(tmp_path):
    def stop(stage, _):
        if stage == "sampling":
            raise KeyboardInterrupt

    options = {"seed": 3, "draws": 150, "output": tmp_path / "run"}
    with pytest.raises(KeyboardInterrupt):
        api.sample(*LYNX_HARE, progress=stop, **options)
    assert (tmp_path / "run.checkpoint").exists()
    resumed = api.sample(*LYNX_HARE, resume=True, **options).draws["alpha"]
    np.testing.assert_array_equal(resumed, api.sample(*LYNX_HARE, seed=3, draws=150).draws["alpha"])


def test_the_stubs_name_what_the_module_has():
    stubs = {}
    exec(f"from __future__ import annotations\n{(BUILD / 'python/shoal/_core.pyi').read_text()}", stubs)
    declared = {name for name, value in stubs.items() if inspect.isclass(value) or inspect.isfunction(value)}
    assert {name for name in dir(api._core) if not name.startswith("_")} <= declared


def test_importing_is_light():
    script = "import shoal, sys; assert not {'numpy', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], env={"PYTHONPATH": BUILD / "python"}, check=True)
