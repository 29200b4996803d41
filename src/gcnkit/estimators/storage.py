"""The model file: safetensors, with a format version and a checksum. Nothing in it is code.

Its "record" tensor holds UTF-8 JSON with everything that is not an array.
"""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors
import safetensors.numpy
import torch

from gcnkit.arrays import Array
from gcnkit.errors import InputError
from gcnkit.estimators.ensemble import Ensemble, KnownLabels, Member
from gcnkit.estimators.recipes import Recipe
from gcnkit.estimators.tasks import TASKS
from gcnkit.features import Encoder
from gcnkit.features.encoder import ids_record
from gcnkit.files import PathLike, replacing
from gcnkit.nn.networks import Network, Shape

FORMAT, FORMAT_VERSION = "gcnkit model", 1


def write(path: PathLike, ensemble: Ensemble, encoder: Encoder, extras: dict[str, Any]) -> None:
    """Save the model, with any JSON values in `extras`."""
    arrays = {f"statistics/{name}": values for name, values in encoder.statistics.items()}
    for m, member in enumerate(ensemble.members):
        for n, network in enumerate(member.networks):
            arrays |= {f"{m}/{n}/{name}": t.numpy() for name, t in network.state_dict().items()}
    if (labels := ensemble.labels) is not None:
        arrays |= {"labels/truth": labels.truth, "labels/fingerprints": labels.fingerprints}
    record = {
        "task": [ensemble.task.name, asdict(ensemble.task)],  # type: ignore[call-overload]
        "encoder": encoder.to_record(),
        "members": [
            {
                "recipe": asdict(member.recipe),
                "networks": [[network.n_runs, network.shape] for network in member.networks],
                "weight": member.weight,
                "temperature": member.temperature,
            }
            for member in ensemble.members
        ],
        "temperature": ensemble.temperature,
        "labelled": labels and ids_record(labels.ids),
        "extras": extras,
    }
    arrays["record"] = np.frombuffer(json.dumps(record, default=_plain).encode(), np.uint8)
    arrays = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
    header = {"format": FORMAT, "format_version": str(FORMAT_VERSION), "sha256": _digest(arrays)}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, header))


def read(path: PathLike) -> tuple[Ensemble, Encoder, dict[str, Any]]:
    arrays = _checked_arrays(Path(path))
    try:
        record = json.loads(arrays["record"].tobytes())
        name, fields = record["task"]
        members = [_member(entry, arrays, m) for m, entry in enumerate(record["members"])]
        labels = record["labelled"] and KnownLabels(
            pd.Index(record["labelled"]), arrays["labels/truth"], arrays["labels/fingerprints"]
        )
        ensemble = Ensemble(members, TASKS[name](**fields), record["temperature"], labels)
        encoder = Encoder.from_record(record["encoder"], _below(arrays, "statistics/"))
        return ensemble, encoder, record["extras"]
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is damaged: its contents make no model ({error}).") from error


def _checked_arrays(path: Path) -> dict[str, Array]:
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            version = header.get("format_version", "")
            if header.get("format") != FORMAT or not version.isdecimal():
                raise InputError(f"{path} is a safetensors file, but not a gcnkit model.")
            if int(version) > FORMAT_VERSION:
                raise InputError(
                    f"{path} was saved by a newer gcnkit, in format version {version}; this one "
                    f"reads up to {FORMAT_VERSION}. Upgrade gcnkit to open it."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not a gcnkit model ({error}).") from error
    if _digest(arrays) != header.get("sha256"):
        raise InputError(f"{path} is damaged: its contents do not match its checksum.")
    return arrays


def _digest(arrays: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name, values in sorted(arrays.items()):
        digest.update(f"{name} {values.dtype.name} {values.shape}".encode())
        digest.update(values.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value)


def _below(arrays: dict[str, Array], prefix: str) -> dict[str, Array]:
    return {name[len(prefix) :]: a for name, a in arrays.items() if name.startswith(prefix)}


def _member(entry: dict[str, Any], arrays: dict[str, Array], m: int) -> Member:
    recipe = Recipe(**entry["recipe"] | {"hidden": tuple(entry["recipe"]["hidden"])})
    networks: list[Network] = []
    for n, (n_runs, shape) in enumerate(entry["networks"]):
        assert recipe.kind is not None
        networks.append(recipe.kind(recipe, Shape(*shape), range(n_runs)))
        state = {name: torch.tensor(a) for name, a in _below(arrays, f"{m}/{n}/").items()}
        networks[-1].load_state_dict(state)
    return Member(recipe, networks, entry["weight"], entry["temperature"])
