import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from graphs import planted

from gcnkit.cli import main


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not (folder := os.environ.get("GCNKIT_DATA")):
        pytest.skip("GCNKIT_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def towns():
    return planted()


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


class Finished(NamedTuple):
    error: str | int | None
    printed: str


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run a command line in a scratch folder. Unless it `fails`, it must succeed."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, fails=False):
        monkeypatch.setattr(sys, "argv", ["gcnkit", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as ending:
            main()
        assert bool(ending.value.code) == fails, ending.value.code
        return Finished(ending.value.code, capsys.readouterr().out)

    return run
