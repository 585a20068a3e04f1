"""Devices, compilers and the kernel cache."""

import pytest
from conftest import peak_bytes

LINE = "m ~ normal(0, {})\nobserve y ~ normal(m, 1)"


def test_a_repeat_new_data_and_new_numbers_compile_nothing(shoal):
    def compiled(model, data):
        return shoal.sample(shoal.write(model, data), SHOAL_CACHE_DIR="cache")["modules_compiled"]

    assert compiled(LINE.format(5), "y\n1\n") == 3
    assert compiled(LINE.format(5), "y\n1\n") == 0
    assert compiled(LINE.format(7), "x,y\n0,4\n0,NA\n0,2\n") == 0
    for entry in (shoal.folder / "cache").glob("*/*"):
        entry.write_bytes(entry.read_bytes()[:3000])
    assert compiled(LINE.format(5), "y\n1\n") == 3


def test_a_missing_compiler_and_an_unusable_cache_are_explained(shoal):
    files = shoal.write(LINE.format(1), "y\n1\n")
    assert "install g++" in shoal("sample", *files, status=1, PATH="/nowhere").stderr
    assert "SHOAL_CACHE_DIR" in shoal("sample", *files, status=1, SHOAL_CACHE_DIR="data.csv/cache").stderr


def test_one_seed_gives_the_same_draws_on_any_number_of_threads(shoal):
    def draws(*options):
        shoal("sample", *shoal.example("lynx_hare"), "--csv", *options)
        return (shoal.folder / "model.run/draws.csv").read_bytes()

    assert (
        draws("--seed=1", "--threads=1")
        == draws("--seed=1", "--threads=2")
        == draws("--seed=1", "--threads=7")
    )
    assert draws("--seed=1") != draws("--seed=2")
    assert draws() == draws("--seed", shoal.record()["seed"])


def test_lynx_hare_stays_under_200_megabytes(shoal):
    assert peak_bytes(shoal, "sample", *shoal.example("lynx_hare"), "--device=cpu") < 200e6


def test_a_whole_fit_through_the_cuda_backend(shoal, stand_in):
    files = shoal.example("influenza")
    cpu = shoal.sample(files)
    cuda = shoal.sample(files, "--device=cuda", "--chains=250", **stand_in)
    assert (cpu["device"], cuda["device"]) == ("cpu", "cuda:0")
    assert "not a GPU" in cuda["device_note"]
    for name, row in cpu["summary"].items():
        assert cuda["summary"][name]["mean"] == pytest.approx(row["mean"], abs=6.5 * row["mcse_mean"])
    assert cuda["elpd_loo"] == pytest.approx(cpu["elpd_loo"], abs=0.5)


@pytest.mark.parametrize("command", ["optimize", "variational", "simulate"])
def test_the_other_commands_give_the_cpus_results_through_the_cuda_backend(shoal, stand_in, command):
    words = command, *shoal.example("influenza"), "--seed=1"
    shoal(*words, "-o", "cpu")
    shoal(*words, "--device=cuda", **stand_in)
    assert shoal.record()["device"] == "cuda:0"
    for column in ("mean", "q95"):
        assert shoal.band("I")[column] == pytest.approx(shoal.band("I", "cpu")[column], rel=0.02)


def test_auto_gives_a_gpu_only_the_large_job_and_says_so(shoal, stand_in):
    assert "too small for a GPU" in shoal("sample", *shoal.example("lynx_hare"), **stand_in).stdout
    huge = "sample", *shoal.example("lynx_hare"), "--threads=1", "--chains=1000000"
    assert "the GPU is out of memory" in shoal(*huge, status=1, **stand_in).stderr


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no driver", "no NVIDIA driver is installed"),
        ("old driver", "supports CUDA 11.4"),
        ("no card", "finds no GPU"),
        ("large frames", "use --device cpu"),
    ],
)
def test_cuda_without_a_usable_card_gives_the_reason(shoal, stand_in, fault, message):
    files = shoal.write(LINE.format(1), "y\n1\n")
    assert (
        message
        in shoal("sample", *files, "--device=cuda", status=1, SHOAL_STAND_IN_FAULT=fault, **stand_in).stderr
    )
    assert shoal("devices", SHOAL_STAND_IN_FAULT=fault, **stand_in).stdout.startswith("cpu")
