"""hashcat runs its self-test, then finds a word of three letters from an MD5 that is made here."""

import hashlib
from pathlib import Path

from suites.applications.comparison import compare
from suites.applications.workspace import fresh_home, run

_WORD = b"owl"
_MD5_BY_MASK = "--hash-type 0 --attack-mode 3 --optimized-kernel-enable"
# Fixed sizes spare the search for the fastest ones. hashcat takes them only with --force.
_SIZES = "--force --kernel-accel 1 --kernel-loops 8 --kernel-threads 8"
_OUTPUT = "--hwmon-disable --outfile found --outfile-format 2"


def main() -> None:
    digest = hashlib.md5(_WORD, usedforsecurity=False).hexdigest()
    run(f"hashcat {_MD5_BY_MASK} {_SIZES} {_OUTPUT} {digest} {'?l' * len(_WORD)}")
    compare("md5", "m00000_s04", list(Path("found").read_bytes().strip()), list(_WORD))


if __name__ == "__main__":
    with fresh_home():
        main()
