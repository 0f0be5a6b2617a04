"""Makes several launches of one kernel on one executor, and notes which code ran."""

from pathlib import Path

import numpy as np

from clscope.compiler.build import build
from clscope.executor.engine import Executor
from clscope.executor.launch import Launch
from clscope.settings import Settings
from support.kernels import Buffer, Run, argument_of, sizes_of


class Launcher:
    """`modes` has the race mode of each job of the last launch, and `manifest` is the last's."""

    def __init__(self, source, options="", **settings):
        chosen = Settings(**{"specialise": "always"} | settings)
        self.program = build(source.encode(), options, Path.cwd(), chosen)
        self.executor = Executor(chosen, lambda finding: self.run.findings.append(finding))
        self.count = 0
        execute = self.executor._execute

        def noted(kernel, launch, job, *rest):
            self.job, self.manifest = job, job.manifest
            self.modes.append(job.manifest.race_mode + " with tags" * job.manifest.uses_tags)
            return execute(kernel, launch, job, *rest)

        self.executor._execute = noted

    def __call__(self, global_size, local_size, *arguments, **fields):
        self.run, self.modes, self.count = Run(), [], self.count + 1
        held = [Buffer(value) if isinstance(value, np.ndarray) else value for value in arguments]
        total, given = sizes_of(global_size), tuple(map(argument_of, held))
        sizes = total, sizes_of(local_size), (0,) * len(total)
        launch = Launch(
            self.program, self.program.kernels["k"], given, *sizes, self.count, **fields
        )
        outcome = self.executor.run(launch)
        self.run.arrays = [value.array if isinstance(value, Buffer) else None for value in held]
        self.run.printed, self.run.completed = outcome.printed.decode(), outcome.completed
        return self.run

    def __del__(self):
        self.executor.forget(self.program)
