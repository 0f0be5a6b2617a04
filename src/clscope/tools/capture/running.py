"""Runs a program under the checks, and saves its launches as sessions."""

import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from clscope import records
from clscope.device.plugin import Plugin
from clscope.errors import ClscopeError
from clscope.files import read_text, write_atomically
from clscope.launcher.checking import Check, check_program
from clscope.launcher.program import HostCommand, with_device
from clscope.results.documents import MAX_JSON_BYTES
from clscope.results.merging import identity
from clscope.results.run import Results
from clscope.sessions.file import writer
from clscope.sessions.outputs import saving
from clscope.settings import Settings
from clscope.tools.capture import launch
from clscope.tools.capture.launch import SESSION_FILE
from clscope.tools.capture.observer import MANIFEST, MOST_REPEATS, SKIPPED, DumpManifest
from clscope.tools.capture.options import Capture
from clscope.tools.capture.plugin import CapturePlugin
from clscope.vendors.imitating import file_and_choice
from clscope.vendors.presets import preset_name
from clscope.views import wording
from clscope.views.text import counted, printable

_MOST_LISTED = 10
_DEVICE_FILE = "device.json"


@dataclass
class Captured:
    results: Results
    sessions: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def show(self) -> None:
        lines = [f"clscope: warning: {text}" for text in (*self.failures, *self.notes)]
        if self.sessions:
            lines.append(f"clscope: saved {counted(len(self.sessions), 'launch', 'launches')}:")
            lines += [f"    {path}" for path in self.sessions[:_MOST_LISTED]]
            if len(self.sessions) > _MOST_LISTED:
                lines.append("    ...")
        sys.stderr.write(printable("".join(f"{line}\n" for line in lines)))


def earlier_captures(folder: Path) -> list[Path]:
    sessions = folder.glob(f"*/{SESSION_FILE}")
    return sorted(path.parent for path in sessions if re.match(r"\d{4,}-", path.parent.name))


def capture(
    program: HostCommand,
    check: Check,
    options: Capture,
    *,
    overwrite: bool = False,
    plugin: Callable[[Capture], Plugin] = CapturePlugin,
) -> Captured:
    """Runs the program, and saves a session for each launch that `options` picks.

    Without `overwrite`, a session whose name is taken gets a suffix. Another tool may give a
    `plugin` whose observer is a `Capturer`.
    """
    program.require_runnable()
    check = replace(check, settings=with_device(check.settings, program.device))
    folder = Path(options.folder)
    saving.make_folder(folder)
    try:
        staging = tempfile.TemporaryDirectory(prefix=".clscope-", dir=folder.absolute())
    except OSError as error:
        raise ClscopeError(f"cannot write in {folder}: {error.strerror}") from None
    with staging as dumps:
        settings = replace(check.settings, plugin=plugin(replace(options, folder=dumps)))
        captured = Captured(check_program(program, replace(check, settings=settings)))
        manifests = {
            path.parent: records.from_data(DumpManifest, json.loads(path.read_bytes()))
            for path in Path(dumps).glob(f"*/{MANIFEST}")
        }
        reported = set(map(identity, captured.results.findings))
        for dump, manifest in sorted(manifests.items(), key=lambda m: (m[1].process, m[1].number)):
            findings = tuple(each for each in manifest.findings if identity(each) in reported)
            if findings or not options.only_findings:
                _save(
                    replace(manifest, findings=findings), dump, folder, check, captured, overwrite
                )
            shutil.rmtree(dump, ignore_errors=True)
        if Path(dumps, SKIPPED).exists() and captured.sessions:
            captured.notes.append(
                f"each finding is saved for its first {MOST_REPEATS} launches only"
                if options.only_findings
                else f"only the first {options.limit} launches were saved; see --max-launches"
            )
    return captured


def save_repros(program: HostCommand, check: Check, folder: str) -> Results:
    """Checks the program, and saves a session for the launches that had findings."""
    options = Capture(
        folder,
        check.settings.kernels,
        check.settings.launches,
        only_findings=True,
        limit=sys.maxsize,
    )
    captured = capture(program, check, options)
    captured.show()
    if captured.sessions and check.settings.device:
        command = shlex.join(["clscope", "debug", os.fspath(captured.sessions[0])])
        sys.stderr.write(printable(f"    help: {command}   repeats it on the CPU, in gdb\n"))
    return captured.results


def _recorded_device(settings: Settings, folder: Path) -> Settings | None:
    """The run's device, for a session in `folder`. A saved device's file is copied there."""
    imitated = settings.imitate
    if imitated and settings.device:
        write_atomically(folder / _DEVICE_FILE, settings.device.saved)
        imitated = replace(imitated, name=_DEVICE_FILE)
    elif imitated and not preset_name(imitated.name):
        path, choice = file_and_choice(imitated.name)
        write_atomically(folder / _DEVICE_FILE, read_text(path, MAX_JSON_BYTES))
        imitated = replace(imitated, name=_DEVICE_FILE + (f":{choice}" if choice else ""))
    device = Settings(imitate=imitated, warp=settings.warp, device_limits=settings.device_limits)
    return None if device == Settings() else device


def _save(
    manifest: DumpManifest,
    dump: Path,
    folder: Path,
    check: Check,
    captured: Captured,
    overwrite: bool,
) -> None:
    title = f"launch {manifest.number} of `{manifest.kernel}`"
    draft = dump / "session"
    saving.make_folder(draft)
    try:
        session, caveats = launch.convert(manifest, dump, draft)
        session = replace(session, device=_recorded_device(check.settings, draft))
    except ClscopeError as error:
        captured.failures.append(f"{title} cannot be saved: {error.message}")
        return
    captured.notes += [f"{title}: {caveat}" for caveat in caveats]
    header = [f"Captured: {title} in {wording.shell_command(captured.results.command)}"]
    header += [f"{each.severity}[{each.kind}]: {each.message}" for each in manifest.findings]
    header += [f"Note: {caveat}." for caveat in caveats]
    bare = replace(check.settings, build_options="", source_paths=())
    flags = Check(replace(bare, imitate=None, warp=0, device_limits="")).debug_options()
    header.append(
        f"To replay it: {wording.shell_command(['clscope', 'check', *flags, SESSION_FILE])}"
    )
    write_atomically(session.path, writer.render(session, header))

    name = f"{manifest.number:04}-{saving.file_name(manifest.kernel)}"
    target, copies = folder / name, 1
    if (
        overwrite
        and target in earlier_captures(folder)
        and target / SESSION_FILE not in captured.sessions
    ):
        target.rename(dump / "replaced")
    while True:
        try:
            target.mkdir()  # This claims the name, which ranks of a cluster job may compete for.
            draft.rename(target)
            break
        except FileExistsError:
            copies += 1
            target = folder / f"{name}-{copies}"
        except OSError as error:
            raise ClscopeError(f"cannot write {target}: {error.strerror}") from None
    captured.sessions.append(target / SESSION_FILE)
