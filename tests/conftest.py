import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from graphs import planted

from gcnkit.cli import main

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture
def gpu(monkeypatch):
    """A CUDA card, or else a stand-in that runs the Triton kernels in the interpreter."""
    if not find_spec("triton"):
        pytest.skip("Triton is not installed")
    if torch.cuda.is_available():
        yield torch.device("cuda", 0)
        return
    from stand_in import standing_in

    with standing_in(monkeypatch) as device:
        yield device


@pytest.fixture(params=["cpu", *["cuda:0"] * torch.cuda.is_available()])
def device(request):
    """Each device that is present."""
    return torch.device(request.param)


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
