"""Drives the LLVM that a runtime is linked with, through its C API. Only `worker` imports this."""

import ctypes
import os
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

from clscope.errors import ClscopeError

_DEBUG_METADATA = 0
_FUNCTION_INDEX = c_uint(-1)
_LEVEL_AGGRESSIVE, _RELOCATION_PIC, _CODE_MODEL_SMALL, _OBJECT_FILE = 3, 2, 3, 1


class LlvmModule:
    def __init__(self, library: str, bitcode: bytes) -> None:
        self._library = ctypes.CDLL(library)
        self._module = c_void_p()
        buffer = self._pointer(
            "CreateMemoryBufferWithMemoryRangeCopy", bitcode, c_size_t(len(bitcode)), b"bitcode"
        )
        context = self._pointer("ContextCreate")
        if self._call("ParseBitcodeInContext2", c_int, context, buffer, byref(self._module)):
            raise ClscopeError("its LLVM cannot read its own bitcode")

    def _call(self, name: str, result: Any, *arguments: object) -> Any:
        try:
            function = self._library[f"LLVM{name}"]
        except AttributeError:
            raise ClscopeError("this build of it does not expose its LLVM") from None
        function.restype = result
        return function(*arguments)

    def _pointer(self, name: str, *arguments: object) -> c_void_p:
        if not (pointer := self._call(name, c_void_p, *arguments)):
            raise ClscopeError(f"LLVM{name} gave nothing")
        return c_void_p(pointer)

    def _function(self, name: str) -> c_void_p:
        return self._pointer("GetNamedFunction", self._module, name.encode())

    def move_subprogram(self, donor: str, receiver: str) -> None:
        """Gives one function's debug info, its DISubprogram, to another."""
        subprogram = self._pointer("GetSubprogram", self._function(donor))
        self._call("GlobalEraseMetadata", None, self._function(donor), _DEBUG_METADATA)
        self._call("SetSubprogram", None, self._function(receiver), subprogram)

    def processor_of(self, function: str) -> bytes:
        key = b"target-cpu"
        attribute = self._pointer(
            "GetStringAttributeAtIndex", self._function(function), _FUNCTION_INDEX, key, len(key)
        )
        length = c_uint()
        value = self._pointer("GetStringAttributeValue", attribute, byref(length))
        return ctypes.string_at(value, length.value)

    def write_object(self, processor: bytes, path: Path) -> None:
        """Generates machine code, with the settings that PoCL gives its own code generator."""
        for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"):
            self._call(f"InitializeX86{part}", None)
        triple = self._call("GetTarget", c_char_p, self._module)
        target, message = c_void_p(), c_char_p()
        if not self._call("GetTargetFromTriple", c_int, triple, byref(target), byref(message)):
            settings = (_LEVEL_AGGRESSIVE, _RELOCATION_PIC, _CODE_MODEL_SMALL)
            machine = self._pointer(
                "CreateTargetMachine", target, triple, processor, b"", *settings
            )
            output = (os.fsencode(path), _OBJECT_FILE, byref(message))
            if not self._call("TargetMachineEmitToFile", c_int, machine, self._module, *output):
                return
        raise ClscopeError((message.value or b"").decode(errors="replace"))
