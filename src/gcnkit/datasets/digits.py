"""An example that needs no network: scikit-learn's handwritten digits (Alpaydin & Kaynak 1998)."""

from pathlib import Path

import numpy as np
import pandas as pd

from gcnkit.files import PathLike, staged
from gcnkit.graph.nearest import nearest_neighbours

_LABELS_PER_DIGIT = 5
_NEIGHBOURS = 8


def write_digits(folder: PathLike) -> pd.Series:
    """Write edges.csv and nodes.csv, with 3% of the images labelled, and return every digit.

    Each image is a node, joined to the eight that look most like it.
    """
    from sklearn.datasets import load_digits

    digits = load_digits()
    ids = pd.Index([f"image-{k:04}" for k in range(len(digits.target))], name="id")
    truth = pd.Series(digits.target, index=ids, dtype="Int64", name="digit")
    labelled = truth.groupby(truth).sample(_LABELS_PER_DIGIT, random_state=0)
    nodes = pd.DataFrame(digits.data.astype(np.int64), index=ids, columns=digits.feature_names)
    nodes.insert(0, "digit", labelled)
    source, target = nearest_neighbours(digits.data, _NEIGHBOURS)
    edges = pd.DataFrame({"source": ids[source], "target": ids[target]})
    with staged(Path(folder)) as scratch:
        nodes.to_csv(scratch / "nodes.csv")
        edges.to_csv(scratch / "edges.csv", index=False)
    return truth
