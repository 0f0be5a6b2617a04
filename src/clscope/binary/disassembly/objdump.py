"""Decodes with the objdump that `--objdump` names, for a processor that our decoders lack."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cached_property
from typing import IO

from clscope.binary.disassembly.instruction import MachineInstruction, as_data
from clscope.binary.elf import Elf
from clscope.errors import ClscopeError

_LINE = re.compile(r"^ *([0-9a-f]+):[ \t]+(\S.*)$", re.MULTILINE)
_RAW_BYTES = re.compile(r"^(?:[0-9a-f]{2,8} ?)+ *\t")
_TARGET = re.compile(r"\b(?:0x)?([0-9a-f]+) <.*>$")
_TIMEOUT_SECONDS = 120


class ObjdumpDecoder:
    def __init__(self, command: str, elf: Elf) -> None:
        self._command = command
        self._elf = elf

    @cached_property
    def _copy(self) -> IO[bytes]:
        """The object as a temporary file: objdump cannot read one inside a vendor's binary."""
        copy = tempfile.NamedTemporaryFile(suffix=".o")  # noqa: SIM115
        copy.write(self._elf.contents())
        copy.flush()
        return copy

    def __call__(self, code: bytes, address: int) -> Iterator[MachineInstruction]:
        elf = self._elf
        section = elf.section_at(address)
        # To objdump, each section of a relocatable object starts at zero.
        shift = section.address if section and elf.is_relocatable else 0
        end = address + len(code)
        arguments = [
            "-d",
            "-z",
            "--no-show-raw-insn",
            f"--start-address={address - shift:#x}",
            f"--stop-address={end - shift:#x}",
            *([f"--section={section.name}"] if section and elf.is_relocatable else []),
            str(elf.path.absolute()) if elf.path else self._copy.name,
        ]
        texts = {
            int(found[1], 16) + shift: " ".join(_RAW_BYTES.sub("", found[2]).split())
            for found in _LINE.finditer(self._run(arguments))
        }
        starts = sorted(start for start in texts if address <= start < end)
        if not starts:
            raise ClscopeError(
                f"{self._command} printed no instructions for {address:#x} in {elf.name}",
                "--objdump needs a GNU-compatible objdump that knows the program's processor",
            )
        if starts[0] > address:
            yield as_data(address, code[: starts[0] - address])
        for start, stop in zip(starts, [*starts[1:], end], strict=True):
            named = _TARGET.search(texts[start])
            target = int(named[1], 16) + shift if named else None
            text = texts[start] if named is None else f"{texts[start][: named.start()]}{target:#x}"
            yield MachineInstruction(start, code[start - address : stop - address], text, target)

    def _run(self, arguments: list[str]) -> str:
        try:
            done = subprocess.run(
                [self._command, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
            )
        except OSError as error:
            raise ClscopeError(f"cannot run {self._command}: {error.strerror}") from None
        except subprocess.TimeoutExpired:
            raise ClscopeError(f"{self._command} took over {_TIMEOUT_SECONDS} seconds") from None
        if done.returncode != 0:
            raise ClscopeError(
                f"{self._command} failed on {self._elf.name}: {done.stderr.strip()[-500:]}",
                "--objdump needs a GNU-compatible objdump that knows the program's processor",
            )
        return done.stdout
