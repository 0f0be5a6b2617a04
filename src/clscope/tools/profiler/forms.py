"""The samples of one function: in its machine code, and across its compiled forms."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from clscope.binary.disassembly.instruction import MachineInstruction
from clscope.profiles.model import Inlined, ProfiledFunction, SampledLine


def without_skid(samples: dict[int, int], code: Iterable[MachineInstruction]) -> Counter[int]:
    """Corrects for skid: a sample shows the instruction after the one that took the time.

    An interrupt waits for the oldest instruction to finish. So each sample is moved back by one
    instruction, unless a jump may have led to its address.
    """
    listing = list(code)
    targets = {each.target for each in listing}
    before = {
        following.address: each.address
        for each, following in pairwise(listing)
        if following.address not in targets and not each.text.startswith(("jmp", "ret"))
    }
    moved = Counter[int]()
    for address, count in samples.items():
        moved[before.get(address, address)] += count
    return moved


def merge_forms(forms: list[ProfiledFunction]) -> ProfiledFunction:
    """Merges the forms of a function that was compiled for several options or launch sizes."""
    if len(forms) == 1:
        return forms[0]
    forms = sorted(forms, key=lambda form: -form.samples)
    lines: dict[tuple[str, int], SampledLine] = {}
    inlined = Counter[str]()
    instructions = []
    for number, form in enumerate(forms, 1):
        for line in form.lines:
            if earlier := lines.get((line.file, line.line)):
                below = earlier.inlined_samples + line.inlined_samples
                line = replace(line, samples=earlier.samples + line.samples, inlined_samples=below)
            lines[line.file, line.line] = line
        inlined.update({each.name: each.samples for each in form.inlined})
        label = f"compiled form {number} of {len(forms)}"
        instructions += [replace(first, label=label) for first in form.instructions[:1]]
        instructions += form.instructions[1:]
    return replace(
        forms[0],
        samples=sum(form.samples for form in forms),
        lines=tuple(lines[key] for key in sorted(lines)),
        inlined=tuple(Inlined(*entry) for entry in inlined.most_common()),
        instructions=tuple(instructions),
    )
