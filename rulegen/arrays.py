"""The type of a NumPy array of any shape and element type, and two ways of making one that several layers need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def aligned(*shape: int) -> Array:
    """Zeros that start on a cache line, so that no vector of them straddles two."""
    buffer = np.zeros(np.prod(shape) + 8)
    return buffer[-buffer.ctypes.data % 64 // 8 :][: len(buffer) - 8].reshape(shape)


def offsets(sizes: Array) -> NDArray[np.int64]:
    """Returns the exclusive prefix sums of `sizes`, followed by their total."""
    return np.append(0, np.cumsum(sizes))
