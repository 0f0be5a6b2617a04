"""The call graph in Graphviz's language."""

from collections import defaultdict
from pathlib import PurePath

from clscope.profiles.model import Profile
from clscope.profiles.views.figures import Figures, calls
from clscope.views.text import printable

_LONGEST_NAME = 200


def to_dot(profile: Profile) -> str:
    figures, total = Figures(profile), profile.total_samples or 1
    by_file: dict[str, list[str]] = defaultdict(list)
    for index, function in enumerate(profile.functions):
        label = _quoted(
            figures.name(function)[:_LONGEST_NAME],
            f"self {figures.share(function.samples)}, total ~{figures.share(function.total)}",
            *([f"{calls(function)} calls"] if function.calls is not None else []),
        )
        # In HSV: an orange that is more saturated for a hotter function.
        colour = f"0.06 {0.75 * (function.samples / total) ** 0.5:.3f} 1"
        by_file[function.file].append(f'f{index} [label={label}, fillcolor="{colour}"];')
    caption = _quoted(profile.program, "~ is an estimate, shared out by the number of calls")
    lines = [
        "digraph profile {",
        f'  graph [label={caption}, fontname="sans-serif"];',
        '  node [shape=box, style="filled,rounded", fontname="sans-serif"];',
        '  edge [fontname="sans-serif"];',
        *(f"  {node}" for node in by_file.pop("", [])),
    ]
    for number, (file, nodes) in enumerate(by_file.items()):
        lines.append(f"  subgraph cluster_{number} {{")
        lines.append(f"    label={_quoted(PurePath(file).name)}; color=gray;")
        lines += [*(f"    {node}" for node in nodes), "  }"]
    for call in profile.calls:
        style = f"label={_quoted(f'{call.count:,}')}, penwidth={1 + 4 * call.samples / total:.2f}"
        lines.append(f"  f{call.caller} -> f{call.callee} [{style}];")
    return "\n".join([*lines, "}", ""])


def _quoted(*lines: str) -> str:
    escaped = (
        printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        for line in lines
    )
    return '"' + "\\n".join(escaped) + '"'
