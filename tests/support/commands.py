"""Runs clscope as a user does."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

CLSCOPE = [sys.executable, "-m", "clscope"]


def clscope(*arguments, env=None, timeout=180, **options):
    """Captures the output as text. `env` adds to the environment."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run(
        [*CLSCOPE, *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        **options,
    )


@dataclass
class Checked:
    returncode: int
    stdout: str
    stderr: str
    saved: dict

    @property
    def findings(self):
        return self.saved["findings"]

    @property
    def kinds(self):
        return sorted({finding["kind"] for finding in self.findings})


def check(*program, flags=(), **options):
    """`clscope check FLAGS -- PROGRAM`, with the JSON that it saved."""
    with tempfile.TemporaryDirectory() as scratch:
        saved = Path(scratch, "findings.json")
        run = clscope("check", *flags, "--json", saved, "--", *program, **options)
        assert saved.exists(), run.stderr
        return Checked(run.returncode, run.stdout, run.stderr, json.loads(saved.read_text()))
