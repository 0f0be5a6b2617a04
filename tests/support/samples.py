"""Findings and results made by hand, for tests of what stores and shows them."""

from dataclasses import replace

from clscope.results.findings import Access, Finding, Frame, LaunchInfo, MemoryObject, WorkItem
from clscope.results.run import Results
from clscope.settings import ALL_CHECKS

OVERRUN = Finding(
    kind="out-of-bounds-read",
    kernel="simulate",
    message="read of 4 bytes past the end of `media`",
    count=17,
    stack=(
        Frame("step_photon", "src/transport.cl", 444, 15, "    mediaid = media[idx];"),
        Frame("simulate", "src/transport.cl", 612, 9, "        step_photon(media, &p);"),
    ),
    label="media[219510], but `media` holds 216000 uint",
    work_item=WorkItem((3,), (3,), (0,)),
    launch=LaunchInfo(1, (2048,), (64,), (Frame("main", "host.c", 260),)),
    object=MemoryObject("media", "global", 864000, "uint", 4, 0, (Frame("main", "host.c", 238),)),
    access=Access("read", 4, 878040),
)

RACE = Finding(
    kind="data-race",
    kernel="blur",
    message="read and write of `tile` with no barrier between them",
    count=1,
    stack=(Frame("blur", "blur.cl", 12, 14, "    out[i] = tile[y][x + 1];"),),
    label="read of tile[0][1]",
    work_item=WorkItem((0, 0), (0, 0), (0, 0)),
    launch=LaunchInfo(2, (64, 32), (8, 8)),
    object=MemoryObject("tile", "local", 256, "float", 4),
    other_stack=(Frame("blur", "blur.cl", 9, 16, "    tile[y][x] = in[i];"),),
    other_label="write of tile[0][1]",
    other_work_item=WorkItem((1, 0), (1, 0), (0, 0)),
    help="put barrier(CLK_LOCAL_MEM_FENCE) between them",
    details={"cause": "no-barrier"},
)

FAILED_CALL = Finding(
    kind="api-error",
    kernel="",
    message="clSetKernelArg: argument 2 `n` is an int of 4 bytes; 8 were given",
    count=1,
    stack=(Frame("main", "host.c", 250),),
    severity="warning",
)


def results_of(*findings, **fields):
    base = Results(
        launches=2,
        findings=findings,
        checks=ALL_CHECKS,
        kernels=("blur", "simulate"),
        command=("./app",),
        debug_arguments=("--", "./app"),
    )
    return replace(base, **fields)


def moved(finding, **fields):
    """The finding with these fields of its innermost frame changed."""
    return replace(finding, stack=(replace(finding.stack[0], **fields), *finding.stack[1:]))
