"""`clscope devices`."""

import sys

import click


@click.command("devices")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not a table.")
def command(as_json: bool) -> None:
    """List the devices of the installed OpenCL runtimes, with the names that --device takes."""
    import json

    from clscope.records import to_data
    from clscope.vendors.devices import survey
    from clscope.views.devices import survey_lines
    from clscope.views.terminal import Terminal

    found = survey()
    if as_json:
        unusable = [to_data(runtime) | {"reason": reason} for runtime, reason in found.unusable]
        devices = [to_data(device) for device in found.devices]
        print(json.dumps({"devices": devices, "unusable": unusable}, indent=2))
    else:
        Terminal(sys.stdout).write(survey_lines(found))
