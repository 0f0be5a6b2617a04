"""`argument-type`: compares the type that the host gave some bytes with the kernel's for them.

Programs reinterpret bytes on purpose, so a difference counts only where that is not plausible.
"""

from clscope.compiler.effects import ArgumentEffects
from clscope.datalayout import DataLayout, Member
from clscope.device.host.records import HostValue
from clscope.device.host.reports import Reports, finding
from clscope.executor.launch import Launch


def _kind(member: Member) -> str:
    return f"{8 * member.size}-bit {member.kind}"


def _is_wrong_number(host: Member, kernel: Member, is_certain: bool) -> bool:
    """Narrow integers stand for bytes, halves and packed pixels, so they fit anything."""
    if "opaque" in (host.kind, kernel.kind):
        return False
    if any(each.kind == "integer" and each.size < 4 for each in (host, kernel)):
        return False
    if host.size != kernel.size:
        return "real" in (host.kind, kernel.kind) or kernel.count == 1
    return host.kind != kernel.kind and is_certain


def _struct_difference(host: DataLayout, kernel: DataLayout) -> str:
    by_name = {member.name: member for member in host.members}
    for member in kernel.members:
        twin = by_name.get(member.name)
        if twin and twin.offset != member.offset:
            return (
                f"`{member.name}` starts at byte {member.offset} in the kernel, but at byte"
                f" {twin.offset} on the host"
            )
        there = twin or next((m for m in host.members if m.offset <= member.offset < m.end), None)
        if there and host.size == kernel.size and _is_wrong_number(there, member, bool(twin)):
            return (
                f"`{member.name}` is a {_kind(member)} in the kernel, but `{there.name}` is a"
                f" {_kind(there)} on the host"
            )
    if host.size != kernel.size and all(member.name in by_name for member in kernel.members):
        return f"an element has {kernel.size} bytes in the kernel, but {host.size} on the host"
    return ""


def difference(host: DataLayout, effects: ArgumentEffects, is_value: bool) -> str:
    """What does not fit, in words; empty if nothing is known to be wrong."""
    kernel = effects.layout
    if not (kernel and kernel.members and host.members):
        return ""
    if host.is_struct and kernel.is_struct:
        return _struct_difference(host, kernel)
    own, other = host.members[0], kernel.members[0]
    is_uniform = all(
        (member.kind, member.size) == (layout.members[0].kind, layout.members[0].size)
        for layout in (host, kernel)
        for member in layout.members
    )
    if not is_uniform or effects.reinterprets:
        return ""
    if _is_wrong_number(own, other, is_value or effects.computes):
        return f"the kernel has {_kind(other)}s there, but the host has {_kind(own)}s"
    is_three = not kernel.is_struct and other.count == 3 and own.size == other.size
    if is_three and not is_value and host.size == 3 * own.size:
        return f"a vector of three takes {kernel.size} bytes, but the host's rows take {host.size}"
    return ""


def compare(
    reports: Reports, given: HostValue, launch: Launch, position: int, direction: str
) -> None:
    """`direction` says how the bytes went: "value", "upload" or "read"."""
    assert launch.effects
    problem = difference(given.layout, launch.effects.arguments[position], direction == "value")
    if not problem:
        return
    parameter, name = launch.kernel.parameters[position], given.layout.name
    deeds = {
        "value": f"is set from {name}",
        "upload": f"is filled from an array of {name}",
        "read": f"is read into an array of {name}",
    }
    reports.send(
        ("argument-type", given.site, launch.kernel.name, position),
        lambda: finding(
            "argument-type",
            f"argument {position} `{parameter.name}` of `{launch.kernel.name}` has the type"
            f" {parameter.type_name}, but {deeds[direction]}",
            site=given.site,
            label=problem,
            other=launch.host_stack,
            other_label="launched here",
            notes=("the bytes are passed as they are, with no conversion",),
            help=f"give the host's data the layout of the kernel's {parameter.element_type}",
            cause=direction,
            argument=position,
        ),
    )
