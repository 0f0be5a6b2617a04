"""Runs Oclgrind and clscope's imitation of it alike."""

import os
import re
import subprocess
from pathlib import Path

from support.commands import clscope
from support.tools import needs

SIMS = Path(__file__).parent.parent / "tools" / "oclgrind" / "sims"


def original(command, *words, env=None, **options):
    return subprocess.run(
        [needs(command, "oclgrind"), *map(str, words)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=120,
        **options,
    )


def both(command, *words, **options):
    """Oclgrind's run, and then ours."""
    return original(command, *words, **options), clscope(command, *words, **options)


def without_instructions(reports):
    """Each tool quotes the IR of its own compiler, on the line before a location."""
    return re.sub(r"\t  .*\n(?=\tAt line)", "", reports)


def headlines(reports):
    return re.findall(r"^\w.*", reports, re.M)
