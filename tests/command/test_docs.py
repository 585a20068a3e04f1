"""Runs the code blocks of the README and the docs, page by page. test_examples.py runs those of its page."""

import os
import re
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

PAGES = {
    path.name: re.findall(r"^```(\w*)\n(.*?)^```$", path.read_text(), re.M | re.S)
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
PROGRAMS = {
    "sh": ["bash", "-euc"],
    "python": [sys.executable, "-Werror::UserWarning", "-c"],
    "r": ["Rscript", "-e"],
}
# The targets that the README names are those that run this test, so make only says what it would do.
PREAMBLE = {"sh": f"make() {{ command make --dry-run -C '{ROOT}' \"$@\"; }}\n"}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True, capture_output=True)
    return folder


@pytest.mark.parametrize(
    "page",
    [page for page, blocks in PAGES.items() if page != "examples.md" and PROGRAMS.keys() & dict(blocks)],
)
def test_a_page_runs(shoal, prefix, page):
    (shoal.folder / "examples").symlink_to(ROOT / "examples")
    (shoal.folder / "build").symlink_to(BUILD)
    if page == "results.md":
        shoal("sample", "examples/lynx_hare.shoal", "examples/lynx_hare.csv", "--seed=1")
    scripts = {}
    for language, text in PAGES[page]:
        if language in PROGRAMS:
            scripts[language] = scripts.get(language, PREAMBLE.get(language, "")) + text
        elif name := re.match(r"(?:#|//) (\w+\.\w+)\n", text):
            (shoal.folder / name[1]).write_text(text)
    environment = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "PYTHONPATH": str(BUILD / "python"),
        "SLURM_CPUS_PER_TASK": "1",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    }
    for language, script in scripts.items():
        command = [*PROGRAMS[language], script.replace("\n\n", "\n") if language == "r" else script]
        subprocess.run(command, cwd=shoal.folder, env=os.environ | environment, check=True)


@pytest.mark.parametrize("page", [page for page, blocks in PAGES.items() if "shoal" in dict(blocks)])
def test_models_are_accepted_but_for_names_that_a_fragment_leaves_out(shoal, page):
    for text in (text for language, text in PAGES[page] if language == "shoal"):
        (shoal.folder / "model.shoal").write_text(text)
        result = subprocess.run(
            [BUILD / "bin/shoal", "check", "model.shoal"],
            cwd=shoal.folder,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0 or re.search("unknown name|has no parameter", result.stderr), (
            text + result.stderr
        )


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]:
        for name, anchor in re.findall(
            r"\]\((?!https:)([^)#]*)#?([^)]*)\)", re.sub("(?s)```.*?```|`.*?`", "", page.read_text())
        ):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles], (
                    page,
                    anchor,
                )
