"""Every example in the manual runs, page by page, in the folder that `gcnkit demo` leaves."""

import doctest
import importlib
import re
import shlex
from pathlib import Path

import matplotlib
import pytest

import gcnkit
from gcnkit.cli.commands import app
from gcnkit.datasets import write_digits
from gcnkit.estimators.recipes import SETTINGS, Recipe
from gcnkit.spectral import RULES

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
EXAMPLE = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if EXAMPLE.search(text)])
def test_examples(page, cli, tmp_path, monkeypatch):
    matplotlib.use("agg")
    write_digits(tmp_path / "gcnkit-demo")
    monkeypatch.chdir(tmp_path / "gcnkit-demo")
    names = {}
    for language, code in EXAMPLE.findall(PAGES[page]):
        if language == "python":
            exec(compile(code, page, "exec"), names)
        for command in re.findall(r"^\$ gcnkit (.*)", code.replace("\\\n", ""), re.MULTILINE):
            cli("", *shlex.split(command))


@pytest.mark.parametrize("module", ["spectral.filters", "spectral.laplacians"])
def test_docstrings(module):
    failed, attempted = doctest.testmod(importlib.import_module(f"gcnkit.{module}"))
    assert failed == 0 < attempted


def test_every_model_setting_and_rule_is_described():
    presets = [name for job in Recipe.__subclasses__() for name in job.presets]
    manual = "".join(PAGES[f"{page}.md"] for page in ("models", "links", "graphs", "signals"))
    assert [name for name in (*presets, *SETTINGS, *RULES) if f"`{name}`" not in manual] == []


def test_every_public_name_and_command_is_in_the_reference():
    packages = gcnkit, gcnkit.datasets, gcnkit.io, gcnkit.nn, gcnkit.report, gcnkit.spectral
    names = [name for package in packages for name in package.__all__]
    names += [command.callback.__name__ for command in app.registered_commands]
    words = set(re.findall(r"\w+", PAGES["reference.md"] + PAGES["layers.md"]))
    assert [name for name in names if name not in words] == []


def test_links_lead_somewhere():
    for name, text in PAGES.items():
        folder = ROOT if name == "README.md" else ROOT / "docs"
        links = re.findall(r"\]\((?!https?:)([^)#]+)", text)
        assert [link for link in links if not (folder / link).exists()] == []
