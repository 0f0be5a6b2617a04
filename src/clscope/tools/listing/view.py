"""Lays out a listing as text. All that is added to the code is comment, in the code's language."""

from collections.abc import Iterator, Sequence

from clscope.compiler.signature import KernelSignature, Parameter
from clscope.results.findings import Stack
from clscope.tools.listing.model import Code, ListedKernel, Listing, ListingPart, Remark, Row
from clscope.views import wording
from clscope.views.report import StyledLine
from clscope.views.text import counted, short_path

_LONGEST_SOURCE = 120
_BYTES_COLUMN = 3 * 10 - 1
"""Room for ten bytes of an x86 instruction, in hexadecimal with spaces between them."""
_TOPIC_COLUMN = 16


def listing_lines(listing: Listing, *, ir: bool = False) -> list[StyledLine]:
    """The assembly, or with `ir` the IR."""
    codes = [(part, part.ir if ir else part.assembly) for part in listing.parts]
    comment = "//" if any(code and code.language in ("ptx", "opencl") for _, code in codes) else ";"
    lines: list[StyledLine] = [
        [(f"{comment} {short_path(listing.file)}, for {listing.target}", "strong")]
    ]
    lines += [[(f"{comment} note", "other"), (f": {note}", "")] for note in listing.notes]
    for part, code in codes:
        lines += [[], *_summary(part, comment), []]
        lines += code_lines(code, comment) if code else []
    # A name with a line break in it must not end its comment.
    return [[(text.replace("\n", "\\n"), role) for text, role in line] for line in lines]


def _summary(part: ListingPart, comment: str) -> Iterator[StyledLine]:
    for kernel in part.kernels:
        signature = kernel.signature
        place = f", at {short_path(signature.file)}:{signature.line}" if signature else ""
        yield [(f"{comment} kernel {kernel.name}", "strong"), (place, "")]
        for topic, values in facts(kernel):
            for index, value in enumerate(values):
                heading = f"{comment}   {'' if index else topic:<{_TOPIC_COLUMN}}"
                yield [(heading, "margin"), (value, "")]
    yield [(f"{comment}   {'form':<{_TOPIC_COLUMN}}", "margin"), (part.form, "")]


def facts(kernel: ListedKernel) -> list[tuple[str, list[str]]]:
    signature, found = kernel.signature, []
    if signature:
        found.append(("arguments", [declaration(p) for p in signature.parameters] or ["none"]))
    found.append(("local memory", [_local_memory(kernel.local_bytes, signature)]))
    found.append(("private memory", [f"{counted(kernel.private_bytes, 'byte')} of variables"]))
    if signature and signature.required_local_size:
        found.append(("work-group size", ["x".join(map(str, signature.required_local_size))]))
    if kernel.barriers is not None:
        found.append(("barriers", [str(kernel.barriers or "none")]))
    if kernel.remarks:
        found.append(("vectorisation", [remark_text(remark) for remark in kernel.remarks]))
    return found


def declaration(parameter: Parameter) -> str:
    if parameter.kind == "image":
        return f"{parameter.access} {parameter.type_name} {parameter.name}"
    if parameter.kind not in ("buffer", "local"):
        return f"{parameter.type_name} {parameter.name}"
    given = parameter.qualifiers
    before = [word for word in ("const", "volatile") if word in given]
    before = [word for word in before if (word, parameter.space) != ("const", "constant")]
    pointee = " ".join([f"__{parameter.space}", *before, parameter.type_name.removesuffix("*")])
    restrict = "restrict " if "restrict" in given else ""
    return f"{pointee} *{restrict}{parameter.name}"


def _local_memory(size: int, signature: KernelSignature | None) -> str:
    passed = (
        [each.name for each in signature.parameters if each.kind == "local"] if signature else []
    )
    if not passed:
        return counted(size, "byte") if size else "none"
    given = f"what the host gives {', '.join(passed)}"
    return f"{counted(size, 'byte')}, and {given}" if size else given


def remark_text(remark: Remark) -> str:
    place = f" at {wording.place(remark.place)}" if remark.place else ""
    lead = " up to" if remark.subject == "work-items" else " at"
    return f"{remark.subject}{place.replace(' at', lead, 1)}: {remark.outcome}"


def code_lines(code: Code, comment: str = ";") -> list[StyledLine]:
    """Each run of instructions follows the source line that it came from."""
    lines: list[StyledLine] = []
    shown: Sequence[tuple[str, int]] = ()
    width = max((len(f"{row.address:x}") for row in code.rows if row.address), default=1)
    for row in code.rows:
        key = [(frame.file, frame.line) for frame in row.stack]
        if (row.address is not None and not row.is_instruction) or row.text.startswith("define "):
            shown = ()
        elif row.stack and row.stack[0].line and key != shown:
            lines.append(_source_line(row.stack, comment))
            shown = key
        elif row.data and shown and not (row.stack and row.stack[0].line):
            lines.append([(f"  {comment} (no line)", "margin")])
            shown = ()
        lines.append(_row(row, code, width))
    return lines


def _source_line(stack: Stack, comment: str) -> StyledLine:
    frame = stack[0]
    text = (frame.text or "").strip().expandtabs(4)
    if len(text) > _LONGEST_SOURCE:
        text = text[:_LONGEST_SOURCE] + "..."
    line: StyledLine = [
        (f"  {comment} {wording.place(frame)}", "margin"),
        (f"  {text}".rstrip(), "strong"),
    ]
    if len(stack) > 1:
        calls = " < ".join(wording.place(caller) for caller in stack[1:])
        line.append((f"   [{frame.function or 'a call'} inlined at {calls}]", "other"))
    return line


def shown_bytes(row: Row, code: Code) -> str:
    return row.data[::-1].hex() if code.language == "arm" else row.data.hex(" ")


def _row(row: Row, code: Code, width: int) -> StyledLine:
    if not row.data:
        return [(row.text, "strong" if row.address is not None else "")]
    column = _BYTES_COLUMN if code.language == "x86" else 0
    note = f"  # {row.note}" if row.note else ""
    return [
        (f"    {row.address:>{width}x}:  {shown_bytes(row, code):<{column}}  {row.text}{note}", "")
    ]
