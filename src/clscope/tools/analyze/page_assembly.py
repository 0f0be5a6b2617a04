"""Lists, for an analysis page, the code that each device ran for its trials."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from clscope.compiler.frontend.options import quoted
from clscope.errors import ClscopeError
from clscope.executor.arguments import triple
from clscope.executor.selection import MANY_ITEMS
from clscope.files import is_spirv
from clscope.sessions.host.job import LaunchStep
from clscope.sessions.plan.planning import Plan, Trial
from clscope.sessions.workers import Worker
from clscope.settings import OWN_DEVICE
from clscope.toolchain.tools import scratch_folder
from clscope.tools.analyze.results import Analysis, Assembly
from clscope.tools.listing import cpu, machine
from clscope.tools.listing.model import Code
from clscope.tools.listing.vendor import VendorProgram
from clscope.vendors import machine_code, pocl
from clscope.vendors.devices import InstalledDevice

_MOST_LISTED_KERNELS, _MOST_ROWS = 8, 20_000

_Listed = tuple[str, str, Code | None]
"""A kernel's name, a sentence about its form, and its code."""


def assemblies(
    plan: Plan, analysis: Analysis, devices: Sequence[InstalledDevice | None], timeout: float
) -> Iterator[Assembly]:
    """For each device and configuration, those of its fastest valid trial. Ours comes last."""
    for device in dict.fromkeys([*devices, None]):
        column = devices.index(device) if device in devices else 0
        count = 0
        for index in analysis.representatives(column):
            trial = plan.trials[index]
            steps = list({step.kernel: step for step in trial.task.steps[::-1]}.values())[::-1]
            steps = steps[: _MOST_LISTED_KERNELS - count]
            count += len(steps)
            if steps:
                was_timed = bool(device in devices and analysis.measurement(index, column).time)
                yield from _of_trial(plan, trial, steps, device, timeout if was_timed else None)


def _of_trial(
    plan: Plan,
    trial: Trial,
    steps: Sequence[LaunchStep],
    device: InstalledDevice | None,
    timeout: float | None,
) -> Iterator[Assembly]:
    """`timeout` is None for a trial that was not timed on the device, and must not be run on it."""

    def title(kernel: str) -> str:
        return f"{kernel} on {device.name if device else OWN_DEVICE}, in {trial.label}"

    try:
        if device is None:
            listed = [_on_our_device(trial, step) for step in steps]
        elif trial.task.build.is_binary:
            raise ClscopeError("only clscope's device can run this program")
        elif is_spirv(trial.built.source):
            raise ClscopeError("a vendor's code is listed only for a program that has a source")
        elif timeout and device.family == pocl.FAMILY and device.kind == "cpu":
            listed = _as_pocl_ran(plan, trial, steps, device, timeout)
        else:
            listed = _as_built(plan, trial, steps, device)
    except ClscopeError as error:
        yield from (Assembly(step.kernel, title(step.kernel), (), error.message) for step in steps)
        return
    for kernel, form, code in listed:
        rows = code.rows if code else ()
        yield Assembly(
            kernel,
            title(kernel),
            rows[:_MOST_ROWS],
            problem="" if rows else "this runtime gives no listing",
            form=form if timeout else f"{form}; not timed",
            instructions=sum(row.is_instruction for row in rows),
        )


def _on_our_device(trial: Trial, step: LaunchStep) -> _Listed:
    form = cpu.Form()
    is_large = math.prod(step.global_size) >= MANY_ITEMS
    sizes = zip(step.global_size, step.local_size, strict=False)
    if is_large and step.local_size and not any(total % part for total, part in sizes):
        form = cpu.Form((), triple(step.local_size, 1), triple(step.global_size, 1))
    code = cpu.CpuKernel(trial.built.program, step.kernel, form).assembly()
    return step.kernel, form.describe(), code


def _as_pocl_ran(
    plan: Plan, trial: Trial, steps: Sequence[LaunchStep], device: InstalledDevice, timeout: float
) -> list[_Listed]:
    """Runs the trial once more, and takes its code from PoCL's cache.

    PoCL compiles a form for each launch's sizes and offset. It may have chosen the local size
    itself, so only a run tells which form that is. Line tables do not change its code.
    """
    source = os.path.abspath(plan.session.source)
    with scratch_folder() as cache:
        flags = f"{os.environ.get(pocl.EXTRA_OPTIONS, '')} {machine_code.debug_option(device)}"
        variables = pocl.variables(cache) | {pocl.EXTRA_OPTIONS: flags.strip()}
        worker = Worker(plan.job_file, device, False, timeout, variables=variables, is_quiet=True)
        ending = worker.run([trial.index])[trial.index]
        listed: list[_Listed] = []
        for step in steps:
            libraries = sorted(cache.glob(f"*/*/{step.symbol or step.kernel}/*/*.so"))
            if not libraries:
                raise ClscopeError(ending.error or f"PoCL left no code for {step.kernel}")
            for library in libraries:
                folders = [Path(trial.task.build.directory)]
                code = pocl.PoclCode(library, device.runtime.library, [source], folders)
                functions = sorted(code.own_functions, key=lambda each: each != code.entry)
                assembly = machine.disassembled(code.symbols, functions, code.stack_at)
                form = f"the form that was timed, {code.form}"
                listed.append((step.kernel, "; ".join([form, *code.notes]), assembly))
        return listed


def _as_built(
    plan: Plan, trial: Trial, steps: Sequence[LaunchStep], device: InstalledDevice
) -> list[_Listed]:
    built, build = trial.built, trial.task.build
    options = " ".join([build.options, *(f"-I {quoted(path)}" for path in build.include_paths)])
    path = Path(os.path.abspath(plan.session.source))
    with scratch_folder() as folder:
        vendor = VendorProgram(
            device, path, built.source, options, folder, sizes=None, debug_info=True
        )
        parts = {step.kernel: vendor.part(step.kernel, built.program) for step in steps}
    form = {
        "intel": "the one form that all launches run, with line tables, which add a little code",
        pocl.FAMILY: "the general form, which a launch does not run",
    }.get(device.family)
    return [(kernel, form or part.form, part.assembly) for kernel, part in parts.items()]
