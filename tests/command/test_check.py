"""`shoal check`, `shoal devices`, and mistakes in flags."""

import pytest

CENTRE = {"alpha": 0.55, "beta": 0.028, "gamma": 0.8, "delta": 0.024, "u0": 34, "v0": 5.9}
CENTRE |= {"sigma_u": 0.25, "sigma_v": 0.25}


def test_lynx_hare_density_and_gradient(shoal):
    result = shoal.check(shoal.example("lynx_hare"), **CENTRE)
    assert result["log_likelihood"] == pytest.approx(-124.5005, abs=1e-4)
    assert result["gradient"]["alpha"] == pytest.approx(-111.57, abs=5e-3)
    assert (result["observations"], result["missing"], result["start_time"]) == (42, 0, 1900)


def test_says_what_it_understood(shoal):
    files = shoal.write(
        "k ~ normal(0, 1) in (0, 2)\nx(0) = 1\nx' = k\nobserve x ~ normal(x, 1)", "time,x\n1,2\n2,NA"
    )
    text = shoal("check", *files).stdout
    for line in ("k ~ normal(0, 1) in (0, 2)", "States: x", "Start time: 0", "1 observed, 1 missing"):
        assert line in text
    assert "States: x" in shoal("check", files[0]).stdout


def test_values_from_a_file_and_constants(shoal):
    files = shoal.write("c = 1\nm ~ flat()\nobserve y ~ normal(c * m, 1)", "y\n0\n")
    for text in ("name,value\nm,2\nc,3\n", "m,2\nc,3\n"):
        (shoal.folder / "values.csv").write_text(text)
        assert '"m": -18.0' in shoal("check", *files, "--set", "@values.csv", "--json").stdout


def test_a_point_without_a_density_names_the_row(shoal):
    files = shoal.write(
        "k ~ flat()\nx(0) = 0\nx' = k\nobserve y ~ lognormal(log(x), 1)", "time,y\n1,1\n0,1\n"
    )
    message = "data.csv:3: 'y' has no density here under lognormal (model.shoal:4)"
    assert message in shoal("check", *files, "--set", "k=1", status=2).stderr
    assert message in shoal("sample", *files, status=2).stderr
    assert not (shoal.folder / "model.run").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--set alhpa=1", "did you mean 'alpha'?"),
        ("--set alpha=fast", "expected one name=number"),
        ("--set period=1", "not a constant"),
        ("--init alpha=-1", "not inside its bounds"),
        ("--chains 0", "--chains is 0, but must be"),
        ("--ess 100 --draws 5", "excludes"),
        ("--ess 1e12", "to fit in memory"),
        ("--rtol 0", "--rtol is 0, but must be"),
        ("--seed -1", "--seed"),
        ("--device gpu", "auto, cpu, cuda or cuda:N"),
        ("--solver verlet", "give it with --dt"),
        ("--solver verlet --dt 0.1", "needs second-order equations"),
        ("--dt 0.1", "--dt is the step of"),
        ("--by id", "has no column 'id'"),
        ("--checkpoint -1", "--checkpoint is -1, but must be"),
    ],
)
def test_bad_flags(shoal, flags, message):
    assert message in shoal("sample", *shoal.example("lynx_hare"), *flags.split(), status=2).stderr


def test_bad_files(shoal):
    files = shoal.write("m ~ flat()\nobserve y ~ normal(m, 1)", "y\nNA\n")
    assert "no observation" in shoal("sample", *files, status=2).stderr
    assert "absent.csv: cannot read" in shoal("sample", files[0], "absent.csv", status=2).stderr
    assert "not a run's folder" in shoal("summary", ".", status=2).stderr
