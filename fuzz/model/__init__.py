"""The first oracle: an interpreter that shares no code with clscope.

It runs all work-items in lock step, with numpy. That is one of the orders that OpenCL allows, and
it also shows that the kernel has no race, so every other order gives the same result.
"""

from typing import Any

import numpy as np

Values = np.ndarray[Any, Any]
"""One row for each work-item. A scalar has one column, a vector one for each lane, a struct one for
each byte, and a pointer two: the number of its object, and its offset in bytes."""

Mask = np.ndarray[Any, np.dtype[np.bool_]]
"""One flag for each work-item."""


class Unpredictable(Exception):
    """OpenCL leaves the outcome of this launch open, or clscope's manual leaves its findings so."""
