"""What `oclgrind-kernel` prints after the kernel."""

from collections.abc import Iterable, Iterator

from clscope.sessions.file.model import Number
from clscope.sessions.sim.arguments import SimArgument
from clscope.tools.oclgrind.log.occurrences import BUFFER_SHIFT

_PIECE = 1 << 16
_ROW = 4


def argument_dump(
    argument: SimArgument, data: bytes | memoryview, capitals: bool = False
) -> Iterator[str]:
    name, type, in_hex = argument.parameter.name, argument.type, "hex" in argument.switches

    def show(value: Number) -> str:
        text = type.show(value, in_hex)
        return text.upper().replace("0X", "0x") if capitals else text

    yield f"\nArgument '{name}': {len(data)} bytes\n"
    for start in range(0, len(data), _PIECE):
        values = enumerate(type.unpack(data[start : start + _PIECE]), start // type.size)
        yield "".join(f"  {name}[{n}] = {show(value)}\n" for n, value in values)
    yield "\n"


def memory_dump(blocks: Iterable[bytes | memoryview]) -> Iterator[str]:
    yield "\nGlobal Memory:\n"
    for number, data in enumerate(blocks, 1):
        base = number << BUFFER_SHIFT
        for start in range(0, len(data), _PIECE):
            rows = range(start, min(start + _PIECE, len(data)), _ROW)
            yield "".join(
                f"\n{base + at:16X}: {data[at : at + _ROW].hex(' ').upper()}" for at in rows
            )
    yield "\n"
