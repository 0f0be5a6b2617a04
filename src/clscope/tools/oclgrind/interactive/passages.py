"""Finds the lines at which Oclgrind stops although they need no machine code.

It interprets IR, in which a function's heading, a declaration, a `break` and the brace that ends a
loop are all instructions. The prompt shows such lines on its way from one line of code to the next.
"""

from collections.abc import Iterator

from clscope.compiler.ir.model import Block, Function, Instruction
from clscope.compiler.ir.parser import parse
from clscope.compiler.program import Program
from clscope.symbols import BODY_PREFIX

Passage = tuple[int, int, list[int]]
"""A line of code, the next one, and the lines without code between them. 0 stands for the
function's start or its end."""


def _line(instruction: Instruction) -> int:
    return instruction.location.line if instruction.location else 0


def _is_code(instruction: Instruction) -> bool:
    is_jump = instruction.op == "br" and len(instruction.targets) == 1
    is_exit = instruction.op == "ret" and not instruction.operands
    is_record = instruction.op.startswith("#")
    return bool(_line(instruction)) and not (is_jump or is_exit or is_record)


def _passage(line: int, block: Block, position: int) -> Passage:
    """From `line` to the first code at or after this position."""
    lines, seen = [line], set()
    while True:
        for instruction in block.instructions[position:]:
            if _is_code(instruction):
                end = _line(instruction)
                return line, end, lines[1:-1] if lines[-1] == end else lines[1:]
            if _line(instruction) not in (0, lines[-1]) and instruction.op != "ret":
                lines.append(_line(instruction))
        if len(block.successors) != 1 or block in seen:
            return line, 0, lines[1:]
        seen.add(block)
        block, position = block.successors[0], 0


def _passages(function: Function) -> Iterator[Passage]:
    yield _passage(0, function.blocks[0], 0)
    for block in function.blocks:
        for position, instruction in enumerate(block.instructions):
            if _is_code(instruction) and instruction is block.last:
                yield from (_passage(_line(instruction), each, 0) for each in block.successors)
            elif _is_code(instruction):
                yield _passage(_line(instruction), block, position + 1)


def describe_functions(program: Program) -> dict[str, list[Passage]]:
    """The passages of each function, by "NAME:LINE"."""
    module = parse(program.ir())
    described: dict[str, list[Passage]] = {}
    for function in module.functions.values():
        is_stub = BODY_PREFIX + function.name in module.functions
        if function.defined and "!dbg" in function.metadata and not is_stub:
            node = module.metadata[function.metadata["!dbg"]]
            described[f"{node.string('name')}:{node.number('line')}"] = [
                (start, end, lines)
                for start, end, lines in _passages(function)
                if start != end or lines
            ]
    return described
