"""MNIST (LeCun, Cortes & Burges), and the graph of its pixels (Defferrard et al. 2016)."""

import gzip
import hashlib
import os
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gcnkit.arrays import Array
from gcnkit.datasets.store import download
from gcnkit.errors import InputError
from gcnkit.files import PathLike
from gcnkit.graph import Graph
from gcnkit.io.pickles import unpickle_arrays

SIDE = 28
_URL = "https://ossci-datasets.s3.amazonaws.com/mnist/"
_IMAGES = ("train-images-idx3-ubyte", "t10k-images-idx3-ubyte")
_LABELS = ("train-labels-idx1-ubyte", "t10k-labels-idx1-ubyte")
_PICKLE = "mnist.pkl.gz"
# Of all pixels and then all labels, so that any packing of the same data passes.
_SHA256 = "c2069063c1105f2bf96266aef1ff68c6e13bdda7a54e37bf19c16f1db24efc83"


class Images(NamedTuple):
    """70,000 rows of 784 pixels from 0 to 1, and the positions of the standard split."""

    signals: Array
    y: Array
    train: Array
    test: Array


def mnist(path: PathLike | None = None) -> Images:
    """Read a folder of the four IDX files, mnist.pkl.gz, or a zip or wheel that holds that.

    Without `path`, it is the folder mnist below `GCNKIT_DATA` if there is one, or else a download.
    """
    below = Path(os.environ.get("GCNKIT_DATA", os.devnull), "mnist")
    place = Path(path) if path is not None else below if below.exists() else None
    try:
        pixels, labels = _read(place)
    except (OSError, EOFError, StopIteration, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{place} does not hold MNIST ({error or 'no such file'}).") from error
    if hashlib.sha256(pixels.tobytes() + labels.tobytes()).hexdigest() != _SHA256:
        raise InputError(f"{place or 'The download'} is damaged, or is not MNIST.")
    signals = pixels.reshape(len(labels), -1) / np.float32(255)
    return Images(signals, labels.astype(np.int64), np.arange(60_000), np.arange(60_000, 70_000))


def _read(place: Path | None) -> tuple[Array, Array]:
    if place is not None and (place / _PICKLE).exists():
        place = place / _PICKLE
    if place is None or place.is_dir():
        pixels, labels = (
            np.concatenate([np.frombuffer(_idx(place, name), np.uint8)[header:] for name in names])
            for names, header in ((_IMAGES, 16), (_LABELS, 8))
        )
        return pixels, labels
    if place.suffix == ".gz":
        packed = place.read_bytes()
    else:
        with zipfile.ZipFile(place) as archive:
            packed = archive.read(next(n for n in archive.namelist() if n.endswith(_PICKLE)))
    shades, digits = map(
        np.concatenate, zip(*unpickle_arrays(gzip.decompress(packed)), strict=True)
    )
    return (shades * 256).astype(np.uint8), digits.astype(np.uint8)


def _idx(folder: Path | None, name: str) -> bytes:
    if folder is None:
        advice = "Without a network, name a copy with `path`, or --data."
        return gzip.decompress(download(f"mnist/{name}.gz", f"{_URL}{name}.gz", None, advice))
    plain = folder / name
    return (
        plain.read_bytes()
        if plain.exists()
        else gzip.decompress((folder / f"{name}.gz").read_bytes())
    )


def pixel_graph(side: int = SIDE, k: int = 8) -> Graph:
    """Join each pixel to its k nearest by exp(-d² / σ²), where σ is the k-th's mean distance."""
    places = np.indices((side, side)).reshape(2, -1).T
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    nearest = distances.argsort(kind="stable")[:, 1 : k + 1]
    lengths = np.take_along_axis(distances, nearest, 1)
    weights = np.zeros_like(distances)
    np.put_along_axis(weights, nearest, np.exp(-((lengths / lengths[:, -1].mean()) ** 2)), 1)
    return Graph(np.maximum(weights, weights.T))
