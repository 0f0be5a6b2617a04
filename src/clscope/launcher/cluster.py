"""The rank that a cluster's launcher gave this process, and file names that depend on it."""

import os
import re

# Open MPI; MPICH, Intel MPI and MVAPICH; HPE's PALS; Flux; then Slurm. A launcher comes before
# those that it may run inside, since its processes inherit their variables.
_RANK_VARIABLES = (
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "PMI_ID",
    "MV2_COMM_WORLD_RANK",
    "PALS_RANKID",
    "FLUX_TASK_RANK",
    "SLURM_PROCID",
)
_SIZE_VARIABLES = (
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PALS_LOCAL_SIZE",  # PALS counts only the ranks of one node.
    "FLUX_JOB_SIZE",
    "SLURM_STEP_NUM_TASKS",
)


def _first_number(variables: tuple[str, ...]) -> int | None:
    values = (os.environ.get(name, "") for name in variables)
    return next((int(value) for value in values if value.isdecimal()), None)


def rank() -> int | None:
    return _first_number(_RANK_VARIABLES)


def expand(pattern: str, pid: int) -> str:
    """Replaces %r by the rank (0 outside a cluster job), %p by `pid`, and %% by %."""
    values = {"%r": str(rank() or 0), "%p": str(pid), "%%": "%"}
    return re.sub("%[rp%]", lambda match: values[match[0]], pattern)


def is_shared(pattern: str) -> bool:
    """Whether the other ranks of this job seem to have been given the same file."""
    own = "%r" in pattern or "%p" in pattern or str(rank()) in pattern
    has_other_ranks = (_first_number(_SIZE_VARIABLES) or 1) > 1 or bool(rank())
    return has_other_ranks and not own
