"""Damages SPIR-V modules at random. Each must be refused by name, or build and compile.

Usage: python -m fuzz.modules FIRST_SEED COUNT
"""

import random
import struct
import sys
import traceback

from fuzz.adapter import compile_all, to_spirv
from fuzz.generator import generate

_DAMAGES_FOR_A_MODULE = 25
_HEADER_WORDS = 5


def damaged(module: bytes, rng: random.Random) -> bytes:
    """Small changes to a word, and words from elsewhere, get further than random bytes do."""
    words = list(struct.unpack(f"<{len(module) // 4}I", module))
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(_HEADER_WORDS, len(words))
        changes = words[at] + 1, words[at] - 1, words[at] ^ 1 << rng.randrange(32)
        words[at] = rng.choice([*changes, rng.choice(words), 0]) % 2**32
    return struct.pack(f"<{len(words)}I", *words)


def main(first: int, count: int) -> int:
    refused = failed = 0
    for seed in range(first, first + count):
        kernel, damage = divmod(seed, _DAMAGES_FOR_A_MODULE)
        if seed == first or not damage:
            module = to_spirv(generate(kernel).source, *["-g"] * (kernel % 2))
        try:
            refused += not compile_all(damaged(module, random.Random(seed)))
        except Exception:
            failed += 1
            print(f"INTERNAL ERROR at seed {seed}:\n{traceback.format_exc(-3)}", flush=True)
    print(f"{count} modules: {refused} refused, {failed} internal errors")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
