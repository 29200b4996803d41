"""Knowledge graphs as the GCN paper prepares NELL: relations become nodes."""

import numpy as np
import scipy.sparse as sp

from gcnkit.arrays import Array, Matrix
from gcnkit.errors import InputError, some
from gcnkit.graph.attributes import take_rows, with_blank_rows
from gcnkit.graph.cells import as_text
from gcnkit.graph.core import Graph
from gcnkit.graph.edges import Coded


def with_own_columns(features: Matrix, nodes: Array) -> sp.csr_array:
    """Return the features beside a one-hot column for each of these nodes."""
    entries = np.ones(len(nodes), np.float32), (nodes, np.arange(len(nodes)))
    own = sp.csr_array(entries, (features.shape[0], len(nodes)))
    return sp.hstack([sp.csr_array(features), own], "csr")


def with_relation_nodes(graph: Graph) -> Graph:
    """Turn each edge (e1, r, e2) into e1 - "r (head)" and e2 - "r (tail)".

    The relation r is the graph's one edge attribute. Each new node gets a feature of its own.
    """
    assert graph.edges is not None
    heads, tails, weight, attributes = graph.edges
    codes, relations = as_text(attributes.iloc[:, 0]).factorize(sort=True)
    if (codes < 0).any():
        raise InputError(f"The relation is blank in data row {codes.argmin() + 1}.")
    added = (relations + " (head)").append(relations + " (tail)")
    ids = graph.ids.astype(str).append(added)
    if not ids.is_unique:
        raise InputError(f"{some(ids[ids.duplicated()])} names both an entity and a relation.")

    n_entities, features = graph.n_nodes, graph.features
    features = sp.csr_array((n_entities, 0)) if features is None else sp.csr_array(features)
    names = graph.feature_names or [f"feature {k}" for k in range(features.shape[1])]
    built = Graph.from_edges(
        Coded("entity", np.append(heads, tails), ids),
        Coded("relation", n_entities + np.append(codes, codes + len(relations)), ids),
        None if weight is None else np.tile(weight, 2),
        take_rows(graph.nodes, range(len(ids))).set_axis(ids),
        features=with_own_columns(
            with_blank_rows(features, len(ids)), np.arange(n_entities, len(ids))
        ),
        feature_names=[*names, *added],
    )
    # Every triple counts now, so what was said of merging the entities' edges no longer holds.
    kept = [
        note for note in graph.repairs if not note.startswith("Merged") and "self-loop" not in note
    ]
    return built.with_repairs([*kept, f"Added {len(added):,} nodes: two for each relation."])
