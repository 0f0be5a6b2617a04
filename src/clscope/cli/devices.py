"""`clscope devices`."""

import sys

import click


@click.command("devices")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, which --imitate reads.")
def command(as_json: bool) -> None:
    """List the devices of the installed OpenCL runtimes, with the names that --device takes."""
    import json

    from clscope.vendors.devices import survey
    from clscope.vendors.saved import to_document
    from clscope.views.devices import survey_lines
    from clscope.views.terminal import Terminal

    found = survey()
    if as_json:
        print(json.dumps(to_document(found), indent=2))
    else:
        Terminal(sys.stdout).write(survey_lines(found))
