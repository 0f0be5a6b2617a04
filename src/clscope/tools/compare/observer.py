"""After each launch on our device, runs it on the others from the same inputs, and compares."""

from collections.abc import Callable
from functools import cached_property

from clscope.device.commands.observers import Activity, LaunchActivity
from clscope.executor.launch import Launch
from clscope.results import messages
from clscope.results.findings import Finding
from clscope.settings import OWN_DEVICE, Settings
from clscope.tools.capture.observer import Capturer, Files
from clscope.tools.capture.options import Capture
from clscope.tools.compare import causes
from clscope.tools.compare.causes import Difference
from clscope.tools.compare.elements import Judge
from clscope.tools.compare.explaining import finding_for
from clscope.tools.compare.options import Comparing
from clscope.tools.compare.peers import Failed, PeerRunner
from clscope.tools.compare.replay import NotComparable, Outputs, Replay, replay_of
from clscope.tools.compare.reruns import Reruns
from clscope.tools.compare.scratch import Scratch, Span, differing_part
from clscope.tools.compare.traits import Traits, traits_of

_LEAST_SECONDS = 60
_SLOWDOWN = 100
"""Another run of a launch may take so many times as long as ours."""


class Comparer(Capturer):
    """It saves the first launch of each kernel that differs through a fault."""

    def __init__(
        self,
        capture: Capture,
        wanted: Comparing,
        settings: Settings,
        send: Callable[[messages.Message], None],
    ) -> None:
        super().__init__(capture, send)
        self._wanted = wanted
        self._settings = settings
        self._scratch = Scratch()
        self._spans: dict[str, Span] = {}
        self._peers = [PeerRunner(each, self._scratch) for each in wanted.peers]
        self._findings: list[Finding] = []
        self._traits: dict[tuple[str, str], Traits] = {}
        self._reported: dict[tuple[str, str, str], Finding] = {}
        """By the program, the kernel and the cause."""

    @cached_property
    def _reruns(self) -> Reruns:
        return Reruns(self._settings)

    def _copied(self, files: Files) -> Files:
        self._scratch.clear()
        self._spans = {name: self._scratch.keep(data) for name, data in files.items()}
        return {name: self._scratch.view(span) for name, span in self._spans.items()}

    def found(self, finding: Finding) -> None:
        self._findings.append(finding)

    def after(self, activity: Activity) -> None:
        if isinstance(activity, LaunchActivity) and self._manifest:
            launch = activity.launch
            try:
                if not (activity.outcome and activity.outcome.completed):
                    raise NotComparable("it did not reach its end on clscope's device")
                spans = tuple(self._spans[f"{n}.before"] for n in range(len(self._regions)))
                self._compare(
                    launch, replay_of(launch, self._manifest.arguments, self._scratch, spans)
                )
                self._send(messages.Compared())
            except NotComparable as reason:
                what = f"the results of `{launch.kernel.name}`, because {reason}"
                self._send(messages.NotChecked(what))
        if isinstance(activity, LaunchActivity):
            self._findings = []
            super().after(activity)

    def close(self) -> None:
        for peer in self._peers:
            peer.stop()

    def _compare(self, launch: Launch, replay: Replay) -> None:
        # A power of two, so that reruns can share their executors.
        seconds = max(_LEAST_SECONDS, 1 << int(_SLOWDOWN * launch.seconds).bit_length())
        regions = tuple(storage.view(start, size) for storage, start, size in self._regions)
        outputs, failures = {OWN_DEVICE: replay.outputs(regions)}, {}
        for peer in self._peers:
            try:
                outputs[peer.name] = peer.run(replay, seconds)
            except Failed as failure:
                failures[peer.name] = str(failure)
            if any(each.kind == "out-of-bounds-write" for each in self._findings):
                peer.stop()  # That may have damaged the runtime's own memory.
        first, second = (outputs.get(name, {}) for name in self._wanted.devices)
        if not failures and not any(differing_part(first[at], second[at]) for at in first):
            return
        key = launch.program.key, launch.kernel.name
        traits = self._traits.get(key) or traits_of(launch.program, launch.kernel.name)
        self._traits[key] = traits
        judge = Judge(launch, replay, traits, self._wanted.tolerance, self._shadows(replay))
        mismatches = [] if failures else judge.mismatches(first, second)
        if failures or mismatches:
            facts = outputs, failures, mismatches, self._findings, seconds
            self._report(Difference(launch, replay, traits, judge, *facts))

    def _shadows(self, replay: Replay) -> Outputs:
        regions = tuple(
            b"" if storage.initialized else storage.shadow_view(start, size)
            for storage, start, size in self._regions
        )
        return {
            position: replay.content(position, regions)
            for position in replay.written
            if regions[replay.arguments[position].region or 0]
        }

    def _report(self, difference: Difference) -> None:
        """Later launches that differ for the same reason only add to the first one's count."""
        cause = causes.cause_of(difference, self._reruns)
        launch = difference.launch
        key = launch.program.key, launch.kernel.name, cause.name if cause else causes.RUNTIME
        if key not in self._reported:
            cause = cause or causes.suspect(difference, self._peers)
            self._reported[key] = finding_for(difference, cause, self._wanted.devices, self._reruns)
            if cause.is_fault:
                super().found(self._reported[key])
        self._send(messages.Found(self._reported[key]))
