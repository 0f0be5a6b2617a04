"""How a tool adds passes to the compiler.

This module imports none of the compiler, so that a kernel from the cache is loaded quickly.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clscope.compiler.compilation import PassList


@dataclass(frozen=True)
class Extension:
    """A subclass's `repr` goes into the cache's key, so all its options must be fields."""

    def edit(self, passes: "PassList") -> None:
        """Adds to or replaces some of `pipeline.standard_passes`."""
        raise NotImplementedError
