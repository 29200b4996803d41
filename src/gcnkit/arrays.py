"""Names for the kinds of array that pass between packages."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any
"""A 2-D NumPy array or a SciPy CSR array."""
