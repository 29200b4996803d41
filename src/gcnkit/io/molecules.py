"""Molecules from SMILES, through RDKit: atoms are nodes, and bonds are edges."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from gcnkit.errors import InputError, shown
from gcnkit.graph import Graph, Graphs

_ATOM = (
    "element", "neighbours", "hydrogens", "charge", "hybridization", "aromatic", "in ring", "mass",
)  # fmt: skip
_BOND = ("bond", "conjugated", "in ring")


def from_smiles(smiles: Iterable[Any], table: pd.DataFrame) -> Graphs:
    """Return a graph for each text. `table` has a row for each."""
    try:
        from rdkit import Chem, rdBase
    except ImportError as error:
        raise InputError("Reading SMILES needs RDKit: pip install 'gcnkit[chem]'.") from error

    atoms, bonds, ends, sizes = list[Any](), list[Any](), list[Any](), list[int]()
    with rdBase.BlockLogs():
        for row, text in enumerate(smiles, start=1):
            molecule = Chem.MolFromSmiles(text.strip()) if isinstance(text, str) else None
            if molecule is None or not molecule.GetNumAtoms():
                what = "blank" if pd.isna(text) or not text else f"{shown(text)}, not a molecule"
                raise InputError(
                    f"The SMILES in data row {row} is {what}. Mend it, or drop the row."
                )
            # By index: RDKit's own sequences take ten times as long.
            for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
                ends.append(
                    (len(atoms) + bond.GetBeginAtomIdx(), len(atoms) + bond.GetEndAtomIdx())
                )
                bonds.append((bond.GetBondType().name, bond.GetIsConjugated(), bond.IsInRing()))
            sizes.append(molecule.GetNumAtoms())
            atoms += map(_described, map(molecule.GetAtomWithIdx, range(sizes[-1])))
    source, target = np.array(ends, np.int64).reshape(-1, 2).T
    graph = Graph.from_edges(
        source,
        target,
        nodes=pd.DataFrame(atoms, columns=_ATOM),
        edge_attributes=pd.DataFrame(bonds, columns=_BOND),
    )
    return Graphs.split(graph, np.arange(len(sizes)).repeat(sizes), table)


def _described(atom: Any) -> tuple[Any, ...]:
    return (
        atom.GetSymbol(), atom.GetDegree(), atom.GetTotalNumHs(), atom.GetFormalCharge(),
        atom.GetHybridization().name, atom.GetIsAromatic(), atom.IsInRing(), atom.GetMass(),
    )  # fmt: skip
