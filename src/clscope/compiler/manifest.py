"""What an executor must know about a compiled kernel, whatever its target."""

from dataclasses import dataclass

from clscope.compiler.effects import Effects
from clscope.compiler.tables import Variable


@dataclass
class BaseManifest:
    """The lists of numbers hold the ids of objects."""

    objects: list[Variable]
    effects: Effects
    written: list[int]
    """The objects that the kernel may write."""
    shadowed: list[int]
    """The objects whose shadow the kernel uses."""
    always_shadowed: list[int]
    """The buffers that need a shadow even if they are initialized: the kernel may copy
    uninitialized bytes into them, or takes the shadow for granted."""
    barriers: int
    """The number of barriers in the kernel's code, after inlining."""
    sub_group_size: int
    in_lock_step: bool
    """Whether it has steps, at which the work-items of a sub-group wait for each other."""
    orders_by_atomics: bool
    """Whether a release and an acquire may order two work-items."""
    looks_up_objects: bool
    """Whether it finds objects by their addresses, and so may reach any SVM allocation."""
