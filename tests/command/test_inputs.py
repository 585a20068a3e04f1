"""Files as people save them, and files that are too large."""

import json
import resource
import subprocess

import arviz
import pytest

from bench.hard.suite import SHOAL

MODEL = (
    "series Ort\ntime Tag from first\nk ~ normal(0, 1)\nx(0) = 2\nx' = -k * x\nobserve Größe ~ normal(x, 9)\n"
)
CLEAN = "Ort,Tag,Größe\nZürich,2020-01-31,1.5\nZürich,2020-02-03,-1234.25\nMalmö,2020-02-01,3\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def rows_named(first, names):
    return "".join(f"{name},{line}\n" for name, line in zip([first, *names], CLEAN.splitlines(), strict=True))


def dates(*cells):
    text = CLEAN
    for iso, cell in zip(("2020-01-31", "2020-02-03", "2020-02-01"), cells, strict=True):
        text = text.replace(iso, cell)
    return text


FORMS = {
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "Excel's CSV UTF-8": "\ufeff" + CLEAN.replace("\n", "\r\n") + ",,\r\n",
    "Excel's separator line": "sep=;\r\n" + SEMICOLONS,
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "a title": "Größe by Tag, 2020,,\n,,\n" + CLEAN,
    "comments and empty rows": CLEAN.replace("\nM", "\n\n# moved\nM") + "\n\n",
    "row names from R": rows_named('""', ['"1"', '"2"', '"3"']),
    "row names from R, without a heading": rows_named("", ['"1"', '"2"', '"3"'])[1:],
    "an index from pandas": rows_named("", "012"),
    "header case and spaces": CLEAN.replace("Ort,Tag,Größe", " ORT , tag ,GRÖSSE"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308").replace("ü", "u\u0308", 1),
    "other scripts": CLEAN.replace("Zürich", "東京").replace("Malmö", "Αθήνα"),
    "a Unicode minus": CLEAN.replace(",-", ",\u2212"),
    "thousands marks": CLEAN.replace("-1234.25", '"-1,234.25"'),
    "German thousands marks": SEMICOLONS.replace("1234", "1.234"),
    "French thousands marks": SEMICOLONS.replace("1234", "1\u202f234"),
    "American dates": dates("1/31/2020", "2/3/2020", "2/1/2020 0:00"),
    "German dates": dates("31.01.2020", "03.02.2020", "01.02.2020"),
    "Japanese dates": dates("2020/01/31", "2020/02/03", "2020/02/01"),
}


def log_likelihood(shoal, model, data, *options):
    (shoal.folder / "model.shoal").write_bytes(model.encode())
    (shoal.folder / "data.csv").write_bytes(data)
    return json.loads(shoal("check", "model.shoal", "data.csv", "--json", "--set=k=0.3", *options).stdout)[
        "log_likelihood"
    ]


@pytest.mark.parametrize("form", FORMS)
def test_a_table_gives_the_clean_files_log_likelihood(shoal, form):
    assert log_likelihood(shoal, MODEL, FORMS[form].encode()) == log_likelihood(shoal, MODEL, CLEAN.encode())


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_another_encoding_is_named_and_then_read(shoal, encoding):
    clean = log_likelihood(shoal, MODEL, CLEAN.encode())
    assert log_likelihood(shoal, MODEL, SEMICOLONS.encode(encoding), f"--encoding={encoding}") == clean
    assert f"--encoding {encoding}" in shoal("check", "model.shoal", "data.csv", status=2).stderr


def test_labels_in_excels_own_encoding_need_no_option(shoal):
    model, data = MODEL.replace("Größe", "y") + "e[Ort] ~ normal(0, 1)", CLEAN.replace("Größe", "y")
    clean = log_likelihood(shoal, model, data.encode(), "--set=e=0")
    assert log_likelihood(shoal, model, data.encode("cp1252"), "--set=e=0") == clean
    shoal("sample", "model.shoal", "data.csv", "--set=k=0")
    assert arviz.from_netcdf(shoal.folder / "model.run/draws.nc").posterior.e.shape[2] == 2
    assert "rich" in (shoal.folder / "model.run/report.html").read_text()
    shoal("predict", "model.run")


def test_a_model_as_windows_saves_it_with_a_pasted_minus(shoal):
    pasted = "\ufeff" + MODEL.replace("\n", "\r\n").replace("-", "\u2212")
    assert log_likelihood(shoal, pasted, CLEAN.encode()) == log_likelihood(shoal, MODEL, CLEAN.encode())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("#" * 5_000_000, "larger than the 4 MB"),
        ("a = " + "(" * 1000 + "1" + ")" * 1000, "nested too deeply"),
        ("".join(f"a{k} = a{k + 1} + p\n" for k in range(5000)) + "a5000 = 1", "to a depth of 2500"),
        ("a[1:1000, 1:1000] = 1", "may have 100000 elements"),
        ("".join(f"a{k}[1:100000] = 1\n" for k in range(100)), "names and elements in all"),
        ("a = sum(i in 1:1000000000, p^i)", "1000000 operations"),
        ("a = sum(i in 1:90000, sum(j in 1:90000, 0))", "1000000 operations"),
        ("f = mlp(1, 100, 100, 1) ~ normal(0, 1)\na = sum(i in 1:1000, f(i))", "1000000 operations"),
        ("x[1:2000]' = 0", "1500 states"),
        ("w[1:30000] ~ flat()", "20000 parameters"),
        ("", "larger than the 2000 MB"),
    ],
    ids=lambda text: text[:24],
)
def test_what_is_over_a_limit_is_refused_in_little_memory(shoal, model, message):
    files = shoal.write("p ~ flat()\n" + model)
    with (shoal.folder / files[1]).open("wb") as sparse:
        sparse.truncate(3_000_000_000 if model == "" else 0)
    result = subprocess.run(
        [SHOAL, "check", *files],
        cwd=shoal.folder,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
    )
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr[:300]


def test_a_strangers_record_cannot_name_files_outside_its_folder(shoal):
    files = shoal.write("m ~ normal(0, 1)\nobserve y ~ normal(m, 1)", "y\n1\n")
    shoal.sample(files)
    (kept := shoal.folder / "model.run/earlier-sample.run").mkdir()
    (precious := shoal.folder / "precious.txt").write_text("mine")
    (kept / "run.json").write_text(json.dumps(shoal.record() | {"files": [str(precious)]}))
    shoal("optimize", *files)
    assert precious.exists()


def test_the_whole_column_settles_the_order_of_dates_for_every_group(shoal):
    files = shoal.write(MODEL, dates("31/01/2020", "03/02/2020", "01/02/2020") + "Malmö,05/02/2020,1\n")
    shoal("optimize", *files, "--by=Ort", "--seed=1")
    assert shoal.band("x")["time"].tolist() == [0, 3, 0, 4]
