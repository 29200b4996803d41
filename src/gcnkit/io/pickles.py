"""Opening the pickles that public data sets come in, without running code from them."""

import io
import pickle
from collections import defaultdict
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnkit.errors import InputError


def _empty_array(*_: Any) -> Any:
    """Stand in for NumPy's private `_reconstruct`; the pickle's next step fills the array."""
    return np.empty(0)


_ALLOWED = {
    "_reconstruct": _empty_array,
    "csr_array": sp.csr_array,
    "csr_matrix": sp.csr_matrix,
    "defaultdict": defaultdict,
    "dtype": np.dtype,
    "list": list,
    "ndarray": np.ndarray,
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _ALLOWED:
            raise InputError(f"This pickle asks for {module}.{name}, and only arrays are allowed.")
        return _ALLOWED[name]


def unpickle_arrays(data: bytes) -> Any:
    """Return a pickle's contents, which may be only arrays, CSR matrices and containers."""
    return _ArrayUnpickler(io.BytesIO(data), encoding="latin1").load()
