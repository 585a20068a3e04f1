"""report.html, as a browser shows it."""

import html
import re
import shutil
import subprocess

import numpy as np
import pytest
from conftest import as_csv
from matplotlib.image import imread
from scipy import stats

MEAN = "m ~ normal(1, 2) in (0, inf)\nobserve y ~ normal(m, 1)", "y\n1\n2\n"
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")


def page(shoal, run="model.run"):
    return (shoal.folder / run / "report.html").read_text()


def browse(shoal, *flags):
    offline = "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"
    command = [
        "chromium",
        "--headless",
        "--no-sandbox",
        f"--user-data-dir={shoal.folder}/browser",
        *offline,
        *flags,
    ]
    url = (shoal.folder / "model.run/report.html").as_uri()
    return subprocess.run(
        [*command, url], cwd=shoal.folder, capture_output=True, text=True, check=True
    ).stdout


def marks(text, section, style):
    """The pixels of the first such mark in a section."""
    path = re.search(rf'<h2>{section}</h2>.*?<path class="{style}" d="(.*?)"', text, re.S)[1]
    return np.array(re.findall(r"[ML](\S+) ([\d.]+)", path), float).T


@pytest.mark.parametrize(
    ("words", "example", "headings"),
    [
        (
            "sample",
            "lynx_hare",
            "Converged|The data and the fit|Summary|Each parameter|Pairs|Ranks|Residuals",
        ),
        ("optimize", "pendulum", "Converged|The data and the fit|Residuals|Optima by start"),
        ("variational", "lynx_hare", "Converged|Each parameter|The ELBO"),
        ("simulate", "influenza", "Done|Simulated observations|States and reports"),
        ("sample --by=well", "growth", "All groups converged|The groups|The data and the fit"),
    ],
)
def test_each_command_has_its_pictures_after_the_verdict(shoal, words, example, headings):
    shoal(*words.split(), *shoal.example(example), "--seed=1")
    found = re.findall("<h2>(.*?)</h2>", page(shoal))
    assert found[0] == headings.split("|")[0]
    assert [heading for heading in found if heading in headings.split("|")] == headings.split("|")
    assert not re.search(r"nan|inf\b", " ".join(re.findall(r' d="(.*?)"', page(shoal))))


def test_the_reports_of_failures_modes_predictions_comparisons_and_calibration(shoal):
    files = shoal.write("m ~ normal(0.1, 2)\nobserve y ~ normal(m^2, 0.1)", "y\n4\n")
    problem = shoal.sample(files, "--draws=1", status=3)["problems"][0]
    assert "<h2>Not converged" in page(shoal) and problem in html.unescape(page(shoal))
    for run in ("a", "b"):
        shoal("sample", *files, "--seed=1", "-o", run)
    assert "<h2>Modes" in page(shoal, "a")
    shoal("predict", "a", "-o", "c")
    assert "90% coverage of y" in page(shoal, "c")
    shoal("compare", "a", "b")
    assert page(shoal, "compare.run").count("<svg") == 2
    shoal("calibrate", *shoal.write(*MEAN), "--replicates=20", "--seed=1")
    assert "<h2>Calibration ranks" in page(shoal)


def test_the_curves_are_the_prior_and_the_posterior(shoal):
    shoal.sample(shoal.write(*MEAN), "--ess=20000")
    text = page(shoal)
    ticks = re.findall(
        r'<text x="(\d+)" y="\d+" text-anchor="middle">([\d.]+)<',
        text[text.index("<h2>Each") :].split("</svg>")[0],
    )
    (x, prior), (_, smooth) = (marks(text, "Each parameter", style) for style in ("dashed", ""))
    at = np.polyval(np.polyfit(*np.array(ticks, float).T, 1), x)
    zero = marks(text, "Each parameter", "area ")[1, 0]
    before = stats.truncnorm.pdf(at, -0.5, np.inf, 1, 2)
    after = stats.truncnorm.pdf(at, -3.25 / 1.5, np.inf, 3.25 / 2.25, 1 / 1.5)
    scale = np.mean((zero - prior) / before)
    assert (zero - prior) / scale == pytest.approx(before, rel=0.02)
    # At this bandwidth the density's own error has an sd near 0.017.
    assert (zero - smooth) / scale == pytest.approx(after, abs=0.08)


def test_a_report_of_thousands_of_series_stays_small(shoal):
    r = np.random.default_rng(1)
    rows = as_csv(id=np.arange(60000) // 20, time=r.uniform(0, 9, 60000), y=r.normal(size=60000))
    model = (
        "series id\nw[1:40] ~ normal(0, 1)\nreport r[k in 1:30] = w[k] * t\nobserve y ~ normal(w[1] * t, 1)"
    )
    shoal("simulate", *shoal.write(model, rows), "--trajectories=20")
    assert page(shoal).count("<svg") > 20 and len(page(shoal)) < 3e6


@needs_chromium
def test_a_browser_shows_it_in_light_and_dark_and_prints_it(shoal):
    shoal.sample(shoal.example("lynx_hare"))
    for flags, paper in (((), 1), (("--force-dark-mode",), 0.09)):
        browse(shoal, "--window-size=1200,700", "--screenshot=shot.png", *flags)
        red, _, blue = imread(shoal.folder / "shot.png")[..., :3].T
        assert np.median(red) == pytest.approx(paper, abs=0.02)
        assert np.mean(blue - red > 0.1) > 0.02, "the bands are not drawn"
    browse(shoal, "--print-to-pdf=report.pdf")
    assert 2 <= len(re.findall(rb"/Type /Page\b", (shoal.folder / "report.pdf").read_bytes())) <= 8


@needs_chromium
def test_names_and_labels_stay_text_in_a_browser(shoal):
    name = "</svg><img src=x onerror='a()'>\"&amp;"
    label = name.replace('"', '""')
    files = shoal.write(
        f"series id\n`{name}`[id] ~ normal(0, 1)\n`{name}2` ~ normal(0, 1)\n"
        f"observe y ~ normal(`{name}`[id] + `{name}2` * t, 1)",
        f'id,time,y\n"{label}",1,1\nb,1,2\n',
    )
    shoal.sample(files)
    document = browse(shoal, "--dump-dom")
    assert not re.search(r"<(img|script)", re.sub(r'aria-label=".*?"', "", document))
    assert f"<figcaption>{html.escape(name, quote=False)}2</figcaption>" in document


@pytest.mark.parametrize("law", ["bernoulli(inv_logit(m))", "lognormal(m, 1.2) censored y < 0.31"])
def test_the_residuals_of_a_right_model_are_normal(shoal, law):
    r = np.random.default_rng(1)
    y = r.integers(2, size=600) if "bernoulli" in law else np.maximum(r.lognormal(0, 1.2, 600), 0.3)
    shoal.sample(shoal.write(f"m ~ normal(0, 1)\nobserve y ~ {law}", as_csv(y=y)))
    heights = marks(page(shoal), "Residuals", "dust")[1]
    if "bernoulli" in law:
        assert stats.shapiro(heights).pvalue > 1e-4
    else:
        assert len(heights) == np.sum(y >= 0.31) and abs(stats.skew(heights)) < 1
