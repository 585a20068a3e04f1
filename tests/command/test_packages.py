"""What is installed runs by itself, on other processors too, and R reads what it writes."""

import platform
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from conftest import BUILD, ROOT

LYNX_HARE = ROOT / "examples/lynx_hare.shoal", ROOT / "examples/lynx_hare.csv"


def output(*words, **keywords):
    return subprocess.check_output(list(map(str, words)), text=True, **keywords)


def test_the_archive_needs_nothing_of_the_build_or_its_libraries(shoal):
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "TGZ", "-B", shoal.folder)
    output("tar", "xf", *shoal.folder.glob("*.tar.gz"), cwd=shoal.folder)
    (command,) = shoal.folder.glob("shoal-*/bin/shoal")
    root = command.parents[1]
    for name, path in re.findall(
        r"(\S+) => (\S+)", output("ldd", command, *root.glob("lib/shoal/libshoal_petab.so"))
    ):
        assert path.startswith(str(root)) or re.match(r"lib(c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s)\.", name)
    for path in [command, *root.glob("lib/**/libshoal*.so")]:
        assert str(ROOT) not in output("patchelf", "--print-rpath", path)
    assert "Converged" in output(command, "sample", *LYNX_HARE, "--seed=1", cwd=shoal.folder)
    assert "decay" in output(command, "check", root / "share/doc/shoal/examples/petab/problem.yaml")
    for header in root.glob("include/shoal/*"):
        assert all(
            re.fullmatch(r'<\w+>|"shoal/.*"', name)
            for name in re.findall("#include (.*)", header.read_text())
        )


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64"
)
@pytest.mark.parametrize(("processor", "lanes"), [("Nehalem", 2), ("Haswell", 4)])
def test_an_older_processor_gives_the_same_likelihood(shoal, processor, lanes):
    emulated = "qemu-x86_64", "-cpu", processor, BUILD / "bin/shoal"
    assert f"{lanes} lanes" in output(*emulated, "devices")
    files = shoal.example("influenza")
    words = "check", *files, "--set=beta=1.8", "--set=gamma=0.5", "--set=I0=0.6", "--set=size=10"
    ours, theirs = (
        [float(number) for number in re.findall(r"-?\d+\.\d+", text)]
        for text in (shoal(*words).stdout, output(*emulated, *words, cwd=shoal.folder))
    )
    assert len(ours) > 5 and theirs == pytest.approx(ours, rel=1e-5)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_the_summary_of_the_posterior_package_is_ours(shoal):
    model = "s ~ lognormal(0, 1)\nm[site] ~ normal(0, 3)\nobserve y ~ normal(m[site], s)\nreport v = s^2"
    shoal.sample(shoal.write(model, "site,y\n1,1\n1,2\n1,1.4\n7,4\n7,3\n7,3.3\n"), "--csv")
    script = """library(posterior); draws <- as_draws_df(read.csv("model.run/draws.csv", check.names = FALSE))
        stopifnot(nchains(draws) == 8)
        table <- summarise_draws(draws, mean, sd, ~quantile2(.x, c(0.05, 0.5, 0.95)))
        write.csv(lapply(table, as.vector), "r.csv")"""
    output("Rscript", "-e", script, cwd=shoal.folder)
    ours, theirs = (
        pd.read_csv(shoal.folder / name, index_col="variable")[["mean", "sd", "q5", "q50", "q95"]]
        for name in ("model.run/summary.csv", "r.csv")
    )
    np.testing.assert_allclose(theirs.loc[ours.index], ours, rtol=1e-9)


def test_help_has_examples_and_colour_can_be_turned_off(shoal):
    for command in re.findall(r"^  (\w+)  ", shoal("--help").stdout, re.M):
        assert f"Example: shoal {command}" in shoal(command, "--help").stdout
    assert re.fullmatch(r"shoal \d+\.\d+\.\d+\n", shoal("--version").stdout)
    shoal("sample", *LYNX_HARE, "--seed=1")
    for setting, is_coloured in (("", True), ("1", False)):
        line = f"NO_COLOR={setting} '{BUILD}/bin/shoal' summary lynx_hare.run"
        assert ("\x1b[" in output("script", "-qec", line, "/dev/null", cwd=shoal.folder)) == is_coloured
