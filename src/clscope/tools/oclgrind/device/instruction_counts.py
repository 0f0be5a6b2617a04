"""Sends a histogram of the instructions that each launch executed."""

from collections.abc import Callable

from clscope.compiler.variant import KERNEL_CHECKS
from clscope.device.commands.observers import Activity, LaunchActivity, Observer
from clscope.executor.jobs import Job
from clscope.executor.launch import Launch
from clscope.executor.libraries import ProgramVariables
from clscope.results.messages import Message
from clscope.settings import Settings
from clscope.tools.profiler.measuring.counting import Counters
from clscope.tools.profiler.measuring.replay import Replay, Replays
from clscope.tools.profiler.messages import InstructionsCounted
from clscope.tools.profiler.tally.tables import COUNTS


class InstructionCounter(Observer):
    def __init__(self, settings: Settings, send: Callable[[Message], None]) -> None:
        self._send = send
        guards = any(check in KERNEL_CHECKS for check in settings.checks)
        self._replays = Replays(COUNTS, lambda _, code: Counters(code), guards)
        self._replay: Replay[Counters] | None = None

    def ready(self, launch: Launch, job: Job, variables: ProgramVariables) -> None:
        self._replay = self._replays.prepare(launch, job, variables)

    def after(self, activity: Activity) -> None:
        if not isinstance(activity, LaunchActivity):
            return
        replay, self._replay = self._replay, None
        if replay and activity.outcome and activity.outcome.completed and replay.sums.add(replay):
            launch = activity.launch
            counts, sizes = replay.sums.instructions()
            replay.sums.clear()
            self._send(InstructionsCounted(launch.kernel.name, launch.number, counts, sizes))
