"""Runs the benchmarks and prints their tables, as in docs/performance.md.

python -m benchmarks [PART ...]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import checking

MODULES = ("debugger", "profiling", "real_profiling", "gmon")
"""These also run alone, with options of their own."""


def main():
    parts = {part.__name__: part for part in checking.PARTS}
    names = [*parts, *MODULES]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of: {', '.join(names)}")
    chosen = parser.parse_args().parts or names
    if unknown := set(chosen) - set(names):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in chosen:
            if name in parts:
                print(parts[name].__doc__, flush=True)
                parts[name](Path(scratch))
            else:
                subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)


if __name__ == "__main__":
    main()
