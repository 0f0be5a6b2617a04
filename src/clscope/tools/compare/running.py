"""Checks a program, and compares each of its launches on two devices."""

import contextlib
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from clscope.errors import ClscopeError
from clscope.launcher.checking import Check
from clscope.launcher.program import HostCommand
from clscope.results.run import Results
from clscope.settings import OWN_DEVICE
from clscope.tools.capture.options import Capture
from clscope.tools.capture.running import capture
from clscope.tools.compare.options import Comparing, Peer
from clscope.tools.compare.plugin import ComparePlugin
from clscope.vendors import devices, imitating
from clscope.views.text import printable


def compare(
    program: HostCommand, check: Check, names: Sequence[str], tolerance: float | None, folder: str
) -> Results:
    """`folder` gets the sessions, and is made only if there are any."""
    survey = devices.survey()
    found = [devices.find(n, survey) for n in names if n.strip().casefold() != OWN_DEVICE]
    if not 0 < len(found) == len(set(found)) or len(names) > 2:
        raise ClscopeError(
            "name one installed device with --device, or two different ones",
            "`clscope devices` lists them; the second is clscope's own by default",
        )
    peers = tuple(Peer(d.name, d.runtime.library, d.platform_index, d.index) for d in found)
    wanted = Comparing(peers, tolerance)
    check, settings = replace(check, compared_on=" and ".join(wanted.devices)), check.settings
    if not (settings.imitate or (program.device and program.device.imitate)):
        imitation = replace(imitating.imitation_of(found[0]), is_implied=True)
        check = replace(check, settings=replace(settings, imitate=imitation))
    options = Capture(folder, settings.kernels, settings.launches, True, sys.maxsize)
    existed = os.path.isdir(folder)
    try:
        plugin = partial(ComparePlugin, wanted=wanted)
        captured = capture(program, check, options, plugin=plugin)
    finally:
        with contextlib.suppress(OSError):
            if not existed:
                os.rmdir(folder)
    captured.show()
    for session in captured.sessions[:1]:
        command = shlex.join(["clscope", "run", "--device", found[0].name, os.fspath(session)])
        sys.stderr.write(printable(f"    help: {command}   repeats it there\n"))
    return captured.results
