"""`clscope doctor`."""

import sys

import click


@click.command("doctor")
def command() -> None:
    """Say what works on this machine, and how to fix what does not.

    It builds and checks a small kernel. The exit status is 1 if `clscope check` cannot work.
    """
    from clscope.tools.debugger.gdb import find_gdb
    from clscope.tools.doctor.examination import Health, examine
    from clscope.views.terminal import Terminal

    roles = {Health.OK: "other", Health.ABSENT: "warning", Health.BROKEN: "error"}
    terminal, healthy = Terminal(sys.stdout), True
    for subject, diagnosis in examine(find_gdb):
        verdict = (f"{diagnosis.verdict:<8}", roles[diagnosis.verdict])
        lines = [[verdict, (f"{subject:<11}", "strong"), (diagnosis.detail, "")]]
        if diagnosis.cure:
            lines.append([(" " * 19 + "help", "other"), (f": {diagnosis.cure}", "")])
        terminal.write(lines)
        healthy &= diagnosis.verdict != Health.BROKEN
    sys.exit(0 if healthy else 1)
